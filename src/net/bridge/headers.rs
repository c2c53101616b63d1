//! The headers of a request that the bridge does not pass on as they are.

/// Where Google's API takes the key that it also takes in the query.
pub(super) const GOOGLE_KEY_HEADER: &str = "x-goog-api-key";

/// Where the makers of models expect a key.
pub(super) const KEY_HEADERS: [&str; 4] =
    ["authorization", "x-api-key", "api-key", GOOGLE_KEY_HEADER];

/// curl writes these for its own connection.
pub(super) const CURLS_HEADERS: [&str; 5] = [
    "host",
    "expect",
    "content-length",
    "transfer-encoding",
    "trailer",
];

/// These ask for a reply in another form, or in parts, in which the key could not be found.
pub(super) const RESHAPING_HEADERS: [&str; 6] = [
    "accept-encoding",
    "accept-charset",
    "a-im",
    "range",
    "request-range",
    "if-range",
];
