//! The home that Codex runs with: links to everything in the user's own, and our `environments.toml`.
//!
//! It lasts, because Codex's index of conversations records paths through it.

use crate::error::{Context, Error, Result};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

pub(super) const ENVIRONMENT: &str = "agent-socket";
const FILE: &str = "environments.toml";

pub(crate) struct CodexHome {
    pub(crate) users: PathBuf,
    pub(crate) ours: PathBuf,
}

impl CodexHome {
    pub(crate) fn prepare() -> Result<Self> {
        let users = std::env::var_os("CODEX_HOME")
            .filter(|home| !home.is_empty())
            .map(PathBuf::from);
        let users = users
            .or_else(|| Some(std::env::home_dir()?.join(".codex")))
            .ok_or_else(|| Error::invalid("HOME is not set"))?;
        // Codex would otherwise make these in our folder, where the user's own Codex does not look.
        for shared in ["sessions", "archived_sessions", "thread-writer-locks"] {
            super::make_private(users.join(shared))?;
        }
        let users = users.canonicalize()?;
        let home = Self {
            ours: super::state_folder("codex", &users)?,
            users,
        };
        home.link()
            .context(format_args!("cannot prepare {}", home.ours.display()))?;
        Ok(home)
    }

    fn link(&self) -> Result<()> {
        let names = fs::read_dir(&self.users)?
            .flatten()
            .map(|entry| entry.file_name())
            .chain(["auth.lock".into()]);
        // The databases are shared through CODEX_SQLITE_HOME.
        for name in names.filter(|name| name != FILE && !name.to_string_lossy().contains(".sqlite"))
        {
            let link = self.ours.join(&name);
            if !link.is_symlink() && !link.is_dir() {
                self.replace(&link, |draft| symlink(self.users.join(&name), draft))?;
            }
        }
        // The same for every run, so that runs can share it. Each names its own socket in the variables.
        let text = format!(
            "default = \"{ENVIRONMENT}\"\ninclude_local = false\n[[environments]]\nid = \"{ENVIRONMENT}\"\nprogram = \"/bin/sh\"\n\
             args = [\"-c\", 'exec \"$AGENT_SOCKET_SHIM\" {} \"$AGENT_SOCKET_EXECUTOR\"']\n",
            super::shim::SUBCOMMAND
        );
        self.replace(&self.ours.join(FILE), |draft| fs::write(draft, &text))
    }

    fn replace(
        &self,
        path: &PathBuf,
        make: impl FnOnce(&PathBuf) -> std::io::Result<()>,
    ) -> Result<()> {
        let draft = self
            .ours
            .join(format!(".draft-{:016x}", crate::sys::random()?));
        Ok(make(&draft).and_then(|()| fs::rename(&draft, path))?)
    }
}
