//! The relay between Codex and its executor in the sandbox. Each command and each change to a file
//! passes the gate on its way, and a method that is not known does not pass at all.

use super::methods::Method;
use super::running::RunningCommands;
use crate::agents::gateway::{Gateway, OpenRequest};
use crate::agents::process::AgentProcess;
use crate::call::after;
use crate::error::{Error, Result};
use crate::host::AdmittedCall;
use crate::outcome::{CallEnd, CallOutcome};
use crate::process::REPLY_TIMEOUT;
use crate::protocol::peer::{Answer, Message, Peer};
use crate::protocol::{BROKEN, INVALID_REQUEST, RpcError};
use crossbeam_channel::{Receiver, select};
use serde_json::{Value, json};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

/// How long Codex may leave a message unread. A command may print faster than a busy Codex reads.
const CODEX_READ_TIMEOUT: Duration = Duration::from_secs(60);
/// How often a quiet relay looks for commands whose time is up.
const DEADLINE_CHECK_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Relay {
    gateway: Arc<Gateway>,
    codex: Arc<Peer>,
    from_codex: Receiver<Message>,
    executor: AgentProcess,
    commands: Arc<RunningCommands>,
}

/// What the thread of one request needs to take it to the executor.
struct Forwarder {
    executor: Arc<Peer>,
    commands: Arc<RunningCommands>,
}

impl Relay {
    pub(super) fn new(
        gateway: Arc<Gateway>,
        to_codex: UnixStream,
        executor: AgentProcess,
    ) -> Result<Self> {
        let (mut codex, from_codex) = Peer::start(to_codex.try_clone()?, to_codex, None)?;
        codex.patience = CODEX_READ_TIMEOUT;

        Ok(Self {
            gateway,
            codex: Arc::new(codex),
            from_codex,
            executor,
            commands: Arc::default(),
        })
    }

    /// Relays until one side goes. It is an error if that is the executor.
    pub(super) fn run(self) -> Result<()> {
        let result = self.relay_messages();

        self.executor.kill();
        self.commands.end_all();
        result
    }

    fn relay_messages(&self) -> Result<()> {
        loop {
            select! {
                recv(self.from_codex) -> message => match message {
                    Ok(message) => self.on_codex_message(message),
                    Err(_) => return Ok(()),
                },
                recv(self.executor.incoming) -> message => match message {
                    Ok(message) => self.on_executor_message(message),
                    Err(_) => return Err(Error::sandbox(self.executor.why_gone())),
                },
                default(DEADLINE_CHECK_INTERVAL) => {}
            }

            self.terminate_late_commands();
        }
    }

    fn on_codex_message(&self, message: Message) {
        let Some(id) = message.id else {
            // A notification does not meet the gate, so only this harmless one passes.
            if message.method == "initialized" {
                self.executor.peer.notify(&message.method, message.params);
            }
            return;
        };

        let request = OpenRequest {
            id,
            weight: message.weight,
        };
        let forwarder = Forwarder {
            executor: self.executor.peer.clone(),
            commands: self.commands.clone(),
        };
        self.gateway.serve(&self.codex, request, move |gateway| {
            Some(forwarder.forward(gateway, &message.method, message.params))
        });
    }

    fn on_executor_message(&self, message: Message) {
        // The executor is in the sandbox, and may ask nothing of Codex, which is outside.
        if message.id.is_some() {
            self.executor.peer.decline(message);
            return;
        }

        self.commands.follow(&message.method, &message.params);
        self.codex.notify(&message.method, message.params);
    }

    /// The executor's protocol has no timeouts, so the limit on a command's time is kept here.
    fn terminate_late_commands(&self) {
        let executor = &self.executor.peer;

        for (process_id, command) in self.commands.take_late() {
            let params = json!({"processId": process_id});
            executor.request("process/terminate", params, after(REPLY_TIMEOUT));
            command.end_as_timed_out();
        }
    }
}

impl Forwarder {
    /// Puts a request to the gate, and to the executor only if the gate admits all that it asks.
    fn forward(&self, gateway: &Gateway, name: &str, params: Value) -> Answer {
        let not_let_through = || refusal(format!("agent-socket does not let this {name} through"));
        let method = Method::named(name).ok_or_else(not_let_through)?;
        let actions = method.actions(&params).ok_or_else(not_let_through)?;

        let mut calls = gateway
            .admit_all(actions)
            .map_err(|error| refusal(error.to_string()))?;
        let timeout = gateway.gate().limits().command;

        // A command's call outlasts the request that starts it.
        if method == Method::StartProcess
            && let Some(process_id) = params["processId"].as_str().map(str::to_owned)
            && let Some(call) = calls.pop()
        {
            // Listed first, because its exit may come before the answer.
            self.commands.add(&process_id, call, after(timeout));
            return self.start_command(&process_id, name, params, timeout);
        }

        let answer = self.ask_executor(name, params, timeout);
        for call in calls {
            end_call(call, &answer);
        }
        answer
    }

    fn start_command(&self, id: &str, method: &str, params: Value, timeout: Duration) -> Answer {
        let answer = self.ask_executor(method, params, timeout);

        // A command that never started will never exit.
        if answer.is_err()
            && let Some(call) = self.commands.take(id)
        {
            end_call(call, &answer);
        }
        answer
    }

    fn ask_executor(&self, method: &str, params: Value, timeout: Duration) -> Answer {
        let pending = self.executor.request(method, params, after(REPLY_TIMEOUT));

        match pending.answer.recv_timeout(timeout) {
            Ok(answer) => answer,
            Err(_) => Err(RpcError::new(BROKEN, "the executor did not answer")),
        }
    }
}

fn refusal(reason: String) -> RpcError {
    RpcError::new(INVALID_REQUEST, reason)
}

/// Has the journal say of a call what the executor answered.
fn end_call(mut call: AdmittedCall, answer: &Answer) {
    call.end = match answer {
        Ok(_) => CallEnd::new(CallOutcome::Ok, None),
        Err(error) => CallEnd::new(CallOutcome::Failed, Some(error.message())),
    };
}
