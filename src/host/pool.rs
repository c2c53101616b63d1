//! One lane of the bounded worker pool. Workers start on demand, and end when there is no work.

use crate::sys::{self, lock};
use crossbeam_channel::{Receiver, Sender};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const LINGER: Duration = Duration::from_secs(1);

pub(super) struct Task {
    pub(super) id: u64,
    /// Tasks of one group hold no more than the lane's share between them.
    pub(super) group: usize,
    pub(super) work: Box<dyn FnOnce() + Send>,
}

pub(super) struct Workers {
    pub(super) most: usize,
    share: usize,
    /// Holds only tasks that a worker is on its way to take.
    handover: (Sender<Task>, Receiver<Task>),
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    busy: usize,
    idle: usize,
    /// The group of each task that a worker has.
    groups: Vec<usize>,
    /// Bounded by the callers that wait, since each withdraws its task when it gives up.
    waiting: VecDeque<Task>,
}

impl Workers {
    pub(super) fn new(most: usize, share: usize) -> Arc<Self> {
        Arc::new(Self {
            most,
            share,
            handover: crossbeam_channel::bounded(most),
            state: Mutex::default(),
        })
    }

    /// How many workers are at work, those whose call has been given up included.
    pub(super) fn busy(&self) -> usize {
        lock(&self.state).busy
    }

    /// Fails only if the lane has no worker and none can be started.
    pub(super) fn submit(self: &Arc<Self>, task: Task) -> std::io::Result<()> {
        let mut state = lock(&self.state);
        let mut may_start = state.busy < self.most && self.has_share(&state, &task);
        if may_start && state.idle == 0 {
            let lane = self.clone();
            match sys::thread("worker", move || lane.work()) {
                Ok(_) => state.idle += 1,
                Err(error) if state.busy == 0 => return Err(error),
                Err(_) => may_start = false,
            }
        }
        if may_start {
            (state.idle, state.busy) = (state.idle - 1, state.busy + 1);
            state.groups.push(task.group);
            drop(state);
            let _ = self.handover.0.send(task);
        } else {
            state.waiting.push_back(task);
        }
        Ok(())
    }

    /// Takes a task back. Returns false if a worker has it already.
    pub(super) fn withdraw(&self, id: u64) -> bool {
        let mut state = lock(&self.state);
        let at = state.waiting.iter().position(|task| task.id == id);
        at.and_then(|at| state.waiting.remove(at)).is_some()
    }

    fn has_share(&self, state: &State, task: &Task) -> bool {
        state
            .groups
            .iter()
            .filter(|&&group| group == task.group)
            .count()
            < self.share
    }

    fn work(&self) {
        loop {
            let mut next = self.handover.1.recv_timeout(LINGER).ok();
            if next.is_none() {
                let mut state = lock(&self.state);
                // With no worker counted as idle, a task is on its way to this one.
                if state.idle > 0 {
                    state.idle -= 1;
                    return;
                }
            }
            while let Some(task) = next {
                (task.work)();
                let mut state = lock(&self.state);
                let held = state.groups.iter().position(|&group| group == task.group);
                held.map(|at| state.groups.swap_remove(at));
                let at = state
                    .waiting
                    .iter()
                    .position(|task| self.has_share(&state, task));
                next = at.and_then(|at| state.waiting.remove(at));
                match &next {
                    Some(task) => state.groups.push(task.group),
                    None => (state.busy, state.idle) = (state.busy - 1, state.idle + 1),
                }
            }
        }
    }
}
