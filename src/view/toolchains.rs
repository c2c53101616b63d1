//! Makes the toolchains on the path visible, and not the credentials beside them.
//!
//! Only the well-known parts of an installation are shown. A link in the workspace, which an agent
//! may have left there, is followed only to an installation of Python.

use super::layout::Layout;
use super::path::ResolvedPath;
use crate::plan::Mount;
use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// What lies beside `bin` in an installation, a virtualenv, a JDK or a version manager's root.
#[rustfmt::skip]
const PARTS: &[&str] = &[
    "bin", "sbin", "lib", "lib64", "libexec", "include", "share", "ssl", "pyvenv.cfg", "jmods", "release",
    "shims", "versions", "version", "plugins", "pyenv.d", "installs",
];
/// Further parts, each with a path that shows the kind of installation that it belongs to.
#[rustfmt::skip]
const PARTS_IF: &[(&str, &[&str])] = &[
    ("bin/java", &["conf"]),
    ("bin/mvn", &["conf", "boot"]),
    ("pkg/tool", &["pkg", "src", "api", "go.env", "VERSION"]),
    ("conda-meta", &["x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu"]),
];
/// Too many programs, none of them installed elsewhere.
const DISTRIBUTION: [&str; 2] = ["/usr/bin", "/usr/sbin"];

pub(super) struct Toolchains<'a> {
    pub(super) layout: &'a mut Layout,
    pub(super) home: &'a Path,
}

impl Toolchains<'_> {
    /// Shows a folder of the path, and the installations that its links lead to.
    pub(super) fn show_folder(&mut self, folder: &Path) {
        let Ok(real) = folder.canonicalize() else {
            return;
        };
        if DISTRIBUTION.map(Path::new).contains(&real.as_path()) || self.is_too_wide(&real) {
            return;
        }
        if !self.layout.is_exposed(folder) {
            self.layout.offer(folder, Mount::Read);
            self.show_installation(&real);
        }
        for entry in fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .take(4096)
        {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                self.show_program(&entry.path());
            }
        }
        // A virtualenv may hold a copy of its interpreter, and not a link to it.
        let settings = first_lines(&real.with_file_name("pyvenv.cfg"));
        if let Some(base) = settings
            .iter()
            .find_map(|line| line.strip_prefix("home = "))
            .map(Path::new)
            .filter(|base| has_python(base))
        {
            self.show_program(&base.join("python3"));
        }
    }

    /// Shows a program of the owner's naming, with its interpreter.
    pub(super) fn show_named(&mut self, program: &Path) {
        if !self.layout.is_exposed(program) {
            program
                .canonicalize()
                .ok()
                .as_deref()
                .and_then(Path::parent)
                .inspect(|folder| self.show_installation(folder));
            self.layout.offer(program, Mount::Read);
        }
        for program in [Some(program.into()), interpreter(program)]
            .into_iter()
            .flatten()
        {
            self.show_program(&program);
            for step in ResolvedPath::of(&program).into_iter().flat_map(|trail| {
                trail
                    .links
                    .into_iter()
                    .map(|(link, _)| link)
                    .chain([trail.end])
            }) {
                step.parent()
                    .filter(|folder| folder.with_file_name("pyvenv.cfg").exists())
                    .inspect(|folder| self.show_folder(folder));
            }
        }
    }

    fn show_program(&mut self, program: &Path) {
        let Ok(ResolvedPath { end, .. }) = ResolvedPath::of(program) else {
            return;
        };
        let (Some(folder), Ok(facts)) = (end.parent(), end.metadata()) else {
            return;
        };
        if !facts.is_file()
            || facts.permissions().mode() & 0o111 == 0
            || self.layout.is_exposed(program) && !has_python(folder)
        {
            return;
        }
        let is_new = self.layout.mount_of(&end).is_none();
        if is_new {
            self.show_installation(folder);
        }
        if self.layout.mount_of(&end).is_some() || !self.layout.is_exposed(program) {
            self.layout.offer(program, Mount::Read);
        }
        // A tool that pipx or uv installed lives in a virtualenv, whose Python is elsewhere again.
        if is_new
            && self.layout.mount_of(&end).is_some()
            && folder.with_file_name("pyvenv.cfg").exists()
        {
            self.show_program(&folder.join("python"));
        }
    }

    /// Shows what belongs to the programs in `folder`.
    fn show_installation(&mut self, folder: &Path) {
        if let Some(packages) = folder
            .ancestors()
            .filter(|above| above.ends_with("node_modules"))
            .last()
        {
            return self.layout.offer(packages, Mount::Read);
        }
        let Some(root) = folder.parent().filter(|_| {
            ["bin", "sbin", "shims"]
                .iter()
                .any(|name| folder.ends_with(name))
        }) else {
            return;
        };
        let further = PARTS_IF
            .iter()
            .filter(|(sign, _)| root.join(sign).exists())
            .flat_map(|(_, parts)| parts.iter());
        // In the home and in ~/.local, `share` and the like hold the user's data.
        let personal = self.is_too_wide(root) || root == self.home.join(".local");
        for part in PARTS
            .iter()
            .chain(further)
            .filter(|part| !personal || ["bin", "lib"].contains(part))
            .map(|part| root.join(part))
        {
            if part
                .canonicalize()
                .is_ok_and(|real| !self.is_too_wide(&real))
                && !self.layout.is_exposed(&part)
            {
                self.layout.offer(&part, Mount::Read);
            }
        }
    }

    fn is_too_wide(&self, folder: &Path) -> bool {
        self.home.starts_with(folder)
            || ["/tmp", "/var/tmp"]
                .iter()
                .any(|shared| Path::new(shared).starts_with(folder))
    }

    /// uv's users seldom activate a virtualenv, and uv deletes one whose interpreter it cannot see.
    pub(super) fn show_virtualenvs(&mut self) {
        let managed = std::env::var_os("UV_PYTHON_INSTALL_DIR")
            .map_or_else(|| self.home.join(".local/share/uv/python"), PathBuf::from);
        self.layout.offer(&managed, Mount::Read);
        for folder in [".venv/bin", "venv/bin"].map(|name| self.layout.workspace.join(name)) {
            self.show_program(&folder.join("python"));
        }
    }

    /// Shows rustup's toolchains and Cargo's downloads. Returns the homes of the two, if rustup is on the path.
    pub(super) fn show_rust(&mut self, path: &OsStr) -> Option<[PathBuf; 2]> {
        let home_of = |variable, name| {
            std::env::var_os(variable).map_or_else(|| self.home.join(name), PathBuf::from)
        };
        let [rustup, cargo] = [
            home_of("RUSTUP_HOME", ".rustup"),
            home_of("CARGO_HOME", ".cargo"),
        ];
        crate::shell::find_on_path("cargo", path)?;
        ["toolchains", "settings.toml"]
            .into_iter()
            .for_each(|part| self.layout.offer(&rustup.join(part), Mount::Read));
        ["registry", "git"]
            .into_iter()
            .for_each(|part| self.layout.offer(&cargo.join(part), Mount::Cache));
        Some([rustup, cargo])
    }
}

/// Whether `bin` is that of an installation of Python.
fn has_python(bin: &Path) -> bool {
    fs::read_dir(bin.with_file_name("lib"))
        .into_iter()
        .flatten()
        .flatten()
        .any(|library| library.path().join("os.py").exists())
}

/// The start of a regular file that others may have written: never a FIFO, and never much.
pub(super) fn first_lines(path: &Path) -> Vec<String> {
    let file = path.is_file().then(|| fs::File::open(path).ok()).flatten();
    let lines = file.into_iter().flat_map(|file| {
        BufReader::new(file.take(1 << 20))
            .split(b'\n')
            .map_while(Result::ok)
    });
    lines
        .map(|line| String::from_utf8_lossy(&line).trim().to_owned())
        .collect()
}

/// The program that a script's `#!` line names, looked up if that is `env`.
pub(super) fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    fs::File::open(Some(script).filter(|script| script.is_file())?)
        .ok()?
        .take(256)
        .read_to_end(&mut start)
        .ok()?;
    let start = String::from_utf8_lossy(&start);
    let mut words = start.strip_prefix("#!")?.lines().next()?.split_whitespace();
    match words.next()? {
        env if env.ends_with("/env") => crate::shell::find_on_path(
            words.find(|word| !word.starts_with('-'))?,
            &std::env::var_os("PATH")?,
        ),
        program => Some(program.into()),
    }
}
