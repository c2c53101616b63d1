//! How much one start spends on git's files, and the refusal past that.

use crate::error::{Error, Result};
use std::fmt::Display;
use std::path::Path;

pub(super) const MAX_FILE_BYTES: usize = 4 << 20;
/// As much as Linux takes.
pub(super) const MAX_PATH_BYTES: usize = 4096;

pub(super) const BYTES: Allowance = Allowance::new(16 << 20, "bytes in git's files");
/// A config counts again for each repository that includes it.
pub(super) const SETTINGS: Allowance = Allowance::new(500_000, "settings");
/// Each folder or link on the way to a path is one step.
pub(super) const STEPS: Allowance = Allowance::new(250_000, "steps along paths");
pub(super) const GUARDS: Allowance = Allowance::new(4096, "paths to guard");
pub(super) const FOLDERS: Allowance = Allowance::new(65_536, "folders to look at");
pub(super) const NAMES: Allowance = Allowance::new(1_000_000, "names in folders");

pub(super) struct Allowance {
    most: usize,
    spent: usize,
    unit: &'static str,
}

impl Allowance {
    const fn new(most: usize, unit: &'static str) -> Self {
        Self {
            most,
            spent: 0,
            unit,
        }
    }

    /// `path` is what the refusal names.
    pub(super) fn spend(&mut self, amount: usize, path: &Path) -> Result<()> {
        self.spent = self.spent.saturating_add(amount);
        if self.spent <= self.most {
            return Ok(());
        }

        let cause = format!("there are more than {} {}", self.most, self.unit);
        Err(refusal(path, cause).help("name large folders in \"read\", or use a smaller workspace"))
    }
}

pub(super) fn refusal(path: &Path, cause: impl Display) -> Error {
    Error::invalid(format!("cannot guard git: {}: {cause}", printable(path)))
}

/// A command may have chosen the name, and it is bound for the owner's terminal.
pub(super) fn printable(path: &Path) -> String {
    let text = path.to_string_lossy();
    text.escape_debug().take(MAX_PATH_BYTES).collect()
}
