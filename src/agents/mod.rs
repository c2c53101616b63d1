//! Codex and ACP agents, on the same gate as every other front end.
//!
//! Start at `live.rs`, where one thread opens an agent and takes it through the turns of the host's
//! queue. `exchange.rs` hears the agent, and hands each message to the driver of its protocol, in
//! `codex/` or `acp/`. Whatever the agent asks to do is served by `gateway.rs`, and reaches the
//! gate through the `scope.rs` of its turn.

pub(crate) mod acp;
mod activity;
mod block;
pub(crate) mod codex;
mod exchange;
mod gateway;
mod leftovers;
mod live;
mod patience;
mod process;
mod scope;
mod scripts;
mod state_folder;
mod stops;
mod turn;
mod turn_end;
mod wiring;

pub(crate) use live::LiveAgent;
pub(crate) use wiring::{Opening, Settings, Warn, Wiring};
