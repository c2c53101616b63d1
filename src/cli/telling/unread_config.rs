//! Tells whether a config that has not been loaded may have its journal where the result is to go.
//!
//! Its text may be no JSON at all, so it is only searched, and any doubt counts for the journal.

use crate::cli::args::Args;
use crate::config::default_file_path;
use crate::sys::fd;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

/// More than a config may have.
const MAX_SEARCHED_BYTES: u64 = 8 << 20;

pub(super) struct UnreadConfig {
    files: Vec<PathBuf>,
    result: PathBuf,
}

impl UnreadConfig {
    pub(super) fn new(args: &Args, result: PathBuf) -> Self {
        let mut files = args.paths("--config");
        if args.wants_default_config() {
            files.push(default_file_path());
        }
        Self { files, result }
    }

    pub(super) fn may_have_journal_at_result(&self) -> bool {
        self.files.iter().any(|file| match text_of(file) {
            Ok(text) => names_a_journal(&text) && self.may_be_named_in(&text),
            Err(error) => error.kind() != ErrorKind::NotFound,
        })
    }

    /// A file that exists may be a running host's, under any name that links lead to it by.
    fn may_be_named_in(&self, text: &str) -> bool {
        let name = self.result.file_name().unwrap_or_default();
        self.result.exists() || text.contains(&*name.to_string_lossy())
    }
}

/// `journalContents` and the like do not.
fn names_a_journal(text: &str) -> bool {
    let mut after_the_word = text.split("journal").skip(1);
    after_the_word.any(|rest| !rest.starts_with(|next: char| next.is_ascii_uppercase()))
}

fn text_of(path: &Path) -> io::Result<String> {
    // The load has used up what a pipe had.
    if !path.metadata()?.is_file() {
        return Err(ErrorKind::InvalidInput.into());
    }

    let mut bytes = Vec::new();
    let mut file = fd::open_without_waiting(path)?.take(MAX_SEARCHED_BYTES);
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
