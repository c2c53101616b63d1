//! Finds the files of our own, such as the config, that are hidden although git tracks them.
//!
//! An earlier run's commands may have written the index, and pointed the repository at objects that
//! only the owner can read. So git's word counts for nothing. A config is shown only if git, run as
//! a command while the file is still hidden, prints its very bytes.

use super::back_end::Sandbox;
use super::local::LocalSandbox;
use super::ungated::{run_ungated_in, run_ungated_into};
use crate::call::{Call, after};
use crate::shell::quote;
use crate::view::{Machine, Options, default_configs};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The system's git, with nothing that would have it run a program of the repository's choice.
const GIT: &str = "command -p git --literal-pathspecs -c core.fsmonitor=false \
                   -c protocol.allow=never";
/// How `ls-files -v` marks a file which git compares with the index.
const COMPARED: &str = "H ";
const SECONDS_FOR_GIT: u64 = 5;
/// No config is longer.
const MAX_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub(super) struct Tracked {
    /// The configs whose content commands can get from git anyway, free of links.
    pub(super) open_configs: Vec<PathBuf>,
    /// The owner has not asked to hide the others, and so would not know why git fails.
    pub(super) warnings: Vec<String>,
}

impl Tracked {
    pub(super) fn find(asked: &Options, sandbox: &LocalSandbox) -> Self {
        let mut configs = default_configs(&Machine::current());
        configs.extend_from_slice(&asked.configs);

        let deadline = after(Duration::from_secs(SECONDS_FOR_GIT));
        let git = Git { sandbox, deadline };

        let mut tracked = Self::default();
        for file in hidden_in_workspace(&configs, sandbox) {
            let listing = git.listing_of(&file);
            if listing.is_some() && git.has(&file) {
                tracked.open_configs.push(file);
            } else if git.is_out_of_time() {
                tracked.warnings.push(format!(
                    "git has not said within {SECONDS_FOR_GIT} s whether it tracks {}, so that \
                     stays hidden from commands; a file in .git may be a FIFO",
                    file.display()
                ));
            } else if listing.is_some_and(|line| line.starts_with(COMPARED)) {
                let way_out = "commit your changes to it if they hold no key";
                tracked.warnings.push(warning(&file, way_out, sandbox));
            }
        }

        for file in hidden_in_workspace(&asked.private, sandbox) {
            if git
                .listing_of(&file)
                .is_some_and(|line| line.starts_with(COMPARED))
            {
                let way_out = "keep it out of the repository";
                tracked.warnings.push(warning(&file, way_out, sandbox));
            }
        }
        tracked
    }
}

/// Free of links, and each once.
fn hidden_in_workspace(files: &[PathBuf], sandbox: &LocalSandbox) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for file in files.iter().filter_map(|file| file.canonicalize().ok()) {
        if file.starts_with(sandbox.workspace())
            && sandbox.handle().facts().hidden.contains(&file)
            && !found.contains(&file)
        {
            found.push(file);
        }
    }
    found
}

/// Git in the sandbox. All questions share one deadline, since commands can make each one hang.
struct Git<'a> {
    sandbox: &'a LocalSandbox,
    deadline: Instant,
}

impl Git<'_> {
    /// The index's line for the file, if it has one.
    fn listing_of(&self, file: &Path) -> Option<String> {
        let command = git_beside(file, "ls-files -v -- ")?;
        let line = run_ungated_in(self.sandbox, &command, &self.call()).ok()?;
        (!line.is_empty()).then_some(line)
    }

    /// Whether the index's version of the file is the present one. No part of that enters the
    /// sandbox.
    fn has(&self, file: &Path) -> bool {
        let mut content = Vec::new();
        let read =
            File::open(file).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut content));
        if !read.is_ok_and(|length| length as u64 <= MAX_BYTES) {
            return false;
        }
        let Some(command) = git_beside(file, "cat-file blob :0:./") else {
            return false;
        };

        let mut comparison = Comparison {
            still_expected: Some(&content),
        };
        let printed = run_ungated_into(self.sandbox, &command, &self.call(), &mut comparison);
        printed.is_ok() && comparison.still_expected.is_some_and(<[u8]>::is_empty)
    }

    fn call(&self) -> Call {
        Call::within(self.deadline.saturating_duration_since(Instant::now()))
    }

    fn is_out_of_time(&self) -> bool {
        Instant::now() >= self.deadline
    }
}

/// A line that runs git in the file's folder, with the file's name right after these words.
fn git_beside(file: &Path, words: &str) -> Option<String> {
    let folder = quote(file.parent()?.to_str()?);
    let name = quote(file.file_name()?.to_str()?);
    Some(format!("cd {folder} && {GIT} {words}{name}"))
}

/// It takes all that it is given, so that the writer cannot tell how much was right.
struct Comparison<'a> {
    /// `None` once something has differed.
    still_expected: Option<&'a [u8]>,
}

impl Write for Comparison<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.still_expected = self
            .still_expected
            .and_then(|expected| expected.strip_prefix(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn warning(file: &Path, way_out: &str, sandbox: &LocalSandbox) -> String {
    let inside = file.strip_prefix(sandbox.workspace()).unwrap_or(file);
    format!(
        "git tracks {}, which is hidden from commands, so `git diff` and `git commit -a` fail \
         inside; {way_out}, or run in the workspace: git update-index --assume-unchanged {}",
        inside.display(),
        quote(&inside.to_string_lossy())
    )
}
