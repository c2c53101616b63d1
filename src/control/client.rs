//! Sends one request to a control socket.

use super::request::{ControlRequest, MAX_REQUEST_BYTES};
use super::talk_request::TalkRequest;
use crate::error::{Code, Error, Result};
use crate::stream::{connect, exchange};
use serde::Deserialize;
use serde_json::Value;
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

    let socket = connect(path).map_err(|error| {
        Error::sandbox(format!("nothing was sent: {error}"))
            .help("is a server running with that --control?")
    })?;
    let reply = exchange(&socket, &request, answer_time).map_err(|error| {
        Error::sandbox(error.to_string()).help("it may have taken effect; ask for the status")
    })?;

    if reply["ok"] != true {
        let why = reply["error"]
            .as_str()
            .unwrap_or("this is not a control socket");
        return Err(
            match (Code::deserialize(&reply["code"]), reply["code"].as_str()) {
                // A script may need to tell these apart.
                (Ok(code), Some(word)) if is_talk || lease.is_some() => {
                    Error::refusal(code, format!("refused ({word}): {why}"))
                }
                _ => Error::invalid(format!("refused: {why}")),
            },
        );
    }
    Ok(reply["result"].clone())
}
