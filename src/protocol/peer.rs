//! A two-way JSON-RPC peer on lines, for MCP, Codex and ACP. Lines and queues are bounded.
//!
//! One thread reads and one writes. Requests from the other side are handed to the owner of the
//! peer, so nothing is served on the reader thread.

use super::{BROKEN, RpcError, UNKNOWN_METHOD};
use crate::call::after;
use crate::stream::{Line, Timed, read_line};
use crate::sys::{self, lock};
use crossbeam_channel::{Receiver, Sender, bounded};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const MAX_LINE: usize = 32 << 20;
const MAX_WEIGHT: usize = 96 << 20;
const QUEUE: usize = 16;
/// How long the other side may leave a message unread before it counts as gone.
const STALL: Duration = Duration::from_secs(60);
/// Stray lines are skipped, up to this many in a row.
const MAX_STRAY_LINES: usize = 10_000;

pub(crate) type Answer = Result<Value, RpcError>;

/// A request, or without an id a notification.
pub(crate) struct Message {
    pub(crate) id: Option<Value>,
    pub(crate) method: String,
    #[cfg_attr(not(any(feature = "codex", feature = "acp")), expect(dead_code))]
    pub(crate) params: Value,
    /// About how much memory it holds.
    #[cfg_attr(not(any(feature = "codex", feature = "acp")), expect(dead_code))]
    pub(crate) weight: usize,
}

/// Where to copy every line, and under which name.
pub(crate) type Trace = Option<(Arc<Mutex<File>>, &'static str)>;

pub(crate) struct Peer {
    outgoing: Sender<String>,
    /// How long a reply or a notification waits for room in the queue, before the other side counts as gone.
    pub(crate) patience: Duration,
    shared: Arc<Shared>,
}

struct Shared {
    socket: UnixStream,
    trace: Trace,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last_id: u64,
    waiting: HashMap<u64, Sender<Answer>>,
    ended: Option<String>,
}

/// A request that awaits its answer. The channel disconnects if the other side goes first.
pub(crate) struct Pending {
    pub(crate) id: u64,
    pub(crate) answer: Receiver<Answer>,
    shared: Arc<Shared>,
}

impl Drop for Pending {
    fn drop(&mut self) {
        lock(&self.shared.state).waiting.remove(&self.id);
    }
}

impl Peer {
    /// The receiver gives the other side's requests and notifications, and disconnects at its end.
    pub(crate) fn start(
        from: impl Read + Send + 'static,
        to: UnixStream,
        trace: Trace,
    ) -> io::Result<(Self, Receiver<Message>)> {
        let ((outgoing, to_write), (to_serve, incoming)) = (bounded::<String>(QUEUE), bounded(1));
        let shared = Arc::new(Shared {
            socket: to,
            trace,
            state: Mutex::default(),
        });
        let (writer, reader) = (shared.clone(), shared.clone());
        sys::thread("peer-writer", move || {
            for line in to_write.iter().take_while(|line| !line.is_empty()) {
                writer.trace('>', line.as_bytes());
                // After any other error it has closed its input, and the reader will learn why.
                let written = Timed::new(&writer.socket, after(STALL)).write_all(line.as_bytes());
                if written.is_err_and(|error| error.kind() == io::ErrorKind::TimedOut) {
                    writer.end("it has stopped reading".into());
                    break;
                }
            }
            let _ = writer.socket.shutdown(std::net::Shutdown::Write);
        })?;
        sys::thread("peer-reader", move || {
            let mut from = BufReader::with_capacity(32 << 10, from);
            let why = reader
                .read(&mut from, &to_serve)
                .unwrap_or_else(|error| error.to_string());
            drop(from);
            reader.end(why);
        })?;
        Ok((
            Self {
                outgoing,
                patience: Duration::from_secs(5),
                shared,
            },
            incoming,
        ))
    }

    /// Why the other side is gone, once it is.
    pub(crate) fn ended(&self) -> Option<String> {
        lock(&self.shared.state).ended.clone()
    }

    /// Closes the other side's input, after what is queued.
    pub(crate) fn finish(&self) {
        let _ = self.outgoing.try_send(String::new());
    }

    fn send(&self, message: Value, deadline: Instant) -> bool {
        self.outgoing
            .send_deadline(format!("{message}\n"), deadline)
            .is_ok()
    }

    /// `deadline` bounds only the wait for room in the queue.
    pub(crate) fn request(&self, method: &str, params: Value, deadline: Instant) -> Pending {
        let (sender, answer) = bounded(1);
        let id = {
            let mut state = lock(&self.shared.state);
            state.last_id += 1;
            let id = state.last_id;
            if state.ended.is_none() {
                state.waiting.insert(id, sender);
            }
            id
        };
        if !self.send(
            json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}),
            deadline,
        ) {
            self.shared.answer(
                id,
                Err(RpcError::new(BROKEN, "it is not reading its input")),
            );
        }
        Pending {
            id,
            answer,
            shared: self.shared.clone(),
        }
    }

    pub(crate) fn notify(&self, method: &str, params: Value) {
        self.send_or_end(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub(crate) fn reply(&self, id: Value, answer: Answer) {
        self.send_or_end(match answer {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        });
    }

    /// The answer to whatever nobody serves: an error for a request, and nothing for a notification.
    pub(crate) fn decline(&self, message: Message) {
        if let Some(id) = message.id {
            self.reply(
                id,
                Err(RpcError::new(
                    UNKNOWN_METHOD,
                    format!("{:.100} is not served", message.method),
                )),
            );
        }
    }

    fn send_or_end(&self, message: Value) {
        if self.ended().is_none() && !self.send(message, after(self.patience)) {
            self.shared.end("it has stopped reading".into());
        }
    }
}

impl Shared {
    fn trace(&self, direction: char, line: &[u8]) {
        if let Some((file, name)) = &self.trace {
            let _ =
                lock(file).write_all(&[format!("{name} {direction} ").as_bytes(), line].concat());
        }
    }

    fn answer(&self, id: u64, answer: Answer) {
        let waiting = lock(&self.state).waiting.remove(&id);
        let _ = waiting.map(|waiting| waiting.try_send(answer));
    }

    fn end(&self, why: String) {
        let mut state = lock(&self.state);
        state.ended.get_or_insert(why);
        state.waiting.clear();
    }

    /// Reads until the end, and returns its cause.
    fn read(&self, from: &mut impl BufRead, incoming: &Sender<Message>) -> io::Result<String> {
        let mut strays = 0;
        loop {
            let mut line = Vec::new();
            match read_line(from, &mut line, MAX_LINE)? {
                Line::Whole => self.trace('<', &line),
                Line::Ended => return Ok("it closed its output".into()),
                Line::TooLong => {
                    return Ok(format!(
                        "it sent a line of more than {} MiB",
                        MAX_LINE >> 20
                    ));
                }
            }
            let weight = super::measure(&line).1;
            let mut fields = parse(&line, weight);
            drop(line);
            let id = fields.remove("id").filter(|id| !id.is_null());
            match (fields.remove("method"), id) {
                (Some(Value::String(method)), id) => {
                    let message = Message {
                        id,
                        method,
                        params: fields.remove("params").unwrap_or_default(),
                        weight,
                    };
                    if incoming.send(message).is_err() {
                        return Ok("nobody listens to it".into());
                    }
                }
                (_, Some(id)) if fields.contains_key("result") || fields.contains_key("error") => {
                    let failure = |error: Value| {
                        serde_json::from_value(error.clone())
                            .unwrap_or(RpcError::new(BROKEN, error.to_string()))
                    };
                    let error = fields
                        .remove("error")
                        .filter(|error| !error.is_null())
                        .map(failure);
                    let id = id
                        .as_u64()
                        .or_else(|| id.as_str()?.parse().ok())
                        .unwrap_or(0);
                    self.answer(
                        id,
                        error.map_or_else(|| Ok(fields.remove("result").unwrap_or_default()), Err),
                    );
                }
                _ if strays < MAX_STRAY_LINES => {
                    strays += 1;
                    continue;
                }
                _ => {
                    return Ok(format!(
                        "it sent {strays} lines in a row that are not JSON-RPC"
                    ));
                }
            }
            strays = 0;
        }
    }
}

/// The fields of a line; none if it is not JSON. A message that is too deep or too heavy to hold
/// becomes one that fails, so that nobody is left waiting for it.
pub(crate) fn parse(line: &[u8], weight: usize) -> serde_json::Map<String, Value> {
    #[derive(serde::Deserialize)]
    struct Envelope {
        id: Box<serde_json::value::RawValue>,
        method: Option<String>,
    }
    let line = &*String::from_utf8_lossy(line);
    let whole = || {
        serde_json::from_str(line)
            .or_else(|_| serde_json::from_str(&mend_surrogates(line)))
            .ok()
    };
    let failure = || {
        let Envelope { id, method } = serde_json::from_str(line).ok()?;
        let id: Value = serde_json::from_str(id.get().get(..id.get().len().min(256))?).ok()?;
        let error = RpcError::new(BROKEN, "its answer is too large or too deeply nested");
        json!({"id": id, "method": method.map(|_| "a request that is too large or too deeply nested"), "error": error})
            .as_object()
            .cloned()
    };
    (weight <= MAX_WEIGHT)
        .then(whole)
        .flatten()
        .or_else(failure)
        .unwrap_or_default()
}

/// JavaScript writes half of a pair when it cuts a string within an emoji, and serde refuses that.
fn mend_surrogates(mut json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(json.len());
    while let Some((before, escape)) = json.find('\\').map(|at| json.split_at(at)) {
        let (length, is_lone) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (12, false),
            (Some(0xD800..0xE000), _) => (6, true),
            _ => (1 + usize::from(escape.starts_with("\\\\")), false),
        };
        mended.extend([
            before,
            if is_lone {
                "\u{FFFD}"
            } else {
                &escape[..length]
            },
        ]);
        json = &escape[length..];
    }
    mended + json
}

#[test]
fn a_damaged_message_is_mended_or_failed_and_never_lost() {
    assert_eq!(
        parse(b"{\"a\":\"\\ud83d \\ud83d\\ude00 \\\\ud83d \xff\"}", 0)["a"],
        "\u{FFFD} 😀 \\ud83d \u{FFFD}"
    );
    let deep = format!(
        r#"{{"id":7,"result":{}{}}}"#,
        "[".repeat(200),
        "]".repeat(200)
    );
    assert_eq!(
        (
            &parse(deep.as_bytes(), 0)["error"]["code"],
            &parse(br#"{"id":7,"result":1}"#, usize::MAX)["id"]
        ),
        (&json!(BROKEN), &json!(7))
    );
}
