//! The thread that reads from the other side.

use super::fields::{self, Fields};
use super::message::{Answer, Message};
use super::shared::Shared;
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

/// What one line turned out to be.
enum Incoming {
    Message(Message),
    /// The id is `None` if it cannot be one of ours.
    Answer {
        id: Option<u64>,
        answer: Answer,
    },
    /// Not JSON-RPC, such as a program's log.
    Stray,
}

/// Hands each line to whoever it is for. Returns the cause of the end, with `from` dropped.
pub(super) fn read_until_end(from: impl Read, shared: &Shared, owner: &Sender<Message>) -> String {
    let mut from = BufReader::with_capacity(READ_BUFFER_BYTES, from);
    let mut strays_in_a_row = 0;

    loop {
        let incoming = match read_one(&mut from, shared) {
            Ok(incoming) => incoming,
            Err(cause) => return cause,
        };

        match incoming {
            Incoming::Message(message) => {
                strays_in_a_row = 0;
                if owner.send(message).is_err() {
                    return "nobody listens to it".into();
                }
            }
            Incoming::Answer { id, answer } => {
                strays_in_a_row = 0;
                if let Some(id) = id {
                    shared.answer_request(id, answer);
                }
            }
            Incoming::Stray if strays_in_a_row < MAX_STRAY_LINES => strays_in_a_row += 1,
            Incoming::Stray => {
                return format!("it sent {strays_in_a_row} lines in a row that are not JSON-RPC");
            }
        }
    }
}

/// An error is the cause of the end.
fn read_one(from: &mut impl BufRead, shared: &Shared) -> Result<Incoming, String> {
    let mut line = Vec::new();
    match read_line(from, &mut line, MAX_LINE_MIB << 20) {
        Ok(Line::Whole) => shared.trace('<', &line),
        Ok(Line::Ended) => return Err("it closed its output".into()),
        Ok(Line::TooLong) => return Err(format!("it sent a line of more than {MAX_LINE_MIB} MiB")),
        Err(error) => return Err(error.to_string()),
    }

    let weight = measure(&line).weight;
    let fields = fields::parse(&line, weight);
    // The text may be large, and what follows may copy an error.
    drop(line);
    Ok(classify(fields, weight))
}

fn classify(mut fields: Fields, weight: usize) -> Incoming {
    let id = take_unless_null(&mut fields, "id");

    if let Some(Value::String(method)) = fields.remove("method") {
        return Incoming::Message(Message {
            id,
            method,
            params: fields.remove("params").unwrap_or_default(),
            weight,
        });
    }

    let has_outcome = fields.contains_key("result") || fields.contains_key("error");
    match id {
        Some(id) if has_outcome => Incoming::Answer {
            id: as_our_id(&id),
            answer: into_answer(fields),
        },
        _ => Incoming::Stray,
    }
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
