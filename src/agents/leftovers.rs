//! What a turn's finished commands have left running. It dies if the turn is stopped, and otherwise
//! lives until the run ends.

use crate::process::Child;
use crate::sys::lock;
use std::collections::VecDeque;
use std::mem;
use std::sync::Mutex;

/// Each holds a descriptor here and one in the supervisor. Older ones are let live.
const MAX_HELD: usize = 256;

pub(super) struct Leftovers(Mutex<Fate>);

enum Fate {
    /// With the commands' jobs, oldest first.
    Undecided(VecDeque<Child>),
    Live,
    Die,
}

impl Leftovers {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Fate::Undecided(VecDeque::new())))
    }

    pub(super) fn add(&self, job: Child) {
        let mut fate = lock(&self.0);
        match &mut *fate {
            Fate::Undecided(held) => {
                held.push_back(job);
                let excess = held.len().saturating_sub(MAX_HELD);
                held.drain(..excess).for_each(Child::keep);
            }
            Fate::Live => job.keep(),
            Fate::Die => {
                drop(fate);
                drop(job);
            }
        }
    }

    pub(super) fn let_live(&self) {
        self.decide(Fate::Live).into_iter().for_each(Child::keep);
    }

    /// Returns once they are dead.
    pub(super) fn kill(&self) {
        // Dropping a job waits for its death, so all are condemned first.
        let held = self.decide(Fate::Die);
        held.iter().for_each(Child::condemn);
    }

    /// Only the first decision counts.
    fn decide(&self, decided: Fate) -> VecDeque<Child> {
        let mut fate = lock(&self.0);
        let Fate::Undecided(held) = &mut *fate else {
            return VecDeque::new();
        };

        let held = mem::take(held);
        *fate = decided;
        held
    }
}

/// That of an opening, which no turn's end decides.
impl Drop for Leftovers {
    fn drop(&mut self) {
        self.let_live();
    }
}
