//! The command: its flags, what it prints, and a file for each subcommand.

#[cfg(feature = "acp")]
mod acp;
mod answer;
mod args;
mod call;
mod call_output;
mod closing;
#[cfg(feature = "codex")]
mod codex;
mod colour;
mod completions;
mod configure;
mod continuing;
#[cfg(any(feature = "codex", feature = "acp"))]
mod converse;
mod ctl;
mod ctl_tui;
mod ctl_turns;
mod dispatch;
mod doctor;
mod exec;
mod exit;
mod feed;
mod follow;
mod gutter;
mod held_lines;
mod help;
mod host_setup;
mod inert;
mod init;
mod keeping;
mod keyboard;
mod live_lines;
mod live_progress;
mod log;
mod log_call;
mod open_calls;
mod open_line;
mod output;
mod owners_shell;
mod piped_prompt;
mod place;
#[cfg(feature = "acp")]
mod prompt_loop;
mod ps;
mod question;
mod refused;
pub(crate) mod report;
mod report_json;
mod run;
mod run_records;
mod screen;
mod serve;
mod session;
mod shell;
mod shell_in_run;
mod signals;
mod stage;
mod suggest;
mod suspend;
mod syntax;
mod systemd;
mod telling;
mod terminal;
pub(crate) mod timeline;
#[cfg(feature = "codex")]
mod tui;
mod turn_lines;
mod verify;
mod which_run;
mod wrap;

pub use dispatch::main;
