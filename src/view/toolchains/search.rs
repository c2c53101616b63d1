//! Follows the path's folders, links and `#!` lines to the installations that they lead to.
//!
//! A link in the workspace, which an agent may have left there, is followed only to an installation
//! of Python, and from there only to another.

use super::installation::{self, NamedBy};
use super::part::is_too_wide;
use super::python::{is_pythons_bin, is_virtualenvs_bin, leads_to_python, virtualenv_base};
use crate::plan::Mount;
use crate::shell::is_executable;
use crate::view::disk;
use crate::view::interpreter::interpreter;
use crate::view::machine::Machine;
use crate::view::mounts::MountTable;
use crate::view::path::ResolvedPath;
use std::path::Path;

/// Too many programs to look at, and none of them installed elsewhere.
const DISTRIBUTION_FOLDERS: [&str; 2] = ["/usr/bin", "/usr/sbin"];
/// How many entries of one folder on the path are looked at.
const MAX_ENTRIES: usize = 4096;
/// How many links are followed in a folder that commands can write. A virtualenv has a few.
const MAX_PLANTED_LINKS: usize = 64;

pub(super) struct Search<'a> {
    pub(super) mounts: &'a mut MountTable,
    pub(super) machine: &'a Machine,
}

impl Search<'_> {
    /// Shows a folder of the path, and the installations that its links lead to.
    pub(super) fn show_folder(&mut self, folder: &Path, named_by: NamedBy) {
        let Some(real_folder) = disk::real_path(folder) else {
            return;
        };
        if self.is_the_distributions(&real_folder) || is_too_wide(&real_folder, self.machine) {
            return;
        }

        if !self.mounts.may_be_planted(folder) {
            self.mounts.show_if_present(folder, Mount::Read);
            self.show_installation(&real_folder, named_by);
        }

        let named_by = self.weigh(folder, named_by);
        let max_links = match named_by {
            NamedBy::Owner => MAX_ENTRIES,
            NamedBy::Anybody => MAX_PLANTED_LINKS,
        };
        let entries = disk::entries(&real_folder).take(MAX_ENTRIES);
        for link in entries.filter(disk::is_link).take(max_links) {
            self.show_program(&folder.join(link.file_name()), named_by);
        }

        // A virtualenv may hold a copy of its interpreter, and not a link to it.
        if let Some(base) = virtualenv_base(&real_folder)
            && is_pythons_bin(&base)
        {
            self.show_program(&base.join("python3"), named_by);
        }
    }

    /// Shows a program of the owner's naming, with its interpreter.
    pub(super) fn show_named(&mut self, program: &Path) {
        if disk::resolve(program).is_err() {
            return;
        }

        let named_by = self.weigh(program, NamedBy::Owner);
        if named_by == NamedBy::Owner {
            if let Ok(real_program) = program.canonicalize()
                && let Some(folder) = real_program.parent()
            {
                self.show_installation(folder, named_by);
            }
            self.mounts.show_if_present(program, Mount::Read);
        }

        self.show_with_virtualenvs(program, named_by);
        let Some(interpreter) = interpreter(program, self.machine) else {
            return;
        };
        // A `#!` line that a command may have written is trusted no further than its links.
        self.show_with_virtualenvs(&interpreter, named_by);
    }

    /// Shows a program, and each virtualenv that it or a link on the way to it lies in.
    fn show_with_virtualenvs(&mut self, program: &Path, named_by: NamedBy) {
        let named_by = self.weigh(program, named_by);
        self.show_program(program, named_by);
        let Ok(resolved) = disk::resolve(program) else {
            return;
        };
        if named_by == NamedBy::Anybody && !leads_to_python(program) {
            return;
        }

        let links = resolved.links.iter().map(|link| &link.path);
        for place in links.chain([&resolved.end]) {
            if let Some(folder) = place.parent()
                && is_virtualenvs_bin(folder)
            {
                self.show_folder(folder, named_by);
            }
        }
    }

    /// Shows the executable file that `program` leads to, with its installation.
    pub(super) fn show_program(&mut self, program: &Path, named_by: NamedBy) {
        let Ok(ResolvedPath { end: file, .. }) = disk::resolve(program) else {
            return;
        };
        let Some(folder) = file.parent() else {
            return;
        };
        if !is_executable(&file) {
            return;
        }

        let named_by = self.weigh(program, named_by);
        let may_be_planted = named_by == NamedBy::Anybody;
        if may_be_planted && !is_pythons_bin(folder) {
            return;
        }

        let is_new = !self.mounts.is_shown(&file);
        if is_new {
            self.show_installation(folder, named_by);
        }
        // A link that may be planted opens no file beyond the installation's known parts.
        if self.mounts.is_shown(&file) || !may_be_planted {
            self.mounts.show_if_present(program, Mount::Read);
        }

        // A tool that pipx or uv installed lives in a virtualenv, whose Python is elsewhere again.
        if is_new && self.mounts.is_shown(&file) && is_virtualenvs_bin(folder) {
            self.show_program(&folder.join("python"), named_by);
        }
    }

    /// The owner's word holds only for a path in which commands have had no say.
    fn weigh(&self, path: &Path, named_by: NamedBy) -> NamedBy {
        if self.mounts.may_be_planted(path) {
            NamedBy::Anybody
        } else {
            named_by
        }
    }

    fn show_installation(&mut self, folder: &Path, named_by: NamedBy) {
        installation::show(folder, named_by, self.machine, self.mounts);
    }

    fn is_the_distributions(&self, folder: &Path) -> bool {
        DISTRIBUTION_FOLDERS
            .iter()
            .any(|known| folder == self.machine.system_path(known))
    }
}
