//! Gathers our replies to a batch of requests into one array (JSON-RPC 2.0, section 6).

use serde_json::Value;
use std::mem;

/// The requests of a further batch are answered one by one.
const MAX_OPEN_BATCHES: usize = 8;
/// Once a batch holds more than this, its replies so far are sent ahead of the others.
const MAX_HELD_BYTES: usize = 1 << 20;
/// A request with a longer id is answered by itself.
const MAX_ID_BYTES: usize = 256;

/// The other side's batches that we have not answered in full.
#[derive(Default)]
pub(super) struct Batches {
    open: Vec<Batch>,
}

struct Batch {
    /// Ids, as JSON.
    unanswered: Vec<String>,
    /// Replies, as JSON.
    held: Vec<String>,
}

impl Batches {
    pub(super) fn open(&mut self, ids: &[&Value]) {
        let mut unanswered: Vec<String> = ids.iter().map(ToString::to_string).collect();
        unanswered.retain(|id| id.len() <= MAX_ID_BYTES);

        if !unanswered.is_empty() && self.open.len() < MAX_OPEN_BATCHES {
            self.open.push(Batch {
                unanswered,
                held: Vec::new(),
            });
        }
    }

    /// Takes the reply to a request, or `None` if it is to get none. Returns what is due to be
    /// sent.
    pub(super) fn settle(&mut self, id: &Value, reply: Option<String>) -> Option<String> {
        let Some(index) = self.strike_off(&id.to_string()) else {
            return reply;
        };

        let batch = &mut self.open[index];
        batch.held.extend(reply);

        let is_complete = batch.unanswered.is_empty();
        let held_bytes: usize = batch.held.iter().map(String::len).sum();
        if !is_complete && held_bytes <= MAX_HELD_BYTES {
            return None;
        }

        let replies = mem::take(&mut batch.held);
        if is_complete {
            self.open.remove(index);
        }

        // JSON-RPC forbids an empty array.
        if replies.is_empty() {
            return None;
        }
        Some(format!("[{}]", replies.join(",")))
    }

    /// Returns which batch was waiting for the id.
    fn strike_off(&mut self, id: &str) -> Option<usize> {
        for (index, batch) in self.open.iter_mut().enumerate() {
            if let Some(at) = batch.unanswered.iter().position(|open| open == id) {
                batch.unanswered.remove(at);
                return Some(index);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn large_replies_are_not_held_for_the_rest_of_their_batch() {
        let mut batches = Batches::default();
        batches.open(&[&json!(1), &json!(2), &json!(3)]);

        let large = "1".repeat(MAX_HELD_BYTES);
        assert_eq!(batches.settle(&json!(1), Some(large.clone())), None);
        let sent = batches.settle(&json!(2), Some("2".into()));
        assert_eq!(sent, Some(format!("[{large},2]")));
        assert_eq!(batches.settle(&json!(3), Some("3".into())).unwrap(), "[3]");
    }

    #[test]
    fn a_ninth_open_batch_is_answered_one_by_one() {
        let mut batches = Batches::default();
        for id in 1..=9 {
            batches.open(&[&json!(id)]);
        }

        assert_eq!(batches.settle(&json!(8), Some("8".into())).unwrap(), "[8]");
        assert_eq!(batches.settle(&json!(9), Some("9".into())).unwrap(), "9");
    }
}
