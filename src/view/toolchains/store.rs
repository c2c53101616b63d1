//! Applies the table's rows for the folders in which toolchains keep things for their user.

use super::needs::{HomeLink, Needs, Variable};
use super::part;
use super::table::{Lead, Part, STORES, Sign, Store};
use crate::plan::Mount;
use crate::shell::find_on_path;
use crate::view::machine::Machine;
use crate::view::mounts::MountTable;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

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
    }
}

/// Where the owner has the store. It need not exist.
fn locate(row: &Store, machine: &Machine) -> PathBuf {
    for (variable, way) in row.moved_by {
        if let Some(value) = machine.variable(variable)
            && !value.is_empty()
            && let Ok(start) = std::path::absolute(value)
        {
            return join(&start, way);
        }
    }
    machine.home.join(row.in_home)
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
        for part in self.row.parts {
            match *part {
                Part::Read(name) => self.show(name.as_ref(), Mount::Read),
                Part::Cache(name) => self.show(name.as_ref(), Mount::Cache),
                Part::Secret(name) => self.needs.secrets.push(self.folder.join(name)),
            }
        }

        if let Lead::Variable(name) = self.row.lead
            && self.folder.is_dir()
        {
            self.needs.variables.push(Variable {
                name,
                value: self.folder.clone(),
                default_in_home: Some(self.row.in_home),
            });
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
