//! `log`: prints a journal as a timeline, a report or one call, or checks its chain.

mod follow;
mod one_call;
mod print;
pub(crate) mod report;
mod report_json;
mod run_records;
mod verify;

pub(super) use print::main;
