//! The command: its flags, what it prints, and a file for each subcommand.

#[cfg(feature = "acp")]
mod acp;
mod args;
mod call;
#[cfg(feature = "codex")]
mod codex;
mod configure;
#[cfg(any(feature = "codex", feature = "acp"))]
mod converse;
mod ctl;
mod dispatch;
mod doctor;
mod exec;
mod exit;
mod feed;
mod follow;
mod help;
mod inert;
mod keyboard;
mod log;
mod open_calls;
mod output;
mod refused;
pub(crate) mod report;
mod run;
mod serve;
mod session;
mod shell;
mod signals;
mod stage;
mod suggest;
mod syntax;
mod systemd;
mod terminal;
pub(crate) mod timeline;
mod verify;

pub use dispatch::main;
