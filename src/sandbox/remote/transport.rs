//! Runs shell text on the far side, over a new connection each time.

use super::connection::{Connection, Ending, Running};
use super::marked::MarkedStream;
use super::tag::{Family, Tag};
use crate::call::{Call, after};
use crate::error::{Error, Result};
use crate::process::{Program, Runner, describe_exit};
use crate::stream::{Quota, Share, Timed};
use crate::sys;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

pub(super) const CONNECT_TIME: Duration = Duration::from_secs(60);

// The three steps of stopping a body. Together they stay under the 5 s that the host waits for a
// cancelled call, so that it hears how they went.
const CONFIRM_TIME: Duration = Duration::from_secs(1);
const KILL_AFRESH_TIME: Duration = Duration::from_secs(3);
const LAST_LOOK_TIME: Duration = Duration::from_millis(200);

const SCRIPT: &str = include_str!("remote.sh");
/// By default sshd drops connections once ten are logging in.
const MAX_HANDSHAKES: usize = 8;

/// Shell text, and how it is to be run.
pub(super) struct Body<'a> {
    pub(super) text: &'a str,
    pub(super) tag: Tag,
    pub(super) afterwards: Afterwards,
}

/// What the far shell does once its body has ended.
#[derive(Clone, Copy)]
pub(super) enum Afterwards {
    Exit,
    /// It waits until the connection ends, in whatever way, and kills its tag's whole family.
    KillAllAtHangUp,
}

/// A body that has ended, and its connection, which is still open.
pub(super) struct Finished {
    pub(super) exit_code: i32,
    pub(super) connection: Connection,
}

pub(super) struct Transport {
    /// Runs the transport's program on the host.
    runner: Arc<Runner>,
    /// The owner's command, with `sh` added.
    pub(super) program: Program,
    calls: AtomicU64,
    handshakes: Arc<Quota>,
}

impl Transport {
    pub(super) fn new(via: Program) -> Result<Self> {
        Ok(Self {
            runner: Runner::unconfined()?,
            program: via.args(["sh"]),
            calls: AtomicU64::new(0),
            handshakes: Quota::new(MAX_HANDSHAKES),
        })
    }

    pub(super) fn new_tag(&self, family: Family) -> Tag {
        family.tag(self.calls.fetch_add(1, Ordering::Relaxed))
    }

    /// Runs `body` over a new connection. An error of kind `Sandbox` is the transport's.
    pub(super) fn exchange(
        &self,
        body: &Body,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<Finished> {
        let mark = new_mark()?;
        let mut running = self.start(body, &mark, call, stdout, stderr)?;

        match running.read_to_end(call)? {
            Ending::Finished(exit_code) => Ok(Finished {
                exit_code,
                connection: running.connection,
            }),
            Ending::Cancelled => Err(self.stop(running, body.tag)),
            Ending::Broke(status) => {
                // The far side may not have noticed that the link is gone.
                let may_be_running = running.stdout.has_started();
                let error = self.broke(status, running);
                if may_be_running {
                    self.kill_or_say_so(body.tag, &error)?;
                }
                Err(error)
            }
        }
    }

    /// Kills a body that failed with `cause`. An error adds that it may still be running.
    pub(super) fn kill_or_say_so(&self, tag: Tag, cause: &Error) -> Result<()> {
        let killed = self.kill_afresh(&tag.to_string(), &Call::within(KILL_AFRESH_TIME));
        killed.map_err(|error| {
            let message = format!("{cause}; the far command may still be running: {error}");
            Error::sandbox(message).into_left_running()
        })
    }

    /// Kills the far processes whose tags match `pattern`, over a new connection.
    pub(super) fn kill_afresh(&self, pattern: &str, call: &Call) -> Result<()> {
        // `found` stays set if the last round still found some.
        let text = format!("kill_tagged '{pattern}' >/dev/null 2>&1; [ -z \"$found\" ]");
        let body = Body {
            text: &text,
            // Of no keeper's family, so that none kills it.
            tag: self.new_tag(Family::random()?),
            afterwards: Afterwards::Exit,
        };

        let mark = new_mark()?;
        let mut stdout = io::sink();
        let mut stderr = io::sink();
        let mut running = self.start(&body, &mark, call, &mut stdout, &mut stderr)?;

        match running.read_to_end(call)? {
            Ending::Finished(0) => Ok(()),
            Ending::Finished(_) => Err(Error::sandbox("far processes outlast being killed")),
            Ending::Broke(status) => Err(self.broke(status, running)),
            Ending::Cancelled => Err(Error::sandbox("a new connection got no answer in time")),
        }
    }

    /// Kills the transport's programs on the host.
    pub(super) fn close(&self) -> Result<()> {
        self.runner.close()
    }

    fn start<'out, 'err, 'mark: 'out + 'err>(
        &self,
        body: &Body,
        mark: &'mark str,
        call: &Call,
        stdout: &'out mut dyn Write,
        stderr: &'err mut dyn Write,
    ) -> Result<Running<'out, 'err>> {
        let handshake = self.wait_for_handshake(call)?;

        let (child, lifeline) = self.runner.attach(&self.program.job()?)?;
        let deadline = after(CONNECT_TIME).min(call.deadline());
        // If this fails the transport has ended, and its own words say why.
        let _ = Timed::new(&lifeline, deadline).write_all(script(mark, body).as_bytes());

        Ok(Running {
            connection: Connection { lifeline, child },
            handshake: Some(handshake),
            stdout: MarkedStream::new(mark, stdout),
            stderr: MarkedStream::new(mark, stderr),
        })
    }

    fn wait_for_handshake(&self, call: &Call) -> Result<Share> {
        match self.handshakes.take(1, call.deadline()) {
            Some(handshake) if !call.is_cancelled() => Ok(handshake),
            _ => Err(Error::sandbox("no connection in time")),
        }
    }

    /// Kills the body of a cancelled call, and returns the call's error.
    fn stop(&self, mut running: Running, tag: Tag) -> Error {
        running.connection.hang_up();
        // A login that is stuck must not keep out the connection that kills.
        running.handshake = None;

        let mut confirms_within = |wait| {
            let ending = running.read_to_end(&Call::within(wait));
            matches!(ending, Ok(Ending::Finished(_)))
        };
        let too_slow = Error::sandbox("the far side was too slow");
        if confirms_within(CONFIRM_TIME) {
            return too_slow;
        }

        // The link may have stalled, so that the far side never hears of the hang-up.
        match self.kill_or_say_so(tag, &too_slow) {
            Ok(()) => too_slow,
            Err(_) if confirms_within(LAST_LOOK_TIME) => too_slow,
            Err(left_running) => left_running,
        }
    }

    /// The error for a transport that ended before its body did.
    fn broke(&self, status: i32, running: Running) -> Error {
        let name = self.program.argv[0].to_string_lossy();
        let exit = describe_exit(status, &running.stderr.into_preamble());
        Error::sandbox(format!("the transport {name} broke: {exit}"))
    }
}

/// Random, so that no output holds it by chance.
fn new_mark() -> io::Result<String> {
    Ok(format!("=agent-socket-{:016x}=", sys::random()?))
}

/// All that the far shell is sent for one body.
fn script(mark: &str, body: &Body) -> String {
    let Body { text, tag, .. } = body;

    let last_step = match body.afterwards {
        Afterwards::Exit => String::new(),
        Afterwards::KillAllAtHangUp => format!("kill_at_hang_up '{}'", tag.family.pattern()),
    };

    format!(
        "{{ mark={mark} tag={tag}\n\
         body() {{\n{text}\n}}\n\
         {SCRIPT}{last_step}\n\
         exit 0\n\
         }}\n"
    )
}
