//! The list of Codex's commands, by which a request about one finds its executor.

use super::command::Notice;
use crate::error::{Error, Result};
use crate::protocol::peer::Peer;
use crate::sys::lock;
use crossbeam_channel::{Receiver, Sender, bounded};
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

/// Each has an executor and three threads.
const MAX_COMMANDS: usize = 128;
/// One of each kind.
const MAX_NOTICES: usize = 3;

#[derive(Default)]
pub(super) struct RunningCommands(Mutex<State>);

#[derive(Default)]
struct State {
    /// By Codex's `processId`.
    routes: HashMap<String, Route>,
    /// Those that have exited and can be evicted, oldest first. A daemon that holds the output of
    /// one would keep it listed for good.
    exited: VecDeque<String>,
    has_ended: bool,
}

struct Route {
    executor: Arc<Peer>,
    notices: Sender<Notice>,
    /// It is listed only until its executor has ended, and no longer counts.
    is_evicted: bool,
}

impl State {
    fn is_full(&self) -> bool {
        let staying = self.routes.values().filter(|route| !route.is_evicted);
        staying.count() >= MAX_COMMANDS
    }

    fn evict_oldest_exited(&mut self) {
        let Some(route) = self.exited.front().and_then(|id| self.routes.get_mut(id)) else {
            return;
        };

        if route.notices.try_send(Notice::Evicted).is_ok() {
            route.is_evicted = true;
            self.exited.pop_front();
        }
    }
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

        if state.is_full() {
            state.evict_oldest_exited();
        }
        if state.is_full() {
            let cause = format!("{MAX_COMMANDS} commands are open already");
            return Err(Error::invalid(cause));
        }

        let (notices, for_command) = bounded(MAX_NOTICES);
        let route = Route {
            executor,
            notices,
            is_evicted: false,
        };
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

    pub(super) fn note_exit(&self, id: &str) {
        lock(&self.0).exited.push_back(id.to_owned());
    }

    pub(super) fn remove(&self, id: &str) {
        let mut state = lock(&self.0);
        state.routes.remove(id);
        state.exited.retain(|exited| exited != id);
    }

    /// Each command sees its channel end, and kills its tree.
    pub(super) fn end_all(&self) {
        let mut state = lock(&self.0);
        state.has_ended = true;
        state.routes.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::net::UnixStream;

    #[test]
    fn a_full_list_evicts_the_command_that_exited_first_and_none_that_runs() {
        let (our_end, _its_end) = UnixStream::pair().unwrap();
        let (peer, _incoming) = Peer::start(our_end.try_clone().unwrap(), our_end, None).unwrap();
        let peer = Arc::new(peer);

        let commands = RunningCommands::default();
        let add = |number: usize| commands.add(&number.to_string(), peer.clone());
        let notices: Vec<_> = (0..MAX_COMMANDS)
            .map(|number| add(number).unwrap())
            .collect();

        let refusal = add(1000).err().unwrap();
        assert!(refusal.to_string().contains("128 commands are open"));

        commands.note_exit("7");
        commands.note_exit("3");
        assert!(add(1000).is_ok());
        assert!(matches!(notices[7].try_recv(), Ok(Notice::Evicted)));
        assert!(notices[3].is_empty());

        assert!(add(1001).is_ok());
        assert!(add(1002).is_err());
    }
}
