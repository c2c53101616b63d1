//! `codex` and `acp` against a mock that misbehaves. The real agents are in `tests/agents`.

mod acp;
mod codex;
mod mock;
mod state;
