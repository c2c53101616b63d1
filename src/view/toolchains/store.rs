//! Applies the table's rows for the folders in which toolchains keep things for their user.

use super::excerpt::Excerpt;
use super::needs::{HomeLink, Needs, Variable};
use super::part;
use super::table::{Lead, Part, STORES, Setting, Sign, Store};
use crate::plan::Mount;
use crate::shell::find_on_path;
use crate::view::disk;
use crate::view::machine::Machine;
use crate::view::mounts::MountTable;
use crate::view::options::Isolation;
use crate::view::path::ResolvedPath;
use std::ffi::OsStr;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

/// How many entries of a store are looked at. Each may take a mount.
const MAX_ENTRIES: usize = 256;

/// `path` is commands' `PATH`.
pub(super) fn show_all(path: &OsStr, machine: &Machine, mounts: &mut MountTable) -> Needs {
    let mut needs = Needs::default();

    for row in STORES {
        if is_in_use(&row.sign, path) {
            let mut found = Found {
                row,
                folder: locate(row, machine),
                machine,
                mounts,
                needs: &mut needs,
            };
            found.apply();
        }
    }
    needs
}

fn is_in_use(sign: &Sign, path: &OsStr) -> bool {
    match *sign {
        Sign::None => true,
        Sign::Program(name) => find_on_path(name, path).is_some(),
        Sign::Manager(name) => {
            let mut folders = std::env::split_paths(path);
            find_on_path(name, path).is_some() || folders.any(|it| holds_shims_of(name, &it))
        }
    }
}

/// Such shims are links to the manager.
fn holds_shims_of(manager: &str, folder: &Path) -> bool {
    let is_shim = |entry: DirEntry| {
        entry
            .path()
            .read_link()
            .is_ok_and(|to| to.ends_with(manager))
    };
    folder.ends_with("shims") && disk::entries(folder).take(MAX_ENTRIES).any(is_shim)
}

/// Where the owner has the store. It need not exist.
fn locate(row: &Store, machine: &Machine) -> PathBuf {
    let moved = row.moved_by.iter().find_map(|it| named_by(it, machine));
    moved.unwrap_or_else(|| machine.home.join(row.in_home))
}

fn named_by(setting: &Setting, machine: &Machine) -> Option<PathBuf> {
    let (start, way) = match *setting {
        Setting::Is(name) => (machine.variable(name)?.into(), ""),
        Setting::Above(name, way) => (machine.variable(name)?.into(), way),
        Setting::FirstAbove(name, way) => {
            (std::env::split_paths(machine.variable(name)?).next()?, way)
        }
    };

    // This fails for an empty value, which counts as none.
    let start = std::path::absolute(start).ok()?;
    Some(join(&start, way))
}

/// `Path::join` would end the path with a slash if the way is empty.
fn join(start: &Path, way: impl AsRef<Path>) -> PathBuf {
    start.join(way).components().collect()
}

/// A store that is in use.
struct Found<'a> {
    row: &'a Store,
    folder: PathBuf,
    machine: &'a Machine,
    mounts: &'a mut MountTable,
    needs: &'a mut Needs,
}

impl Found<'_> {
    fn apply(&mut self) {
        let is_offered = self.is_offered();

        for part in self.row.parts {
            match *part {
                Part::Secret(name) => self.needs.secrets.push(self.folder.join(name)),
                Part::Private(name) => self.make_private(name),
                _ if !is_offered => {}
                Part::Read(name) => self.show(name.as_ref(), Mount::Read),
                Part::Cache(name) => self.show(name.as_ref(), Mount::Cache),
                Part::EachWith(mark) => self.show_each_with(mark),
                Part::Excerpt(filter, variable) => self.needs.excerpts.push(Excerpt {
                    original: self.folder.clone(),
                    filter,
                    variable,
                }),
                Part::TrustsWorkspace(name) => self.set(name, self.mounts.workspace().into()),
                Part::StopsAboveWorkspace(name) => self.stop_above_workspace(name),
            }
        }

        if let Lead::Variable(name) | Lead::VariableIfWritable(name) = self.row.lead
            && is_offered
            && self.folder.is_dir()
        {
            self.needs.variables.push(Variable {
                name,
                value: self.folder.clone(),
                default_in_home: Some(self.row.in_home),
            });
        }
    }

    fn set(&mut self, name: &'static str, value: PathBuf) {
        self.needs.variables.push(Variable {
            name,
            value,
            default_in_home: None,
        });
    }

    fn stop_above_workspace(&mut self, name: &'static str) {
        if self.mounts.tier() != Isolation::Full
            && let Some(above) = self.mounts.workspace().parent()
        {
            self.set(name, above.into());
        }
    }

    /// Whether commands are to use the owner's store, and not one of their own.
    fn is_offered(&self) -> bool {
        let needs_writes = matches!(self.row.lead, Lead::VariableIfWritable(_));
        if !needs_writes || self.mounts.tier() == Isolation::Full {
            return true;
        }

        let Some(folder) = disk::real_path(&self.folder) else {
            return false;
        };
        self.mounts.is_writable(&folder) || self.mounts.shown().contains_key(&folder)
    }

    /// It need not exist, since the owner may make it during the run.
    fn make_private(&mut self, name: &str) {
        let path = self.folder.join(name);
        let Ok(ResolvedPath { end: folder, .. }) = disk::resolve(&path) else {
            return;
        };

        let is_given_away =
            self.mounts.may_be_planted(&path) || self.mounts.shown().contains_key(&folder);
        if !self.mounts.is_shown(&folder) || is_given_away {
            return;
        }

        // Only in a cache can a folder be made to mount on.
        if folder.is_dir() || self.mounts.is_cached(&folder) {
            self.mounts.insert(folder, Mount::Private);
        } else {
            self.needs.secrets.push(path);
        }
    }

    fn show_each_with(&mut self, mark: &str) {
        for entry in disk::entries(&self.folder).take(MAX_ENTRIES) {
            if entry.path().join(mark).is_file() {
                self.show(entry.file_name().as_ref(), Mount::Read);
            }
        }
    }

    fn show(&mut self, name: &Path, mount: Mount) {
        let target = join(&self.folder, name);
        let is_in_reach = part::show(&target, mount, self.machine, self.mounts);

        if is_in_reach && matches!(self.row.lead, Lead::Links) {
            self.needs.links.push(HomeLink {
                in_home: join(self.row.in_home.as_ref(), name),
                target,
                is_cache: mount == Mount::Cache,
            });
        }
    }
}
