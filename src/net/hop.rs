//! The headers that describe one connection, and so end with it (RFC 9110, 7.6.1).

use super::http::{Header, list_items};

const HOP_HEADERS: [&str; 7] = [
    "connection",
    "keep-alive",
    "proxy-connection",
    "proxy-authorization",
    "upgrade",
    "te",
    // It announces trailers, which are not passed on.
    "trailer",
];

/// These say where a body ends.
pub(super) const FRAMING_HEADERS: [&str; 2] = ["content-length", "transfer-encoding"];

/// The headers that may be passed on: all but those above, and those that `Connection` names.
pub(super) fn end_to_end(headers: &[Header]) -> Vec<&Header> {
    let named = list_items(headers, "connection");

    let mut kept = Vec::new();
    for header in headers {
        let is_named = named.contains(&header.name.to_ascii_lowercase());
        // Without its framing, a body would be read as the next message.
        let is_dropped_by_name = is_named && !header.is_any(&FRAMING_HEADERS);

        if !header.is_any(&HOP_HEADERS) && !is_dropped_by_name {
            kept.push(header);
        }
    }
    kept
}
