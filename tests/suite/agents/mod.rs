//! `codex` and `acp` against a mock that misbehaves. The real agents are in `tests/agents`.

mod acp;
mod acp_permission;
mod acp_session;
mod codex;
mod codex_options;
mod control;
mod editor;
mod editor_client;
mod full_disk;
mod interleaving;
mod kept;
mod mock;
mod pin;
mod prompt_loop;
mod state;
mod talk;
mod tui;
mod tui_client;
mod tui_command;
mod turns;
