//! A shell for a client of the control socket: both sides of what follows its request.
//!
//! 1. The host sends one byte, with the new terminal's master and a pipe that has its output.
//! 2. The client makes that terminal like its own, and sends one byte. The shell starts.
//! 3. The host sends the usual reply, with `exitCode` or `aborted`. It may come in place of step 1.
//!
//! So neither the host nor the shell ever holds the owner's own terminal.

use super::client::{dial, result_of};
use super::request::ControlRequest;
use crate::call::after;
use crate::error::{Code, Error, ErrorKind, Result};
use crate::host::{Gate, SHUT_DOWN};
use crate::net::may_be_the_agent;
use crate::stream::{Input, InputKind, Quota, Timed, from_json};
use crate::sys::socket::{self, Channel};
use serde_json::{Value, json};
use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Each holds a connection, and some must stay free for an abort.
pub(super) const MAX_SHELLS: usize = 8;
const STEP_TIME: Duration = Duration::from_secs(5);
const GO_ON: &[u8] = b".";
const MAX_REPLY_BYTES: u64 = 64 << 10;

/// The host's side. It returns the reply's result once the shell has ended.
pub(super) fn serve(
    gate: &Gate,
    places: &Arc<Quota>,
    client: &UnixStream,
    program: &str,
    variables: Vec<(String, String)>,
) -> Result<Value> {
    // No rule applies to it.
    if may_be_the_agent(client) {
        return Err(Error::invalid(
            "this socket serves only its owner a shell, and nothing that a run has started",
        ));
    }
    let Some(_place) = places.take(1, Instant::now()) else {
        let cause = format!("{MAX_SHELLS} shells are open already");
        return Err(Error::refusal(Code::Full, cause));
    };

    let (output, screen) = io::pipe()?;
    let connection = client.try_clone()?;
    let variables = variables.into_iter();
    let terminal = Input {
        kind: InputKind::Terminal {
            variables: variables.map(|(k, v)| (k.into(), v.into())).collect(),
        },
        connect: Box::new(move |master| hand_over(&connection, &master, &output)),
    };

    match gate.inspect_on_terminal(program, terminal, Box::new(screen), client.as_fd()) {
        Ok(code) => Ok(json!({"exitCode": code})),
        Err(error) if error.kind() == ErrorKind::Aborted => Ok(json!({"aborted": error.cause()})),
        Err(error) => Err(error),
    }
}

/// It waits for the client, because a shell reads its terminal's modes as soon as it starts.
fn hand_over(client: &UnixStream, master: &File, output: &PipeReader) -> io::Result<()> {
    let deadline = after(STEP_TIME);
    socket::send(client, GO_ON, &[master.as_fd(), output.as_fd()], deadline)?;
    Timed::new(client, deadline).read_exact(&mut [0])
}

/// The client's side.
pub(crate) struct FarShell(UnixStream);

pub(crate) struct FarTerminal {
    /// Only to write to.
    pub(crate) master: File,
    /// It ends when the shell has ended.
    pub(crate) output: File,
}

impl FarShell {
    /// Sends a [`ControlRequest::Shell`].
    pub(crate) fn ask(socket: &Path, request: &ControlRequest) -> Result<Self> {
        let stream = dial(socket)?;
        let line = format!("{}\n", request.encode());
        // A host that refuses a request unread still says why.
        let _ = Timed::new(&stream, after(STEP_TIME)).write_all(line.as_bytes());
        Ok(Self(stream))
    }

    /// Waits for as long as the host has no worker free, or until [`hang_up`](Self::hang_up).
    pub(crate) fn terminal(&self) -> Result<FarTerminal> {
        let channel = Channel::from(OwnedFd::from(self.0.try_clone()?));
        let packet = channel.receive()?.ok_or_else(host_is_gone)?;

        match <[OwnedFd; 2]>::try_from(packet.fds) {
            Ok([master, output]) => Ok(FarTerminal {
                master: master.into(),
                output: output.into(),
            }),
            Err(_) => {
                self.reply_after(packet.bytes)?;
                Err(Error::sandbox("the host has sent no terminal"))
            }
        }
    }

    /// Lets the shell start. If it cannot, [`exit_code`](Self::exit_code) has the cause.
    pub(crate) fn start(&self) {
        let _ = Timed::new(&self.0, after(STEP_TIME)).write_all(GO_ON);
    }

    /// For when the output has ended.
    pub(crate) fn exit_code(&self) -> Result<i32> {
        let result = self.reply_after(Vec::new())?;
        let code = result["exitCode"].as_i64().ok_or_else(host_is_gone)?;
        Ok(code as i32)
    }

    /// Has the host kill the shell, with all that it has started.
    pub(crate) fn hang_up(&self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }

    fn reply_after(&self, mut line: Vec<u8>) -> Result<Value> {
        let rest = Timed::new(&self.0, after(STEP_TIME));
        // What has come is judged below, however the connection has ended.
        let _ = rest.take(MAX_REPLY_BYTES).read_to_end(&mut line);

        let reply = from_json(&line).map_err(|_| host_is_gone())?;
        let result = result_of(reply, false)?;
        match result["aborted"].as_str() {
            Some(SHUT_DOWN) => Err(Error::new(ErrorKind::Aborted, SHUT_DOWN)),
            // The owner's own words would not say what has happened.
            Some(cause) => {
                let message = format!("the run was aborted: {cause}");
                Err(Error::new(ErrorKind::Aborted, message))
            }
            None => Ok(result),
        }
    }
}

fn host_is_gone() -> Error {
    Error::sandbox("the run's host has gone")
}
