//! The thread that reads from the other side.

use super::fields::{self, Fields};
use super::message::{Answer, Message};
use super::shared::{DEFAULT_PATIENCE, Shared};
use crate::call::after;
use crate::protocol::codes::BROKEN;
use crate::protocol::measure::measure;
use crate::protocol::reply::RpcError;
use crate::stream::{Line, read_line};
use crossbeam_channel::Sender;
use serde_json::Value;
use std::io::{BufRead, BufReader, Read};

const MAX_LINE_MIB: usize = 32;
const READ_BUFFER_BYTES: usize = 32 << 10;
/// Stray lines are skipped, up to this many in a row.
const MAX_STRAY_LINES: usize = 10_000;
const MAX_BATCH_MESSAGES: usize = 1024;

/// What a line, or an item of a batch, turned out to be.
enum Incoming {
    Message(Message),
    /// The id is `None` if it cannot be one of ours.
    Answer {
        id: Option<u64>,
        answer: Answer,
    },
}

/// Hands each line to whoever it is for. Returns the cause of the end, with `from` dropped.
pub(super) fn read_until_end(
    from: Box<dyn Read>,
    shared: &Shared,
    owner: &Sender<Message>,
) -> String {
    let mut from = BufReader::with_capacity(READ_BUFFER_BYTES, from);
    let mut strays_in_a_row = 0;

    loop {
        let all_incoming = match read_next_line(&mut from, shared) {
            Ok(all_incoming) => all_incoming,
            Err(cause) => return cause,
        };

        // Not JSON-RPC, such as a program's log.
        let is_stray = all_incoming.is_empty();
        if is_stray && strays_in_a_row == MAX_STRAY_LINES {
            return format!("it sent {strays_in_a_row} lines in a row that are not JSON-RPC");
        }
        strays_in_a_row = if is_stray { strays_in_a_row + 1 } else { 0 };

        for incoming in all_incoming {
            if let Err(cause) = deliver(incoming, shared, owner) {
                return cause;
            }
        }
    }
}

/// An error is the cause of the end.
fn deliver(incoming: Incoming, shared: &Shared, owner: &Sender<Message>) -> Result<(), String> {
    match incoming {
        Incoming::Message(message) => {
            // In MCP a cancelled request gets no reply, so its batch must not wait for one.
            if message.method == "notifications/cancelled" {
                shared.settle(&message.params["requestId"], None, after(DEFAULT_PATIENCE));
            }
            if owner.send(message).is_err() {
                return Err("nobody listens to it".into());
            }
        }
        Incoming::Answer { id, answer } => {
            if let Some(id) = id {
                shared.answer_request(id, answer);
            }
        }
    }
    Ok(())
}

/// Returns what the line holds. An error is the cause of the end.
fn read_next_line(from: &mut impl BufRead, shared: &Shared) -> Result<Vec<Incoming>, String> {
    let mut line = Vec::new();
    match read_line(from, &mut line, MAX_LINE_MIB << 20) {
        Ok(Line::Whole) => shared.trace('<', &line),
        Ok(Line::Ended) => return Err("it closed its output".into()),
        Ok(Line::TooLong) => return Err(format!("it sent a line of more than {MAX_LINE_MIB} MiB")),
        Err(error) => return Err(error.to_string()),
    }

    let weight = measure(&line).weight;
    if let Some(items) = fields::parse_batch(&String::from_utf8_lossy(&line), weight) {
        return open_batch(items, shared);
    }

    let fields = fields::parse(&line, weight);
    // The text may be large, and what follows may copy an error.
    drop(line);
    Ok(Vec::from_iter(classify(fields, weight)))
}

/// MCP's revision 2025-03-26 requires that batches are taken.
fn open_batch(
    items: impl Iterator<Item = (Fields, usize)>,
    shared: &Shared,
) -> Result<Vec<Incoming>, String> {
    let mut batch = Vec::new();
    for (fields, weight) in items {
        batch.extend(classify(fields, weight));
        if batch.len() > MAX_BATCH_MESSAGES {
            return Err(format!(
                "it sent a batch of more than {MAX_BATCH_MESSAGES} messages"
            ));
        }
    }

    let mut request_ids = Vec::new();
    for incoming in &batch {
        if let Incoming::Message(message) = incoming {
            request_ids.extend(&message.id);
        }
    }

    shared.open_batch(&request_ids);
    Ok(batch)
}

fn classify(mut fields: Fields, weight: usize) -> Option<Incoming> {
    let id = take_unless_null(&mut fields, "id");

    if let Some(Value::String(method)) = fields.remove("method") {
        return Some(Incoming::Message(Message {
            id,
            method,
            params: fields.remove("params").unwrap_or_default(),
            weight,
        }));
    }

    let has_outcome = fields.contains_key("result") || fields.contains_key("error");
    if !has_outcome {
        return None;
    }
    Some(Incoming::Answer {
        id: as_our_id(&id?),
        answer: into_answer(fields),
    })
}

/// Our ids are numbers. One that comes back as a string is taken too.
fn as_our_id(id: &Value) -> Option<u64> {
    match id {
        Value::String(text) => text.parse().ok(),
        _ => id.as_u64(),
    }
}

fn into_answer(mut fields: Fields) -> Answer {
    let Some(error) = take_unless_null(&mut fields, "error") else {
        return Ok(fields.remove("result").unwrap_or_default());
    };

    // An error of any other shape is still an error.
    let parsed = serde_json::from_value(error.clone());
    Err(parsed.unwrap_or_else(|_| RpcError::new(BROKEN, error.to_string())))
}

fn take_unless_null(fields: &mut Fields, name: &str) -> Option<Value> {
    fields.remove(name).filter(|value| !value.is_null())
}
