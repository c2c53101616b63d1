//! Runs an agent's program on a host, and reports how that went.
//!
//! `agent.rs` is what the embedder asks for, and `run.rs` takes it to the front end of its
//! protocol: through `vibe.rs` to `vibe/`, or through `converse.rs` to `agents/`. `sandbox.rs`
//! prepares a sandbox for it. `conversation.rs` takes the same way as `run.rs`, for many turns.

mod agent;
mod agent_run;
#[cfg(feature = "agents")]
mod conversation;
#[cfg(feature = "agents")]
mod converse;
#[cfg(feature = "agents")]
mod pin;
mod report;
mod run;
mod sandbox;
#[cfg(feature = "codex")]
mod tui;
mod vibe;

pub use agent::Agent;
#[cfg(feature = "agents")]
pub use conversation::{Conversation, Prompt, Turn};
pub use report::Report;
#[cfg(feature = "codex")]
pub(crate) use tui::TuiEnd;
