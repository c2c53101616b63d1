//! Builds a turn's answer from Codex's messages, each of which comes in pieces and then whole.

use serde_json::Value;

/// The last of the messages in the answer.
#[derive(Default)]
pub(super) struct LatestMessage {
    /// Where in the answer it begins.
    start: usize,
    /// Its id, while it is still coming.
    unfinished_id: Option<Value>,
}

impl LatestMessage {
    /// Adds a piece to the message `id`.
    pub(super) fn extend(&mut self, answer: &mut String, id: &Value, piece: &str) {
        self.begin_if_new(answer, id);
        answer.push_str(piece);
    }

    /// Puts the whole message `id` in the place of its pieces.
    pub(super) fn complete(&mut self, answer: &mut String, id: &Value, whole: &str) {
        self.begin_if_new(answer, id);

        answer.truncate(self.start);
        answer.push_str(whole);
        self.unfinished_id = None;
    }

    /// In a completed turn the last message is the answer, and those before it were commentary.
    pub(super) fn start(&self) -> usize {
        self.start
    }

    fn begin_if_new(&mut self, answer: &mut String, id: &Value) {
        if self.unfinished_id.as_ref() == Some(id) {
            return;
        }

        if !answer.is_empty() {
            answer.push_str("\n\n");
        }
        self.start = answer.len();
        self.unfinished_id = Some(id.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn messages_are_paragraphs_and_the_last_is_the_answer_of_a_completed_turn() {
        let mut latest = LatestMessage::default();
        let mut answer = String::new();

        latest.extend(&mut answer, &json!("a"), "I will ");
        latest.extend(&mut answer, &json!("a"), "look.");
        latest.extend(&mut answer, &json!("b"), "Do");
        assert_eq!(answer, "I will look.\n\nDo");

        latest.complete(&mut answer, &json!("b"), "Done.");
        assert_eq!(answer, "I will look.\n\nDone.");

        assert_eq!(&answer[latest.start()..], "Done.");
    }
}
