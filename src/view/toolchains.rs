//! Makes the toolchains on the path visible, and not the credentials beside them.
//!
//! Only the well-known parts of an installation are shown. A link in the workspace, which an agent
//! may have left there, is followed only to an installation of Python.

use super::disk;
use super::interpreter::interpreter;
use super::machine::Machine;
use super::mounts::MountTable;
use super::options::Options;
use super::path::ResolvedPath;
use crate::plan::Mount;
use crate::shell::{find_on_path, is_executable};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The names of an installation's folder of programs.
const PROGRAM_FOLDERS: [&str; 3] = ["bin", "sbin", "shims"];
/// What lies beside `bin` in an installation, a virtualenv, a JDK or a version manager's root.
const PARTS: [&str; 17] = [
    "bin",
    "sbin",
    "lib",
    "lib64",
    "libexec",
    "include",
    "share",
    "ssl",
    "pyvenv.cfg",
    "jmods",
    "release",
    "shims",
    "versions",
    "version",
    "plugins",
    "pyenv.d",
    "installs",
];
/// In the home and in `~/.local`, `share` and the like hold the user's data.
const PARTS_IN_THE_HOME: [&str; 2] = ["bin", "lib"];

/// A kind of installation that has further parts.
struct Kind {
    /// A path that only this kind has.
    sign: &'static str,
    parts: &'static [&'static str],
}

const KINDS: [Kind; 4] = [
    Kind {
        sign: "bin/java",
        parts: &["conf"],
    },
    Kind {
        sign: "bin/mvn",
        parts: &["conf", "boot"],
    },
    Kind {
        sign: "pkg/tool",
        parts: &["pkg", "src", "api", "go.env", "VERSION"],
    },
    Kind {
        sign: "conda-meta",
        parts: &["x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu"],
    },
];

/// Too many programs to look at, and none of them installed elsewhere.
const DISTRIBUTION_FOLDERS: [&str; 2] = ["/usr/bin", "/usr/sbin"];
const SHARED_FOLDERS: [&str; 2] = ["/tmp", "/var/tmp"];
/// How many entries of one folder on the path are looked at.
const MAX_ENTRIES: usize = 4096;
/// How many links are followed in a folder that commands can write. A virtualenv has a few.
const MAX_PLANTED_LINKS: usize = 64;
/// How many entries of `lib` are looked at for Python's standard library.
const MAX_LIBRARIES: usize = 16_384;

/// Where rustup and Cargo keep their files on the host. Neither folder need exist.
pub(super) struct RustHomes {
    pub(super) rustup: PathBuf,
    pub(super) cargo: PathBuf,
}

impl RustHomes {
    /// The folders in Cargo's home that hold its downloads.
    pub(super) const CARGO_CACHES: [&str; 2] = ["registry", "git"];
}

/// The `PATH` that commands get.
pub(super) fn search_path(asked: &Options, machine: &Machine) -> OsString {
    if let Some(path) = asked.env.get(OsStr::new("PATH")) {
        return path.clone();
    }
    let inherited = machine.variable("PATH");
    inherited.unwrap_or(DEFAULT_PATH.as_ref()).into()
}

/// Shows the toolchains. Returns Rust's folders, if Cargo is on the path.
pub(super) fn show(
    asked: &Options,
    machine: &Machine,
    mounts: &mut MountTable,
) -> Option<RustHomes> {
    let path = search_path(asked, machine);
    let mut toolchains = Toolchains { mounts, machine };

    for folder in std::env::split_paths(&path) {
        if folder.is_absolute() {
            toolchains.show_folder(&folder);
        }
    }

    if let Some(python) = named_python(asked, &path) {
        toolchains.show_named(&python);
    }
    for program in &asked.programs {
        toolchains.show_named(program);
    }
    for program in &asked.lone_programs {
        toolchains.mounts.show_if_present(program, Mount::Read);
    }

    toolchains.show_virtualenvs();
    toolchains.show_rust(&path)
}

fn named_python(asked: &Options, path: &OsStr) -> Option<PathBuf> {
    let python = asked.python.as_ref()?;
    if python.contains('/') {
        Some(python.into())
    } else {
        find_on_path(python, path)
    }
}

struct Toolchains<'a> {
    mounts: &'a mut MountTable,
    machine: &'a Machine,
}

impl Toolchains<'_> {
    /// Shows a folder of the path, and the installations that its links lead to.
    fn show_folder(&mut self, folder: &Path) {
        let Some(real_folder) = real_path(folder) else {
            return;
        };
        if self.is_the_distributions(&real_folder) || self.is_too_wide(&real_folder) {
            return;
        }

        let mut max_links = MAX_PLANTED_LINKS;
        if !self.mounts.is_exposed(folder) {
            max_links = MAX_ENTRIES;
            self.mounts.show_if_present(folder, Mount::Read);
            self.show_installation(&real_folder);
        }
        let entries = disk::entries(&real_folder).take(MAX_ENTRIES);
        for link in entries.filter(disk::is_link).take(max_links) {
            self.show_program(&folder.join(link.file_name()));
        }

        // A virtualenv may hold a copy of its interpreter, and not a link to it.
        if let Some(base) = virtualenv_base(&real_folder)
            && is_pythons_bin(&base)
        {
            self.show_program(&base.join("python3"));
        }
    }

    /// Shows a program of the owner's naming, with its interpreter.
    fn show_named(&mut self, program: &Path) {
        if disk::resolve(program).is_err() {
            return;
        }

        let may_be_planted = self.mounts.is_exposed(program);
        if !may_be_planted {
            if let Ok(real_program) = program.canonicalize()
                && let Some(folder) = real_program.parent()
            {
                self.show_installation(folder);
            }
            self.mounts.show_if_present(program, Mount::Read);
        }

        self.show_with_virtualenvs(program);
        let Some(interpreter) = interpreter(program, self.machine) else {
            return;
        };
        // A `#!` line that a command may have written is trusted no further than its links.
        if !may_be_planted || leads_to_python(&interpreter) {
            self.show_with_virtualenvs(&interpreter);
        }
    }

    /// Shows a program, and each virtualenv that it or a link on the way to it lies in.
    fn show_with_virtualenvs(&mut self, program: &Path) {
        self.show_program(program);
        let Ok(resolved) = disk::resolve(program) else {
            return;
        };
        if self.mounts.is_exposed(program) && !leads_to_python(program) {
            return;
        }

        let links = resolved.links.iter().map(|link| &link.path);
        for place in links.chain([&resolved.end]) {
            if let Some(folder) = place.parent()
                && is_virtualenvs_bin(folder)
            {
                self.show_folder(folder);
            }
        }
    }

    /// Shows the executable file that `program` leads to, with its installation.
    fn show_program(&mut self, program: &Path) {
        let Ok(ResolvedPath { end: file, .. }) = disk::resolve(program) else {
            return;
        };
        let Some(folder) = file.parent() else {
            return;
        };
        if !is_executable(&file) {
            return;
        }

        let may_be_planted = self.mounts.is_exposed(program);
        if may_be_planted && !is_pythons_bin(folder) {
            return;
        }

        let is_new = !self.mounts.is_shown(&file);
        if is_new {
            self.show_installation(folder);
        }
        // A link that may be planted opens no file beyond the installation's known parts.
        if self.mounts.is_shown(&file) || !may_be_planted {
            self.mounts.show_if_present(program, Mount::Read);
        }

        // A tool that pipx or uv installed lives in a virtualenv, whose Python is elsewhere again.
        if is_new && self.mounts.is_shown(&file) && is_virtualenvs_bin(folder) {
            self.show_program(&folder.join("python"));
        }
    }

    /// Shows what belongs to the programs in `folder`.
    fn show_installation(&mut self, folder: &Path) {
        if let Some(packages) = outermost_node_modules(folder) {
            self.mounts.show_if_present(packages, Mount::Read);
            return;
        }
        if !PROGRAM_FOLDERS.iter().any(|name| folder.ends_with(name)) {
            return;
        }
        let Some(root) = folder.parent() else {
            return;
        };

        for name in self.parts_of(root) {
            let part = root.join(name);
            if let Some(real_part) = real_path(&part)
                && !self.is_too_wide(&real_part)
                && !self.mounts.is_exposed(&part)
            {
                self.mounts.show_if_present(&part, Mount::Read);
            }
        }
    }

    /// The names of what may be shown of the installation at `root`.
    fn parts_of(&self, root: &Path) -> Vec<&'static str> {
        let is_personal = self.is_too_wide(root) || root == self.machine.home.join(".local");
        if is_personal {
            return PARTS_IN_THE_HOME.to_vec();
        }

        let mut parts = PARTS.to_vec();
        for kind in &KINDS {
            if root.join(kind.sign).exists() {
                parts.extend(kind.parts);
            }
        }
        parts
    }

    /// uv's users seldom activate a virtualenv, and uv deletes one whose interpreter it cannot see.
    fn show_virtualenvs(&mut self) {
        let uv_pythons = self
            .machine
            .folder_named_by("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python");
        self.mounts.show_if_present(&uv_pythons, Mount::Read);

        for name in [".venv/bin/python", "venv/bin/python"] {
            let python = self.mounts.workspace().join(name);
            self.show_program(&python);
        }
    }

    /// Shows rustup's toolchains and Cargo's downloads, if Cargo is on the path.
    fn show_rust(&mut self, path: &OsStr) -> Option<RustHomes> {
        find_on_path("cargo", path)?;
        let rustup = self.machine.folder_named_by("RUSTUP_HOME", ".rustup");
        let cargo = self.machine.folder_named_by("CARGO_HOME", ".cargo");

        // Rustup fails if it can neither find nor make `update-hashes`.
        for name in ["toolchains", "settings.toml", "update-hashes"] {
            self.mounts.show_if_present(&rustup.join(name), Mount::Read);
        }
        for name in RustHomes::CARGO_CACHES {
            self.mounts.show_if_present(&cargo.join(name), Mount::Cache);
        }
        Some(RustHomes { rustup, cargo })
    }

    fn is_the_distributions(&self, folder: &Path) -> bool {
        DISTRIBUTION_FOLDERS
            .iter()
            .any(|known| folder == self.machine.system_path(known))
    }

    /// Whether showing the folder would show the whole of the home, or of a shared folder.
    fn is_too_wide(&self, folder: &Path) -> bool {
        let holds = |inner: &Path| inner.starts_with(folder);
        holds(&self.machine.home) || SHARED_FOLDERS.map(Path::new).into_iter().any(holds)
    }
}

/// Where a path leads, if something is there.
fn real_path(path: &Path) -> Option<PathBuf> {
    let resolved = disk::resolve(path).ok()?;
    Some(resolved.end).filter(|end| end.exists())
}

/// Whether the program is a Python, of an installation or copied into a virtualenv.
fn leads_to_python(program: &Path) -> bool {
    let Some(file) = real_path(program) else {
        return false;
    };
    let Some(folder) = file.parent() else {
        return false;
    };

    let name = file.file_name().unwrap_or_default().as_bytes();
    is_pythons_bin(folder) || (is_virtualenvs_bin(folder) && name.starts_with(b"python"))
}

fn outermost_node_modules(folder: &Path) -> Option<&Path> {
    let above = folder.ancestors();
    above.filter(|above| above.ends_with("node_modules")).last()
}

/// Whether `folder` holds the programs of an installation of Python, with its standard library.
fn is_pythons_bin(folder: &Path) -> bool {
    let mut libraries = disk::entries(&folder.with_file_name("lib")).take(MAX_LIBRARIES);
    libraries.any(|library| library.path().join("os.py").exists())
}

fn is_virtualenvs_bin(folder: &Path) -> bool {
    folder.with_file_name("pyvenv.cfg").exists()
}

/// The folder of the Python that a virtualenv was made from, if `folder` is a virtualenv's `bin`.
fn virtualenv_base(folder: &Path) -> Option<PathBuf> {
    let lines = disk::first_lines(&folder.with_file_name("pyvenv.cfg"));
    let base = lines.iter().find_map(|line| base_in_line(line))?;
    Some(base.into())
}

/// The folder in a line of `pyvenv.cfg` such as `home = /usr/bin`.
pub(super) fn base_in_line(line: &[u8]) -> Option<&Path> {
    let after_key = line.strip_prefix(b"home")?.trim_ascii_start();
    let value = after_key.strip_prefix(b"=")?.trim_ascii_start();

    // With `..`, the folder that is checked need not be the one that is shown.
    let base = Path::new(OsStr::from_bytes(value));
    let is_plain = base.is_absolute() && !base.iter().any(|part| part == "..");
    is_plain.then_some(base)
}

#[cfg(test)]
mod tests;
