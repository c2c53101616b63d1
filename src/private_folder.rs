//! Folders that only their owner can enter.

use crate::error::{Context, Error, Result};
use crate::sys;
use std::env;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

const OWNER_ONLY: u32 = 0o700;

/// Where a temporary folder may go, best first. There is always one.
pub(crate) fn usual_places(workspace: Option<&Path>) -> Vec<PathBuf> {
    let named = ["XDG_RUNTIME_DIR", "TMPDIR"].map(env::var_os);
    let mut places: Vec<_> = named.into_iter().flatten().map(PathBuf::from).collect();
    places.push("/tmp".into());

    places.retain(|place| is_suitable(place, workspace));
    places.push("/var/tmp".into());
    places
}

fn is_suitable(place: &Path, workspace: Option<&Path>) -> bool {
    // In the workspace, the folder would lie among the owner's files.
    let is_in_workspace = workspace.is_some_and(|workspace| place.starts_with(workspace));
    place.is_absolute() && !is_in_workspace
}

/// Tries each place until one works. The error is the last one's.
pub(crate) fn in_first_of<T>(places: &[PathBuf], make: impl Fn(&Path) -> Result<T>) -> Result<T> {
    let mut made = Err(Error::invalid("there is no place for a temporary folder"));
    for place in places {
        made = made.or_else(|_| make(place));
    }
    made
}

/// Makes a folder with a random name in `place`.
pub(crate) fn make_new_in(place: &Path) -> Result<PathBuf> {
    let folder = place.join(format!("agent-socket-{:016x}", sys::random()?));
    DirBuilder::new()
        .mode(OWNER_ONLY)
        .create(&folder)
        .context(format_args!("cannot make {}", folder.display()))?;
    Ok(folder)
}

/// Makes a folder, and any that are missing above it. One that exists keeps its mode.
pub(crate) fn make(folder: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(OWNER_ONLY)
        .create(folder)
        .context(format_args!("cannot make {}", folder.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_must_be_absolute_and_outside_the_workspace() {
        let workspace = Some(Path::new("/project"));
        assert!(is_suitable(Path::new("/tmp"), None));
        assert!(is_suitable(Path::new("/project-tmp"), workspace));
        assert!(!is_suitable(Path::new("/project/tmp"), workspace));
        assert!(!is_suitable(Path::new("tmp"), None));
    }
}
