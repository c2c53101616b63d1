//! Finds the work that commands have left beside the workspace, where the owner will never get it.
//!
//! It lists a folder or two at the end of a run. Commands chose all that is in them, so no link is
//! followed, and only names and modes are read.

use crate::inert::inert;
use crate::plan::{KeptHome, Plan};
use crate::sys::fd::{self, path_through_proc};
use crate::view::{Scaffolding, is_programs_name};
use std::fs::{self, DirEntry, File, Metadata, ReadDir};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const MAX_ENTRIES_READ: usize = 4096;
const MAX_NAMED: usize = 5;
const MAX_NAME_CHARS: usize = 60;

/// Files' times come from a clock that lags by up to a tick.
const CLOCK_TICK: Duration = Duration::from_millis(10);
const GROUP_AND_OTHERS: u32 = 0o077;
/// As in `npm-4711-a1b2`.
const DIGITS_OF_A_PID: usize = 3;

const TEMPORARY_STARTS: [&str; 5] = [".", "tmp", "temp.", "hsperfdata_", "jest_"];
const TEMPORARY_ENDS: [&str; 6] = [".tmp", ".log", ".lock", ".pid", ".out", ".err"];
/// The last two cover the folders that the agents make for themselves.
const SCRATCH_WORDS: [&str; 3] = ["cache", "sandbox-helper", "opencode"];

pub(super) struct Strays {
    folders: Vec<PathBuf>,
    are_in_home: bool,
    /// What we have put into them ourselves, or have made a way to.
    ours: Vec<PathBuf>,
    /// Where the home lies on the host, if they are in one that is kept.
    kept_in: Option<PathBuf>,
    started: SystemTime,
}

impl Strays {
    pub(super) fn new(scaffolding: Scaffolding, plan: &Plan) -> Self {
        let mounts = plan.view.iter().flat_map(|view| &view.mounts);
        let mut ours: Vec<_> = mounts.map(|mount| mount.path.clone()).collect();
        ours.extend(plan.links.iter().map(|link| link.path.clone()));
        ours.extend(plan.files.iter().map(|file| file.path.clone()));

        let are_in_home = scaffolding.home.is_some();
        let kept = plan.kept_home.as_ref().filter(|_| are_in_home);
        Self {
            folders: scaffolding.open,
            are_in_home,
            ours,
            kept_in: kept.map(|kept| kept.store.join(KeptHome::FILES)),
            started: SystemTime::now() - CLOCK_TICK,
        }
    }

    /// The warning, if there are any. `root` is the sandbox's.
    pub(super) fn look(&self, root: &File) -> Option<String> {
        let mut found = Vec::new();
        for folder in &self.folders {
            self.look_in(root, folder, &mut found);
        }
        if found.is_empty() {
            return None;
        }

        let mut warning = match &self.kept_in {
            Some(home) => format!(
                "commands wrote this outside the workspace, so it is only in the kept home, {}:",
                home.display()
            ),
            None => "commands wrote this outside the workspace, so it is thrown away:".into(),
        };
        for path in found.iter().take(MAX_NAMED) {
            warning += &format!("\n{path}");
        }
        if found.len() > MAX_NAMED {
            warning += &format!("\nand {} more", found.len() - MAX_NAMED);
        }
        Some(warning + "\nhelp: to share a folder with them, pass --write FOLDER")
    }

    /// It is only a courtesy, so what cannot be read is passed over.
    fn look_in(&self, root: &File, folder: &Path, found: &mut Vec<String>) -> Option<()> {
        let located = fd::find(root, folder).ok()??;
        let entries = entries_of(root, folder)?;

        for entry in entries.take(MAX_ENTRIES_READ).flatten() {
            let path = folder.join(entry.file_name());
            let is_ours = self.ours.iter().any(|ours| ours.starts_with(&path));

            if !is_ours && self.is_work(&entry, &located) {
                let name = shortened(&entry.file_name().to_string_lossy());
                found.push(inert(&folder.join(name).to_string_lossy()));
            }
        }
        Some(())
    }

    fn is_work(&self, entry: &DirEntry, folder: &File) -> bool {
        let Ok(metadata) = entry.metadata() else {
            return false;
        };
        let exact_name = entry.file_name();
        let has_content = if metadata.is_dir() {
            entries_of(folder, exact_name.as_ref()).is_some_and(|mut all| all.next().is_some())
        } else {
            metadata.is_file() && metadata.len() > 0
        };

        // An earlier run has told of what it left.
        let is_old = metadata.modified().is_ok_and(|time| time < self.started);
        if !has_content || (is_old && self.kept_in.is_some()) {
            return false;
        }

        let name = exact_name.to_string_lossy();
        if self.are_in_home {
            return !is_programs_name(&name);
        }
        if is_named_as_temporary(&name) {
            return false;
        }

        let git = Path::new(&exact_name).join(".git");
        let is_repository = matches!(fd::find(folder, &git), Ok(Some(_)));
        is_repository || !is_programs_scratch(&name, &metadata)
    }
}

fn entries_of(top: &File, folder: &Path) -> Option<ReadDir> {
    let located = fd::find(top, folder).ok()??;
    if !located.metadata().ok()?.is_dir() {
        return None;
    }
    fs::read_dir(path_through_proc(&located)).ok()
}

fn is_named_as_temporary(name: &str) -> bool {
    TEMPORARY_STARTS.iter().any(|start| name.starts_with(start))
        || TEMPORARY_ENDS.iter().any(|end| name.ends_with(end))
}

fn is_programs_scratch(name: &str, metadata: &Metadata) -> bool {
    // `mktemp` and its kin keep others out. A shell's `>` and `mkdir` do not.
    if metadata.mode() & GROUP_AND_OTHERS == 0 {
        return true;
    }

    // Programs name a folder for its use, or put a pid, a uid or the time into its name.
    let mut numbers = name.split(|letter: char| !letter.is_ascii_digit());
    let has_number = numbers.any(|number| number.len() >= DIGITS_OF_A_PID);
    let has_word = SCRATCH_WORDS.iter().any(|word| name.contains(word));
    metadata.is_dir() && (has_number || name.ends_with("-0") || has_word)
}

fn shortened(name: &str) -> String {
    match name.char_indices().nth(MAX_NAME_CHARS) {
        Some((cut, _)) => format!("{}…", name.split_at(cut).0),
        None => name.into(),
    }
}
