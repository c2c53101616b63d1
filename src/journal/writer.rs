//! Numbers each record, and gives it to the file and then to the listener.

use super::keeper::Keeper;
use super::listener::Listener;
use super::record::{Record, VERSION};
use super::redact::Secrets;
use super::time::timestamp;
use crate::sys::lock;
use serde_json::{Map, Value, json};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

/// In characters. It keeps an `end` small enough for the room that is set aside for it.
const MAX_CAUSE: usize = 300;

pub(crate) struct Journal {
    is_wanted: bool,
    keeps_contents: bool,
    secrets: Mutex<Arc<Secrets>>,
    /// Held from numbering a record until it is written, so that the file is in order.
    state: Mutex<State>,
}

struct State {
    last_seq: u64,
    keeper: Option<Keeper>,
    listener: Option<Listener>,
}

impl Journal {
    pub(crate) fn new(
        keeper: Option<Keeper>,
        listener: Option<Listener>,
        secrets: Vec<String>,
    ) -> Self {
        let last_seq = keeper.as_ref().map_or(0, |keeper| keeper.file.last_seq());
        Self {
            is_wanted: keeper.is_some() || listener.is_some(),
            keeps_contents: false,
            secrets: Mutex::new(Arc::new(Secrets::new(secrets))),
            state: Mutex::new(State {
                last_seq,
                keeper,
                listener,
            }),
        }
    }

    pub(crate) fn with_contents(self, keeps_contents: bool) -> Self {
        Self {
            keeps_contents,
            ..self
        }
    }

    pub(crate) fn add_secrets(&self, more: Vec<String>) {
        let mut secrets = lock(&self.secrets);
        *secrets = Arc::new(secrets.and(more));
    }

    /// False when there is nobody to tell, so that no record need be made.
    pub(crate) fn is_wanted(&self) -> bool {
        self.is_wanted
    }

    /// Whether records are to hold what is written to files, tools' input, and all output.
    pub(crate) fn keeps_contents(&self) -> bool {
        self.keeps_contents
    }

    /// Appends a record. It fails if that would leave no room to end the run and its `open_calls`.
    pub(crate) fn write(&self, record: &Record, open_calls: usize) -> io::Result<()> {
        let mut fields = self.fields_of(record)?;
        let kind = fields.remove("type").unwrap_or_default();

        let mut state = lock(&self.state);
        let at_path = state.keeper.as_mut().map_or(Ok(()), Keeper::keep_at_path);

        // Without a file at the path nothing may begin. The old file still learns how all ended.
        if at_path.is_err() && !record.is_an_ending() {
            return at_path;
        }

        let seq = state.last_seq.saturating_add(1);
        let time = timestamp(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let envelope = [
            ("v", json!(VERSION)),
            ("seq", json!(seq)),
            ("time", json!(time)),
            ("type", kind),
        ];

        // A record that fails keeps no number, so the file's numbers have no gap.
        if let Some(Keeper { file, .. }) = &mut state.keeper {
            let line = line_of(&envelope, &fields)?;
            file.append(line, record.records_to_leave_room_for(open_calls))?;
        }
        state.last_seq = seq;

        if let Some(listener) = &mut state.listener {
            fields.extend(envelope.map(|(key, value)| (key.into(), value)));
            listener.tell(fields.into());
        }

        if let Some(keeper) = &state.keeper {
            keeper.file.settle()?;
        }
        at_path
    }

    /// For when the sandbox has ended, so that a new file for the last records is not hidden.
    pub(crate) fn stop_hiding(&self) {
        if let Some(keeper) = &mut lock(&self.state).keeper {
            keeper.stop_hiding();
        }
    }

    /// Where the records were saved, if the file was deleted and could not be made again.
    pub(crate) fn saved_in(&self) -> Option<PathBuf> {
        lock(&self.state).keeper.as_ref()?.saved_in.clone()
    }

    /// The record's fields that have a value, without the owner's secrets.
    fn fields_of(&self, record: &Record) -> io::Result<Map<String, Value>> {
        let Value::Object(mut fields) = serde_json::to_value(record)? else {
            return Err(io::Error::other("a record must be an object"));
        };
        fields.retain(|_, value| !value.is_null());
        // A long record must not hold up others, so the lock is not held for the search.
        let secrets = lock(&self.secrets).clone();
        secrets.blank_in_record(&mut fields);

        // Cut only after the blanking, which would not have found half of a secret.
        if let Some(Value::String(cause)) = fields.get_mut("cause") {
            *cause = cause.chars().take(MAX_CAUSE).collect();
        }
        Ok(fields)
    }

    /// Lets go of the file, and gives the listener a moment to hear the last records.
    pub(crate) fn close(&self) {
        let mut state = lock(&self.state);
        state.keeper = None;
        let listener = state.listener.take();
        drop(state);

        if let Some(listener) = listener {
            listener.close();
        }
    }
}

/// One line of JSON. The envelope comes first and in its own order, because a journal is known by
/// how its lines begin. The other fields follow by name.
fn line_of(envelope: &[(&str, Value)], fields: &Map<String, Value>) -> io::Result<Vec<u8>> {
    let envelope = envelope.iter().map(|(key, value)| (*key, value));
    let fields = fields.iter().map(|(key, value)| (key.as_str(), value));

    let mut line = Vec::new();
    let mut serializer = serde_json::Serializer::new(&mut line);
    serde::Serializer::collect_map(&mut serializer, envelope.chain(fields))?;

    line.push(b'\n');
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_are_wanted_only_if_someone_hears_them() {
        assert!(!Journal::new(None, None, Vec::new()).is_wanted());

        let listener = Listener::start(Box::new(|_| {})).unwrap();
        assert!(Journal::new(None, Some(listener), Vec::new()).is_wanted());
    }

    #[test]
    fn contents_are_kept_only_on_request() {
        let journal = Journal::new(None, None, Vec::new());
        assert!(!journal.keeps_contents());
        assert!(journal.with_contents(true).keeps_contents());
    }
}
