//! Protecting a path by mounting over it.
//!
//! The caller is in the sandbox's mount namespace, and has the right to mount there. A path is
//! opened once, with no link followed, and the mount goes onto that descriptor. So what is guarded
//! is what was found, whatever happens to the path meanwhile.

use super::masks::Masks;
use super::pins::Pins;
use crate::error::{Context, Result};
use crate::plan::{Finding, Guard, GuardRequest};
use crate::sys::fd::{self, Status};
use crate::sys::mount::Tree;
use std::collections::BTreeSet;
use std::fs::File;
use std::io;

pub(super) struct Mounter<'a> {
    root: &'a File,
    masks: Masks,
    pins: Pins,
}

impl<'a> Mounter<'a> {
    pub(super) fn new(root: &'a File) -> Result<Self> {
        Ok(Self {
            root,
            masks: Masks::open().context("cannot open the masks")?,
            pins: Pins::default(),
        })
    }

    /// Applies guards that are never looked at again, and stops at the first that fails.
    pub(super) fn apply_for_good(&mut self, guards: &[Guard]) -> Result<()> {
        for guard in guards {
            let step = || format!("cannot protect {}", guard.path().display());

            // Such as a file that only the host's /proc has.
            let Some(target) = fd::find(self.root, guard.path()).context(step())? else {
                continue;
            };
            self.mount(guard, &target).context(step())?;
        }
        Ok(())
    }

    /// Applies each guard that is not in place, and then walks to each again to see that it is.
    pub(super) fn apply_and_confirm(&mut self, request: &GuardRequest) -> Vec<Finding> {
        let mut attempts = Vec::new();
        for guard in &request.guards {
            attempts.push(self.apply(guard));
        }

        let mut must_exist = BTreeSet::new();
        for placeholder in &request.placeholders {
            must_exist.insert(placeholder.path.as_path());
        }

        let mut findings = Vec::new();
        for (guard, attempt) in request.guards.iter().zip(attempts) {
            findings.push(match attempt.and_then(|()| self.confirm(guard)) {
                Ok(Finding::Absent) if must_exist.contains(guard.path()) => {
                    Finding::Unknown("its placeholder is missing".into())
                }
                Ok(finding) => finding,
                Err(error) => Finding::Unknown(error.to_string()),
            });
        }

        self.pins.release_all_but(&request.kept_pins);
        findings
    }

    fn apply(&mut self, guard: &Guard) -> io::Result<()> {
        let Some(target) = fd::find(self.root, guard.path())? else {
            return Ok(());
        };
        if self.is_in_place(guard, &target, &Status::of(&target)?)? {
            return Ok(());
        }
        self.mount(guard, &target)
    }

    fn confirm(&mut self, guard: &Guard) -> io::Result<Finding> {
        let Some(target) = fd::find(self.root, guard.path())? else {
            return Ok(Finding::Absent);
        };

        let status = Status::of(&target)?;
        if !self.is_in_place(guard, &target, &status)? {
            return Err(keeps_changing());
        }
        Ok(Finding::Guarded(status.identity))
    }

    fn is_in_place(&mut self, guard: &Guard, target: &File, status: &Status) -> io::Result<bool> {
        match guard {
            // The root of a mount covers a mount point, and that is what a pin would make.
            Guard::Pin(_) => Ok(status.is_mount_root || self.pins.holds(status, &self.masks)?),
            // The host followed the links, so this one is new. Covering it would leave its target
            // open.
            Guard::Freeze(_) | Guard::Mask(_) if status.is_link() => Err(keeps_changing()),
            Guard::Freeze(_) => fd::is_read_only(target),
            Guard::Mask(_) => Ok(self.masks.is_one(status)),
        }
    }

    fn mount(&mut self, guard: &Guard, target: &File) -> io::Result<()> {
        match guard {
            Guard::Pin(_) => self.pins.add(target, &self.masks),
            Guard::Freeze(_) => Tree::copy_of(target)?.read_only()?.attach_onto(target),
            Guard::Mask(_) => self.masks.cover(target, &Status::of(target)?),
        }
    }
}

fn keeps_changing() -> io::Error {
    io::Error::other("it keeps changing")
}
