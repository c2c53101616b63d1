//! The rows of the guard table: each guard that is needed, and what is known of it.
//!
//! A row counts as guarded only by a finding, which is made after the mount. The mount holds the
//! guarded file open, so the row stays true for as long as its path leads to the same identity.

use super::protected::Needs;
use super::sight::{Sight, lies_below};
use crate::error::{Error, Result};
use crate::plan::{Finding, Guard, GuardRequest, Placeholder};
use crate::sys::fd::{self, Identity, Status};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Guarded(Identity),
    Absent,
    Unknown,
}

#[derive(Default)]
pub(super) struct Rows {
    guards: BTreeMap<Guard, State>,
    /// Each link on the way to a guard, with its target.
    links: BTreeMap<PathBuf, PathBuf>,
    placeholders: BTreeMap<PathBuf, Placeholder>,
}

impl Rows {
    pub(super) fn is_empty(&self) -> bool {
        self.guards.is_empty() && self.links.is_empty()
    }

    /// Adds the rows that one protection needs. What lies in a `hidden` folder needs none.
    pub(super) fn add(&mut self, needs: &Needs, hidden: &BTreeSet<PathBuf>) {
        for link in &needs.links {
            self.links.insert(link.path.clone(), link.target.clone());
        }

        for step in &needs.pins {
            if !hidden.contains(step) && !lies_below(step, hidden) {
                self.guards.insert(Guard::Pin(step.clone()), State::Unknown);
            }
        }

        let Some(guard) = &needs.guard else {
            return;
        };
        if lies_below(guard.path(), hidden) {
            return;
        }
        if needs.is_absent {
            self.guards.entry(guard.clone()).or_insert(State::Absent);
        } else {
            self.guards.insert(guard.clone(), State::Unknown);
        }

        for placeholder in &needs.placeholders {
            let path = placeholder.path.clone();
            self.placeholders.insert(path, placeholder.clone());
        }
    }

    /// Takes over from the earlier rows each guard that still holds.
    pub(super) fn keep_what_holds(&mut self, earlier: &Self, root: &File) {
        for (guard, state) in &mut self.guards {
            if let Some(&known @ State::Guarded(_)) = earlier.guards.get(guard)
                && holds(guard, known, root)
            {
                *state = known;
            }
        }
    }

    /// One system call for each row.
    pub(super) fn are_true(&self, sight: Sight, hidden: &BTreeSet<PathBuf>) -> bool {
        for (guard, &state) in &self.guards {
            if !holds(guard, state, sight.root) {
                return false;
            }
        }

        self.links.iter().all(|(link, target)| {
            let present = sight.read_link(link, hidden);
            present.is_ok_and(|present| present == *target)
        })
    }

    /// What the warden must do for the rows that are unknown.
    pub(super) fn request(&self) -> GuardRequest {
        let mut request = GuardRequest::default();
        let mut paths = BTreeSet::new();
        for (guard, state) in &self.guards {
            match (guard, state) {
                (_, State::Unknown) => {
                    request.guards.push(guard.clone());
                    paths.insert(guard.path());
                }
                (Guard::Pin(_), State::Guarded(pinned)) => request.kept_pins.push(pinned.file),
                (_, State::Guarded(_) | State::Absent) => {}
            }
        }

        for (path, placeholder) in &self.placeholders {
            if paths.contains(path.as_path()) {
                request.placeholders.push(placeholder.clone());
            }
        }
        request
    }

    /// Records the findings for a request's guards. It fails for the first row that stays unknown.
    pub(super) fn record(&mut self, guards: &[Guard], findings: &[Finding]) -> Result<()> {
        if guards.len() != findings.len() {
            return Err(Error::sandbox("the warden did not answer for every guard"));
        }

        let mut first_failure = None;
        for (guard, finding) in guards.iter().zip(findings) {
            let state = match finding {
                Finding::Guarded(identity) => State::Guarded(*identity),
                Finding::Absent => State::Absent,
                Finding::Unknown(cause) => {
                    let path = guard.path().display();
                    first_failure.get_or_insert(format!("cannot protect {path}: {cause}"));
                    State::Unknown
                }
            };
            self.guards.insert(guard.clone(), state);
        }

        match first_failure {
            Some(message) => Err(Error::io(message)),
            None => Ok(()),
        }
    }
}

fn holds(guard: &Guard, state: State, root: &File) -> bool {
    match state {
        State::Guarded(identity) => {
            Status::at(root, guard.path()).is_ok_and(|found| found.identity == identity)
        }
        // A new link on the way might lead nowhere for us and somewhere for commands, so this walk
        // follows none.
        State::Absent => matches!(fd::find(root, guard.path()), Ok(None)),
        State::Unknown => false,
    }
}
