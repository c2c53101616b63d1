//! Tells of a run: a line at its start, a summary at its end, and the file of `--result`.
//!
//! The summary and the file are two forms of one [`Ending`].

mod ending;
mod next;
mod opening;
mod result;
mod result_file;
mod summary;
mod tally;
mod unread_config;

pub(super) use ending::Ending;
pub(super) use next::log_command;
pub(super) use opening::opening;
pub(super) use result::{
    begin_result, guard_result, leave_for_result, wants_result, with_result, write_result,
    write_result_of_signal,
};
pub(super) use summary::{Summary, conversation_line};
pub(super) use tally::Tallying;
