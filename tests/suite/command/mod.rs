//! The command line.

mod completions;
mod doctor;
mod exec;
mod lists;
mod printing;
mod run;
mod serve;
mod shell;
mod stdin;
pub mod terminal;
mod usage;
