//! The tokens of one turn, from the totals that Codex reports for its whole thread.

use crate::usage::Usage;
use serde_json::Value;

#[derive(Clone, Copy, Default)]
struct Counts {
    input: Option<u64>,
    output: Option<u64>,
}

pub(super) struct TokenCount {
    /// The thread's totals before our turn. For a resumed thread they are not known at first.
    before: Option<Counts>,
    latest: Option<Counts>,
}

impl Counts {
    fn of(counts: &Value) -> Self {
        Self {
            input: counts["inputTokens"].as_u64(),
            output: counts["outputTokens"].as_u64(),
        }
    }

    fn minus(self, other: Self) -> Self {
        let less = |ours: Option<u64>, theirs: Option<u64>| {
            ours.map(|ours| ours.saturating_sub(theirs.unwrap_or(0)))
        };
        Self {
            input: less(self.input, other.input),
            output: less(self.output, other.output),
        }
    }
}

impl TokenCount {
    pub(super) fn new(is_resumed: bool) -> Self {
        Self {
            before: (!is_resumed).then(Counts::default),
            latest: None,
        }
    }

    /// Takes the params of `thread/tokenUsage/updated`.
    pub(super) fn update(&mut self, params: &Value, our_turn: Option<&Value>) {
        let total = Counts::of(&params["tokenUsage"]["total"]);

        // After a resume, Codex repeats the last report of an earlier turn.
        let turn = &params["turnId"];
        let is_from_earlier = self.before.is_none() && turn.is_string() && Some(turn) != our_turn;
        if is_from_earlier {
            self.before = Some(total);
            return;
        }

        // Without that, all but the latest request to the model came before our turn.
        let last_request = Counts::of(&params["tokenUsage"]["last"]);
        self.before.get_or_insert(total.minus(last_request));
        self.latest = Some(total);
    }

    /// What [`Self::take_usage`] would give.
    pub(super) fn so_far(&self) -> Usage {
        let Some(latest) = self.latest else {
            return Usage::default();
        };
        let used = latest.minus(self.before.unwrap_or_default());
        Usage::of_tokens(used.input, used.output)
    }

    /// What has been used since the last call.
    pub(super) fn take_usage(&mut self) -> Usage {
        let used = self.so_far();
        self.before = self.latest.take().or(self.before);
        used
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    /// Each report is a turn's id, the thread's input tokens, and those of the last request.
    fn input_tokens(is_resumed: bool, reports: &[(&str, u64, u64)]) -> Option<u64> {
        let mut count = TokenCount::new(is_resumed);
        for (turn, total, last) in reports {
            let usage = json!({"total": {"inputTokens": total}, "last": {"inputTokens": last}});
            let params = json!({"turnId": turn, "tokenUsage": usage});
            count.update(&params, Some(&json!("ours")));
        }
        count.take_usage().input_tokens()
    }

    #[test]
    fn a_new_thread_has_its_latest_total_and_a_repeated_report_counts_once() {
        let reports = [("ours", 10, 10), ("ours", 30, 20), ("ours", 30, 20)];
        assert_eq!(input_tokens(false, &reports), Some(30));
        assert_eq!(input_tokens(false, &[]), None);
    }

    #[test]
    fn a_resumed_thread_leaves_out_its_earlier_turns() {
        let told = [("old", 100, 40), ("ours", 100, 40), ("ours", 110, 10)];
        assert_eq!(input_tokens(true, &told), Some(10));

        let not_told = [("ours", 110, 10), ("ours", 115, 5)];
        assert_eq!(input_tokens(true, &not_told), Some(15));

        assert_eq!(input_tokens(true, &[("old", 100, 40)]), None);
    }
}
