//! The home that Codex runs with: links to everything in the user's own, and our
//! `environments.toml`.
//!
//! It lasts, because Codex's index of conversations records paths through it.

use crate::agents::state_folder;
use crate::error::{Context, Result};
use crate::process::{Program, SHIM_ARGUMENT, SHIM_VARIABLE};
use crate::{private_folder, sys};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};

/// Codex's name for our executor.
pub(super) const ENVIRONMENT: &str = "agent-socket";
/// The variable that names the socket which the shim connects to.
pub(super) const SOCKET_VARIABLE: &str = "AGENT_SOCKET_EXECUTOR";

const ENVIRONMENTS_FILE: &str = "environments.toml";
/// Codex would otherwise make these in our folder, where the user's own Codex does not look.
const SHARED_FOLDERS: [&str; 3] = ["sessions", "archived_sessions", "thread-writer-locks"];
/// It is linked even if it does not exist yet, so that every Codex takes the same lock.
const AUTH_LOCK: &str = "auth.lock";

pub(super) struct CodexHome {
    /// The home of the user's own Codex.
    pub(super) users: PathBuf,
    pub(super) ours: PathBuf,
    /// Where Codex keeps its databases, which are shared without links.
    pub(super) databases: OsString,
}

impl CodexHome {
    /// Ours is always a folder of its own in `state`, so that no file of the owner's is replaced.
    pub(super) fn prepare(codex: &Program, state: Option<&Path>) -> Result<Self> {
        let users = users_codex_home(codex)?;
        for name in SHARED_FOLDERS {
            private_folder::make(&users.join(name))?;
        }
        let users = users.canonicalize()?;

        let parent = match state {
            Some(folder) => path::absolute(folder)?,
            None => state_folder::default_parent()?,
        };
        let ours = parent.join(state_folder::name("codex", &users));
        private_folder::make(&ours)?;

        let databases = codex.variable("CODEX_SQLITE_HOME");
        let home = Self {
            databases: databases.unwrap_or_else(|| users.clone().into()),
            users,
            ours,
        };
        home.fill()
            .context(format_args!("cannot prepare {}", home.ours.display()))?;
        Ok(home)
    }

    fn fill(&self) -> Result<()> {
        for entry in fs::read_dir(&self.users)?.flatten() {
            let name = entry.file_name();
            if is_shared_by_link(&name) {
                self.link(&name)?;
            }
        }
        self.link(OsStr::new(AUTH_LOCK))?;

        let draft = self.draft_path()?;
        fs::write(&draft, environments_toml())?;
        fs::rename(&draft, self.ours.join(ENVIRONMENTS_FILE))?;
        Ok(())
    }

    /// Links to the user's file of this name, unless our home has a link or a folder there.
    fn link(&self, name: &OsStr) -> Result<()> {
        let link = self.ours.join(name);
        if link.is_symlink() || link.is_dir() {
            return Ok(());
        }

        let draft = self.draft_path()?;
        symlink(self.users.join(name), &draft)?;
        fs::rename(&draft, &link)?;
        Ok(())
    }

    /// Other runs may be using the home, so each file is made under such a name and then renamed.
    fn draft_path(&self) -> Result<PathBuf> {
        let name = format!(".draft-{:016x}", sys::random()?);
        Ok(self.ours.join(name))
    }
}

/// The home that this program would use by itself.
fn users_codex_home(codex: &Program) -> Result<PathBuf> {
    let named = |variable| codex.variable(variable).filter(|value| !value.is_empty());
    if let Some(folder) = named("CODEX_HOME") {
        return Ok(folder.into());
    }

    match named("HOME") {
        Some(home) => Ok(Path::new(&home).join(".codex")),
        None => Ok(state_folder::users_home()?.join(".codex")),
    }
}

fn is_shared_by_link(name: &OsStr) -> bool {
    // The databases are shared through CODEX_SQLITE_HOME.
    let is_database = name.to_string_lossy().contains(".sqlite");
    name != ENVIRONMENTS_FILE && !is_database
}

/// Makes our executor the only place where Codex can run anything. Without `include_local = false`
/// it could also run things on the host.
///
/// The text is the same for every run, so that runs can share it. Each names its own socket in the
/// variables.
fn environments_toml() -> String {
    let subcommand = SHIM_ARGUMENT;
    format!(
        r#"default = "{ENVIRONMENT}"
include_local = false
[[environments]]
id = "{ENVIRONMENT}"
program = "/bin/sh"
args = ["-c", 'exec "${SHIM_VARIABLE}" {subcommand} "${SOCKET_VARIABLE}"']
"#
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs of different releases share the file.
    #[test]
    fn the_environments_file_has_the_released_text() {
        let released = concat!(
            "default = \"agent-socket\"\n",
            "include_local = false\n",
            "[[environments]]\n",
            "id = \"agent-socket\"\n",
            "program = \"/bin/sh\"\n",
            "args = [\"-c\", 'exec \"$AGENT_SOCKET_SHIM\" __shim \"$AGENT_SOCKET_EXECUTOR\"']\n",
        );

        assert_eq!(environments_toml(), released);
    }
}
