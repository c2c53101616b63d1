//! Answers the owner's requests. It needs no worker, so it always answers.

use super::request::{ControlRequest, MAX_REQUEST_BYTES};
use crate::action::Decision;
use crate::call::after;
use crate::error::{Error, Result};
use crate::host::{AnsweredBy, Approver, Gate};
use crate::net::{SocketFile, admits};
use crate::stream::{Acceptor, Timed, read_line};
use crate::sys::fd::Event;
use serde_json::{Value, json};
use std::io::{BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

const MAX_CONNECTIONS: usize = 32;
const TRANSFER_TIME: Duration = Duration::from_secs(5);

/// Serves until it is dropped.
pub(super) struct ControlServer {
    _file: SocketFile,
    _acceptor: Acceptor,
}

impl ControlServer {
    pub(super) fn bind(gate: &Gate, path: &Path) -> Result<Self> {
        let controls = Controls {
            approver: gate.approver(AnsweredBy::Ctl),
            gate: gate.clone(),
        };

        let (file, listener) = gate.listen_at(path)?;
        let acceptor =
            Acceptor::start("control", listener, MAX_CONNECTIONS, move |stream, stop| {
                serve(&controls, &stream, stop);
            })?;

        Ok(Self {
            _file: file,
            _acceptor: acceptor,
        })
    }
}

fn serve(controls: &Controls, stream: &UnixStream, stop: &Event) {
    let answer = read_request(stream, stop).and_then(|request| controls.obey(request));
    let reply = match answer {
        Ok(result) => format!("{{\"ok\":true,\"result\":{result}}}\n"),
        Err(error) => format!("{{\"ok\":false,\"error\":{}}}\n", json!(error.to_string())),
    };

    // There is nobody to tell if the client has left.
    let _ = Timed::new(stream, after(TRANSFER_TIME)).write_all(reply.as_bytes());
}

fn read_request(stream: &UnixStream, stop: &Event) -> Result<ControlRequest> {
    if !admits(stream) {
        return Err(Error::invalid(
            "this socket serves only its owner, outside the sandbox",
        ));
    }

    // A line that is cut short or too long is left for the decoder to refuse.
    let timed = Timed::new(stream, after(TRANSFER_TIME)).until(stop);
    let mut line = Vec::new();
    read_line(&mut BufReader::new(timed), &mut line, MAX_REQUEST_BYTES)?;
    ControlRequest::decode(&line)
}

/// What the owner's requests act on.
struct Controls {
    approver: Approver,
    gate: Gate,
}

impl Controls {
    /// Returns the request's result, which is `null` for one that only acts.
    fn obey(&self, request: ControlRequest) -> Result<Value> {
        match request {
            ControlRequest::Status => return Ok(json!(self.gate.status())),
            ControlRequest::Pending => return Ok(json!(self.gate.status())["pending"].take()),
            ControlRequest::Approve { id, who } => {
                self.approver.answer(id, Decision::allow(), who)?
            }
            ControlRequest::Deny { id, reason, who } => {
                let reason = reason.as_deref().unwrap_or("the owner refused it");
                self.approver.answer(id, Decision::deny(reason), who)?;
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
        }
        Ok(Value::Null)
    }

    fn check_is_running(&self) -> Result<()> {
        match self.gate.end_message() {
            Some(why) => Err(Error::invalid(format!("the run is over already: {why}"))),
            None => Ok(()),
        }
    }
}
