//! Codex and ACP agents, on the same gate as every other front end.
//!
//! An `AgentProcess` is the agent's program. A `Conversation` is what lasts while we talk to it,
//! and a `Turn` is one prompt with its answer. `exchange.rs` hears the agent during a turn, and
//! hands each message to the driver of its protocol, in `codex/` or `acp/`. Whatever the agent asks
//! to do reaches the gate through `gateway.rs`.

pub(crate) mod acp;
mod activity;
pub(crate) mod codex;
mod conversation;
mod exchange;
mod gateway;
mod process;
mod scripts;
mod state_folder;
mod turn;
mod turn_end;

pub(crate) use conversation::Conversation;
pub(crate) use turn::Turn;
pub(crate) use turn_end::TurnEnd;
