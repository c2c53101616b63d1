//! The latest records in memory, for clients that follow a conversation by cursor.

use super::record::Record;
use crate::call::after;
use crate::stream::from_json;
use crate::sys::lock;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The latest record stays whatever its size.
const MAX_BYTES: usize = 8 << 20;
/// What keeping a record costs besides its line. For short records that is a quarter of the whole.
const OVERHEAD_BYTES: usize = 64;

#[derive(Default)]
pub(crate) struct Ring {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Each with its `seq`, oldest first.
    lines: VecDeque<(u64, Arc<[u8]>)>,
    bytes: usize,
    last_seq: u64,
    last_dropped: u64,
    /// The last `seq` of the journal's earlier runs, whose records were never here.
    last_inherited: u64,
    is_closed: bool,
}

/// The records past a cursor, as they are written.
pub(crate) struct Page {
    pub(crate) lines: Vec<Arc<[u8]>>,
    pub(crate) cursor: u64,
    pub(crate) missed: bool,
    /// No record will follow.
    pub(crate) is_last: bool,
}

/// The records past a cursor, as [`Conversation::events`](crate::Conversation::events) gives them.
#[derive(Clone, Debug)]
pub struct Events {
    records: Vec<Record>,
    cursor: u64,
    missed: bool,
}

impl Events {
    /// Oldest first. Prompts and answers have their text, even if the journal's file has not.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// What to ask after next time.
    pub fn cursor(&self) -> u64 {
        self.cursor
    }

    /// Whether some records past the old cursor were no longer kept.
    pub fn missed(&self) -> bool {
        self.missed
    }
}

impl Ring {
    /// Whoever reads the run's `stop` must learn with it that it `is_last`.
    pub(super) fn add(&self, seq: u64, line: Vec<u8>, is_last: bool) {
        let mut state = lock(&self.state);
        if state.lines.is_empty() {
            state.last_inherited = seq.saturating_sub(1);
        }
        state.is_closed |= is_last;
        state.bytes += line.len() + OVERHEAD_BYTES;
        state.lines.push_back((seq, line.into()));
        state.last_seq = seq;

        while state.bytes > MAX_BYTES
            && state.lines.len() > 1
            && let Some((seq, line)) = state.lines.pop_front()
        {
            state.bytes -= line.len() + OVERHEAD_BYTES;
            state.last_dropped = seq;
        }
        self.changed.notify_all();
    }

    /// Ends every wait, now and later.
    pub(super) fn close(&self) {
        lock(&self.state).is_closed = true;
        self.changed.notify_all();
    }

    pub(crate) fn cursor(&self) -> u64 {
        lock(&self.state).last_seq
    }

    /// Waits at most so long for a record past `cursor`. False means that one may yet come.
    pub(crate) fn wait(&self, cursor: u64, most: Duration) -> bool {
        let most = after(most).saturating_duration_since(Instant::now());
        let has_nothing = |state: &mut State| state.last_seq <= cursor && !state.is_closed;

        let (_state, wait) = self
            .changed
            .wait_timeout_while(lock(&self.state), most, has_nothing)
            .unwrap_or_else(PoisonError::into_inner);
        !wait.timed_out()
    }

    pub(crate) fn page(&self, cursor: u64) -> Page {
        let state = lock(&self.state);
        let first = state.lines.partition_point(|(seq, _)| *seq <= cursor);
        let lines = state.lines.range(first..).map(|(_, line)| line.clone());

        // 0 asks for this run from its start.
        let is_of_earlier_run = (1..state.last_inherited).contains(&cursor);

        Page {
            lines: lines.collect(),
            cursor: cursor.max(state.last_seq),
            missed: is_of_earlier_run || state.last_dropped > cursor,
            is_last: state.is_closed,
        }
    }

    /// Waits at most so long for the first record past `cursor`.
    pub(crate) fn read(&self, cursor: u64, most: Duration) -> Events {
        self.wait(cursor, most);
        let page = self.page(cursor);

        let parse =
            |line: &Arc<[u8]>| Record::new(from_json(line).unwrap_or_default(), line.to_vec());
        Events {
            records: page.lines.iter().map(parse).collect(),
            cursor: page.cursor,
            missed: page.missed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_learns_when_records_have_left_the_ring() {
        let ring = Ring::default();
        (1..=10).for_each(|seq| ring.add(seq, vec![b'x'; (1 << 20) - OVERHEAD_BYTES], false));
        let read = |cursor| {
            let events = ring.read(cursor, Duration::ZERO);
            (events.records().len(), events.cursor(), events.missed())
        };

        assert_eq!(read(1), (8, 10, true));
        assert_eq!(read(2), (8, 10, false));
        assert_eq!(read(10), (0, 10, false));
    }
}
