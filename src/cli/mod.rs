//! The command: its flags, what it prints, and a file for each subcommand.

mod args;
mod call;
mod configure;
#[cfg(any(feature = "codex", feature = "acp"))]
mod converse;
mod ctl;
mod dispatch;
mod doctor;
mod exec;
mod exit;
mod help;
mod inert;
mod log;
mod open_calls;
mod output;
pub(crate) mod report;
mod run;
mod serve;
mod session;
mod signals;
mod suggest;
mod syntax;
mod systemd;
mod terminal;
pub(crate) mod timeline;

pub use dispatch::main;
