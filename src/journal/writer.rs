//! Numbers each record, makes a link of it, and gives it to the file, the sinks and the listeners.

use super::chain::{Chain, Head, Link};
use super::keeper::Keeper;
use super::listener::{Listener, Need};
use super::new_record::{NewRecord, VERSION};
use super::record::Record;
use super::redact::Secrets;
#[cfg(feature = "agents")]
use super::ring::Ring;
use super::sink::Sink;
use super::time::time_now;
use crate::error::Result;
use crate::sys::lock;
use serde_json::{Map, Value, json};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

/// In characters. It keeps an `end` small enough for the room that is set aside for it.
const MAX_CAUSE: usize = 300;

pub(crate) struct Journal {
    run_id: String,
    is_wanted: bool,
    /// Whether anything may keep the records, so that their head is of use.
    is_kept: bool,
    keeps_contents: bool,
    /// Whether the listeners get each call's output, even if nothing keeps it.
    tells_output: bool,
    secrets: Mutex<Arc<Secrets>>,
    /// Held from numbering a record until it is written, so that the file is in order.
    state: Mutex<State>,
    /// It has a lock of its own, so that a status never waits for the disk.
    head: Mutex<Option<Head>>,
    #[cfg(feature = "agents")]
    ring: Option<Ring>,
}

struct State {
    last_seq: u64,
    /// The `stop` record has had its turn.
    has_stopped: bool,
    /// Used only without a file. A file has a chain of its own, which follows its bytes.
    chain: Chain,
    outputs: Outputs,
}

/// Gets each line before its call has any effect. Unlike a sink, it cannot fail the run.
pub(crate) type TakeCopy = Box<dyn FnMut(&[u8]) + Send>;

/// Sees each record as it is written, and so misses none. The journal waits, so it must be quick.
pub(crate) type Witness = Box<dyn FnMut(&Value) + Send>;

/// Where the records go, in this order.
#[derive(Default)]
pub(crate) struct Outputs {
    pub(crate) keeper: Option<Keeper>,
    pub(crate) copy: Option<TakeCopy>,
    pub(crate) sinks: Vec<Sink>,
    pub(crate) witness: Option<Witness>,
    pub(crate) listeners: Vec<Listener>,
}

/// A failure to write a record.
pub(crate) struct Fault {
    pub(crate) error: io::Error,
    /// The record is part of the chain all the same, so it must not be written again.
    pub(crate) is_recorded: bool,
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self {
            error,
            is_recorded: false,
        }
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "the journal cannot be written: {}", self.error)
    }
}

impl Journal {
    pub(crate) fn new(
        run_id: String,
        chain: Chain,
        outputs: Outputs,
        secrets: Vec<String>,
    ) -> Self {
        let Outputs {
            keeper,
            copy,
            sinks,
            witness,
            listeners,
        } = &outputs;
        let last_seq = keeper.as_ref().map_or(0, |keeper| keeper.file.last_seq());
        let is_heard_whole = listeners.iter().any(|one| one.need == Need::Everything);
        let is_kept = keeper.is_some() || copy.is_some() || !sinks.is_empty() || is_heard_whole;

        Self {
            run_id,
            is_wanted: is_kept || witness.is_some() || !listeners.is_empty(),
            is_kept,
            keeps_contents: false,
            tells_output: false,
            secrets: Mutex::new(Arc::new(Secrets::new(secrets))),
            state: Mutex::new(State {
                last_seq,
                has_stopped: false,
                chain,
                outputs,
            }),
            head: Mutex::default(),
            #[cfg(feature = "agents")]
            ring: None,
        }
    }

    pub(crate) fn with_contents(self, keeps_contents: bool) -> Self {
        Self {
            keeps_contents,
            ..self
        }
    }

    pub(crate) fn telling_output(self, tells_output: bool) -> Self {
        Self {
            tells_output,
            ..self
        }
    }

    pub(crate) fn add_secrets(&self, more: Vec<String>) {
        let mut secrets = lock(&self.secrets);
        *secrets = Arc::new(secrets.and(more));
    }

    /// The text as a record would have it.
    #[cfg(feature = "cli")]
    pub(crate) fn without_secrets(&self, text: &str) -> String {
        let secrets = lock(&self.secrets).clone();
        secrets.blanked(text).unwrap_or_else(|| text.into())
    }

    /// False when there is nobody to tell, so that no record need be made.
    pub(crate) fn is_wanted(&self) -> bool {
        self.is_wanted
    }

    /// Whether records are to hold what is written to files, tools' input, and all output.
    pub(crate) fn keeps_contents(&self) -> bool {
        self.keeps_contents
    }

    /// Whether an `end` is to be given its call's output.
    pub(crate) fn wants_output(&self) -> bool {
        self.keeps_contents || self.tells_output
    }

    pub(crate) fn run_id(&self) -> &str {
        &self.run_id
    }

    /// The last link, as `SEQ:HEX`.
    pub(crate) fn head(&self) -> Option<String> {
        let head = lock(&self.head).filter(|_| self.is_kept)?;
        Some(head.to_string())
    }

    /// Appends a record. It fails if that would leave no room to end the run and its `open_calls`.
    pub(crate) fn write(&self, record: &NewRecord, open_calls: usize) -> Result<(), Fault> {
        let mut fields = self.fields_of(record)?;
        let kind = fields.remove("type").unwrap_or_default();
        let left_out = record.spoken_field().filter(|_| !self.keeps_contents);
        #[cfg_attr(not(feature = "agents"), expect(unused_variables))]
        let left_out = left_out.and_then(|name| fields.remove_entry(name));
        let only_told = match record {
            NewRecord::End(_) if !self.keeps_contents => fields.remove_entry("output"),
            _ => None,
        };

        // A thread may outlast the close. Its record would move the head to a link that nothing
        // keeps, and the owner would take that for an anchor.
        let mut state = lock(&self.state);
        if state.has_stopped {
            return Ok(());
        }
        state.has_stopped = matches!(record, NewRecord::Stop(_));

        let keeper = state.outputs.keeper.as_mut();
        let at_path = keeper.map_or(Ok(()), Keeper::keep_at_path);

        // Without a file at the path nothing may begin. The old file still learns how all ended.
        if at_path.is_err() && !record.is_an_ending() {
            return Ok(at_path?);
        }

        let seq = state.last_seq.saturating_add(1);
        let time = time_now();
        let envelope = [
            ("v", json!(VERSION)),
            ("seq", json!(seq)),
            ("time", json!(time)),
            ("type", kind),
            ("run", json!(self.run_id)),
        ];

        // A record that fails keeps no number, so the file's numbers have no gap.
        let object = object_of(&envelope, &fields)?;
        let link = state.append(object, record.records_to_leave_room_for(open_calls))?;
        state.last_seq = seq;
        *lock(&self.head) = Some(Head { seq, hex: link.hex });

        let settled = state.outputs.settle(&link);
        #[cfg(feature = "agents")]
        if let Some(ring) = &self.ring {
            ring.add(
                seq,
                line_with(&link, left_out),
                matches!(record, NewRecord::Stop(_)),
            );
        }
        if state.outputs.witness.is_some() || !state.outputs.listeners.is_empty() {
            fields.extend(envelope.map(|(key, value)| (key.into(), value)));
            fields.extend(only_told);
            state.outputs.tell(fields, &link);
        }

        settled.and(at_path).map_err(|error| Fault {
            error,
            is_recorded: true,
        })
    }

    /// For when the sandbox has ended, so that a new file for the last records is not hidden.
    pub(crate) fn stop_hiding(&self) {
        if let Some(keeper) = &mut lock(&self.state).outputs.keeper {
            keeper.stop_hiding();
        }
    }

    /// Where the records were saved, if the file was deleted and could not be made again.
    pub(crate) fn saved_in(&self) -> Option<PathBuf> {
        let state = lock(&self.state);
        state.outputs.keeper.as_ref()?.saved_in.clone()
    }

    /// The record's fields that have a value, without the owner's secrets.
    fn fields_of(&self, record: &NewRecord) -> io::Result<Map<String, Value>> {
        let Value::Object(mut fields) = serde_json::to_value(record)? else {
            return Err(io::Error::other("a record must be an object"));
        };
        fields.retain(|_, value| !value.is_null());
        // A long record must not hold up others, so the lock is not held for the search.
        let secrets = lock(&self.secrets).clone();
        secrets.blank_in_record(&mut fields);

        // Cut only after the blanking, which would not have found half of a secret.
        if let Some(Value::String(text)) = fields.get_mut(record.cut_field()) {
            *text = text.chars().take(MAX_CAUSE).collect();
        }
        Ok(fields)
    }

    /// Lets go of the file, and gives the listeners a moment to hear the last records. It fails if
    /// one has not heard them all.
    pub(crate) fn close(&self) -> Result<()> {
        let outputs = std::mem::take(&mut lock(&self.state).outputs);
        drop(outputs.keeper);
        drop(outputs.copy);
        #[cfg(feature = "agents")]
        if let Some(ring) = &self.ring {
            ring.close();
        }
        outputs.sinks.into_iter().for_each(Sink::close);

        let mut heard = Ok(());
        for listener in outputs.listeners {
            heard = heard.and(listener.close());
        }
        heard
    }
}

#[cfg(feature = "agents")]
impl Journal {
    /// Keeps the latest records in memory too.
    pub(crate) fn with_ring(self) -> Self {
        Self {
            ring: Some(Ring::default()),
            is_wanted: true,
            ..self
        }
    }

    pub(crate) fn ring(&self) -> Option<&Ring> {
        self.ring.as_ref()
    }

    /// How much of a text that will go on can be recorded without cutting a secret in two.
    pub(crate) fn safe_length(&self, text: &str) -> usize {
        let secrets = lock(&self.secrets).clone();
        secrets.safe_length(text)
    }
}

/// The link's line, with one more field at its end.
#[cfg(feature = "agents")]
fn line_with(link: &Link, field: Option<(String, Value)>) -> Vec<u8> {
    let line = link.bytes.trim_ascii_start();
    match (line.strip_suffix(b"}\n"), field) {
        (Some(open), Some((name, value))) => {
            [open, format!(",\"{name}\":{value}}}\n").as_bytes()].concat()
        }
        _ => line.to_vec(),
    }
}

impl State {
    fn append(&mut self, object: Vec<u8>, more_records: usize) -> io::Result<Link> {
        match &mut self.outputs.keeper {
            Some(keeper) => keeper.file.append(object, more_records),
            None => Ok(self.chain.link(object)),
        }
    }
}

impl Outputs {
    /// Waits for the disk if that was asked for, and for each sink, though another has failed.
    fn settle(&mut self, link: &Link) -> io::Result<()> {
        let mut settled = match &self.keeper {
            Some(keeper) => keeper.file.settle(),
            None => Ok(()),
        };
        if let Some(copy) = &mut self.copy {
            copy(&link.bytes);
        }
        for sink in &mut self.sinks {
            settled = settled.and(sink.write(&link.bytes));
        }
        settled
    }

    fn tell(&mut self, mut fields: Map<String, Value>, link: &Link) {
        fields.insert("hash".into(), json!(String::from_utf8_lossy(&link.hex)));
        // Without the newline that ends a torn line before it.
        let line = link.bytes.trim_ascii_start().to_vec();

        let record = Record::new(fields.into(), line);
        if let Some(witness) = &mut self.witness {
            witness(record.json());
        }

        // The last listener gets the record itself, and not a copy.
        let records = std::iter::repeat_n(record, self.listeners.len());
        for (listener, record) in self.listeners.iter_mut().zip(records) {
            listener.tell(record);
        }
    }
}

/// The record as JSON. The envelope comes first and in its own order, because a journal is known by
/// how its lines begin. The other fields follow by name.
fn object_of(envelope: &[(&str, Value)], fields: &Map<String, Value>) -> io::Result<Vec<u8>> {
    let envelope = envelope.iter().map(|(key, value)| (*key, value));
    let fields = fields.iter().map(|(key, value)| (key.as_str(), value));

    let mut object = Vec::new();
    let mut serializer = serde_json::Serializer::new(&mut object);
    serde::Serializer::collect_map(&mut serializer, envelope.chain(fields))?;
    Ok(object)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcome::{Outcome, RunEnd};

    fn journal_heard_by(listeners: &[Need]) -> Journal {
        let start = |&need| Listener::start(Box::new(|_| {}), need).unwrap();
        let outputs = Outputs {
            listeners: listeners.iter().map(start).collect(),
            ..Outputs::default()
        };
        Journal::new("id".into(), Chain::new(None).unwrap(), outputs, Vec::new())
    }

    #[test]
    fn records_are_wanted_only_if_someone_hears_them() {
        assert!(!journal_heard_by(&[]).is_wanted());
        assert!(journal_heard_by(&[Need::WhatItCan]).is_wanted());
    }

    #[test]
    fn there_is_a_head_only_if_the_records_may_be_kept() {
        for (need, has_head) in [(Need::WhatItCan, false), (Need::Everything, true)] {
            let journal = journal_heard_by(&[need]);
            assert!(journal.write(&NewRecord::Drain, 0).is_ok());
            assert_eq!(journal.head().is_some(), has_head);
        }
    }

    #[test]
    fn a_record_that_comes_after_the_stop_does_not_move_the_head() {
        let journal = journal_heard_by(&[Need::Everything]);
        let end = RunEnd::new(Outcome::Stopped);
        assert!(journal.write(&NewRecord::Stop(&end), 0).is_ok());
        let head = journal.head().unwrap();

        assert!(journal.write(&NewRecord::Drain, 0).is_ok());
        assert_eq!(journal.head().unwrap(), head);
    }

    #[test]
    fn contents_are_kept_only_on_request() {
        let journal = journal_heard_by(&[]);
        assert!(!journal.keeps_contents());
        assert!(journal.with_contents(true).keeps_contents());
    }
}
