//! The owner's socket: one JSON line in, and one out. It needs no worker, so it always answers.

use crate::call::after;
use crate::error::{Error, Result};
use crate::host::{Approver, Host};
use crate::net::{SocketFile, admits};
use crate::stream::{Acceptor, Timed, read_line};
use serde::Deserialize;
use serde_json::{Value, json};
use std::io::{BufReader, Write};
use std::path::Path;
use std::time::Duration;

const MAX_REQUEST: usize = 64 << 10;
const MAX_CONNECTIONS: usize = 32;
const TRANSFER_TIME: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct Request {
    command: String,
    id: Option<u64>,
    message: Option<String>,
}

pub(crate) struct Control {
    _file: SocketFile,
    _acceptor: Acceptor,
}

impl Control {
    pub(crate) fn bind(host: &Host, path: &Path) -> Result<Self> {
        let approver = host.approver_as(crate::host::AnsweredBy::Ctl);
        let ((file, listener), host) = (host.gate().listen_at(path)?, host.clone());
        let acceptor =
            Acceptor::start("control", listener, MAX_CONNECTIONS, move |stream, stop| {
                let mut line = Vec::new();
                let answered = match admits(&stream) {
                    true => read_line(
                        &mut BufReader::new(Timed::new(&stream, after(TRANSFER_TIME)).until(stop)),
                        &mut line,
                        MAX_REQUEST,
                    )
                    .map_err(Error::from),
                    false => Err(Error::invalid(
                        "this socket serves only its owner, outside the sandbox",
                    )),
                };
                let reply = match answered.and_then(|_| answer(&host, &approver, &line)) {
                    Ok(result) => format!("{{\"ok\":true,\"result\":{result}}}\n"),
                    Err(error) => {
                        format!("{{\"ok\":false,\"error\":{}}}\n", json!(error.to_string()))
                    }
                };
                let _ = Timed::new(&stream, after(TRANSFER_TIME)).write_all(reply.as_bytes());
            })?;
        Ok(Self {
            _file: file,
            _acceptor: acceptor,
        })
    }
}

fn answer(host: &Host, approver: &Approver, line: &[u8]) -> Result<Value> {
    let Request {
        command,
        id,
        message,
    } = crate::stream::from_json(line)
        .map_err(|error| Error::invalid(format!("bad request: {error}")))?;
    let id = id.ok_or_else(|| Error::invalid(format!("{command} needs an \"id\"")));
    match (command.as_str(), host.gate().end_message()) {
        ("status", _) => return Ok(json!(host.status())),
        ("pending", _) => return Ok(json!(host.status())["pending"].take()),
        ("approve", _) => approver.approve(id?)?,
        ("deny", _) => approver.deny(id?, message.unwrap_or("the owner refused it".into()))?,
        ("drain" | "abort", Some(why)) => {
            return Err(Error::invalid(format!("the run is over already: {why}")));
        }
        ("drain", _) => host.drain(),
        ("abort", _) => host.abort(message.unwrap_or("the owner aborted the run".into())),
        _ => {
            return Err(Error::invalid(format!(
                "there is no command {command:.40}; there are status, pending, approve, deny, drain and abort"
            )));
        }
    }
    Ok(Value::Null)
}
