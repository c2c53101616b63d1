//! The kind of place that commands run in, in the owner's own terms.
//!
//! [`SandboxFacts`] has what the disk made of the owner's words. A command may have chosen some of
//! that, such as the names that a pattern matches. Nothing here but the workspace's path comes
//! from there, and nothing here is a secret.

use super::facts::SandboxFacts;
use crate::view::{Isolation, Network, Options, PublishedPort};
use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};

/// Paths in the lists start at the workspace if they lie in it.
#[derive(Clone)]
pub(crate) struct Place {
    /// It is free of links.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub(crate) workspace: PathBuf,
    /// The tier in force, which is never `Auto`.
    pub(crate) isolation: Isolation,
    pub(crate) read_only: bool,
    /// The folder on the host that takes the writes to the workspace.
    pub(crate) stage: Option<PathBuf>,
    pub(crate) write: Vec<PathBuf>,
    pub(crate) read: Vec<PathBuf>,
    /// Paths and patterns.
    pub(crate) hide: Vec<PathBuf>,
    pub(crate) home: OwnFolder,
    pub(crate) tmp: OwnFolder,
    pub(crate) network: Network,
    pub(crate) ask_network: bool,
    pub(crate) published: Vec<PublishedPort>,
}

/// What becomes of commands' `$HOME` or `$TMPDIR`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OwnFolder {
    ThrownAway,
    Kept,
    /// They have none of ours: the owner has set the variable, or shared the folder.
    Owners,
}

impl Place {
    pub(super) fn new(asked: &Options, facts: &SandboxFacts) -> Self {
        let named_workspace = path::absolute(&asked.workspace).unwrap_or_default();
        let shorten = |path: &PathBuf| match path.strip_prefix(&named_workspace) {
            Ok(inside) if inside != Path::new("") => inside.into(),
            _ => path.clone(),
        };

        // These two start at our current folder, which commands do not share.
        let in_full = |path: &PathBuf| shorten(&path::absolute(path).unwrap_or_default());
        let read: Vec<_> = asked.read.iter().map(in_full).collect();
        let mut write: Vec<_> = asked.write.iter().map(in_full).collect();
        write.retain(|path| !read.contains(path));

        Self {
            workspace: facts.workspace.clone(),
            isolation: facts.isolation,
            read_only: facts.read_only,
            stage: facts.stage.clone(),
            write,
            read,
            hide: asked.hide.iter().map(shorten).collect(),
            home: home(asked, facts),
            tmp: tmp(asked, facts),
            network: facts.network.clone(),
            ask_network: facts.ask_network,
            published: facts.published.clone(),
        }
    }
}

fn home(asked: &Options, facts: &SandboxFacts) -> OwnFolder {
    if asked.env.contains_key(OsStr::new("HOME")) {
        OwnFolder::Owners
    } else if facts.kept_home.is_some() || asked.home.is_some() {
        OwnFolder::Kept
    } else if facts.isolation == Isolation::None {
        OwnFolder::Owners
    } else {
        OwnFolder::ThrownAway
    }
}

fn tmp(asked: &Options, facts: &SandboxFacts) -> OwnFolder {
    let is_shared = facts.isolation == Isolation::Full && facts.shows(Path::new("/tmp"));
    if is_shared || asked.env.contains_key(OsStr::new("TMPDIR")) {
        OwnFolder::Owners
    } else {
        OwnFolder::ThrownAway
    }
}
