//! The life of a mover: a fork of the supervisor that makes one rename for a command.
//!
//! It finds both parent folders once, through no magic link of `/proc`, where `self` would be this
//! fork. From then on it uses only single names in folders that it holds.

use super::twin::{self, Entry};
use crate::jail::job::JobSettings;
use crate::sys::fd::{self, Status};
use crate::sys::referral::{Referral, Referrals};
use crate::sys::rename::{self, Flags, PathArgument, Rename};
use crate::sys::{Pid, process};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;

pub(super) struct Task {
    pub(super) referral: Referral,
    pub(super) rename: Rename,
    /// It is locked for as long as a folder is moved piece by piece.
    pub(super) turn: File,
}

/// One of a rename's two paths.
struct Side {
    parent: File,
    name: OsString,
    /// With the slashes at its end, for which the kernel has rules.
    name_as_given: OsString,
}

impl Task {
    /// Answers the caller, and ends this process.
    pub(super) fn run(self, referrals: &Referrals, settings: &JobSettings) -> ! {
        process::set_name(c"agent-mover");
        let sides = take_on_limits(settings).and_then(|()| self.find_sides());

        // If the caller still waits, what was read through its pid was its own.
        let is_wanted = || referrals.is_waiting(self.referral);
        match sides {
            Ok(Some([from, to])) if is_wanted() => {
                referrals.report(self.referral, self.carry_out(&from, &to, &is_wanted));
            }
            // The kernel has the right answer for whatever we do not understand.
            _ => referrals.allow(self.referral),
        }
        process::exit(0)
    }

    /// It is `None` unless a folder is to move within the stage.
    fn find_sides(&self) -> io::Result<Option<[Side; 2]>> {
        let from = Side::find(self.referral.caller, self.rename.from)?;
        let to = Side::find(self.referral.caller, self.rename.to)?;

        let moves_a_folder =
            from.entry().is_folder() || (self.rename.flags.exchanges() && to.entry().is_folder());
        let is_within_stage = from.mount()? == to.mount()? && fd::is_on_overlayfs(&from.parent)?;
        Ok((moves_a_folder && is_within_stage).then_some([from, to]))
    }

    fn carry_out(&self, from: &Side, to: &Side, is_wanted: &dyn Fn() -> bool) -> io::Result<()> {
        let flags = self.rename.flags;
        let ask_kernel = || rename::rename(from.as_given(), to.as_given(), flags);

        // The kernel checks rights, guards, types and flags before it gives `EXDEV`.
        or_if_immovable(ask_kernel(), || {
            fd::lock_until_exit(&self.turn)?;

            // The mover before us may have changed the answer.
            or_if_immovable(ask_kernel(), || {
                if !flags.exchanges() {
                    return twin::move_folder(from.entry(), to.entry(), flags, is_wanted);
                }
                make_movable(from.entry(), is_wanted)?;
                or_if_immovable(ask_kernel(), || {
                    make_movable(to.entry(), is_wanted)?;
                    ask_kernel()
                })
            })
        })
    }
}

fn take_on_limits(settings: &JobSettings) -> io::Result<()> {
    if let Some(cgroup) = &settings.cgroup {
        cgroup.enter()?;
    }
    settings.set_limits()
}

fn or_if_immovable(tried: io::Result<()>, cure: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    match tried {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => cure(),
        answer => answer,
    }
}

/// Moves a folder away and back, after which it is the stage's own.
fn make_movable(folder: Entry, is_wanted: &dyn Fn() -> bool) -> io::Result<()> {
    if !folder.is_folder() {
        return Ok(());
    }

    let spare_name = twin::spare_name()?;
    let spare = folder.sibling(&spare_name);
    or_if_immovable(folder.rename(spare, Flags::NO_REPLACE), || {
        twin::move_folder(folder, spare, Flags::NO_REPLACE, is_wanted)
    })?;
    spare.rename(folder, Flags::NO_REPLACE)
}

impl Side {
    fn find(caller: Pid, argument: PathArgument) -> io::Result<Self> {
        let (start, path) = argument.read(caller)?;
        let path = path.as_bytes();

        let last_of_name = path.iter().rposition(|&byte| byte != b'/');
        let name_end = last_of_name.ok_or(ErrorKind::InvalidInput)? + 1;
        let slash_before = path[..name_end].iter().rposition(|&byte| byte == b'/');
        let name_start = slash_before.map_or(0, |slash| slash + 1);

        // The kernel refuses a name that is `.` or `..`, so none is used for more than a look.
        let parent = [&path[..name_start], b"."].concat();
        Ok(Self {
            parent: fd::locate_from(&start, OsStr::from_bytes(&parent))?,
            name: OsStr::from_bytes(&path[name_start..name_end]).into(),
            name_as_given: OsStr::from_bytes(&path[name_start..]).into(),
        })
    }

    fn mount(&self) -> io::Result<u64> {
        Ok(Status::of(&self.parent)?.identity.mount)
    }

    fn entry(&self) -> Entry<'_> {
        Entry::new(&self.parent, &self.name)
    }

    fn as_given(&self) -> (&File, &OsStr) {
        (&self.parent, &self.name_as_given)
    }
}
