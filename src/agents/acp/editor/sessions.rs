//! The sessions that the editor has opened, and those that it is opening.

use serde_json::Value;
use std::collections::HashMap;
use std::mem;

const MAX_SESSIONS: usize = 1024;
/// The memory that updates may hold while they wait for their session.
const MAX_HELD_WEIGHT: usize = 16 << 20;
const MIN_HELD_WEIGHT: usize = 4096;

/// What becomes of the history that an agent sends while it loads a session.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Replay {
    Shown,
    Dropped,
}

#[derive(Default)]
pub(super) struct Sessions {
    open: HashMap<String, Session>,
    loading: HashMap<String, Replay>,
    /// The one that was prompted last. Questions are put to the editor in it.
    current: Option<String>,

    /// How many requests to open a session have no reply yet.
    openings: usize,
    /// Updates that came ahead of such a reply, each with its session.
    held: Vec<(String, Value)>,
    held_weight: usize,
}

struct Session {
    /// It has no history, so it has not had the owner's instructions.
    is_new: bool,
}

impl Sessions {
    pub(super) fn is_open(&self, id: &str) -> bool {
        self.open.contains_key(id)
    }

    pub(super) fn replay_of(&self, id: &str) -> Option<Replay> {
        self.loading.get(id).copied()
    }

    pub(super) fn current(&self) -> Option<String> {
        self.current.clone()
    }

    /// Whether it is one that has had no prompt since it was made.
    pub(super) fn is_new(&self, id: &str) -> bool {
        self.open.get(id).is_some_and(|session| session.is_new)
    }

    /// Returns whether it is the first turn of a new session.
    pub(super) fn begin_turn(&mut self, id: &str) -> bool {
        self.current = Some(id.into());
        let session = self.open.get_mut(id);
        session.is_some_and(|session| mem::take(&mut session.is_new))
    }

    /// `loaded` is the session that is asked for, unless the agent is to make one.
    pub(super) fn begin_opening(&mut self, loaded: Option<(&str, Replay)>) -> Result<(), String> {
        if self.open.len() + self.openings >= MAX_SESSIONS {
            return Err(format!("{MAX_SESSIONS} sessions are open already"));
        }
        if let Some((id, replay)) = loaded {
            if self.loading.contains_key(id) {
                return Err("this session is being loaded already".into());
            }
            self.loading.insert(id.into(), replay);
        }
        self.openings += 1;
        Ok(())
    }

    /// Returns the updates that have waited for it.
    pub(super) fn add(&mut self, id: &str, is_new: bool) -> Vec<Value> {
        self.open.entry(id.into()).or_insert(Session { is_new });
        self.current.get_or_insert_with(|| id.into());

        let its_own = self.held.extract_if(.., |(session, _)| session == id);
        its_own.map(|(_, update)| update).collect()
    }

    pub(super) fn end_opening(&mut self, loaded: Option<&str>) {
        if let Some(id) = loaded {
            self.loading.remove(id);
        }

        self.openings -= 1;
        if self.openings == 0 {
            self.held.clear();
            self.held_weight = 0;
        }
    }

    pub(super) fn remove(&mut self, id: &str) {
        self.open.remove(id);
        if self.current.as_deref() == Some(id) {
            self.current = self.open.keys().next().cloned();
        }
    }

    /// Keeps an update, if its session may be about to open and there is room.
    pub(super) fn hold(&mut self, id: &str, update: Value, weight: usize) {
        let total = self.held_weight + weight.max(MIN_HELD_WEIGHT);
        if self.openings > 0 && total <= MAX_HELD_WEIGHT {
            self.held.push((id.into(), update));
            self.held_weight = total;
        }
    }
}
