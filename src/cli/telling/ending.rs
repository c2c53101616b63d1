//! All that there is to say of a run that has ended, and its form as JSON.

use super::tally::{Tally, Tallying};
use crate::cli::exit::Exit;
use crate::cli::printing::inert::name_of;
use crate::{Host, Outcome, Usage};
use serde_json::{Value, json};

/// That of the JSON.
const VERSION: u32 = 1;

/// The agent's texts in it have the journal's secrets blanked, and are not inert.
pub(in crate::cli) struct Ending {
    /// `None` if `--run-id` is no id.
    pub(super) id: Option<String>,
    pub(in crate::cli) outcome: Outcome,
    answer: Option<String>,
    conversation: Option<String>,
    usage: Usage,
    pub(super) calls: u64,
    pub(super) tally: Tally,
    pub(super) stage: Option<String>,
    pub(in crate::cli) head: Option<String>,
}

impl Ending {
    /// For a run that has had no host, or whose host has not ended.
    pub(super) fn without_host(id: Option<String>, outcome: Outcome) -> Self {
        Self {
            id,
            outcome,
            answer: None,
            conversation: None,
            usage: Usage::default(),
            calls: 0,
            tally: Tally::default(),
            stage: None,
            head: None,
        }
    }

    /// The host must be closed.
    pub(in crate::cli) fn of(
        host: &Host,
        tallying: &Tallying,
        answer: Option<&str>,
        stage: Option<String>,
    ) -> Self {
        let status = host.status();
        let end = host.run_end();
        let conversation = end.as_ref().and_then(|end| end.conversation.as_deref());

        Self {
            id: Some(status.run_id().into()),
            outcome: end.as_ref().map_or(Outcome::Unknown, |end| end.outcome),
            answer: answer.map(|text| host.without_secrets(text)),
            conversation: conversation.map(|id| host.without_secrets(id)),
            usage: status.usage(),
            calls: status.calls(),
            tally: tallying.take(),
            stage,
            head: status.head().map(str::to_owned),
        }
    }

    pub(super) fn to_json(&self, exit: Option<Exit>) -> Value {
        let hosts = self.tally.refused_hosts.iter();
        let hosts: Value = hosts.map(|host| host.target.as_str()).collect();

        json!({
            "v": VERSION,
            "run": self.id,
            "outcome": name_of(self.outcome),
            "abortedBy": self.tally.aborted_by,
            "exitCode": exit.map(Exit::code),
            "answer": self.answer,
            "conversation": self.conversation,
            "usage": self.usage,
            "calls": self.calls,
            "denied": self.denied(),
            "refusedHosts": hosts,
            "stage": self.stage,
            "head": self.head,
        })
    }

    /// As in the journal, the target `*` stands for those that are only counted.
    fn denied(&self) -> Value {
        let mut entries = Vec::new();
        for denial in &self.tally.denials {
            entries.push(entry(&denial.op, &denial.target, &denial.reason));
        }

        let more = self.tally.denied - entries.len();
        if more > 0 {
            entries.push(entry("unknown", "*", &format!("{more} more")));
        }
        Value::Array(entries)
    }
}

fn entry(op: &str, target: &str, reason: &str) -> Value {
    json!({"op": op, "target": target, "reason": reason})
}
