//! Writes a section of the patch for each file and link.

use super::header::{GitMode, Header};
use super::hunks::{lines_of, write_hunks};
use super::large::write_one_hunk;
use super::source::{Source, just_changed};
use crate::error::{Context, Error, Result};
use crate::stage::change::Change;
use crate::stage::scan::Sides;
use crate::stage::tree::{Entry, Tree, shown};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// What the files of one patch may hold together, each counted by its larger version. `git apply`
/// takes no larger patch, and a hole of a terabyte costs a command nothing.
const MAX_PATCH_BYTES: u64 = 1 << 30;
/// A version beyond either of these is not held in memory.
const MAX_HELD_BYTES: u64 = 16 << 20;
const MAX_HELD_LINES: usize = 500_000;

pub(in crate::stage) fn write_patch(
    sides: &Sides,
    changes: &[Change],
    out: &mut dyn Write,
) -> Result<()> {
    let applicable = changes.iter().filter(|change| change.withheld.is_none());
    let sections: Vec<_> = applicable.flat_map(Section::all_of).collect();

    // Half a patch could pass for the whole, so a refusal comes before the first byte.
    require_room(sides, &sections)?;

    let mut out = BufWriter::new(out);
    let mut room = MAX_PATCH_BYTES;
    for section in &sections {
        let written = section.write(sides, &mut room, &mut out);
        written.context(section.failure())?;
    }
    out.flush().context("cannot write the patch")
}

fn require_room(sides: &Sides, sections: &[Section]) -> Result<()> {
    let mut total: u64 = 0;
    let mut largest = (0, Path::new(""));
    for section in sections {
        let files = section.differing_files(sides).context(section.failure())?;
        let size = files.map_or(0, |(old, new)| old.size.max(new.size));

        total = total.saturating_add(size);
        largest = largest.max((size, section.path));
    }
    if total <= MAX_PATCH_BYTES {
        return Ok(());
    }

    let (size, path) = largest;
    let cause = format!(
        "the changed files are too large for a patch, which holds {} GiB: {} has {size} bytes",
        MAX_PATCH_BYTES >> 30,
        shown(path)
    );
    Err(Error::invalid(cause).help("select the other paths by name"))
}

/// It has a file on both sides, or a file or a link on one.
struct Section<'a> {
    path: &'a Path,
    old: Option<&'a Entry>,
    new: Option<&'a Entry>,
}

impl<'a> Section<'a> {
    /// A change of type is a deletion and an addition. So is a link's new target, since only those
    /// sections say that they are about a link.
    fn all_of(change: &'a Change) -> Vec<Self> {
        let known_to_git = |entry: &&Entry| GitMode::of(&entry.shape).is_some();
        let old = change.before.as_ref().filter(known_to_git);
        let new = change.after.as_ref().filter(known_to_git);

        let path = &change.path;
        let section = |old, new| Self { path, old, new };
        match (old, new) {
            (None, None) => Vec::new(),
            (Some(before), Some(after)) if !before.shape.is_file() || !after.shape.is_file() => {
                vec![section(old, None), section(None, new)]
            }
            _ => vec![section(old, new)],
        }
    }

    fn failure(&self) -> String {
        format!("cannot write the patch of {}", shown(self.path))
    }

    /// It is `None` if there are no bytes of files to show.
    fn differing_files(&self, sides: &Sides) -> io::Result<Option<(Source, Source)>> {
        let old = self.open(&sides.workspace, self.old)?;
        let new = self.open(&sides.stage, self.new)?;
        Ok((!old.has_same_bytes_as(&new)?).then_some((old, new)))
    }

    fn open(&self, tree: &Tree, entry: Option<&Entry>) -> io::Result<Source> {
        if !entry.is_some_and(|entry| entry.shape.is_file()) {
            return Ok(Source::default());
        }

        match tree.open_file(self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Err(just_changed()),
            opened => Source::new(opened?),
        }
    }

    fn write(&self, sides: &Sides, room: &mut u64, out: &mut dyn Write) -> io::Result<()> {
        let header = Header {
            path: self.path,
            old: self.old.and_then(|entry| GitMode::of(&entry.shape)),
            new: self.new.and_then(|entry| GitMode::of(&entry.shape)),
        };
        if header.old.or(header.new) == Some(GitMode::Link) {
            header.write_before_hunks(out)?;
            return write_hunks(target_of(self.old), target_of(self.new), out);
        }

        let Some((old, new)) = self.differing_files(sides)? else {
            // Git refuses a section that says nothing.
            if header.old == header.new {
                return Ok(());
            }
            return header.write_modes(out);
        };

        // A running command may have made the file larger since it was measured.
        let size = old.size.max(new.size);
        *room = room.checked_sub(size).ok_or_else(just_changed)?;

        header.write_before_hunks(out)?;
        match (held(&old)?, held(&new)?) {
            (Some(old), Some(new)) if old == new => Err(just_changed()),
            (Some(old), Some(new)) => write_hunks(&old, &new, out),
            _ => write_one_hunk(&old, &new, out),
        }
    }
}

/// Git takes a link for a file that holds its target.
fn target_of(entry: Option<&Entry>) -> &[u8] {
    let target = entry.and_then(|entry| entry.shape.target_text());
    target.unwrap_or_default().as_bytes()
}

/// The file's bytes, if it is small enough to compare in memory.
fn held(source: &Source) -> io::Result<Option<Vec<u8>>> {
    if source.size > MAX_HELD_BYTES {
        return Ok(None);
    }

    let bytes = source.read(0..source.size)?;
    let has_too_many_lines = lines_of(&bytes).nth(MAX_HELD_LINES).is_some();
    Ok((!has_too_many_lines).then_some(bytes))
}
