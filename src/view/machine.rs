//! The facts about this machine and this user that the view depends on.

use super::disk;
use super::path::ResolvedPath;
use crate::error::{Error, Result};
use crate::sys::{landlock, rights};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

/// Lowers the Landlock ABI, to try what an older kernel would give.
const ABI_VARIABLE: &str = "AGENT_SOCKET_LANDLOCK_ABI";
/// Stands in for the home of a user who has none.
const NO_HOME: &str = "/nonexistent";
/// The first version of Linux in which each pid namespace has its own `pid_max`.
const PRIVATE_PID_MAX_SINCE: (u32, u32) = (6, 14);

/// The fields are cheap to read. What is dear is a method, and is read only when it is needed.
pub(crate) struct Machine {
    pub(super) uid: u32,
    pub(super) gid: u32,
    /// 0 if the kernel has no Landlock.
    pub(super) landlock_abi: u32,
    /// The user's real home, free of links.
    pub(super) home: PathBuf,
    /// The host's environment.
    pub(super) variables: BTreeMap<OsString, OsString>,
    /// Where the system's folders are found. It is `/`, except in tests.
    pub(super) root: PathBuf,
}

impl Machine {
    pub(crate) fn current() -> Self {
        // A value that is no number has refused the start.
        let highest_abi = highest_abi().unwrap_or(None);
        let mut variables = BTreeMap::new();
        variables.extend(std::env::vars_os());

        Self {
            uid: rights::uid(),
            gid: rights::gid(),
            landlock_abi: lowered_abi(landlock::abi(), highest_abi),
            home: resolve_home(std::env::home_dir()),
            variables,
            root: "/".into(),
        }
    }

    pub(super) fn is_root(&self) -> bool {
        self.uid == 0
    }

    pub(super) fn variable(&self, name: &str) -> Option<&OsStr> {
        let value = self.variables.get(OsStr::new(name))?;
        Some(value)
    }

    /// One of the system's own paths, such as `/etc`.
    pub(super) fn system_path(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
    }

    /// Without it, root's sandbox would set the `pid_max` of the whole machine.
    pub(super) fn has_private_pid_max(&self) -> bool {
        let file = self.system_path("/proc/sys/kernel/osrelease");
        let release = fs::read_to_string(file).unwrap_or_default();

        let mut numbers = release
            .split(|letter: char| !letter.is_ascii_digit())
            .map(|number| number.parse().unwrap_or(0));
        let major = numbers.next().unwrap_or(0);
        let minor = numbers.next().unwrap_or(0);
        (major, minor) >= PRIVATE_PID_MAX_SINCE
    }

    /// How many CPUs the kernel has room for, online or not.
    pub(super) fn possible_cpus(&self) -> Option<u64> {
        let file = self.system_path("/sys/devices/system/cpu/possible");

        // The file is like "0-63,128".
        let mut count = 0;
        for range in fs::read_to_string(file).ok()?.trim().split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let first: u32 = first.parse().ok()?;
            let last: u32 = last.parse().ok()?;
            count += u64::from(last.checked_sub(first)?) + 1;
        }
        Some(count)
    }

    /// How many threads this user has, in all processes.
    pub(super) fn own_threads(&self) -> u64 {
        let mut threads = 0;
        for process in disk::entries(&self.system_path("/proc")) {
            if let Ok(tasks) = process.path().join("task").metadata()
                && tasks.uid() == self.uid
            {
                // A folder has two links, and one more for each folder in it.
                threads += tasks.nlink().saturating_sub(2);
            }
        }
        threads
    }

    pub(super) fn memory_bytes(&self) -> Option<u64> {
        // The file begins "MemTotal: 123 kB".
        let text = fs::read_to_string(self.system_path("/proc/meminfo")).ok()?;
        let kib: u64 = text.split_whitespace().nth(1)?.parse().ok()?;
        Some(kib << 10)
    }
}

/// What the owner must be told if the variable weakens the sandbox. It fails if that is no number.
pub(crate) fn lowered_abi_warning() -> Result<Option<String>> {
    let kernel_abi = landlock::abi();
    let abi = lowered_abi(kernel_abi, highest_abi()?);
    if abi == kernel_abi {
        return Ok(None);
    }

    Ok(Some(format!(
        "{ABI_VARIABLE} lowers the Landlock ABI from {kernel_abi} to {abi}, \
         so commands are less confined than this kernel allows"
    )))
}

fn highest_abi() -> Result<Option<u32>> {
    let Some(value) = std::env::var_os(ABI_VARIABLE) else {
        return Ok(None);
    };

    match value.to_string_lossy().parse() {
        Ok(abi) => Ok(Some(abi)),
        Err(_) => Err(Error::invalid(format!(
            "{ABI_VARIABLE} must be a whole number, not {value:?}"
        ))),
    }
}

fn lowered_abi(kernel_abi: u32, highest: Option<u32>) -> u32 {
    kernel_abi.min(highest.unwrap_or(kernel_abi))
}

fn resolve_home(home: Option<PathBuf>) -> PathBuf {
    if let Some(home) = home
        && home.is_absolute()
        && let Ok(resolved) = ResolvedPath::of(&home)
    {
        return resolved.end;
    }
    NO_HOME.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::sample::Sample;

    #[test]
    fn the_current_machine_is_this_process_on_the_real_root() {
        let machine = Machine::current();

        assert_eq!(machine.uid, rights::uid());
        assert_eq!(machine.system_path("/etc").as_os_str(), "/etc");
        let path = std::env::var_os("PATH");
        assert_eq!(machine.variable("PATH"), path.as_deref());
    }

    #[test]
    fn the_abi_can_be_lowered_and_never_raised() {
        assert_eq!(lowered_abi(6, Some(3)), 3);
        assert_eq!(lowered_abi(6, Some(9)), 6);
        assert_eq!(lowered_abi(6, None), 6);
    }

    #[test]
    fn the_home_is_resolved_and_one_that_is_unusable_counts_as_none() {
        let sample = Sample::new();
        let link = sample.link("link", "home");
        let circle = sample.link("circle", "circle");

        assert_eq!(resolve_home(Some(link)), sample.path("home"));
        for unusable in [None, Some("relative".into()), Some(circle)] {
            assert_eq!(resolve_home(unusable).as_os_str(), "/nonexistent");
        }
    }

    #[test]
    fn pid_max_is_private_from_linux_6_14() {
        let sample = Sample::new();
        assert!(!sample.machine.has_private_pid_max());

        for (release, is_private) in [
            ("5.15.0-1-generic", false),
            ("6.13.99", false),
            ("6.14-rc1", true),
            ("7.0.1", true),
            ("unknown", false),
        ] {
            sample.file("proc/sys/kernel/osrelease", release);
            let answer = sample.machine.has_private_pid_max();
            assert_eq!(answer, is_private, "{release}");
        }
    }

    #[test]
    fn only_this_users_threads_are_counted() {
        let mut sample = Sample::new();
        sample.process(1, 3);
        sample.process(2, 4);
        sample.file("proc/version", "");

        sample.machine.uid = sample.owner();
        assert_eq!(sample.machine.own_threads(), 7);
        sample.machine.uid += 1;
        assert_eq!(sample.machine.own_threads(), 0);
    }
}
