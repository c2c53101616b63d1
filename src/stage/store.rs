//! Where the stages that have names lie.

use crate::error::{Error, Result};
use crate::view::{Machine, Store};
use std::path::PathBuf;

const MAX_NAME_BYTES: usize = 64;

/// The folder that holds them. It need not exist.
pub(crate) fn store_folder() -> PathBuf {
    Store::Stages.path(&Machine::current())
}

/// The folder of the stage with this name. It need not exist.
pub(crate) fn folder_of(name: &str) -> Result<PathBuf> {
    if !is_name(name) {
        let cause = format!("{name:?} is no name for a \"stage\"");
        return Err(Error::invalid(cause).help(format!(
            "use up to {MAX_NAME_BYTES} letters, digits, \".\", \"_\" and \"-\", \
             and begin with a letter or a digit"
        )));
    }
    Ok(store_folder().join(name))
}

/// No name begins with a dot, so such entries of the store are free for our own use.
pub(crate) fn is_name(name: &str) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);

    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(is_allowed)
}
