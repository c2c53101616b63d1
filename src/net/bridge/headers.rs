//! The headers that the bridge does not pass on as they are.

/// Where the makers of models expect a key.
pub(super) const KEY_HEADERS: [&str; 4] =
    ["authorization", "x-api-key", "api-key", "x-goog-api-key"];

/// These describe one connection, and are dropped in both directions.
pub(super) const HOP_HEADERS: [&str; 11] = [
    "host",
    "connection",
    "keep-alive",
    "proxy-connection",
    "proxy-authorization",
    "upgrade",
    "te",
    "expect",
    "content-length",
    "transfer-encoding",
    // Without this one the reply is plain, and can be searched for the key.
    "accept-encoding",
];
