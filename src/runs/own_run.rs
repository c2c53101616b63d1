//! This process's own run in the store, from its folder to its outcome.

use super::description::{Description, Subject};
use super::folder::{CONTROL, JOURNAL, LOCK, RunFolder};
use super::journal_copy::JournalCopy;
use super::store::RunStore;
use crate::error::{Context, Error, Result};
use crate::host::HostBuilder;
use crate::journal::{Need, time_now};
use crate::private_folder;
use crate::sandbox::LocalHandle;
use crate::sys::lock;
use crate::sys::rights::is_another_users;
use serde_json::Value;
use std::env;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex};

/// What the owner has said of the run's journal and its control socket.
pub(crate) struct Wishes {
    pub(crate) journal: Option<PathBuf>,
    pub(crate) journal_sync: bool,
    pub(crate) control: Option<PathBuf>,
    /// Someone is to prompt on the socket. So it must be there, and questions may wait for them.
    pub(crate) is_attended: bool,
}

/// If it is dropped before [`end`](Self::end), the run counts as one that has crashed.
pub(crate) struct OwnRun {
    store: RunStore,
    entry: Arc<Entry>,
    _lock: File,
}

struct Entry {
    folder: RunFolder,
    description: Mutex<Description>,
}

impl OwnRun {
    /// Enters a run whose sandbox has started. If that fails, nothing is left of it.
    pub(crate) fn begin(id: &str, subject: Subject, host: &HostBuilder) -> Result<Self> {
        let store = RunStore::of_user();
        let local = host.local();
        check_place(store.path(), local)?;

        private_folder::make(store.path())?;
        let folder = RunFolder::make(store.path(), id)?;
        let description = Description::new(id.into(), time_now(), subject);
        let lock = fill(&folder, &description, local).inspect_err(|_| folder.remove())?;

        Ok(Self {
            store,
            entry: Arc::new(Entry {
                folder,
                description: Mutex::new(description),
            }),
            _lock: lock,
        })
    }

    /// Gives the host a journal and a control socket here, or links to those that the owner has
    /// named. What cannot be had goes to `warn`, now or later.
    pub(crate) fn equip(
        &self,
        mut host: HostBuilder,
        wishes: &Wishes,
        warn: fn(String),
    ) -> HostBuilder {
        let folder = &self.entry.folder;
        for (name, named) in [(JOURNAL, &wishes.journal), (CONTROL, &wishes.control)] {
            if let Some(target) = named
                && let Err(error) = link(target, &folder.way_to(name))
            {
                let target = target.display();
                warn(format!("--run will not find {target}: {error}"));
            }
        }

        if wishes.journal.is_none() {
            let made = folder.create(JOURNAL);
            match made.and_then(|file| JournalCopy::new(file, wishes.journal_sync, warn)) {
                Ok(mut copy) => host = host.journal_copy(Box::new(move |line| copy.append(line))),
                Err(error) => warn(format!("the run goes on without a journal: {error}")),
            }
        }
        if wishes.control.is_none() {
            host = host.automatic_control(folder.path.join(CONTROL), wishes.is_attended, warn);
        }

        // Noted as soon as it is known, so that it outlasts a crash.
        let entry = self.entry.clone();
        host.listen(Need::WhatItCan, move |record| entry.hear(record.json()))
    }

    /// The id of another live run, if both write the same workspace's own files.
    pub(crate) fn rival(&self) -> Option<String> {
        let ours = lock(&self.entry.description).clone();
        if !ours.writes_in_place() {
            return None;
        }

        let mut others = self.store.live().ok()?.runs;
        others.retain(|run| run.path != self.entry.folder.path);
        let mut others = others.into_iter().map(|run| run.description);
        let rival = others.find(|it| it.writes_in_place() && it.workspace == ours.workspace)?;
        Some(rival.id)
    }

    /// Whether its journal, or the link to one, leads to a file.
    pub(crate) fn has_journal(&self) -> bool {
        self.entry.folder.way_to(JOURNAL).is_file()
    }

    /// For a host that could not be built, and so has had no run.
    pub(crate) fn discard(self) {
        self.entry.folder.remove();
    }

    /// Notes how the run has ended, and prunes the store. The host must be closed.
    pub(crate) fn end(
        self,
        outcome: String,
        exit_code: Option<i32>,
        conversation: Option<&str>,
    ) -> Result<()> {
        let mut description = lock(&self.entry.description);
        description.ended = Some(time_now());
        description.outcome = Some(outcome);
        description.exit_code = exit_code;
        if let Some(id) = conversation {
            description.note_conversation(id);
        }

        let folder = &self.entry.folder;
        let described = folder.describe(&description);
        let _ = fs::remove_file(folder.way_to(LOCK));

        // Also if that has failed, since a full disk needs it most.
        let pruned = self.store.prune(&description);
        let path = folder.path.display();
        described.context(format_args!("cannot note the run's end in {path}"))?;
        pruned
    }
}

impl Entry {
    fn hear(&self, record: &Value) {
        let conversation = record["conversation"].as_str();
        let mut description = lock(&self.description);
        let is_prompted = match record["type"].as_str() {
            Some("conversation" | "prompt") => false,
            Some("begin") => true,
            // Vibe has no turns. Its work shows in its calls, or else at its end.
            Some("call") => description.is_vibes() && record["via"] != "inspect",
            Some("result") => record["exitCode"].is_number() && conversation.is_some(),
            _ => return,
        };

        let is_first_turn = is_prompted && !description.prompted;
        description.prompted |= is_prompted;
        let has_new_id = conversation.is_some_and(|id| description.note_conversation(id));

        // The run's end writes all this again, and tells of a failure.
        if is_first_turn || has_new_id {
            let _ = self.folder.describe(&description);
        }
    }
}

/// Before anything is made, since commands may have chosen where the path leads.
fn check_place(store: &Path, local: Option<&LocalHandle>) -> Result<()> {
    let checked = if store.is_symlink() {
        Err(Error::invalid("it is a link"))
    } else if let Some(folder) = another_users_folder(store) {
        let cause = format!("{} belongs to another user", folder.display());
        Err(Error::invalid(cause))
    } else {
        local.map_or(Ok(()), |local| local.check_place_for_own_files(store))
    };
    checked.context(format_args!("cannot use {}", store.display()))
}

/// The home or the folder in which the store would be made, if that is neither ours nor root's. Its
/// owner could not remove what we leave there, as under `sudo`.
fn another_users_folder(store: &Path) -> Option<PathBuf> {
    let home = env::home_dir().filter(|home| store.starts_with(home));
    let nearest = store.ancestors().find(|above| above.exists());

    let mut folders = home.into_iter().chain(nearest.map(PathBuf::from));
    folders.find(|folder| folder.metadata().is_ok_and(|it| is_another_users(&it)))
}

/// Returns the lock.
fn fill(folder: &RunFolder, first: &Description, local: Option<&LocalHandle>) -> Result<File> {
    let step = format!("cannot use {}", folder.path.display());

    // The whole store is hidden already, unless the owner has asked to show some of it.
    if let Some(local) = local {
        local.hide(&folder.path).context(&step)?;
    }

    let lock = folder.take_lock().context(&step)?;
    folder.describe(first).context(&step)?;
    Ok(lock)
}

fn link(target: &Path, at: &Path) -> io::Result<()> {
    symlink(path::absolute(target)?, at)
}
