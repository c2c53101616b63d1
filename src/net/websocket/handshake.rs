//! The HTTP request that opens a WebSocket, and our answer.

use super::sha1::sha1;
use crate::net::http::{Head, lists};
use crate::net::refusal::Refusal;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use std::io::BufRead;

/// The standard's, which proves that the server knows the protocol.
const KEY_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
const KEY_BYTES: usize = 16;

/// Reads the request, and returns the response that accepts it. An offer of compression, or of any
/// other extension, is declined by saying nothing of it.
pub(super) fn accept(from: &mut dyn BufRead) -> Result<String, Refusal> {
    let head = Head::read(from)?;

    let is_upgrade = lists(&head.headers, "connection", "upgrade")
        && lists(&head.headers, "upgrade", "websocket");
    if head.method != "GET" || head.is_http_1_0() || !is_upgrade {
        return Err(Refusal::bad_request("this socket speaks only WebSocket"));
    }
    if head.header("sec-websocket-version") != Some("13") {
        return Err(Refusal::bad_request("the WebSocket version must be 13"));
    }

    let key = head.header("sec-websocket-key").unwrap_or_default();
    if BASE64_STANDARD.decode(key).unwrap_or_default().len() != KEY_BYTES {
        return Err(Refusal::bad_request("the key must be 16 bytes in base64"));
    }

    let proof = BASE64_STANDARD.encode(sha1(format!("{key}{KEY_SUFFIX}").as_bytes()));
    Ok(format!(
        "HTTP/1.1 101 Switching Protocols\r\n\
         Upgrade: websocket\r\n\
         Connection: Upgrade\r\n\
         Sec-WebSocket-Accept: {proof}\r\n\r\n"
    ))
}
