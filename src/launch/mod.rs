//! Runs an agent's program on a host, and reports how that went.
//!
//! `agent.rs` is what the embedder asks for, and `run.rs` takes it to the front end of its
//! protocol: through `vibe.rs` to `vibe/`, or through `converse.rs` to `agents/`. `sandbox.rs`
//! prepares a sandbox for it.

mod agent;
#[cfg(feature = "agents")]
mod converse;
mod report;
mod run;
mod sandbox;
mod vibe;

pub use agent::Agent;
pub use report::Report;
