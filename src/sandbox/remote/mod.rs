//! A sandbox at the far end of a command such as `ssh HOST` or `docker exec -i BOX`.
//!
//! `sandbox` turns each call into shell text. `transport` has a far shell run that text inside
//! `remote.sh`, and `marked` picks its output from all else that the connection prints. `keeper`
//! sees to it that no far process outlives the run.

mod builder;
mod connection;
mod keeper;
mod marked;
mod sandbox;
mod tag;
mod transport;

pub use builder::RemoteSandboxBuilder;
pub use sandbox::RemoteSandbox;
