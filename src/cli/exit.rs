//! The command's exit codes.

use super::printing::output::say_error;
use crate::{Error, ErrorKind};
use std::process::ExitCode;

/// One of our own codes, which follow Vibe's, or the code of a process that we ran.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Exit(u8);

impl Exit {
    pub(super) const FINISHED: Self = Self(0);
    pub(super) const USAGE: Self = Self(1);
    pub(super) const INFRASTRUCTURE: Self = Self(2);
    pub(super) const LIMIT: Self = Self(3);
    pub(super) const ABORTED: Self = Self(4);
    pub(super) const CONFLICT: Self = Self(5);

    pub(super) fn of_error(error: &Error) -> Self {
        match error.kind() {
            ErrorKind::Invalid | ErrorKind::Io | ErrorKind::Denied => Self::USAGE,
            ErrorKind::Sandbox | ErrorKind::Altered => Self::INFRASTRUCTURE,
            ErrorKind::TimedOut => Self::LIMIT,
            ErrorKind::Aborted => Self::ABORTED,
            ErrorKind::Conflict => Self::CONFLICT,
        }
    }

    /// Prints the error, unless it is only that stdout's reader has left, and gives its code.
    pub(super) fn after_telling(error: &Error) -> Self {
        if !error.is_unread() {
            say_error(error);
        }
        Self::of_error(error)
    }

    /// Passes on the code of an agent or a command. Linux keeps only its low byte.
    pub(super) fn of_process(code: i32) -> Self {
        Self(code as u8)
    }

    /// As a shell reports a process that this signal ended.
    pub(super) fn of_signal(signal: i32) -> Self {
        Self::of_process(128 + signal)
    }

    pub(super) fn code(self) -> i32 {
        self.0.into()
    }
}

impl From<Exit> for ExitCode {
    fn from(Exit(code): Exit) -> Self {
        Self::from(code)
    }
}
