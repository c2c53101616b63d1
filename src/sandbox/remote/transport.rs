//! Runs shell text on the far side, over a new connection each time.

use super::marked::MarkedStream;
use crate::call::{Call, after};
use crate::error::{Error, Result};
use crate::process::{Child, Program, Runner, Step, describe_exit};
use crate::stream::{Quota, Share, Timed};
use crate::sys;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

pub(super) const CONNECT_TIME: Duration = Duration::from_secs(60);
/// How long the far side gets to confirm a kill.
pub(super) const KILL_TIME: Duration = Duration::from_secs(4);

const SCRIPT: &str = include_str!("remote.sh");
/// By default sshd drops connections once ten are logging in.
const MAX_HANDSHAKES: usize = 8;
const BUFFER_BYTES: usize = 32 << 10;

/// A far tag is two numbers of eight digits: one for the sandbox, and one for the call.
const FIRST_OF_EIGHT_DIGITS: u64 = 10_000_000;
const FIRST_OF_NINE_DIGITS: u64 = 100_000_000;

/// What the far shell does once its body has ended.
#[derive(Clone, Copy)]
pub(super) enum Afterwards {
    Exit,
    /// It waits until the connection ends, in whatever way, and kills all the sandbox's processes.
    KillAllAtHangUp,
}

pub(super) struct Transport {
    /// Runs the transport's program on the host.
    runner: Arc<Runner>,
    /// The owner's command, with `sh` added.
    pub(super) program: Program,
    /// The first eight digits of every far tag.
    tag_prefix: u64,
    calls: AtomicU64,
    handshakes: Arc<Quota>,
}

/// A running transport program, with a far shell behind it.
pub(super) struct Connection {
    /// The far shell's stdin, whose end tells it to kill. It is the first field, so that a drop
    /// closes it before killing the program.
    lifeline: UnixStream,
    child: Child,
}

/// A body that has ended, and its connection, which is still open.
pub(super) struct Finished {
    pub(super) exit_code: i32,
    pub(super) connection: Connection,
}

impl Transport {
    pub(super) fn new(via: Program) -> Result<Self> {
        let runner = Runner::unconfined()?;
        let prefixes = FIRST_OF_NINE_DIGITS - FIRST_OF_EIGHT_DIGITS;

        Ok(Self {
            runner,
            program: via.args(["sh"]),
            tag_prefix: FIRST_OF_EIGHT_DIGITS + sys::random()? % prefixes,
            calls: AtomicU64::new(0),
            handshakes: Quota::new(MAX_HANDSHAKES),
        })
    }

    /// Runs `body` over a new connection. An error of kind `Sandbox` is the transport's.
    pub(super) fn exchange(
        &self,
        body: &str,
        afterwards: Afterwards,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<Finished> {
        let handshake = self.wait_for_handshake(call)?;

        // Random, so that no output holds it by chance.
        let mark = format!("=agent-socket-{:016x}=", sys::random()?);
        let script = self.script(&mark, body, afterwards);

        let (child, lifeline) = self.runner.attach(&self.program.job()?)?;
        let deadline = after(CONNECT_TIME).min(call.deadline());
        // If this fails the transport has ended, and its own words say why.
        let _ = Timed::new(&lifeline, deadline).write_all(script.as_bytes());

        let mut connection = Connection { lifeline, child };
        let stdout = MarkedStream::new(&mark, stdout);
        let stderr = MarkedStream::new(&mark, stderr);
        let exit_code = self.read_to_end(&mut connection, handshake, call, stdout, stderr)?;

        Ok(Finished {
            exit_code,
            connection,
        })
    }

    /// Kills the transport's programs on the host.
    pub(super) fn close(&self) -> Result<()> {
        self.runner.close()
    }

    fn wait_for_handshake(&self, call: &Call) -> Result<Share> {
        match self.handshakes.take(1, call.deadline()) {
            Some(handshake) if !call.is_cancelled() => Ok(handshake),
            _ => Err(Error::sandbox("no connection in time")),
        }
    }

    /// All that the far shell is sent for one body, under a new tag.
    fn script(&self, mark: &str, body: &str, afterwards: Afterwards) -> String {
        let prefix = self.tag_prefix;
        let number = self.calls.fetch_add(1, Ordering::Relaxed) % FIRST_OF_NINE_DIGITS;

        let last_step = match afterwards {
            Afterwards::Exit => String::new(),
            // A connection that drops must not end the shell before it has done the killing.
            Afterwards::KillAllAtHangUp => format!(
                "trap '' HUP PIPE; read -r _ <&3; kill_tagged '{prefix}[0-9]{{8}}' >/dev/null 2>&1"
            ),
        };

        format!(
            "{{ mark={mark} tag={prefix}{number:08}\n\
             body() {{\n{body}\n}}\n\
             {SCRIPT}{last_step}\n\
             exit 0\n\
             }}\n"
        )
    }

    /// Passes the body's output on until both streams have ended, and returns its exit code.
    fn read_to_end(
        &self,
        connection: &mut Connection,
        handshake: Share,
        call: &Call,
        mut stdout: MarkedStream,
        mut stderr: MarkedStream,
    ) -> Result<i32> {
        let mut handshake = Some(handshake);
        // Once `call` is cancelled, this is the wait for the far side to confirm the kill.
        let mut killing: Option<Call> = None;
        let mut buffer = [0; BUFFER_BYTES];

        loop {
            let clock = killing.as_ref().unwrap_or(call);
            match connection.child.step(&mut buffer, clock) {
                Ok(Step::Stdout(count)) => stdout.push(&buffer[..count])?,
                Ok(Step::Stderr(count)) => stderr.push(&buffer[..count])?,
                Ok(Step::Exited(status)) => return Err(self.broke(status, stderr)),
                Err(_) if killing.is_none() && call.is_cancelled() => {
                    connection.hang_up()?;
                    killing = Some(Call::within(KILL_TIME));
                }
                Err(error) => {
                    let cause = format!("the transport does not answer: {error}");
                    return Err(Error::sandbox(cause));
                }
            }

            // The first mark shows that the login is over, so another may begin.
            if stdout.has_started() {
                handshake.take();
            }

            if let Some(exit_code) = stdout.exit_code()
                && stderr.has_ended()
            {
                if killing.is_some() {
                    return Err(Error::sandbox("the far side was too slow"));
                }
                return Ok(exit_code);
            }
        }
    }

    /// The error for a transport that ended before its body did.
    fn broke(&self, status: i32, stderr: MarkedStream) -> Error {
        let name = self.program.argv[0].to_string_lossy();
        let exit = describe_exit(status, &stderr.into_preamble());
        Error::sandbox(format!("the transport {name} broke: {exit}"))
    }
}

impl Connection {
    /// Ends the far shell's stdin.
    pub(super) fn hang_up(&self) -> io::Result<()> {
        self.lifeline.shutdown(Shutdown::Write)
    }

    /// Hangs up, and waits for the far shell to end well, which confirms its killing.
    pub(super) fn hang_up_and_wait(mut self) -> Result<()> {
        let _ = self.hang_up();

        let call = Call::within(KILL_TIME);
        let status = self.child.pump(&call, &mut io::sink(), &mut io::sink())?;
        if status != 0 {
            return Err(Error::sandbox(describe_exit(status, "")));
        }
        Ok(())
    }

    /// Lets the transport's program run on, since a far background job may be writing to it.
    pub(super) fn keep(self) {
        self.child.keep();
    }
}
