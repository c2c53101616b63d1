//! Decides whether the command has a default file to read.

use crate::error::{Error, Result};
use crate::sandbox::{Machine, default_config};
use std::io::ErrorKind;
use std::path::PathBuf;

/// Where it lies, if it exists.
pub(crate) fn default_file_path() -> PathBuf {
    default_config(&Machine::current())
}

/// `None` if there is none. If there may be one that is out of reach, that is a warning.
pub(super) fn find(warnings: &mut Vec<String>) -> Result<Option<PathBuf>> {
    let path = default_file_path();
    let name = path.display();

    let error = match path.metadata() {
        Ok(found) if found.is_file() => return Ok(Some(path)),
        // Opening a FIFO could wait for ever.
        Ok(_) => {
            let cause = format!("the default config {name} is not a regular file");
            return Err(Error::invalid(cause).help("remove it, or give --no-config"));
        }
        Err(error) => error,
    };

    let is_absent = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
    let has_broken_link = path
        .ancestors()
        .any(|step| step.is_symlink() && !step.exists());
    if has_broken_link {
        warnings.push(format!(
            "the default config {name} is left out: a link on the way leads nowhere"
        ));
    } else if !is_absent {
        warnings.push(format!("the default config {name} is left out: {error}"));
    }
    Ok(None)
}
