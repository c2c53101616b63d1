//! The version of ACP that we speak, to agents and to editors.

pub(super) const PROTOCOL_VERSION: u64 = 1;
