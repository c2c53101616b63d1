//! Agents that speak the Agent Client Protocol, version 1. They run wholly in the sandbox.
//!
//! `launch.rs` starts one, and `driver.rs` takes it through its turns. It runs its tools itself, so
//! the gate can only answer when it asks: `permission.rs` does that, and `tool_call.rs` says what
//! is being asked. The owner's tools reach it through `mcp_server.rs`. `editor/` lets an
//! editor be its client.

mod details;
mod driver;
mod editor;
mod effects;
mod launch;
mod login;
mod mcp_connection;
mod mcp_server;
mod modes;
mod observed;
mod open_calls;
mod orientation;
mod permission;
mod setup;
mod tool_call;
mod version;

pub(crate) use launch::start;
pub(crate) use setup::Setup;
#[cfg(fuzzing)]
pub(crate) use tool_call::ToolCall;
