//! What a host and its warden must have in common.

/// What `agent-socket --version` prints.
pub(crate) const COMMAND_VERSION: &str = concat!("agent-socket ", env!("CARGO_PKG_VERSION"));

/// What a helper must answer. Builds from git can share a version and differ in what crosses, so
/// raise the protocol's number with any change to the types in this folder.
pub(crate) const WARDEN_VERSION: &str =
    concat!("agent-socket ", env!("CARGO_PKG_VERSION"), " (protocol 7)");
