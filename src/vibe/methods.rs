//! The socket's four methods: from a request's parameters to a call of the gate.

use super::answer::AnswerFormat;
use super::decode::Decoder;
use super::fork_server;
use super::full_disk::{LostUploads, NO_ROOM};
use super::housekeeping::Housekeeping;
use super::known::KnownHashes;
use super::recognise::{Recogniser, UploadStep};
use super::reply::{self, Reply};
use super::wire::{self, Method};
use crate::action::{Action, ActionKind, FileAccess, Via};
use crate::call::Caller;
use crate::host::{CallRequest, Execution, Gate, Lane};
use crate::journal::NewRecord;
use crate::outcome::CallError;
use crate::output::Output;
use crate::protocol::{ABORTED, INVALID_PARAMS, Request, RpcError, UNKNOWN_METHOD};
use crate::sandbox::FileContent;
use crate::tools::Tool;
use serde_json::{Value, json};
use std::ffi::OsStr;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::time::{Duration, Instant};

/// Vibe waits 60 s for a file, from before we accept, and ends its run if no answer has come.
const READ_TIME: Duration = Duration::from_secs(50);
/// The file that Vibe reads of its own accord.
const INSTRUCTIONS_FILE: &str = "AGENTS.md";

/// The methods, as they serve the request of one connection.
pub(super) struct Methods<'a> {
    pub(super) gate: &'a Gate,
    pub(super) known: &'a KnownHashes,
    pub(super) lost_uploads: &'a LostUploads,
    /// When the connection was accepted. A call's timeout counts from then.
    pub(super) since: Instant,
    /// The connection. Vibe cancels a call by closing it.
    pub(super) hangup: BorrowedFd<'a>,
    /// The size of the request.
    pub(super) bytes_in: usize,
}

impl Methods<'_> {
    pub(super) fn answer(&self, request: &Request) -> Result<Reply, RpcError> {
        if let Some(message) = self.gate.end_message() {
            return Err(RpcError::new(ABORTED, message));
        }
        let Some(method) = Method::named(&request.method) else {
            let message = format!("there is no method {:.100}", request.method);
            return Err(RpcError::new(UNKNOWN_METHOD, message));
        };

        match method {
            Method::Initialize => self.initialize(request.params()?),
            Method::Execute => self.execute(self.workspace()?, request.params()?),
            Method::ReadFile => Ok(self.read_file(self.workspace()?, request.params()?)),
            Method::CallTool => Ok(self.call_tool(request.params()?)),
        }
    }

    fn initialize(&self, params: wire::Initialize) -> Result<Reply, RpcError> {
        if params.protocol_version != wire::VERSION {
            let message = format!(
                "protocol version {} is not supported; this server speaks version {}",
                params.protocol_version,
                wire::VERSION
            );
            return Err(RpcError::new(INVALID_PARAMS, message));
        }

        // The client chooses this text, so it is cut short.
        let version = params.vibe_version.map(|version| format!("{version:.40}"));
        self.gate.record(&NewRecord::Agent {
            name: "vibe",
            version: version.as_deref(),
        });

        let tools: Vec<Value> = self.gate.tools().iter().map(Tool::declaration).collect();
        Ok(Reply::Handshake(json!({
            "protocolVersion": wire::VERSION,
            "workspace": self.gate.workspace(),
            "python": self.gate.python(),
            "tools": tools,
            "toolTimeoutSeconds": self.gate.limits().tool.as_secs_f64(),
            "instructions": self.gate.instructions(),
        })))
    }

    fn execute(&self, workspace: &Path, params: wire::Execute) -> Result<Reply, RpcError> {
        let asked = params.asked_timeout()?;
        let timeout = asked.min(self.gate.limits().command);
        let cwd = workspace.join(params.cwd);

        let read_upload = |path: &Path, max_bytes| self.read_upload(path, max_bytes, timeout);
        let decoder = Decoder {
            recogniser: Recogniser {
                known: self.known,
                python: self.python(),
            },
            workspace,
            home: self.home(),
            read_upload: &read_upload,
        };
        let decoded = match decoder.decode(&params.command) {
            Ok(decoded) => decoded,
            // The reading of an upload was stopped, and only a helper call has an upload.
            Err(error) => {
                let format = AnswerFormat::HelperJson;
                return Ok(reply::to_stopped_command(error.into(), format, asked));
            }
        };

        // Once an upload has found no room, nothing more runs for it.
        let refusal = match &decoded.upload {
            Some(UploadStep::Append { path }) if self.lost_uploads.has(path) => {
                return Ok(Reply::Output(Output::default()));
            }
            Some(UploadStep::Use { path }) if self.lost_uploads.has(path) => Some(NO_ROOM),
            _ => None,
        };

        let line = decoded.amended_line.unwrap_or(params.command);
        let mut request = self.call_request(decoded.action, decoded.lane, timeout);
        request.refusal = refusal;
        if request.action.via == Via::Execute {
            // Without a `.` at its end.
            let folder = cwd.components().as_path();
            request.action.folder = Some(folder.to_string_lossy().into());
        }
        if let Some(call) = &decoded.script_call
            && self.may_be_forked(&cwd)
        {
            let forkable = fork_server::forkable(call, &line, self.python(), self.known);
            request.forkable = Some(forkable);
        }

        let execution = Execution::new(line, cwd).judged_by(decoded.format.judge());
        Ok(match self.gate.execute(request, execution) {
            Ok(output) => Reply::Output(match decoded.upload {
                Some(step) => self.lost_uploads.excuse(step, output),
                None => output,
            }),
            Err(stopped) => reply::to_stopped_command(stopped, decoded.format, asked),
        })
    }

    fn read_file(&self, workspace: &Path, params: wire::ReadFile) -> Reply {
        let path = workspace.join(params.path);
        let action = Action::on_file(FileAccess::Read, Via::ReadFile, &path);
        let timeout = READ_TIME.min(self.gate.limits().command);

        let mut request = self.call_request(action, Lane::Short, timeout);
        if path.ends_with(INSTRUCTIONS_FILE) {
            request = request.into_routine();
        }

        let max_bytes = params.max_bytes;
        match self.gate.read_file(request, path, max_bytes) {
            Ok(Some(content)) => Reply::File { content, max_bytes },
            Ok(None) => Reply::NoFile,
            Err(error) => reply::to_stopped_read(&error),
        }
    }

    fn call_tool(&self, params: wire::CallTool<Caller>) -> Reply {
        let mut action = Action::by_route(ActionKind::Tool, Via::ToolsCall, params.name);
        action.caller = params.caller;
        // The input may be megabytes long, and this does not copy it.
        action.input = params.input.map(|json| Box::<str>::from(json).into());

        let request = self.call_request(action, Lane::Tool, self.gate.limits().tool);
        match self.gate.call_tool(request) {
            Ok(answer) => Reply::Tool(answer),
            Err(error) => reply::to_stopped_tool(&error),
        }
    }

    /// Opens an upload with a command's rights, in a call of its own.
    fn read_upload(
        &self,
        path: &Path,
        max_bytes: u64,
        timeout: Duration,
    ) -> Result<Option<FileContent>, CallError> {
        let action = Housekeeping::UploadCheck.action();
        let mut request = self.call_request(action, Lane::Short, timeout);
        // The request's bytes are counted with the command itself.
        request.bytes_in = 0;

        self.gate.read_file(request, path.into(), max_bytes)
    }

    fn call_request(&self, action: Action, lane: Lane, timeout: Duration) -> CallRequest<'_> {
        CallRequest {
            since: self.since,
            hangup: Some(self.hangup),
            bytes_in: self.bytes_in,
            ..CallRequest::new(action, lane, timeout)
        }
    }

    fn workspace(&self) -> Result<&Path, RpcError> {
        let message = "this server offers tools only, and no sandbox";
        self.gate
            .workspace()
            .ok_or_else(|| RpcError::new(UNKNOWN_METHOD, message))
    }

    /// The interpreter that the handshake names. Every sandbox has one.
    fn python(&self) -> &str {
        self.gate.python().unwrap_or_default()
    }

    /// The commands' home folder. It is known only for a local sandbox.
    fn home(&self) -> Option<&Path> {
        let home = self.gate.local()?.env().get(OsStr::new("HOME"))?;
        Some(Path::new(home))
    }

    /// Describing a fork copies the whole command, which is wasted where nobody reads that.
    fn may_be_forked(&self, cwd: &Path) -> bool {
        self.gate.local().is_some() && cwd == Path::new(fork_server::CWD)
    }
}
