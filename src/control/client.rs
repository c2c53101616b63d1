//! Sends one request to a control socket.

use super::request::{ControlRequest, MAX_REQUEST_BYTES};
use super::talk_request::TalkRequest;
use crate::error::{Code, Error, Result};
use crate::stream::{connect, exchange};
use crate::sys::{fd, socket};
use serde::Deserialize;
use serde_json::Value;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

const ANSWER_TIME: Duration = Duration::from_secs(10);

/// Returns the request's result. A failure says whether the request can have taken effect.
pub(crate) fn send(path: &Path, request: &ControlRequest, lease: Option<u64>) -> Result<Value> {
    let is_talk = matches!(request, ControlRequest::Talk(_));
    let mut answer_time = ANSWER_TIME;
    if is_talk {
        answer_time += Duration::from_secs_f64(TalkRequest::MAX_WAIT_SECONDS);
    }

    let mut request = request.encode();
    if let Some(lease) = lease {
        request["lease"] = lease.into();
    }
    if request.to_string().len() >= MAX_REQUEST_BYTES {
        return Err(Error::invalid(format!(
            "nothing was sent: a request must have under {MAX_REQUEST_BYTES} bytes"
        )));
    }

    let socket = dial(path)?;
    let reply = exchange(&socket, &request, answer_time).map_err(|error| {
        Error::sandbox(error.to_string()).help("it may have taken effect; ask for the status")
    })?;

    result_of(reply, is_talk || lease.is_some())
}

pub(super) fn dial(path: &Path) -> Result<UnixStream> {
    // A run's folder may lie deeper than a socket's address can say.
    let is_too_long = path.as_os_str().len() > socket::MAX_PATH;
    let connected = match is_too_long.then(|| fd::locate(path)) {
        Some(Ok(file)) => connect(&fd::path_through_proc(&file)),
        _ => connect(path),
    };

    connected.map_err(|error| {
        Error::sandbox(format!("nothing was sent: {error}"))
            .help("is a server running with that --control?")
    })
}

/// With `names_code`, a refusal has the reply's code.
pub(super) fn result_of(reply: Value, names_code: bool) -> Result<Value> {
    if reply["ok"] != true {
        let why = reply["error"]
            .as_str()
            .unwrap_or("this is not a control socket");
        return Err(
            match (Code::deserialize(&reply["code"]), reply["code"].as_str()) {
                // A script may need to tell these apart.
                (Ok(code), Some(word)) if names_code => {
                    Error::refusal(code, format!("refused ({word}): {why}"))
                }
                _ => Error::invalid(format!("refused: {why}")),
            },
        );
    }
    Ok(reply["result"].clone())
}
