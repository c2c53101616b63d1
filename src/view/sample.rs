//! A made-up machine in a temporary folder, for unit tests.
//!
//! Tests name its paths from that folder: `ws` is the workspace, `home` the user's home, and `etc`
//! the system's `/etc`. An absolute path in a test is a path in the sandbox.

use super::decide::{Decision, decide};
use super::machine::Machine;
use super::mounts::MountTable;
use super::options::{Isolation, Options};
use crate::error::Result;
use crate::plan::{Grant, Guard, Mount, Plan, PlannedLink};
use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// For comparing with a list that is to be empty.
pub(crate) const NOTHING: [&str; 0] = [];

pub(crate) struct Sample {
    /// An ordinary user on Landlock ABI 6, with an empty `PATH` and no other variable.
    pub(crate) machine: Machine,
    pub(crate) asked: Options,
    folder: TempDir,
}

impl Sample {
    pub(crate) fn new() -> Self {
        // Not in `TMPDIR`, since the length of the path matters to some tests.
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::create_dir(root.join("ws")).unwrap();
        fs::create_dir(root.join("home")).unwrap();

        Self {
            asked: Options {
                workspace: root.join("ws"),
                ..Options::default()
            },
            machine: Machine {
                uid: 54321,
                gid: 54322,
                landlock_abi: 6,
                home: root.join("home"),
                variables: [("PATH".into(), "".into())].into(),
                root,
            },
            folder,
        }
    }

    /// The user whom the sample's files really belong to.
    pub(crate) fn owner(&self) -> u32 {
        self.folder.path().metadata().unwrap().uid()
    }

    pub(crate) fn set_variable(&mut self, name: &str, value: impl Into<OsString>) {
        self.machine.variables.insert(name.into(), value.into());
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.machine.root.join(name)
    }

    pub(crate) fn paths<const N: usize>(&self, names: [&str; N]) -> Vec<PathBuf> {
        names.map(|name| self.path(name)).into()
    }

    pub(crate) fn folder(&self, name: &str) -> PathBuf {
        fs::create_dir_all(self.path(name)).unwrap();
        self.set_mode(name, 0o755)
    }

    pub(crate) fn file(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.make_room_for(name), text).unwrap();
        self.set_mode(name, 0o644)
    }

    pub(crate) fn program(&self, name: &str) -> PathBuf {
        self.file(name, "");
        self.set_mode(name, 0o755)
    }

    pub(crate) fn link(&self, name: &str, target: impl AsRef<Path>) -> PathBuf {
        let path = self.make_room_for(name);
        symlink(target, &path).unwrap();
        path
    }

    /// Puts a new file in a file's place, as an editor does.
    pub(crate) fn replace(&self, name: &str) {
        fs::rename(self.file("draft", "new"), self.path(name)).unwrap();
    }

    pub(crate) fn set_mode(&self, name: &str, mode: u32) -> PathBuf {
        let path = self.path(name);
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        path
    }

    /// Adds a process to `proc`. Not every file system counts a folder's links as `/proc` does, so
    /// its `task` is a file with that many links.
    pub(crate) fn process(&self, pid: u32, threads: u32) {
        let task = self.file(&format!("proc/{pid}/task"), "");
        for number in 0..=threads {
            fs::hard_link(&task, task.with_extension(number.to_string())).unwrap();
        }
    }

    fn make_room_for(&self, name: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// A table with the writable workspace, and these further rows.
    pub(crate) fn mounts(&self, tier: Isolation, rows: &[(&str, Mount)]) -> MountTable {
        let mut mounts = MountTable::new(tier, self.path("ws"));
        mounts.insert(self.path("ws"), Mount::Write);
        for &(name, mount) in rows {
            mounts.insert(self.path(name), mount);
        }
        mounts
    }

    pub(crate) fn decide(&self, tier: Isolation) -> Result<(Plan, Decision)> {
        decide(&self.asked, tier, &self.machine)
    }

    /// The text, with the sample's paths as tests name them.
    pub(crate) fn text(&self, text: impl Display) -> String {
        let root = format!("{}/", self.machine.root.display());
        text.to_string().replace(&root, "")
    }

    pub(crate) fn names(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<String> {
        let paths = paths.into_iter();
        paths
            .map(|path| self.text(path.as_ref().display()))
            .collect()
    }

    /// Mounts or grants, each as in `Write ws`.
    pub(crate) fn rows(
        &self,
        rows: impl IntoIterator<Item = (impl AsRef<Path>, impl Debug)>,
    ) -> Vec<String> {
        let rows = rows.into_iter();
        rows.map(|(path, kind)| self.text(format!("{kind:?} {}", path.as_ref().display())))
            .collect()
    }

    pub(crate) fn grants(&self, grants: &[Grant]) -> Vec<String> {
        self.rows(grants.iter().map(|grant| (&grant.path, grant.access)))
    }

    pub(crate) fn links(&self, links: &[PlannedLink]) -> Vec<String> {
        self.rows(links.iter().map(|link| (&link.path, &link.target)))
    }

    /// Guards, each as in `Mask ws/.env`.
    pub(crate) fn guards(&self, guards: &[Guard]) -> Vec<String> {
        let describe = |guard: &Guard| match guard {
            Guard::Pin(path) => format!("Pin {}", path.display()),
            Guard::Freeze(path) => format!("Freeze {}", path.display()),
            Guard::Mask(path) => format!("Mask {}", path.display()),
        };
        guards
            .iter()
            .map(describe)
            .map(|text| self.text(text))
            .collect()
    }

    /// An error's kind and message, as in `Invalid: it cannot …`, without its help.
    #[track_caller]
    pub(crate) fn refusal<T>(&self, result: Result<T>) -> String {
        let Err(error) = result else {
            panic!("it was not refused");
        };
        let text = self.text(format!("{error:?}"));
        text.lines().next().unwrap().into()
    }
}
