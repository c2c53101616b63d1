//! An editor on our stdio, as the client of the agent in the sandbox.
//!
//! The editor is the owner's and runs outside, so the agent must not get it to act. None of the
//! agent's requests reaches it, and the rest of what the agent says is cut down to `schema.rs`.
//!
//! `requests.rs` takes the editor's messages. It hands the opening of a session to `opening.rs`,
//! and a prompt to `prompts.rs`. `updates.rs` takes the agent's notifications, and `questions.rs`
//! asks for approvals. They share `relay.rs`.

mod handle;
mod images;
mod opening;
mod paths;
mod prompts;
mod questions;
mod relay;
mod requests;
mod schema;
mod sessions;
mod shape;
mod stdio;
mod updates;

pub(super) use handle::Editor;
