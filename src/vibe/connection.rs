//! One connection: one request in, one reply out.

use super::decode::{self, Decoded};
use super::reply::{self, Method, Reply};
use super::wire;
use crate::action::{Action, ActionKind};
use crate::action::{FileAccess, Via};
use crate::call::{Caller, after};
use crate::host::{CallRequest, Gate, Lane};
use crate::host::{Execution, Stopped, ToolReply};
use crate::journal::Record;
use crate::outcome::CallEnd;
use crate::outcome::CallError;
use crate::protocol::{self, INVALID_PARAMS, INVALID_REQUEST, Request, RpcError, UNKNOWN_METHOD};
use crate::stream::{Line, Quota, Share, Timed, read_line};
use crate::sys::fd::{Event, Watch, is_ready};
use serde_json::json;
use serde_json::value::RawValue;
use std::io::{self, BufReader, BufWriter, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Requests above this size take turns.
const SMALL: usize = 256 << 10;
/// Large requests hold this many times the request limit between them.
pub(super) const LARGE_AT_ONCE: usize = 3;
/// Vibe waits 60 s for a file, from before we accept, and ends its run if no answer has come.
const READ_TIME: Duration = Duration::from_secs(50);

pub(super) fn serve(gate: &Gate, large: &Arc<Quota>, stream: &UnixStream, stop: &Event) {
    let connection = Connection {
        gate,
        stream,
        since: Instant::now(),
    };
    let mut line = Vec::new();
    let received = match crate::net::admits(stream) {
        true => connection.receive(large, stop, &mut line),
        false => Err(RpcError::new(
            INVALID_REQUEST,
            "this socket serves only its owner, outside the sandbox",
        )),
    };
    if received.is_err() {
        line = Vec::new();
    }
    let (id, reply) = match received
        .as_ref()
        .map_err(|error| (RawValue::NULL, error.clone()))
        .and_then(|_| Request::parse(&line))
    {
        Err(_) if line.is_empty() && received.is_ok() => return,
        Err((id, error)) => (id, Reply::Error(error)),
        // JSON-RPC forbids a reply to a notification, and none of our methods is of use without one.
        Ok(Request { id: None, .. }) => return,
        Ok(request) => (
            request.id.unwrap_or(RawValue::NULL),
            connection
                .answer(&request, line.len())
                .unwrap_or_else(Reply::Error),
        ),
    };
    let mut out = BufWriter::new(Timed::new(stream, after(gate.limits().transfer)));
    if reply.write(&mut out, id).is_err() {
        // Without this, dropping the writer would try the rest again.
        drop(out.into_parts());
    } else if received.is_err() {
        // Closing with input unread would reset the connection, and the client might lose the reply.
        let _ = stream.shutdown(std::net::Shutdown::Write);
        let rest = Timed::new(stream, after(Duration::from_secs(1))).until(stop);
        let _ = io::copy(
            &mut rest.take(4 * gate.limits().request as u64),
            &mut io::sink(),
        );
    }
}

pub(super) struct Connection<'a> {
    pub(super) gate: &'a Gate,
    stream: &'a UnixStream,
    since: Instant,
}

impl Connection<'_> {
    /// Reads the request line. A large one comes with its share of the memory for such.
    fn receive(
        &self,
        large: &Arc<Quota>,
        stop: &Event,
        line: &mut Vec<u8>,
    ) -> Result<Option<Share>, RpcError> {
        let limits = self.gate.limits();
        let invalid = |message| RpcError::new(INVALID_REQUEST, message);
        let late = |_| match self.gate.end_message() {
            Some(message) => RpcError::new(protocol::ABORTED, message),
            None => invalid(format!(
                "no whole request line came within {} s",
                limits.transfer.as_secs_f64()
            )),
        };
        let mut from = BufReader::new(Timed::new(self.stream, after(limits.transfer)).until(stop));
        let (mut read, mut share) = (
            read_line(&mut from, line, SMALL.min(limits.request)).map_err(late)?,
            None,
        );
        if read == Line::TooLong && limits.request > SMALL {
            let busy =
                || RpcError::new(protocol::TIMED_OUT, "timed out behind other large requests");
            let is_wanted = |_: &_| {
                self.since.elapsed() < limits.tool
                    && !is_ready(Watch::closed(Some(self.stream.as_fd())))
                    && !is_ready(Watch::read(stop))
            };
            let mut turns = std::iter::repeat(Duration::from_millis(200)).take_while(is_wanted);
            let share = share.insert(
                turns
                    .find_map(|wait| large.take(limits.request, after(wait)))
                    .ok_or_else(busy)?,
            );
            from.get_mut().deadline = after(limits.transfer);
            crate::stream::reserve_mapped(line);
            read = read_line(&mut from, line, limits.request).map_err(late)?;
            share.shrink_to(line.len());
        }
        match read {
            Line::TooLong => Err(invalid(format!(
                "the request line is longer than the limit of {} bytes",
                limits.request
            ))),
            Line::Whole | Line::Ended => Ok(share),
        }
    }

    pub(super) fn ticket(
        &self,
        action: Action,
        lane: Lane,
        timeout: Duration,
        bytes_in: usize,
    ) -> CallRequest<'_> {
        CallRequest {
            action,
            lane,
            timeout,
            bytes_in,
            since: self.since,
            hangup: Some(self.stream.as_fd()),
            standby: None,
            routine: false,
        }
    }

    fn answer(&self, request: &Request, size: usize) -> Result<Reply, RpcError> {
        if let Some(message) = self.gate.end_message() {
            return Err(RpcError::new(protocol::ABORTED, message));
        }
        match (request.method.as_str(), self.gate.workspace()) {
            ("agent/initialize", _) => self.initialize(request.params()?),
            ("sandbox/execute", Some(workspace)) => {
                self.execute(request.params()?, workspace, size)
            }
            ("sandbox/readFile", Some(workspace)) => {
                Ok(self.read_file(request.params()?, workspace, size))
            }
            ("tools/call", _) => Ok(self.call_tool(request.params()?, size)),
            ("sandbox/execute" | "sandbox/readFile", None) => Err(RpcError::new(
                UNKNOWN_METHOD,
                "this server offers tools only, and no sandbox",
            )),
            (method, _) => Err(RpcError::new(
                UNKNOWN_METHOD,
                format!("there is no method {method:.100}"),
            )),
        }
    }

    fn initialize(&self, params: wire::Initialize) -> Result<Reply, RpcError> {
        let (gate, theirs, ours) = (self.gate, params.protocol_version, wire::VERSION);
        if theirs != ours {
            return Err(RpcError::new(
                INVALID_PARAMS,
                format!(
                    "protocol version {theirs} is not supported; this server speaks version {ours}"
                ),
            ));
        }
        let version = params.vibe_version.map(|version| format!("{version:.40}"));
        gate.record(&Record::Agent {
            name: "vibe",
            version: version.as_deref(),
        });
        Ok(Reply::Json(json!({
            "protocolVersion": ours, "workspace": gate.workspace(), "python": gate.python(),
            "tools": gate.tools().iter().map(|tool| tool.declaration()).collect::<Vec<_>>(),
            "toolTimeoutSeconds": gate.limits().tool.as_secs_f64(), "instructions": gate.instructions(),
        })))
    }

    fn execute(
        &self,
        params: wire::Execute,
        workspace: &Path,
        size: usize,
    ) -> Result<Reply, RpcError> {
        let asked = match params.timeout {
            Some(seconds) if seconds < 0.0 => {
                return Err(RpcError::new(
                    INVALID_PARAMS,
                    "\"timeout\" must not be negative",
                ));
            }
            seconds => seconds
                .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
                .unwrap_or(Duration::MAX),
        };
        let timeout = asked.min(self.gate.limits().command);
        let (helper, outcome) = match decode::command(self, &params.command, timeout) {
            Err(halt) => (true, Err(halt.into())),
            Ok(Decoded {
                action,
                lane,
                helper,
                standby,
            }) => {
                let (ticket, judge) = (
                    CallRequest {
                        standby,
                        ..self.ticket(action, lane, timeout, size)
                    },
                    if helper {
                        decode::helper_end
                    } else {
                        |output: &crate::host::Output| CallEnd::exited(output.exit_code)
                    },
                );
                (
                    helper,
                    self.gate.execute(
                        ticket,
                        Execution::new(params.command, workspace.join(params.cwd)).judged_by(judge),
                    ),
                )
            }
        };
        Ok(outcome.map_or_else(
            |Stopped {
                 error: halt,
                 output,
             }| {
                reply::halted(
                    halt,
                    Method::Execute {
                        helper,
                        asked,
                        output,
                    },
                )
            },
            Reply::Output,
        ))
    }

    fn read_file(&self, params: wire::ReadFile, workspace: &Path, size: usize) -> Reply {
        let path = workspace.join(params.path);
        let action = Action::on_file(FileAccess::Read, Via::ReadFile, &path);
        let mut ticket = self.ticket(
            action,
            Lane::Short,
            READ_TIME.min(self.gate.limits().command),
            size,
        );
        if path.ends_with(super::recognise::INSTRUCTIONS_FILE) {
            ticket = ticket.into_routine();
        }
        let read = self.gate.read_file(ticket, path, params.max_bytes);
        read.map_or_else(
            |halt| reply::halted(halt, Method::ReadFile),
            |content| Reply::File(content, params.max_bytes),
        )
    }

    fn call_tool(&self, params: wire::CallTool<Caller>, size: usize) -> Reply {
        let input = params.input.map(|input| Box::<str>::from(input).into());
        let action = Action {
            input,
            caller: params.caller,
            ..Action::new(ActionKind::Tool, Via::ToolsCall, params.name)
        };
        let called =
            self.gate
                .call_tool(self.ticket(action, Lane::Tool, self.gate.limits().tool, size));
        called.map_or_else(
            |halt: CallError| reply::halted(halt, Method::Tool),
            |ToolReply {
                 result,
                 annotations,
             }| Reply::Tool(result, annotations),
        )
    }
}
