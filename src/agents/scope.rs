//! One turn's way to the gate. Its calls carry its number, and are cancelled together.

use super::activity::Activity;
use super::leftovers::Leftovers;
use crate::action::{Action, ActionKind, FileAccess, Via};
use crate::error::{Error, Result};
use crate::host::{AdmittedCall, CallRequest, Gate, Lane};
use crate::outcome::{CallEnd, CallError};
use crate::sys::lock;
use crossbeam_channel::{Receiver, Sender, bounded};
use serde_json::Value;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const NO_TURN: &str = "no turn is running";

pub(super) struct TurnScope {
    gate: Gate,
    /// `None` for the opening.
    number: Option<u64>,
    pub(super) activity: Activity,

    /// The pipe closes, and the channel disconnects, when the turn is over or is being stopped.
    hangup: PipeReader,
    pub(super) calls_cancelled: Receiver<()>,
    keeps_calls_alive: Mutex<Option<(PipeWriter, Sender<()>)>>,

    /// It disconnects only if the turn is stopped. The commands of any other turn live on.
    pub(super) commands_ended: Receiver<()>,
    keeps_commands_alive: Mutex<Option<Sender<()>>>,
    /// A command counts here until it is dead or among the leftovers, which may be after its exit.
    pub(super) followed_commands: Activity,
    pub(super) leftovers: Leftovers,
}

/// A tool's output or its failure, as the model reads it.
pub(super) struct ToolText {
    pub(super) text: String,
    pub(super) is_error: bool,
}

impl TurnScope {
    pub(super) fn new(gate: Gate, number: Option<u64>) -> io::Result<Arc<Self>> {
        let (hangup, keeps_pipe_open) = io::pipe()?;
        let (keeps_channel_open, calls_cancelled) = bounded(0);
        let (keeps_commands_alive, commands_ended) = bounded(0);

        Ok(Arc::new(Self {
            gate,
            number,
            activity: Activity::new(),
            hangup,
            calls_cancelled,
            keeps_calls_alive: Mutex::new(Some((keeps_pipe_open, keeps_channel_open))),
            commands_ended,
            keeps_commands_alive: Mutex::new(Some(keeps_commands_alive)),
            followed_commands: Activity::new(),
            leftovers: Leftovers::new(),
        }))
    }

    pub(super) fn hangup(&self) -> BorrowedFd<'_> {
        self.hangup.as_fd()
    }

    pub(super) fn is_over(&self) -> bool {
        lock(&self.keeps_calls_alive).is_none()
    }

    /// Withdraws the turn's questions, cancels its tools' calls, and refuses new work.
    pub(super) fn cancel_calls(&self) {
        *lock(&self.keeps_calls_alive) = None;
    }

    pub(super) fn end_commands(&self) {
        *lock(&self.keeps_commands_alive) = None;
        self.leftovers.kill();
    }

    /// For a turn that is being stopped. Each of the two waits takes up to `most`.
    pub(super) fn wait_for_rest(&self, most: Duration) {
        self.activity.wait_for_rest(most);
        self.followed_commands.wait_for_rest(most);
    }

    /// A command's time if the turn has a call running, or else none.
    pub(super) fn time_for_open_command(&self) -> Duration {
        if self.gate.has_running_call_of(self.number) {
            return self.gate.limits().command;
        }
        Duration::ZERO
    }

    fn request<'a>(&self, action: Action, lane: Lane, timeout: Duration) -> CallRequest<'a> {
        let mut request = CallRequest::new(action, lane, timeout);
        if !self.is_over() {
            request.turn = self.number;
        } else if request.action.kind != ActionKind::Read {
            // An agent may look around between turns, and may change nothing.
            request.refusal = Some(NO_TURN);
        }
        request
    }

    /// For work that the agent's own program does if it may. One refusal refuses all of it.
    pub(super) fn admit_all(&self, actions: Vec<Action>) -> Result<Vec<AdmittedCall>, CallError> {
        let _at_work = self.activity.begin();

        // The guards are renewed with each action. Work that needs none must not go without that.
        if actions.is_empty() {
            self.gate.renew_guards()?;
        }

        let mut admitted = Vec::new();
        for action in actions {
            match self.admit(action) {
                Ok(call) => admitted.push(call),
                Err(error) => {
                    end_unrun(admitted, &error);
                    return Err(error);
                }
            }
        }
        Ok(admitted)
    }

    fn admit(&self, action: Action) -> Result<AdmittedCall, CallError> {
        let request = CallRequest {
            hangup: Some(self.hangup()),
            ..self.request(action, Lane::Long, self.gate.limits().command)
        };
        match self.gate.admit(request) {
            Ok(call) => call.started(),
            Err(CallError::Denied(reason)) if reason == NO_TURN => Err(CallError::Cancelled),
            Err(error) => Err(error),
        }
    }

    /// Reads up to `max_bytes` of a file as the sandbox sees it, if the rules allow that.
    pub(super) fn read_file(&self, path: PathBuf, max_bytes: u64) -> Result<Vec<u8>> {
        let _at_work = self.activity.begin();

        let action = Action::on_file(FileAccess::Read, Via::ReadFile, &path);
        let request = CallRequest {
            hangup: Some(self.hangup()),
            ..self.request(action, Lane::Short, self.gate.limits().command)
        };
        let Some(file) = self.gate.read_file(request, path, max_bytes)? else {
            return Err(Error::invalid(
                "the sandbox has no such file that it may read",
            ));
        };

        let mut bytes = Vec::new();
        file.into_reader().take(max_bytes).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Calls the tool with this `namespace.name`. The closing of `hangup` cancels the call.
    pub(super) fn call_tool(&self, name: String, input: &Value, hangup: BorrowedFd) -> ToolText {
        let _at_work = self.activity.begin();

        let input = match input {
            Value::Null => "{}".to_owned(),
            given => given.to_string(),
        };
        let bytes_in = input.len();
        let action = Action {
            input: Some(input),
            ..Action::by_route(ActionKind::Tool, Via::ToolsCall, name)
        };
        let request = CallRequest {
            hangup: Some(hangup),
            bytes_in,
            ..self.request(action, Lane::Tool, self.gate.limits().tool)
        };

        let reply = match self.gate.call_tool(request) {
            Ok(reply) => reply,
            Err(error) => return ToolText::error(error.to_string()),
        };
        match reply.result {
            Ok(Value::String(text)) => ToolText::output(text),
            Ok(output) => ToolText::output(output.to_string()),
            Err(error) => ToolText::error(error.to_json().to_string()),
        }
    }
}

impl ToolText {
    fn output(text: String) -> Self {
        Self {
            text,
            is_error: false,
        }
    }

    /// A model may be shown the text without the flag, so the text says it too.
    fn error(cause: String) -> Self {
        Self {
            text: format!("error: {cause}"),
            is_error: true,
        }
    }
}

/// Has the journal say of admitted calls that they never ran, and why.
pub(super) fn end_unrun(mut admitted: Vec<AdmittedCall>, why: &CallError) {
    for call in &mut admitted {
        call.end = CallEnd::from(why);
    }
}
