//! The codes of errors: JSON-RPC's own, and then the two that the agent socket adds.

/// The line is not JSON.
pub(crate) const PARSE_ERROR: i64 = -32700;
/// The line is JSON, but not a request.
pub(crate) const INVALID_REQUEST: i64 = -32600;
pub(crate) const UNKNOWN_METHOD: i64 = -32601;
pub(crate) const INVALID_PARAMS: i64 = -32602;
/// JSON-RPC's "internal error": the request was sound, and serving it failed.
pub(crate) const BROKEN: i64 = -32603;

/// The call's deadline passed.
pub(crate) const TIMED_OUT: i64 = -32001;
/// The run was aborted or shut down.
pub(crate) const ABORTED: i64 = -32002;
