//! The numbers by which far processes are found: eight digits for a family, and eight for a call.

use crate::sys;
use std::fmt::{self, Display};
use std::io;

const FIRST_OF_EIGHT_DIGITS: u64 = 10_000_000;
const FIRST_OF_NINE_DIGITS: u64 = 100_000_000;

/// The calls that one keeper answers for.
#[derive(Clone, Copy)]
pub(super) struct Family(u64);

/// One call's processes.
#[derive(Clone, Copy)]
pub(super) struct Tag {
    pub(super) family: Family,
    number: u64,
}

impl Family {
    pub(super) fn random() -> io::Result<Self> {
        let count = FIRST_OF_NINE_DIGITS - FIRST_OF_EIGHT_DIGITS;
        Ok(Self(FIRST_OF_EIGHT_DIGITS + sys::random()? % count))
    }

    pub(super) fn tag(self, call: u64) -> Tag {
        Tag {
            family: self,
            number: call % FIRST_OF_NINE_DIGITS,
        }
    }

    /// A regular expression for all its tags.
    pub(super) fn pattern(self) -> String {
        format!("{}[0-9]{{8}}", self.0)
    }
}

impl Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{:08}", self.family.0, self.number)
    }
}
