//! The kind of place that commands run in, in the owner's own terms.
//!
//! [`SandboxFacts`] has what the disk made of the owner's words. A command may have chosen some of
//! that, such as the names that a pattern matches. Nothing here but the paths of the workspace
//! and its git folder come from there, and nothing here is a secret.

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
    /// Whether the workspace is, by whichever setting.
    pub(crate) read_only: bool,
    /// The repository's git folder, if it lies outside the workspace and commands can write it.
    pub(crate) git_folder: Option<PathBuf>,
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

        // Several settings may name one folder, and the facts say which of them has won.
        let is_writable = |real: &PathBuf| facts.writable.contains(real);
        // On a stage, commands write only a copy of it.
        let git_folder = facts.git_folder.clone();
        let git_folder = git_folder.filter(|real| is_writable(real) && facts.stage.is_none());
        let adds_a_folder = |path: &&PathBuf| {
            let is_told = |real| real == facts.workspace || Some(real) == git_folder;
            path.canonicalize()
                .is_ok_and(|real| is_writable(&real) && !is_told(real))
        };
        let write = asked
            .write
            .iter()
            .filter(adds_a_folder)
            .map(in_full)
            .collect();

        Self {
            workspace: facts.workspace.clone(),
            isolation: facts.isolation,
            read_only: !is_writable(&facts.workspace),
            git_folder,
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
