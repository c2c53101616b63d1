//! Sends one request to a control socket.

use super::request::{ControlRequest, MAX_REQUEST_BYTES};
use crate::error::{Error, Result};
use crate::stream::{connect, exchange};
use serde_json::Value;
use std::path::Path;
use std::time::Duration;

const ANSWER_TIME: Duration = Duration::from_secs(10);

/// Returns the request's result. A failure says whether the request can have taken effect.
pub(crate) fn send(path: &Path, request: &ControlRequest) -> Result<Value> {
    let request = request.encode();
    if request.to_string().len() >= MAX_REQUEST_BYTES {
        return Err(Error::invalid(format!(
            "nothing was sent: a request must have under {MAX_REQUEST_BYTES} bytes"
        )));
    }

    let socket = connect(path).map_err(|error| {
        Error::sandbox(format!("nothing was sent: {error}"))
            .help("is a server running with that --control?")
    })?;
    let reply = exchange(&socket, &request, ANSWER_TIME).map_err(|error| {
        Error::sandbox(error.to_string()).help("it may have taken effect; ask for the status")
    })?;

    if reply["ok"] != true {
        let why = reply["error"]
            .as_str()
            .unwrap_or("this is not a control socket");
        return Err(Error::invalid(format!("refused: {why}")));
    }
    Ok(reply["result"].clone())
}
