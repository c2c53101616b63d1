//! The headers that describe one connection, and so end with it (RFC 9110, 7.6.1).

use super::http::{Header, list_items};

const HOP_HEADERS: [&str; 6] = [
    "connection",
    "keep-alive",
    "proxy-connection",
    "proxy-authorization",
    "upgrade",
    "te",
];

/// These say where a body ends.
pub(super) const FRAMING_HEADERS: [&str; 2] = ["content-length", "transfer-encoding"];

/// A change of protocol needs these at the far end, although they belong to one connection.
pub(super) const UPGRADE_HEADERS: [&str; 2] = ["upgrade", "http2-settings"];

pub(super) fn is_hop_header(header: &Header) -> bool {
    header.is_any(&HOP_HEADERS)
}

/// The headers that may be passed on: all but those above, and those that `Connection` names.
pub(super) fn end_to_end(headers: &[Header]) -> Vec<&Header> {
    let named = list_items(headers, "connection");

    let mut kept = Vec::new();
    for header in headers {
        let is_named = named.contains(&header.name.to_ascii_lowercase());
        // Without its framing, a body would be read as the next message.
        let is_dropped_by_name = is_named && !header.is_any(&FRAMING_HEADERS);

        if !is_hop_header(header) && !is_dropped_by_name {
            kept.push(header);
        }
    }
    kept
}
