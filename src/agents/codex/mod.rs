//! Codex. It stays outside with its credentials, and its executor runs inside the sandbox.
//!
//! `launch.rs` starts it, and `driver.rs` takes it through its turns. Its commands and file
//! operations come to `executor.rs` and pass through `relay.rs`. `methods.rs` says which
//! meet the gate, and `forwarder.rs` takes them there. Each command runs in a `command_executor.rs`
//! of its own.

mod answer;
mod command;
mod command_executor;
mod course;
mod distrust;
mod driver;
mod effort;
mod executor;
mod file_uri;
mod forwarder;
mod goal;
mod history;
mod home;
mod images;
mod instructions;
mod launch;
mod methods;
mod notifications;
mod opening;
mod relay;
mod requests;
mod running;
mod setup;
mod tokens;
mod tool_names;
mod tui;
mod turn_status;

pub(crate) use launch::start;
pub(crate) use setup::Setup;
