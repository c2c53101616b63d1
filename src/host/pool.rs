//! One lane of the bounded worker pool. Workers start on demand, and end when there is no work.

use crate::sys::{self, lock};
use crossbeam_channel::{Receiver, Sender};
use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

/// How long an idle worker stays, so that a run of calls does not start a thread for each.
const LINGER: Duration = Duration::from_secs(1);

pub(super) struct Task {
    pub(super) id: u64,
    /// Tasks of one group hold no more than the lane's share between them.
    pub(super) group: usize,
    pub(super) work: Box<dyn FnOnce() + Send>,
}

pub(super) struct Workers {
    most: usize,
    /// The most workers that one group may hold.
    share: usize,
    /// It holds only tasks that a worker is on its way to take, so a send never waits.
    hand_over: Sender<Task>,
    handed_over: Receiver<Task>,
    state: Mutex<State>,
    /// Told when the last busy worker is done, if someone waits for that.
    all_done: Condvar,
}

#[derive(Default)]
struct State {
    /// The group of each task that a worker has, and so one entry for each busy worker.
    busy: Vec<usize>,
    /// The workers that have no task, and none on its way to them.
    idle: usize,
    /// Bounded by the callers that wait, since each withdraws its task when it gives up.
    waiting: VecDeque<Task>,
    is_awaited: bool,
}

impl Workers {
    pub(super) fn new(most: usize, share: usize) -> Arc<Self> {
        let (hand_over, handed_over) = crossbeam_channel::bounded(most);
        Arc::new(Self {
            most,
            share,
            hand_over,
            handed_over,
            state: Mutex::default(),
            all_done: Condvar::new(),
        })
    }

    pub(super) fn most(&self) -> usize {
        self.most
    }

    /// How many workers are at work, those whose call has been given up included.
    pub(super) fn busy(&self) -> usize {
        lock(&self.state).busy.len()
    }

    /// Waits until no worker is busy, or for `most`. Returns the groups of those that still are.
    pub(super) fn wait_until_done(&self, most: Duration) -> Vec<usize> {
        let mut state = lock(&self.state);
        state.is_awaited = true;

        let (state, _) = self
            .all_done
            .wait_timeout_while(state, most, |state| !state.busy.is_empty())
            .unwrap_or_else(PoisonError::into_inner);
        state.busy.clone()
    }

    /// Fails only if the lane has no worker and none can be started.
    pub(super) fn submit(self: &Arc<Self>, task: Task) -> io::Result<()> {
        let mut state = lock(&self.state);
        let has_room = state.busy.len() < self.most && self.has_share(&state, &task);

        if has_room && state.idle == 0 {
            let lane = self.clone();
            match sys::thread("worker", move || lane.work()) {
                Ok(_) => state.idle += 1,
                Err(error) if state.busy.is_empty() => return Err(error),
                // A busy worker will take the task next.
                Err(_) => {}
            }
        }

        if !has_room || state.idle == 0 {
            state.waiting.push_back(task);
            return Ok(());
        }

        state.idle -= 1;
        state.busy.push(task.group);
        drop(state);
        let _ = self.hand_over.send(task);
        Ok(())
    }

    /// Takes a task back. Returns false if a worker has it already.
    pub(super) fn withdraw(&self, id: u64) -> bool {
        let mut state = lock(&self.state);
        let Some(at) = state.waiting.iter().position(|task| task.id == id) else {
            return false;
        };
        state.waiting.remove(at);
        true
    }

    fn has_share(&self, state: &State, task: &Task) -> bool {
        let held = state.busy.iter().filter(|&&group| group == task.group);
        held.count() < self.share
    }

    /// A worker's whole life.
    fn work(&self) {
        let mut next = self.wait_for_task();
        while let Some(task) = next {
            (task.work)();
            next = self.finish(task.group).or_else(|| self.wait_for_task());
        }
    }

    /// `None` means that this worker is to end.
    fn wait_for_task(&self) -> Option<Task> {
        loop {
            if let Ok(task) = self.handed_over.recv_timeout(LINGER) {
                return Some(task);
            }

            // If no worker counts as idle, a task is on its way to this one.
            let mut state = lock(&self.state);
            if state.idle > 0 {
                state.idle -= 1;
                return None;
            }
        }
    }

    /// Gives up a place in `group`, and takes the oldest task that may run. Without one, the worker
    /// is idle.
    fn finish(&self, group: usize) -> Option<Task> {
        let mut state = lock(&self.state);
        if let Some(at) = state.busy.iter().position(|&held| held == group) {
            state.busy.swap_remove(at);
        }

        let oldest = state
            .waiting
            .iter()
            .position(|task| self.has_share(&state, task));
        let next = oldest.and_then(|at| state.waiting.remove(at));
        match &next {
            Some(task) => state.busy.push(task.group),
            None => state.idle += 1,
        }

        if state.is_awaited && state.busy.is_empty() {
            self.all_done.notify_all();
        }
        next
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crossbeam_channel::{bounded, unbounded};

    const LONG: Duration = Duration::from_secs(20);

    /// Submits a task that says its id when it starts, and ends when the returned sender is dropped.
    fn hold(lane: &Arc<Workers>, id: u64, group: usize, started: &Sender<u64>) -> Sender<()> {
        let (release, released) = bounded(0);
        let started = started.clone();
        let work = Box::new(move || {
            started.send(id).unwrap();
            let _ = released.recv();
        });
        lane.submit(Task { id, group, work }).unwrap();
        release
    }

    #[test]
    fn a_full_lane_runs_waiting_tasks_in_order_and_skips_the_withdrawn() {
        let lane = Workers::new(1, 1);
        let (started, starts) = unbounded();

        let first = hold(&lane, 1, 0, &started);
        assert_eq!(starts.recv_timeout(LONG), Ok(1));
        for id in [2, 3, 4] {
            drop(hold(&lane, id, id as usize, &started));
        }
        assert_eq!(lane.busy(), 1);

        assert!(!lane.withdraw(1), "a worker has it");
        assert!(lane.withdraw(3));
        drop(first);
        assert_eq!(starts.recv_timeout(LONG), Ok(2));
        assert_eq!(starts.recv_timeout(LONG), Ok(4));
    }

    #[test]
    fn a_group_at_its_share_waits_while_another_runs() {
        let lane = Workers::new(3, 1);
        let (started, starts) = unbounded();

        let first = hold(&lane, 1, 7, &started);
        assert_eq!(starts.recv_timeout(LONG), Ok(1));
        let _same_group = hold(&lane, 2, 7, &started);
        let _other_group = hold(&lane, 3, 8, &started);
        assert_eq!(starts.recv_timeout(LONG), Ok(3));
        assert_eq!(lane.busy(), 2);

        drop(first);
        assert_eq!(starts.recv_timeout(LONG), Ok(2));
        assert_eq!(lane.busy(), 2);
    }
}
