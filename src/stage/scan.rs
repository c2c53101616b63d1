//! Finds where a stage differs from its workspace. It walks what commands wrote, and enters the
//! workspace only where they removed a folder. So its cost follows the changes.

use super::change::{Change, Withheld, paths_of, sort_by_path};
use super::clock::FileTime;
use super::content;
use super::folder::{Lock, StageFolder};
use super::seen::{Seen, Sighting, Stamp};
use super::tree::{Entry, EntryType, TEMPORARY_NAME, Tree, is_folder, is_out_of_reach, shown};
use crate::error::{Context, Error, Result};
use crate::sys::fd;
use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

/// With this set to `y`, a folder of the stage hides the workspace's entries at every depth.
const OPAQUE: &CStr = c"user.overlay.opaque";

/// What a scan may hold in memory: about three million paths of the usual length.
const MAX_SCAN_BYTES: usize = 2 << 30;
/// What one path costs besides its name, which is held twice.
const BYTES_PER_PATH: usize = 512;

/// The two trees that are compared.
pub(super) struct Sides {
    pub(super) workspace: Tree,
    pub(super) stage: Tree,
}

impl Sides {
    pub(super) fn open(folder: &StageFolder, workspace: &Path) -> Result<Self> {
        let what = format_args!("cannot open the stage's workspace {}", shown(workspace));
        Ok(Self {
            workspace: Tree::open(workspace).context(what)?,
            stage: folder.upper()?,
        })
    }
}

pub(super) struct Scan {
    /// In the order of `Path`, where what is in a folder follows it directly.
    pub(super) changes: Vec<Change>,
    /// Files that were equal on both sides, as after an apply, and that only the owner has changed
    /// since. They are no changes, but commands still see the stage's side.
    pub(super) outdated: Vec<PathBuf>,
    seen: Seen,
    /// Whether `seen` differs from what is stored.
    has_news: bool,
}

impl Scan {
    /// Writes nothing.
    pub(super) fn new(folder: &StageFolder, sides: &Sides) -> Result<Self> {
        let stored = folder.seen()?;
        let mut walk = Walk {
            sides,
            since: folder.since()?,
            stored: &stored,
            seen: Seen::default(),
            changes: Vec::new(),
            outdated: Vec::new(),
            dormant: Vec::new(),
            waiting: Vec::new(),
            bytes: 0,
        };
        walk.run()?;
        walk.wake_needed_folders();

        Ok(Self {
            has_news: walk.seen != stored,
            changes: walk.changes,
            outdated: walk.outdated,
            seen: walk.seen,
        })
    }

    pub(super) fn save(&self, folder: &StageFolder, lock: &Lock) -> Result<()> {
        if self.has_news {
            folder.save_seen(&self.seen, lock)?;
        }
        Ok(())
    }
}

/// A path that is still to be compared.
struct Visit {
    path: PathBuf,
    /// Otherwise it is in the workspace alone, and a change above it removes it.
    is_in_stage: bool,
    above: Above,
}

/// What a path inherits from the folders above it.
#[derive(Clone, Copy, Default)]
struct Above {
    /// The stage shows nothing of the workspace here.
    is_opaque: bool,
    /// The workspace has no folder here.
    is_new: bool,
    /// The workspace's entries here may have arrived unseen, whatever their own times say.
    is_raced: bool,
    /// A change removes the workspace's folder here, with all that is in it.
    is_removed: bool,
}

/// How the two sides of one path compare.
#[derive(Clone, Copy, PartialEq)]
enum Likeness {
    Equal,
    Different,
    /// A folder that is not entered may hide changes, whether or not it is one itself.
    Unknown,
}

/// What is in a folder, on either side.
#[derive(Default)]
struct Contents {
    names: Names,
    is_opaque: bool,
}

/// Each name in a folder, and whether the stage has it.
type Names = BTreeMap<OsString, bool>;

fn merge_names(in_stage: Vec<OsString>, in_workspace: Vec<OsString>) -> Names {
    let mut names = Names::new();
    for name in in_workspace {
        names.insert(name, false);
    }
    for name in in_stage {
        names.insert(name, true);
    }
    names
}

struct Walk<'a> {
    sides: &'a Sides,
    since: FileTime,
    stored: &'a Seen,
    seen: Seen,
    changes: Vec<Change>,
    outdated: Vec<PathBuf>,
    /// Folders that were no change, and that the owner has removed since.
    dormant: Vec<Change>,
    /// A stack, since a tree may be too deep for recursion.
    waiting: Vec<Visit>,
    bytes: usize,
}

impl<'a> Walk<'a> {
    fn run(&mut self) -> Result<()> {
        let top = Path::new("");
        let names = self.sides.stage.names(top);
        let names = names.context("cannot read the stage's files")?;
        self.queue(top, merge_names(names, Vec::new()), Above::default())?;

        while let Some(visit) = self.waiting.pop() {
            let path = visit.path.clone();
            let what = format_args!("cannot compare {}", shown(&path));
            self.visit(visit).context(what)?;
        }
        Ok(())
    }

    fn queue(&mut self, folder: &Path, names: Names, above: Above) -> Result<()> {
        for (name, is_in_stage) in names.into_iter().rev() {
            let path = folder.join(name);
            self.spend(BYTES_PER_PATH + 2 * path.as_os_str().len())?;
            self.waiting.push(Visit {
                path,
                is_in_stage,
                above,
            });
        }
        Ok(())
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        if self.bytes > MAX_SCAN_BYTES {
            return Err(Error::invalid("the stage holds too many paths").help("discard it"));
        }
        Ok(())
    }

    fn visit(&mut self, visit: Visit) -> Result<()> {
        let mut change = self.look_at_both_sides(&visit)?;
        self.spend(change.link_targets().map(OsStr::len).sum())?;

        // A settled folder must still be entered, since its stamp says nothing of what is in it.
        let settled = self.settled(&change, visit.above);
        if let Some(sighting) = settled
            && !change.leaves_folder()
        {
            self.seen.set(&change.path, sighting.clone());
            if self.is_outdated(&change, sighting) {
                self.outdated.push(change.path);
            }
            return Ok(());
        }

        let (likeness, contents) = self.compare(&mut change, visit.above)?;
        let is_raced = visit.above.is_raced || self.is_raced(&change);
        if change.withheld.is_none() {
            let above = Above {
                is_opaque: contents.is_opaque,
                is_new: !is_folder(change.before.as_ref()),
                is_raced,
                is_removed: change.removes_folder(),
            };
            self.queue(&change.path, contents.names, above)?;
        }

        if likeness == Likeness::Equal {
            self.seen.set(&change.path, Sighting::equal(&change));
            return Ok(());
        }

        let sighting = self.sighting_of_difference(&change, settled, is_raced);
        change.is_conflict = sighting.workspace != Stamp::of(change.before.as_ref());
        self.seen.set(&change.path, sighting);

        if settled.is_none() || likeness == Likeness::Unknown {
            self.changes.push(change);
        } else if !is_folder(change.before.as_ref()) {
            self.dormant.push(change);
        }
        Ok(())
    }

    /// What is stored of a path whose side in the stage has not changed since both were equal.
    /// Such a path is the owner's again, unless a change above it removes it.
    fn settled(&self, change: &Change, above: Above) -> Option<&'a Sighting> {
        let stored = self.stored.get(&change.path)?;
        let is_unchanged = stored.stage == Some(Stamp::of(change.after.as_ref()));
        (is_unchanged && !above.is_removed).then_some(stored)
    }

    /// Only a warning comes of it, so a file that cannot be read is passed over.
    fn is_outdated(&self, change: &Change, settled: &Sighting) -> bool {
        let is_touched = settled.workspace != Stamp::of(change.before.as_ref());
        is_touched && self.is_equal(change).is_ok_and(|is_equal| !is_equal)
    }

    /// Also withholds the change, if what it finds calls for that.
    fn compare(&self, change: &mut Change, above: Above) -> io::Result<(Likeness, Contents)> {
        let contents = or_unreadable(self.contents(change, above), change)?;
        let is_equal = or_unreadable(self.is_equal(change), change)?;

        let is_unreadable = change.withheld.is_some();
        change.withheld = reason_to_withhold(change).or(change.withheld);
        let has_unvisited_names = change.withheld.is_some() && !contents.names.is_empty();

        let likeness = if change.leaves_folder() && (is_unreadable || has_unvisited_names) {
            Likeness::Unknown
        } else if is_equal {
            Likeness::Equal
        } else {
            Likeness::Different
        };
        Ok((likeness, contents))
    }

    /// What to store of a path whose sides differ. The first stamp that it got stays.
    fn sighting_of_difference(
        &self,
        change: &Change,
        settled: Option<&Sighting>,
        is_raced: bool,
    ) -> Sighting {
        // What is below a withheld folder gets no stamp now, so none can be trusted later.
        if change.withheld.is_some() && is_folder(change.before.as_ref()) {
            return Sighting::pending(Stamp::raced());
        }
        if let Some(settled) = settled {
            return settled.clone();
        }

        Sighting::pending(match self.stored.get(&change.path) {
            Some(stored) => stored.workspace.clone(),
            None if is_raced && change.before.is_some() => Stamp::raced(),
            None => Stamp::of(change.before.as_ref()),
        })
    }

    fn look_at_both_sides(&self, visit: &Visit) -> io::Result<Change> {
        let mut change = Change {
            path: visit.path.clone(),
            before: None,
            after: None,
            is_conflict: false,
            withheld: None,
        };
        let mut look_in = |tree: &Tree| match tree.look(&visit.path) {
            Err(error) if is_out_of_reach(&error) => {
                change.withheld = Some(Withheld::Unreadable);
                Ok(Some(Entry::unknown()))
            }
            found => found,
        };

        if !visit.above.is_new {
            change.before = look_in(&self.sides.workspace)?;
        }
        if visit.is_in_stage {
            change.after = look_in(&self.sides.stage)?.filter(|entry| !entry.is_whiteout);
        }
        Ok(change)
    }

    /// Whether the workspace's entry may be another than the one that commands started from.
    fn is_raced(&self, change: &Change) -> bool {
        let Some(entry) = &change.before else {
            return false;
        };
        if !entry.shape.is_folder() {
            return entry.changed >= self.since;
        }

        // However old it is, it has then come behind a change of the stage's, which hid it.
        let stored = self.stored.get(&change.path);
        let was_no_folder = stored.is_some_and(|stored| !stored.workspace.is_of_folder());
        was_no_folder || entry.arrived.is_some_and(|arrived| arrived >= self.since)
    }

    fn contents(&self, change: &Change, above: Above) -> io::Result<Contents> {
        // What is no folder hides the workspace's folder as a whole.
        let mut is_opaque = above.is_opaque || !change.leaves_folder();

        let mut in_stage = Vec::new();
        if change.leaves_folder() {
            let folder = self.sides.stage.open_folder(&change.path)?;
            is_opaque |= fd::attribute(&folder, OPAQUE)?.as_deref() == Some(b"y");
            in_stage = self.sides.stage.names(&change.path)?;
        }

        let mut in_workspace = Vec::new();
        if is_opaque && is_folder(change.before.as_ref()) {
            in_workspace = self.sides.workspace.names(&change.path)?;
        }

        let names = merge_names(in_stage, in_workspace);
        Ok(Contents { names, is_opaque })
    }

    /// It opens both files even if their shapes differ, since an apply will have to.
    fn is_equal(&self, change: &Change) -> io::Result<bool> {
        let open_if_file = |tree: &Tree, entry: &Option<Entry>| match entry {
            Some(entry) if entry.shape.is_file() => tree.open_file(&change.path).map(Some),
            _ => Ok(None),
        };
        let workspaces_file = open_if_file(&self.sides.workspace, &change.before)?;
        let stages_file = open_if_file(&self.sides.stage, &change.after)?;

        let has_same_shape = match (&change.before, &change.after) {
            (Some(before), Some(after)) => after.shape.is_met_by(&before.shape),
            (None, None) => true,
            _ => false,
        };
        match (workspaces_file, stages_file) {
            (Some(one), Some(other)) if has_same_shape => content::are_equal(&one, &other),
            _ => Ok(has_same_shape),
        }
    }

    /// A folder that the owner has removed is a change again if a change lies in it.
    fn wake_needed_folders(&mut self) {
        if self.dormant.is_empty() {
            return;
        }

        let changed = paths_of(self.changes.iter());
        let dormant = self.dormant.drain(..);
        let needed = dormant.filter(|folder| changed.has_one_below(&folder.path));
        self.changes.extend(needed);
        sort_by_path(&mut self.changes, Path::cmp);
    }
}

/// What the name and the types say. `listing.rs` adds what only git knows.
fn reason_to_withhold(change: &Change) -> Option<Withheld> {
    let name = change.path.file_name().unwrap_or_default();

    // With a `HEAD`, git takes any folder for a repository, and obeys the `config` in it.
    let is_head = name.eq_ignore_ascii_case("HEAD")
        && (change.has_on_either_side(EntryType::File)
            || change.has_on_either_side(EntryType::Link));
    if is_head || name.eq_ignore_ascii_case(".git") {
        return Some(Withheld::Git);
    }

    // An undo record is JSON, which holds only UTF-8.
    let mut targets = change.link_targets();
    let is_utf8 = name.to_str().is_some() && targets.all(|target| target.to_str().is_some());

    let is_special_file = change.has_on_either_side(EntryType::Other) && change.withheld.is_none();
    let is_special = !is_utf8 || is_special_file || name == TEMPORARY_NAME;
    is_special.then_some(Withheld::Special)
}

/// Withholds the change if the error is the entry's own. Any other, such as a lack of
/// descriptors, must not pass for a finding.
fn or_unreadable<T: Default>(result: io::Result<T>, change: &mut Change) -> io::Result<T> {
    match result {
        Err(error) if is_out_of_reach(&error) => {
            change.withheld = Some(Withheld::Unreadable);
            Ok(T::default())
        }
        result => result,
    }
}
