//! Where we keep state. The code that puts it there and the code that hides it must agree.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub(crate) const VARIABLE: &str = "XDG_STATE_HOME";

/// Our folder, if this value of the variable chooses one.
pub(crate) fn chosen(variable: Option<&OsStr>) -> Option<PathBuf> {
    let folder = Path::new(variable?);
    folder.is_absolute().then(|| folder.join("agent-socket"))
}

/// Our folder if none is chosen.
pub(crate) fn usual(home: &Path) -> PathBuf {
    home.join(".local/state/agent-socket")
}
