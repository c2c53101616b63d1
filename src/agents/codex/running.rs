//! The list of Codex's commands, by which a request about one finds its executor.

use super::command::Notice;
use crate::error::{Error, Result};
use crate::protocol::peer::Peer;
use crate::sys::lock;
use crossbeam_channel::{Receiver, Sender, bounded};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

/// Each has an executor and three threads.
const MAX_COMMANDS: usize = 128;
/// One of each kind.
const MAX_NOTICES: usize = 2;

#[derive(Default)]
pub(super) struct RunningCommands(Mutex<State>);

#[derive(Default)]
struct State {
    /// By Codex's `processId`.
    routes: HashMap<String, Route>,
    has_ended: bool,
}

struct Route {
    executor: Arc<Peer>,
    notices: Sender<Notice>,
}

impl RunningCommands {
    /// Returns the channel on which the command gets its notices.
    pub(super) fn add(&self, id: &str, executor: Arc<Peer>) -> Result<Receiver<Notice>> {
        let mut state = lock(&self.0);
        if state.has_ended {
            return Err(Error::sandbox("Codex has hung up"));
        }
        if state.routes.contains_key(id) {
            return Err(Error::invalid("another command has this processId"));
        }
        if state.routes.len() >= MAX_COMMANDS {
            let cause = format!("{MAX_COMMANDS} commands are open already");
            return Err(Error::invalid(cause));
        }

        let (notices, for_command) = bounded(MAX_NOTICES);
        let route = Route { executor, notices };
        state.routes.insert(id.to_owned(), route);
        Ok(for_command)
    }

    pub(super) fn executor_of(&self, id: &str) -> Option<Arc<Peer>> {
        let state = lock(&self.0);
        Some(state.routes.get(id)?.executor.clone())
    }

    pub(super) fn tell(&self, id: &str, notice: Notice) {
        if let Some(route) = lock(&self.0).routes.get(id) {
            // If there is no room, Codex has repeated itself.
            let _ = route.notices.try_send(notice);
        }
    }

    pub(super) fn remove(&self, id: &str) {
        lock(&self.0).routes.remove(id);
    }

    /// Each command sees its channel end, and kills its tree.
    pub(super) fn end_all(&self) {
        let mut state = lock(&self.0);
        state.has_ended = true;
        state.routes.clear();
    }
}
