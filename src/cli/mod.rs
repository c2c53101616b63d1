//! The command: its flags, what it prints, and a file for each subcommand.

#[cfg(feature = "acp")]
mod acp;
mod answer;
mod args;
mod call;
mod closing;
#[cfg(feature = "codex")]
mod codex;
mod completions;
mod configure;
mod continuing;
#[cfg(any(feature = "codex", feature = "acp"))]
mod converse;
mod ctl;
mod dispatch;
mod doctor;
mod exec;
mod exit;
mod help;
mod host_setup;
mod init;
mod keeping;
pub(crate) mod log;
mod one_command;
mod piped_prompt;
mod place;
mod printing;
#[cfg(feature = "acp")]
mod prompt_loop;
mod ps;
pub(crate) mod records;
mod refused;
mod run;
mod serve;
mod session;
mod shell;
mod signals;
mod stage;
mod suggest;
mod suspend;
mod syntax;
mod systemd;
mod telling;
mod terminal;
#[cfg(feature = "codex")]
mod tui;
mod which_run;

pub use dispatch::main;
