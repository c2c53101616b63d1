//! Stops the rules when their call is over. They run on the call's own thread, and a long line
//! against many patterns can take longer than any timeout.

use crate::call::Call;
use std::cell::Cell;

/// A step is the work on one character, which costs far less than a look at the time.
const STEPS_BETWEEN_LOOKS: u64 = 4096;

/// The call's deadline has passed, or the run was aborted.
#[derive(Debug, PartialEq)]
pub(crate) struct OutOfTime;

pub(crate) struct Clock<'a> {
    call: Option<&'a Call>,
    steps: Cell<u64>,
}

impl<'a> Clock<'a> {
    pub(super) fn of(call: &'a Call) -> Self {
        Self {
            call: Some(call),
            steps: Cell::new(0),
        }
    }

    #[cfg(any(test, fuzzing))]
    pub(crate) fn endless() -> Self {
        Self {
            call: None,
            steps: Cell::new(0),
        }
    }

    /// Counts a step of work, and fails if the work is to stop.
    pub(super) fn step(&self) -> Result<(), OutOfTime> {
        self.steps.set(self.steps.get() + 1);

        if self.steps.get().is_multiple_of(STEPS_BETWEEN_LOOKS)
            && let Some(call) = self.call
            && call.is_cancelled()
        {
            return Err(OutOfTime);
        }
        Ok(())
    }
}
