//! Knows an installation of Python, and a virtualenv, when it sees one.

use crate::view::disk;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// How many entries of `lib` are looked at for Python's standard library.
const MAX_LIBRARIES: usize = 16_384;

/// Whether the program is a Python, of an installation or copied into a virtualenv.
pub(super) fn leads_to_python(program: &Path) -> bool {
    let Some(file) = disk::real_path(program) else {
        return false;
    };
    let Some(folder) = file.parent() else {
        return false;
    };

    let name = file.file_name().unwrap_or_default().as_bytes();
    is_pythons_bin(folder) || (is_virtualenvs_bin(folder) && name.starts_with(b"python"))
}

/// Whether `folder` holds the programs of an installation of Python, with its standard library.
pub(super) fn is_pythons_bin(folder: &Path) -> bool {
    let mut libraries = disk::entries(&folder.with_file_name("lib")).take(MAX_LIBRARIES);
    libraries.any(|library| library.path().join("os.py").exists())
}

pub(super) fn is_virtualenvs_bin(folder: &Path) -> bool {
    folder.with_file_name("pyvenv.cfg").exists()
}

/// The folder of the Python that a virtualenv was made from, if `folder` is a virtualenv's `bin`.
pub(super) fn virtualenv_base(folder: &Path) -> Option<PathBuf> {
    let lines = disk::first_lines(&folder.with_file_name("pyvenv.cfg"));
    let base = lines.iter().find_map(|line| base_in_line(line))?;
    Some(base.into())
}

/// The folder in a line of `pyvenv.cfg` such as `home = /usr/bin`.
pub(in crate::view) fn base_in_line(line: &[u8]) -> Option<&Path> {
    let after_key = line.strip_prefix(b"home")?.trim_ascii_start();
    let value = after_key.strip_prefix(b"=")?.trim_ascii_start();

    // With `..`, the folder that is checked need not be the one that is shown.
    let base = Path::new(OsStr::from_bytes(value));
    let is_plain = base.is_absolute() && !base.iter().any(|part| part == "..");
    is_plain.then_some(base)
}
