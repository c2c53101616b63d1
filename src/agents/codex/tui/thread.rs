//! What a TUI needs to know of Codex's thread. It is gathered whether or not one is attached.

use super::seat::Seat;
use crate::agents::wiring::Wiring;
use crate::call::after;
use crate::host::{Gate, TurnQueue};
use crate::protocol::peer::Trace;
use crate::sys::lock;
use serde_json::Value;
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const MAX_KNOWN_TURNS: usize = 64;
const STORING_TIME: Duration = Duration::from_secs(5);
const STORING_CHECK_INTERVAL: Duration = Duration::from_millis(10);
const OPENING_METHODS: [&str; 3] = ["thread/start", "thread/resume", "thread/fork"];

pub(super) struct Thread {
    pub(super) gate: Gate,
    pub(super) queue: Arc<TurnQueue>,
    pub(super) workspace: PathBuf,
    pub(super) trace: Trace,
    pub(super) seat: Seat,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    has_stored_turn: bool,
    /// The latest that have started, oldest first.
    turns: VecDeque<KnownTurn>,
}

struct KnownTurn {
    /// Our turn that it is part of. A compaction has none.
    number: Option<u64>,
    /// As `turn/started` has described it.
    described: Value,
}

impl Thread {
    pub(super) fn follow(wiring: &Wiring, workspace: &Path) -> Arc<Self> {
        let thread = Arc::new(Self {
            gate: wiring.gate().clone(),
            queue: wiring.queue.clone(),
            workspace: workspace.into(),
            trace: wiring.trace("tui"),
            seat: Seat::default(),
            state: Mutex::default(),
        });

        let listener = thread.clone();
        let hear = move |method: &str, params: &Value| listener.hear(method, params);
        wiring.queue.line.listen(Box::new(hear));
        thread
    }

    /// This runs on the thread that owns the agent, and never waits for the TUI.
    fn hear(&self, method: &str, params: &Value) {
        match method {
            "turn/started" if self.is_named_in(params) => self.note_turn(&params["turn"]),
            // A turn's first item is its prompt, which Codex has stored by then.
            "item/completed" | "turn/completed" if self.is_named_in(params) => {
                lock(&self.state).has_stored_turn = true;
            }
            _ => {}
        }

        if let Some(wire) = self.seat.holder() {
            wire.notify(method, params);
        }
    }

    fn note_turn(&self, described: &Value) {
        let turn = KnownTurn {
            number: self.queue.running_turn(),
            described: described.clone(),
        };

        let turns = &mut lock(&self.state).turns;
        if turns.len() == MAX_KNOWN_TURNS {
            turns.pop_front();
        }
        turns.push_back(turn);
    }

    pub(super) fn is_named_in(&self, params: &Value) -> bool {
        self.queue.id().is_some_and(|id| params["threadId"] == id)
    }

    /// Codex's answer when we opened the thread.
    pub(super) fn opening(&self) -> Option<Value> {
        let line = &self.queue.line;
        OPENING_METHODS
            .into_iter()
            .find_map(|name| line.opening(name))
    }

    /// The id by which a TUI gets the history. A first turn that is under way gets a moment to be
    /// stored, since a TUI that begins afresh misses all that comes before it has attached.
    pub(super) fn id_to_resume(&self) -> Option<String> {
        let deadline = after(STORING_TIME);
        while self.stored_id().is_none() && self.queue.has_open_turn() && Instant::now() < deadline
        {
            std::thread::sleep(STORING_CHECK_INTERVAL);
        }
        self.stored_id()
    }

    /// Codex refuses to resume a thread of which it has stored nothing.
    fn stored_id(&self) -> Option<String> {
        let began_empty = self.queue.line.opening("thread/start").is_some();
        let is_stored = !began_empty || lock(&self.state).has_stored_turn;
        self.queue.id().filter(|_| is_stored)
    }

    /// Codex's description of our turn, once it has started it.
    pub(super) fn described(&self, number: u64) -> Option<Value> {
        let state = lock(&self.state);
        let turn = state
            .turns
            .iter()
            .find(|turn| turn.number == Some(number))?;
        Some(turn.described.clone())
    }

    /// Our number for the turn that has this id of Codex's.
    pub(super) fn number_of(&self, id: &Value) -> Option<u64> {
        let state = lock(&self.state);
        let turn = state
            .turns
            .iter()
            .find(|turn| turn.described["id"] == *id)?;
        turn.number
    }

    pub(super) fn latest_turn_id(&self) -> Option<Value> {
        Some(lock(&self.state).turns.back()?.described["id"].clone())
    }
}
