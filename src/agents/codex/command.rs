//! Follows one of Codex's commands to its end. The executor's protocol has no timeouts, so the
//! limit on a command's time is kept here.

use super::command_executor::CommandExecutor;
use crate::agents::scope::TurnScope;
use crate::call::after;
use crate::host::AdmittedCall;
use crate::outcome::{CallEnd, CallOutcome};
use crate::protocol::peer::{Message, Peer};
use crate::stream::Capture;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use crossbeam_channel::{Receiver, at, never, select};
use serde_json::json;
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

const EXITED: &str = "process/exited";
const CLOSED: &str = "process/closed";
/// For an exit that the executor reports without a code.
const UNKNOWN_EXIT_CODE: i64 = -1;
/// As a shell reports SIGKILL.
const KILLED_EXIT_CODE: i32 = 137;
/// How long Codex may still read a finished command's output, unless it releases the command.
const KEPT_FOR_READING: Duration = Duration::from_secs(30);
/// Only a command that leaves a daemon with its output open uses all of this.
const WAIT_FOR_LAST_OUTPUT: Duration = Duration::from_millis(250);
/// How much of each stream is kept for the journal. Many commands can be open at once.
const KEPT_OUTPUT_BYTES: usize = 1 << 20;

/// What the relay tells the thread that follows a command. If the channel ends, so has the relay.
pub(super) enum Notice {
    /// The executor has refused to start it, for this reason.
    NeverStarted(String),
    /// Codex has had it terminated, as it does after a normal exit too.
    Released,
    /// It has exited, and its place in the list is needed.
    Evicted,
}

pub(super) struct Command {
    /// Codex's `processId`.
    id: String,
    executor: CommandExecutor,
    codex: Arc<Peer>,
    notices: Receiver<Notice>,
    /// That of the turn that has started it.
    scope: Arc<TurnScope>,
    progress: Progress,
}

#[derive(Default)]
struct Progress {
    /// The executor numbers its notifications about a command.
    last_seq: u64,
    bytes_out: u64,
    /// Its stdout and its stderr until its exit, if anyone wants them.
    output: Option<[Capture; 2]>,
    exit_code: Option<i32>,
    /// No process holds its output open.
    is_closed: bool,
    is_released: bool,
}

/// Why a command is followed no further.
enum Interruption {
    TimeIsUp,
    NeverStarted(String),
    ExecutorGone,
    RelayEnded,
    TurnStopped,
    Evicted,
}

impl Command {
    pub(super) fn new(
        id: String,
        executor: CommandExecutor,
        codex: Arc<Peer>,
        notices: Receiver<Notice>,
        scope: Arc<TurnScope>,
    ) -> Self {
        Self {
            id,
            executor,
            codex,
            notices,
            scope,
            progress: Progress::default(),
        }
    }

    /// Returns when its executor has ended. The journal gets the end of `call` at the exit.
    pub(super) fn follow(
        mut self,
        mut call: AdmittedCall,
        deadline: Instant,
        on_exit: impl FnOnce(),
    ) {
        let at_work = self.scope.activity.begin();
        if call.is_output_wanted() {
            self.progress.output = Some([KEPT_OUTPUT_BYTES; 2].map(Capture::new));
        }
        let exited = self.wait_for_exit(deadline);
        if exited.is_ok() && self.progress.output.is_some() {
            self.wait_for_last_output();
        }

        let bytes_out = self.progress.bytes_out;
        let end = match &exited {
            Ok(code) => CallEnd::exited(*code),
            Err(interruption) => interruption.to_call_end(),
        };
        call.end = CallEnd { bytes_out, ..end };
        if let Some([stdout, stderr]) = self.progress.output.take() {
            call.end.output =
                Some(json!({"stdout": stdout.into_text(), "stderr": stderr.into_text()}));
        }

        if exited.is_err() {
            // The journal gets the end only after this, so a timeout means that the tree is dead.
            self.executor.job.count_in(call.meter());
            self.kill();
            drop(call);
            return;
        }

        drop(call);
        drop(at_work);
        on_exit();
        self.wind_up();
    }

    fn wait_for_exit(&mut self, deadline: Instant) -> Result<i32, Interruption> {
        let time_is_up = at(deadline);

        loop {
            if let Some(code) = self.progress.exit_code {
                return Ok(code);
            }
            self.take_event(&time_is_up)?;
        }
    }

    /// The executor may tell of the exit first. Whatever interrupts this is met again later.
    fn wait_for_last_output(&mut self) {
        let time_is_up = at(after(WAIT_FOR_LAST_OUTPUT));
        while !self.progress.is_closed && self.take_event(&time_is_up).is_ok() {}
    }

    /// A daemon may still print, and Codex may still read.
    fn wind_up(mut self) {
        while !self.progress.is_closed {
            match self.take_event(&never()) {
                Ok(()) => {}
                Err(Interruption::Evicted) => return self.leave_to_its_daemons(),
                Err(_) => return self.kill(),
            }
        }

        let time_is_up = at(after(KEPT_FOR_READING));
        while !self.progress.is_released {
            if self.take_event(&time_is_up).is_err() {
                break;
            }
        }
        self.executor.retire(&self.scope.leftovers);
    }

    /// Codex hears no more of what they print.
    fn leave_to_its_daemons(self) {
        self.executor.retire(&self.scope.leftovers);

        let seq = self.progress.last_seq.saturating_add(1);
        self.codex
            .notify(CLOSED, json!({"processId": self.id, "seq": seq}));
    }

    fn take_event(&mut self, time_is_up: &Receiver<Instant>) -> Result<(), Interruption> {
        select! {
            recv(self.executor.incoming) -> message => match message {
                Ok(message) => self.pass_on(message),
                Err(_) => return Err(Interruption::ExecutorGone),
            },
            recv(self.notices) -> notice => match notice {
                Ok(Notice::Released) => self.progress.is_released = true,
                Ok(Notice::Evicted) => return Err(Interruption::Evicted),
                Ok(Notice::NeverStarted(why)) => return Err(Interruption::NeverStarted(why)),
                Err(_) => return Err(Interruption::RelayEnded),
            },
            recv(self.scope.commands_ended) -> _ => return Err(Interruption::TurnStopped),
            recv(time_is_up) -> _ => return Err(Interruption::TimeIsUp),
        }
        Ok(())
    }

    fn pass_on(&mut self, message: Message) {
        // The executor is in the sandbox. It may ask nothing of Codex, which is outside, and may
        // speak of its own command alone.
        if message.id.is_some() || message.params["processId"] != self.id {
            self.executor.peer.decline(message);
            return;
        }

        self.progress.note(&message);
        self.codex.notify(&message.method, message.params);
    }

    /// Kills the whole tree, and tells Codex what the executor no longer can.
    fn kill(self) {
        drop(self.executor);

        let mut seq = self.progress.last_seq;
        if self.progress.exit_code.is_none() {
            seq = seq.saturating_add(1);
            let exit = json!({
                "processId": self.id,
                "seq": seq,
                "exitCode": KILLED_EXIT_CODE,
                "sandboxDenied": false,
            });
            self.codex.notify(EXITED, exit);
        }

        let closed = json!({"processId": self.id, "seq": seq.saturating_add(1)});
        self.codex.notify(CLOSED, closed);
    }
}

impl Progress {
    fn note(&mut self, message: &Message) {
        let params = &message.params;
        self.last_seq = self.last_seq.max(params["seq"].as_u64().unwrap_or(0));

        if let Some(chunk) = params["chunk"].as_str() {
            self.bytes_out += decoded_length(chunk);

            if let Some([stdout, stderr]) = &mut self.output {
                let kept = if params["stream"] == "stderr" {
                    stderr
                } else {
                    stdout
                };
                // A capture takes all that it is given.
                let _ = kept.write_all(&BASE64.decode(chunk).unwrap_or_default());
            }
        }

        if message.method == EXITED {
            let code = params["exitCode"].as_i64().unwrap_or(UNKNOWN_EXIT_CODE);
            self.exit_code = Some(code as i32);
        } else if message.method == CLOSED {
            self.is_closed = true;
        }
    }
}

impl Interruption {
    fn to_call_end(&self) -> CallEnd {
        match self {
            Self::TimeIsUp => CallEnd::new(CallOutcome::Timeout, None),
            Self::NeverStarted(why) => CallEnd::new(CallOutcome::Failed, Some(why)),
            Self::ExecutorGone => CallEnd::new(CallOutcome::Broken, Some("its executor is gone")),
            Self::RelayEnded | Self::TurnStopped | Self::Evicted => {
                CallEnd::new(CallOutcome::Cancelled, None)
            }
        }
    }
}

/// Four characters of base64 hold three bytes.
fn decoded_length(base64: &str) -> u64 {
    let characters = base64.trim_end_matches('=').len() as u64;
    characters * 3 / 4
}
