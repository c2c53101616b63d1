//! The lines that open a file's section, spelt as git spells them.

use crate::stage::tree::{EntryType, Shape};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const OWNER_MAY_RUN: u32 = 0o100;

/// All that git knows of an entry's type and permissions.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum GitMode {
    File = 0o100644,
    Program = 0o100755,
    Link = 0o120000,
}

impl GitMode {
    /// A folder has none.
    pub(super) fn of(shape: &Shape) -> Option<Self> {
        match shape.entry_type {
            EntryType::File if shape.mode & OWNER_MAY_RUN != 0 => Some(Self::Program),
            EntryType::File => Some(Self::File),
            EntryType::Link => Some(Self::Link),
            EntryType::Folder | EntryType::Other => None,
        }
    }
}

pub(super) struct Header<'a> {
    pub(super) path: &'a Path,
    pub(super) old: Option<GitMode>,
    pub(super) new: Option<GitMode>,
}

impl Header<'_> {
    /// This is all of a section without hunks.
    pub(super) fn write_modes(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "diff --git {} {}", self.name("a/"), self.name("b/"))?;

        match [self.old, self.new].map(|mode| mode.map(|mode| mode as u32)) {
            [None, Some(new)] => writeln!(out, "new file mode {new:o}"),
            [Some(old), None] => writeln!(out, "deleted file mode {old:o}"),
            [Some(old), Some(new)] if old != new => {
                writeln!(out, "old mode {old:o}\nnew mode {new:o}")
            }
            _ => Ok(()),
        }
    }

    pub(super) fn write_before_hunks(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_modes(out)?;

        for (mark, prefix, mode) in [("---", "a/", self.old), ("+++", "b/", self.new)] {
            let name = mode.map_or("/dev/null".into(), |_| self.name(prefix));
            // Without a tab, `patch` would end the name at its first space.
            let end = if name.contains(' ') { "\t" } else { "" };
            writeln!(out, "{mark} {name}{end}")?;
        }
        Ok(())
    }

    /// It is printable ASCII, and quoted as in C if it needs an escape for that.
    fn name(&self, prefix: &str) -> String {
        let mut name = String::from(prefix);
        for &byte in self.path.as_os_str().as_bytes() {
            match byte {
                b'"' | b'\\' | b'\t' | b'\n' | b'\r' => {
                    name.extend(char::from(byte).escape_default())
                }
                b' '..=b'~' => name.push(byte.into()),
                _ => name.push_str(&format!("\\{byte:03o}")),
            }
        }

        if name.contains('\\') {
            return format!("\"{name}\"");
        }
        name
    }
}
