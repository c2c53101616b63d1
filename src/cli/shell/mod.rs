//! `shell`: the owner's shell, in a new sandbox or in that of a live run.

mod in_run;
mod owners_shell;
mod start;

pub(super) use start::main;
