//! `codex` and `acp` against a mock that misbehaves. The real agents are in `tests/agents`.

mod acp;
mod acp_permission;
mod acp_session;
mod codex;
mod mock;
mod state;
mod talk;
mod turns;
