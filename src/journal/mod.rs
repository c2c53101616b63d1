//! The journal: numbered records, to a file and to a listener. `docs/journal.md` has the format.

mod file;
mod listener;
#[cfg(feature = "cli")]
mod reader;

pub(crate) use file::JournalFile;
pub(crate) use listener::Listener;
#[cfg(feature = "cli")]
pub(crate) use reader::{Entry, Reader};

use crate::sys::lock;
use serde_json::{Value, json};
use std::io;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

const VERSION: u64 = 1;
/// More than the largest record: a whole request, or a whole output escaped sixfold.
const MAX_LINE: usize = 128 << 20;
/// Shorter values are too common to be secrets, and blanking them would garble the text.
const MIN_SECRET: usize = 8;

pub(crate) struct Journal {
    /// False when there is nobody to tell, so that no record need be made.
    wanted: bool,
    secrets: Vec<String>,
    state: Mutex<State>,
}

struct State {
    seq: u64,
    file: Option<JournalFile>,
    listener: Option<Listener>,
}

impl Journal {
    pub(crate) fn new(
        file: Option<JournalFile>,
        listener: Option<Listener>,
        mut secrets: Vec<String>,
    ) -> Self {
        secrets.retain(|secret| secret.len() >= MIN_SECRET);
        // The longest first, since one may be part of another.
        secrets.sort_unstable_by_key(|secret| std::cmp::Reverse(secret.len()));
        let seq = file.as_ref().map_or(0, |file| file.last_seq);
        Self {
            wanted: file.is_some() || listener.is_some(),
            secrets,
            state: Mutex::new(State {
                seq,
                file,
                listener,
            }),
        }
    }

    /// Appends a record. Null fields are left out. With `spare`, it fails unless the disk also has
    /// room for that many small records more, which is how the calls in flight get their ends.
    pub(crate) fn write(
        &self,
        kind: &str,
        spare: usize,
        fields: impl FnOnce() -> Value,
    ) -> io::Result<()> {
        if !self.wanted {
            return Ok(());
        }
        let Value::Object(mut fields) = fields() else {
            return Ok(());
        };
        fields.retain(|_, value| !value.is_null());
        // Our own words stay whole, whatever a secret happens to spell.
        let ours = ["op", "via", "decision", "outcome", "by", "kind"];
        fields
            .iter_mut()
            .filter(|(key, _)| !ours.contains(&key.as_str()))
            .for_each(|(_, value)| self.redact(value));
        // Cut only now, since half of a secret would not have been found.
        if let Some(Value::String(cause)) = fields.get_mut("cause") {
            *cause = format!("{cause:.300}");
        }
        let mut state = lock(&self.state);
        let (seq, time) = (
            state.seq.saturating_add(1),
            timestamp(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()),
        );
        if let Some(file) = &mut state.file {
            let body = serde_json::to_string(&fields)?;
            let comma = if fields.is_empty() { "" } else { "," };
            file.append(
                format!(
                    "{{\"v\":{VERSION},\"seq\":{seq},\"time\":\"{time}\",\"type\":\"{kind}\"{comma}{}\n",
                    &body[1..]
                ),
                spare,
            )?;
        }
        state.seq = seq;
        if let Some(listener) = &mut state.listener {
            fields.extend(
                [
                    ("v", json!(VERSION)),
                    ("seq", json!(seq)),
                    ("time", json!(time)),
                    ("type", json!(kind)),
                ]
                .map(|(key, value)| (key.into(), value)),
            );
            listener.tell(fields.into());
        }
        state.file.as_ref().map_or(Ok(()), JournalFile::settle)
    }

    fn redact(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                for secret in &self.secrets {
                    if text.contains(secret) {
                        *text = text.replace(secret, "[secret]");
                    }
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.redact(field)),
            _ => {}
        }
    }

    /// Lets go of the file, and gives the listener a moment to hear the last records.
    pub(crate) fn close(&self) {
        let mut state = lock(&self.state);
        let taken = (state.file.take(), state.listener.take());
        drop(state);
        taken.1.into_iter().for_each(Listener::close);
    }
}

/// RFC 3339, in UTC, to the millisecond.
fn timestamp(since_epoch: Duration) -> String {
    let seconds = since_epoch.as_secs();
    let (mut day, mut year, mut month) = (seconds / 86_400, 1970, 1);
    let length = |year: u64, month: u64| match month {
        2 => {
            28 + u64::from(
                year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400)),
            )
        }
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    };
    while day >= length(year, month) {
        day -= length(year, month);
        (year, month) = (year + month / 12, month % 12 + 1);
    }
    let (hour, minute, second) = (seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    format!(
        "{year}-{month:02}-{:02}T{hour:02}:{minute:02}:{second:02}.{:03}Z",
        day + 1,
        since_epoch.subsec_millis()
    )
}

#[test]
fn timestamps_know_leap_days() {
    assert_eq!(
        timestamp(Duration::from_millis(1_709_251_199_007)),
        "2024-02-29T23:59:59.007Z"
    );
    assert_eq!(
        timestamp(Duration::from_secs(4_107_542_400)),
        "2100-03-01T00:00:00.000Z"
    );
}
