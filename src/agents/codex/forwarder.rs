//! Takes one of Codex's requests through the gate, and to the executor that it is for.

use super::command::{Command, Notice};
use super::command_executor::{CommandExecutor, ExecutorSupply};
use super::methods::Method;
use super::running::RunningCommands;
use crate::action::Action;
use crate::agents::activity::AtWork;
use crate::agents::gateway::Gateway;
use crate::agents::scope::TurnScope;
use crate::call::after;
use crate::error::Result;
use crate::host::AdmittedCall;
use crate::outcome::{CallEnd, CallOutcome};
use crate::process::REPLY_TIMEOUT;
use crate::protocol::peer::{Answer, Peer};
use crate::protocol::{BROKEN, INVALID_REQUEST, RpcError};
use crate::sys;
use serde_json::Value;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

const TERMINATE: &str = "process/terminate";

/// The threads of all requests share it.
pub(super) struct Forwarder {
    pub(super) gateway: Arc<Gateway>,
    pub(super) codex: Arc<Peer>,
    /// It serves all that is not about a command.
    pub(super) main_executor: Arc<Peer>,
    pub(super) supply: ExecutorSupply,
    pub(super) commands: Arc<RunningCommands>,
}

impl Forwarder {
    /// Puts a request to the gate, and to an executor only if the gate admits all that it asks.
    pub(super) fn forward(&self, scope: &Arc<TurnScope>, name: &str, params: Value) -> Answer {
        let not_let_through = || refusal(format!("agent-socket does not let this {name} through"));
        let method = Method::named(name).ok_or_else(not_let_through)?;
        let actions = method.actions(&params).ok_or_else(not_let_through)?;
        let process_id = params["processId"].as_str().map(str::to_owned);

        if method == Method::StartProcess {
            let id = process_id.ok_or_else(not_let_through)?;
            let answer = self.start_command(scope, &id, actions, params);
            self.supply.start_spare();
            return answer;
        }

        // A guard that cannot be renewed is no reason to keep a command running.
        let mut calls = Vec::new();
        if name != TERMINATE {
            calls = scope.admit_all(actions).map_err(refusal)?;
        }

        let answer = match process_id {
            Some(id) => self.ask_about_command(&id, name, params),
            None => self.ask(&self.main_executor, name, params),
        };

        for call in &mut calls {
            call.end = match &answer {
                Ok(_) => CallEnd::new(CallOutcome::Ok, None),
                Err(error) => CallEnd::new(CallOutcome::Failed, Some(error.message())),
            };
        }
        answer
    }

    fn start_command(
        &self,
        scope: &Arc<TurnScope>,
        id: &str,
        actions: Vec<Action>,
        params: Value,
    ) -> Answer {
        // This may wait, so it comes before the gate, whose check of the guards must be fresh.
        let executor = self.supply.take().map_err(refusal)?;
        let peer = executor.peer.clone();

        // It counts from before the gate, so that a stop at any later moment waits for its death.
        let followed = scope.followed_commands.begin();
        let mut calls = scope.admit_all(actions).map_err(refusal)?;
        let call = calls.pop().ok_or_else(|| refusal("there is no command"))?;

        // Followed first, because its exit may come before the answer.
        self.follow(scope, id, executor, call, followed)
            .map_err(refusal)?;
        let answer = self.ask(&peer, "process/start", params);

        // A command that never started will never exit.
        if let Err(error) = &answer {
            let notice = Notice::NeverStarted(error.message().to_owned());
            self.commands.tell(id, notice);
        }
        answer
    }

    /// A command's call outlasts the request that starts it, so it gets a thread.
    fn follow(
        &self,
        scope: &Arc<TurnScope>,
        id: &str,
        executor: CommandExecutor,
        mut call: AdmittedCall,
        followed: AtWork,
    ) -> Result<()> {
        // This stands until the thread has the call.
        call.end = CallEnd::new(CallOutcome::Failed, Some("it could not be started"));

        let notices = self.commands.add(id, executor.peer.clone())?;
        let command = Command::new(
            id.to_owned(),
            executor,
            self.codex.clone(),
            notices,
            scope.clone(),
        );

        let deadline = after(self.timeout());
        let commands = self.commands.clone();
        let listed_as = id.to_owned();
        let started = sys::thread("command", move || {
            command.follow(call, deadline, || commands.note_exit(&listed_as));
            drop(followed);
            commands.remove(&listed_as);
        });

        if let Err(error) = started {
            self.commands.remove(id);
            return Err(error.into());
        }
        Ok(())
    }

    fn ask_about_command(&self, id: &str, method: &str, params: Value) -> Answer {
        // Of a command that is over, the main executor says that it knows none.
        let Some(executor) = self.commands.executor_of(id) else {
            return self.ask(&self.main_executor, method, params);
        };

        let answer = self.ask(&executor, method, params);
        if method == TERMINATE {
            self.commands.tell(id, Notice::Released);
        }
        answer
    }

    fn ask(&self, executor: &Peer, method: &str, params: Value) -> Answer {
        let pending = executor.request(method, params, after(REPLY_TIMEOUT));

        match pending.answer.recv_timeout(self.timeout()) {
            Ok(answer) => answer,
            Err(_) => Err(RpcError::new(BROKEN, "the executor did not answer")),
        }
    }

    fn timeout(&self) -> Duration {
        self.gateway.gate().limits().command
    }
}

fn refusal(reason: impl Display) -> RpcError {
    RpcError::new(INVALID_REQUEST, reason.to_string())
}
