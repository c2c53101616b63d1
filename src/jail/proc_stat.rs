//! Reading `/proc/PID/stat`.

use crate::sys::Pid;
use std::fmt::Display;
use std::ops::Range;
use std::str::FromStr;
use std::{fs, io};

// Fields, by their numbers in proc(5).
const FIRST_AFTER_NAME: usize = 3;
const PARENT: usize = 4;
const START_OF_CODE: usize = 26;
const END_OF_CODE: usize = 27;

pub(super) struct ProcStat(String);

impl ProcStat {
    /// `process` is a pid, or `self`.
    pub(super) fn read(process: impl Display) -> io::Result<Self> {
        let bytes = fs::read(format!("/proc/{process}/stat"))?;
        Ok(Self(String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub(super) fn parent(&self) -> Option<Pid> {
        self.field(PARENT)
    }

    /// The addresses of the code of the program that the kernel loaded.
    pub(super) fn code(&self) -> Option<Range<usize>> {
        Some(self.field(START_OF_CODE)?..self.field(END_OF_CODE)?)
    }

    fn field<T: FromStr>(&self, number: usize) -> Option<T> {
        // A process chooses its own name, which may hold spaces and brackets.
        let (_, after_name) = self.0.rsplit_once(')')?;
        let field = after_name
            .split_whitespace()
            .nth(number - FIRST_AFTER_NAME)?;
        field.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_the_fields_after_it() {
        let own_numbers: Vec<_> = (4..=30).map(|number| number.to_string()).collect();
        let stat = ProcStat(format!("1 (a) S 99 (b) S {}\n", own_numbers.join(" ")));
        assert_eq!(stat.parent(), Some(4));
        assert_eq!(stat.code(), Some(26..27));
    }
}
