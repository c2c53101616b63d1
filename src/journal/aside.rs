//! The names under which copies that took the journal's place are set aside.

use crate::error::{Error, Result};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Each needs a guard, and commands can make files with such names.
const MAX_COPIES: usize = 1024;

pub(super) fn new_path(journal: &Path) -> PathBuf {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let mut name = start_of_names(journal);
    name.push(now.as_micros().to_string());
    journal.with_file_name(name)
}

/// What earlier runs have set aside. We set aside no link, so one is a command's and is left out.
pub(super) fn existing(journal: &Path) -> Result<Vec<PathBuf>> {
    let start = start_of_names(journal);

    let mut copies = Vec::new();
    for entry in fs::read_dir(journal.parent().unwrap_or(journal))? {
        let entry = entry?;
        let name = entry.file_name();
        let Some(time) = name
            .as_encoded_bytes()
            .strip_prefix(start.as_encoded_bytes())
        else {
            continue;
        };
        if !time.iter().all(u8::is_ascii_digit) || !entry.file_type()?.is_file() {
            continue;
        }

        if copies.len() == MAX_COPIES {
            let cause = format!("there are more than {MAX_COPIES} files named {start:?}…");
            return Err(Error::invalid(cause).help("move or remove them"));
        }
        copies.push(entry.path());
    }
    Ok(copies)
}

fn start_of_names(journal: &Path) -> OsString {
    let mut name = journal.file_name().unwrap_or_default().to_owned();
    name.push(".replaced-");
    name
}
