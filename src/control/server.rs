//! Answers the owner's requests. It needs no worker, so it always answers.

use super::request::{ControlRequest, MAX_REQUEST_BYTES};
#[cfg(feature = "cli")]
use super::terminal;
#[cfg(feature = "agents")]
use super::{
    sequels::Sequels,
    talk::{Client, Talk},
};
use crate::action::Decision;
use crate::call::after;
use crate::error::{Code, Error, Result};
use crate::host::{AnsweredBy, Approver, Gate};
use crate::net::{SocketFile, admits};
use crate::stream::{Acceptor, Line, Timed, read_line};
use crate::sys::fd::Event;
use serde_json::{Value, json};
use std::io::{BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

const MAX_CONNECTIONS: usize = 32;
const TRANSFER_TIME: Duration = Duration::from_secs(5);

/// Serves until it is dropped.
pub(super) struct ControlServer {
    _file: SocketFile,
    _acceptor: Acceptor,
    #[cfg(feature = "agents")]
    sequels: std::sync::Arc<Sequels>,
}

#[cfg(feature = "agents")]
impl Drop for ControlServer {
    fn drop(&mut self) {
        self.sequels.wait_for_all();
    }
}

impl ControlServer {
    /// If it `is_attended`, it counts as somebody to ask.
    pub(super) fn start(
        gate: &Gate,
        (file, listener): (SocketFile, UnixListener),
        is_attended: bool,
    ) -> Result<Self> {
        let controls = Controls {
            _attendant: is_attended.then(|| gate.approver(AnsweredBy::Ctl)),
            #[cfg(feature = "cli")]
            shells: crate::stream::Quota::new(terminal::MAX_SHELLS),
            gate: gate.clone(),
            #[cfg(feature = "agents")]
            talk: Talk::new(gate),
        };
        #[cfg(feature = "agents")]
        let sequels = controls.talk.sequels.clone();

        let acceptor =
            Acceptor::start("control", listener, MAX_CONNECTIONS, move |stream, stop| {
                serve(&controls, &stream, stop);
            })?;

        Ok(Self {
            _file: file,
            _acceptor: acceptor,
            #[cfg(feature = "agents")]
            sequels,
        })
    }
}

fn serve(controls: &Controls, stream: &UnixStream, stop: &Event) {
    match read_request(stream, stop) {
        Ok((request, lease)) => controls.answer(request, lease, stream),
        Err(error) => reply(stream, Err(error)),
    }
}

/// `answer` has the result as JSON.
fn reply(stream: &UnixStream, answer: Result<String>) {
    let reply = match answer {
        Ok(result) => format!("{{\"ok\":true,\"result\":{result}}}\n"),
        Err(error) => {
            let cause = json!(error.to_string());
            let code = error.code().unwrap_or("invalid");
            format!("{{\"ok\":false,\"error\":{cause},\"code\":\"{code}\"}}\n")
        }
    };

    // There is nobody to tell if the client has left.
    let _ = Timed::new(stream, after(TRANSFER_TIME)).write_all(reply.as_bytes());
}

fn read_request(stream: &UnixStream, stop: &Event) -> Result<(ControlRequest, Option<u64>)> {
    if !admits(stream) {
        return Err(Error::invalid(
            "this socket serves only its owner, outside the sandbox",
        ));
    }

    // A line that is cut short is left for the decoder to refuse.
    let timed = Timed::new(stream, after(TRANSFER_TIME)).until(stop);
    let mut line = Vec::new();
    if read_line(&mut BufReader::new(timed), &mut line, MAX_REQUEST_BYTES)? == Line::TooLong {
        return Err(Error::invalid(format!(
            "bad request: it must have under {MAX_REQUEST_BYTES} bytes"
        )));
    }
    ControlRequest::decode(&line)
}

/// What the owner's requests act on.
struct Controls {
    /// While it lasts, questions wait for an answer.
    _attendant: Option<Approver>,
    #[cfg(feature = "cli")]
    shells: std::sync::Arc<crate::stream::Quota>,
    gate: Gate,
    #[cfg(feature = "agents")]
    talk: Talk,
}

fn no_conversation() -> Error {
    Error::refusal(Code::Unsupported, "this host has no conversation")
}

impl Controls {
    #[cfg(feature = "agents")]
    fn answer(&self, request: ControlRequest, lease: Option<u64>, stream: &UnixStream) {
        // Whoever has lost the lease must do nothing in its name, even what needs none.
        if let Some(number) = lease
            && let Err(error) = self
                .gate
                .conversation()
                .and_then(|queue| queue.check_lease(number))
        {
            return reply(stream, Err(error));
        }

        let ControlRequest::Talk(request) = request else {
            return reply(
                stream,
                self.obey(request, stream).map(|result| result.to_string()),
            );
        };
        let visit = &self.talk.sequels.begin_visit();
        let client = Client {
            stream,
            lease,
            visit,
        };
        reply(stream, self.talk.answer(request, &client));
    }

    #[cfg(not(feature = "agents"))]
    fn answer(&self, request: ControlRequest, lease: Option<u64>, stream: &UnixStream) {
        let result = match lease {
            Some(_) => Err(no_conversation()),
            None => self.obey(request, stream),
        };
        reply(stream, result.map(|result| result.to_string()));
    }

    /// Returns the request's result, which is `null` for one that only acts.
    #[cfg_attr(not(feature = "cli"), expect(unused_variables))]
    fn obey(&self, request: ControlRequest, client: &UnixStream) -> Result<Value> {
        match request {
            ControlRequest::Status => return Ok(json!(self.gate.status())),
            ControlRequest::Pending => return Ok(json!(self.gate.status())["pending"].take()),
            ControlRequest::Approve { id, who } => {
                self.approver().answer(id, Decision::allow(), who)?
            }
            ControlRequest::Deny { id, reason, who } => {
                let reason = reason.as_deref().unwrap_or(Approver::NO_REASON);
                self.approver().answer(id, Decision::deny(reason), who)?;
            }
            ControlRequest::Note { text, who } => self.gate.note(&text, who.as_deref())?,
            ControlRequest::Drain => {
                self.check_is_running()?;
                self.gate.drain();
            }
            ControlRequest::Abort { message } => {
                self.check_is_running()?;
                let message = message.as_deref().unwrap_or("the owner aborted the run");
                self.gate.abort_for_owner(message.into());
            }
            #[cfg(feature = "cli")]
            ControlRequest::Readable { path } => self.gate.check_readable(path.as_ref())?,
            #[cfg(feature = "cli")]
            ControlRequest::Shell { program, variables } => {
                return terminal::serve(&self.gate, &self.shells, client, &program, variables);
            }
            ControlRequest::Talk(_) => return Err(no_conversation()),
        }
        Ok(Value::Null)
    }

    /// Even a socket that nobody attends can answer a question that waits for someone else.
    fn approver(&self) -> Approver {
        self.gate.approver(AnsweredBy::Ctl)
    }

    fn check_is_running(&self) -> Result<()> {
        match self.gate.end_message() {
            Some(why) => Err(Error::refusal(
                Code::Closed,
                format!("the run is over already: {why}"),
            )),
            None => Ok(()),
        }
    }
}
