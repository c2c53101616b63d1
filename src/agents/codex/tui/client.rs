//! Serves one TUI, on three threads. One reads its messages, one waits for Codex's answers so that
//! an interrupt never queues behind a search, and one watches approvals and turns.

use super::approvals::Approvals;
use super::prompts::Prompts;
use super::requests::{self, Method, not_offered};
use super::thread::Thread;
use super::wire::{Wire, refused, rpc_error};
use crate::agents::exchange::SHORT_REQUEST_TIMEOUT;
use crate::error::{Code, Error};
use crate::host::{Approver, RawAnswer, TurnQueue};
use crate::net::websocket::WebSocket;
use crate::protocol::{BROKEN, PARSE_ERROR};
use crate::sys::{self, fd::Event};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use serde_json::{Value, json};
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

const MAX_WAITING_REQUESTS: usize = 32;
/// For the params of one that goes to Codex. They are ids, cursors and a few words.
const MAX_PASSED_BYTES: usize = 64 << 10;
const UPDATE_INTERVAL: Duration = Duration::from_millis(50);

struct Client<'a> {
    thread: &'a Thread,
    wire: &'a Wire,
    prompts: Prompts<'a>,
    approvals: Approvals<'a>,
    to_codex: Sender<Passed>,
    /// The TUI has been given the thread, and so can show questions about it.
    has_thread: &'a AtomicBool,
}

/// A request on its way to Codex.
struct Passed {
    id: Value,
    name: String,
    method: Method,
    params: Value,
}

pub(super) fn serve(
    thread: &Arc<Thread>,
    approver: &Approver,
    stream: &UnixStream,
    stop: &Event,
) -> io::Result<()> {
    let (_user, process) = sys::socket::peer(stream)?;
    if thread.seat.is_closed_to(process) {
        return Ok(());
    }

    let mut socket = WebSocket::accept(stream, stop)?;
    let wire = Arc::new(Wire::new(socket.outbox.clone(), thread.trace.clone()));
    let has_thread = Arc::new(AtomicBool::new(false));

    let client = Client {
        thread,
        wire: &wire,
        prompts: Prompts::new(thread, &wire),
        approvals: Approvals::new(thread, &wire, approver),
        to_codex: start_passing(thread.clone(), wire.clone(), has_thread.clone())?,
        has_thread: &has_thread,
    };

    std::thread::scope(|scope| {
        let (_open_while_reading, reading) = bounded(0);
        let watcher = std::thread::Builder::new().name("tui-watch".into());
        let client = &client;
        watcher.spawn_scoped(scope, move || client.watch_while(&reading))?;

        thread.seat.take(wire.clone(), process);
        while let Some(text) = socket.receive() {
            client.hear(&text);
        }
        thread.seat.leave(&wire);
        Ok(())
    })
}

/// Nobody waits for this thread, so a slow answer does not keep the next TUI out.
fn start_passing(
    thread: Arc<Thread>,
    wire: Arc<Wire>,
    has_thread: Arc<AtomicBool>,
) -> io::Result<Sender<Passed>> {
    let (sender, requests) = bounded::<Passed>(MAX_WAITING_REQUESTS);

    sys::thread("tui-pass", move || {
        for request in requests {
            let queue = &thread.queue;
            // Only now, since the request may have waited behind others.
            let allowed = match request.method {
                Method::Compact => check_compaction(queue),
                _ => Ok(()),
            };
            let ask = |()| {
                queue
                    .line
                    .ask(&request.name, request.params, SHORT_REQUEST_TIMEOUT)
            };
            let asked = allowed.and_then(ask);
            let answer = asked.unwrap_or_else(|error| Err(refused(error)));

            let has_resumed = request.method == Method::Resume && answer.is_ok();
            wire.reply(&request.id, answer);
            has_thread.fetch_or(has_resumed, SeqCst);
        }
    })?;
    Ok(sender)
}

/// A compaction rewrites what the model remembers, and Codex would give up a running turn for it.
fn check_compaction(queue: &TurnQueue) -> Result<(), Error> {
    queue.check_unleased()?;
    match queue.running_turn() {
        Some(_) => Err(Error::refusal(Code::Conflict, "a turn is running")),
        None => Ok(()),
    }
}

impl Client<'_> {
    fn watch_while(&self, reading: &Receiver<()>) {
        while reading.recv_timeout(UPDATE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            self.prompts.update();
            if self.has_thread.load(SeqCst) {
                self.approvals.update();
            }
        }
    }

    fn hear(&self, text: &str) {
        let Ok(message) = serde_json::from_str::<Value>(text) else {
            let error = rpc_error(PARSE_ERROR, "the message is not JSON");
            return self.wire.reply(&Value::Null, Err(error));
        };
        self.wire.trace('<', &message);

        match (message.get("id"), message["method"].as_str()) {
            (Some(id), Some(name)) => self.obey(id, name, &message["params"]),
            (Some(_), None) => self.approvals.hear(&message),
            // Its one notification is `initialized`, which Codex has had from us.
            (None, _) => {}
        }
    }

    fn obey(&self, id: &Value, name: &str, given: &Value) {
        let reply = |answer| self.wire.reply(id, answer);
        let (method, params) = match requests::admit(self.thread, name, given) {
            Ok(admitted) => admitted,
            Err(error) => return reply(Err(error)),
        };

        match method {
            Method::Initialize => {
                reply(self.initialize());
                self.wire.set_initialized();
            }
            Method::StartThread => self.start_thread(id, &params),
            Method::Unsubscribe => reply(Ok(json!({"status": "unsubscribed"}))),
            Method::StartTurn => self.prompts.start(id, params),
            Method::Steer => reply(self.prompts.steer(&params)),
            Method::Interrupt => reply(self.prompts.interrupt(&params)),
            Method::ShellCommand => self.prompts.refuse_shell_command(id),
            Method::Resume | Method::Compact | Method::Read => {
                let request = Passed {
                    id: id.clone(),
                    name: name.into(),
                    method,
                    params,
                };
                if let Err(error) = self.pass(request) {
                    reply(Err(refused(error)));
                }
            }
        }
    }

    fn initialize(&self) -> RawAnswer {
        let queue = &self.thread.queue;
        queue
            .wait_until_open(SHORT_REQUEST_TIMEOUT)
            .map_err(refused)?;
        queue.line.opening("initialize").ok_or_else(not_open)
    }

    /// There is only our thread. A later start is `/new`, and one that is not to last is a side
    /// task, such as finding a title.
    fn start_thread(&self, id: &Value, params: &Value) {
        if params["ephemeral"] == true || self.has_thread.load(SeqCst) {
            return self.wire.reply(id, Err(not_offered("a second thread")));
        }

        let opening = self.thread.opening();
        let is_open = opening.is_some();
        self.wire.reply(id, opening.ok_or_else(not_open));
        self.has_thread.fetch_or(is_open, SeqCst);
    }

    fn pass(&self, request: Passed) -> Result<(), Error> {
        if request.params.to_string().len() + request.id.to_string().len() > MAX_PASSED_BYTES {
            return Err(Error::refusal(Code::Invalid, "the request is too long"));
        }

        let sent = self.to_codex.try_send(request);
        sent.map_err(|_| Error::refusal(Code::Full, "too many requests wait for Codex"))
    }
}

fn not_open() -> Value {
    rpc_error(BROKEN, "Codex has not opened the conversation")
}
