//! The three things that a call can do: run a command, read a file, call a tool.

use super::{CallRequest, Core};
use crate::error::{Error, ErrorKind};
use crate::outcome::{CallEnd, CallError, CallOutcome};
use crate::plan::REPLY_TIMEOUT;
use crate::sandbox::{FileContent, Sandbox};
use crate::stream::Capture;
use crate::tools::ToolError;
use serde_json::{Map, Value, json};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// What a command did. Output past the [limit](crate::Limits::output_bytes) is cut from the middle.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    pub(crate) exit_code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Output {
    /// The exit code; 128 + N if signal N killed the command.
    pub fn exit_code(&self) -> i32 {
        self.exit_code
    }

    /// What it printed. Bytes that are not UTF-8 are U+FFFD.
    pub fn stdout(&self) -> &str {
        &self.stdout
    }

    /// What it printed on stderr.
    pub fn stderr(&self) -> &str {
        &self.stderr
    }
}

impl CallEnd {
    pub(crate) fn of_exit(output: &Output) -> Self {
        Self::exited(output.exit_code)
    }
}

/// A tool's result and its annotations.
type Answered = (Result<Value, ToolError>, Map<String, Value>);

/// A capture that also passes everything on as it comes.
struct Tee(Capture, Option<Box<dyn Write + Send>>);

impl Write for Tee {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.1
            .iter_mut()
            .try_for_each(|copy| copy.write_all(bytes).and_then(|()| copy.flush()))?;
        self.0.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Core {
    pub(crate) fn back_end(&self) -> Result<&dyn Sandbox, Error> {
        self.sandbox
            .as_deref()
            .ok_or_else(|| Error::sandbox("this host has no sandbox"))
    }

    /// `judge` tells the journal how a command that exited went. A halt comes with the output so far.
    pub(crate) fn execute(
        self: &Arc<Self>,
        ticket: CallRequest,
        command: String,
        cwd: PathBuf,
        judge: impl FnOnce(&Output) -> CallEnd,
    ) -> Result<Output, (CallError, Output)> {
        self.execute_showing(ticket, command, cwd, judge, [None, None])
    }

    /// `copies` get stdout and stderr as they come. One that cannot be written counts as a hang-up.
    pub(crate) fn execute_showing(
        self: &Arc<Self>,
        ticket: CallRequest,
        command: String,
        cwd: PathBuf,
        judge: impl FnOnce(&Output) -> CallEnd,
        copies: [Option<Box<dyn Write + Send>>; 2],
    ) -> Result<Output, (CallError, Output)> {
        let (hangup, showing) = (ticket.hangup, copies[0].is_some());
        let mut passage = self
            .admit(ticket)
            .map_err(|halt| (halt, Output::default()))?;
        let ran = passage.run(0, REPLY_TIMEOUT, hangup, move |core, call| {
            let ([out, err], [out_copy, err_copy]) = (core.limits.output.map(Capture::new), copies);
            let (mut out, mut err) = (Tee(out, out_copy), Tee(err, err_copy));
            let exit = core
                .back_end()
                .and_then(|sandbox| sandbox.execute(&command, &cwd, call, &mut out, &mut err));
            let total = out.0.total() + err.0.total();
            let output = Output {
                exit_code: *exit.as_ref().unwrap_or(&0),
                stdout: out.0.into_text(),
                stderr: err.0.into_text(),
            };
            (exit.err(), output, total)
        });
        let (halt, output, bytes_out) = match ran {
            Ok((None, output, total)) => (None, output, total),
            Ok((Some(error), output, total)) if error.kind() == ErrorKind::Io && showing => {
                (Some(CallError::Cancelled), output, total)
            }
            Ok((Some(error), output, total)) if error.kind() == ErrorKind::Denied => {
                (Some(CallError::Denied(error.to_string())), output, total)
            }
            Ok((Some(error), output, total)) => {
                (Some(CallError::Broken(error.to_string())), output, total)
            }
            Err((halt, partial)) => {
                let (_, output, total) = partial.unwrap_or_default();
                (Some(halt), output, total)
            }
        };
        let kept = self
            .journal_contents
            .then(|| json!({"stdout": output.stdout, "stderr": output.stderr}));
        let ending = halt.as_ref().map_or_else(|| judge(&output), CallEnd::from);
        passage.ending = CallEnd {
            bytes_out,
            output: kept.unwrap_or_default(),
            ..ending
        };
        match halt {
            None => Ok(output),
            Some(halt) => Err((halt, output)),
        }
    }

    /// `None` for anything that cannot be read. The journal has the cause.
    pub(crate) fn read_file(
        self: &Arc<Self>,
        ticket: CallRequest,
        path: PathBuf,
        most: u64,
    ) -> Result<Option<FileContent>, CallError> {
        let hangup = ticket.hangup;
        let mut passage = self.admit(ticket)?;
        let opened = passage.run(0, Duration::ZERO, hangup, move |core, call| {
            core.back_end()?.read_file(&path, most, call)
        });
        match opened.map_err(|(halt, _)| halt)? {
            Ok(content) => {
                passage.ending = CallEnd {
                    bytes_out: content.len().min(most),
                    ..CallEnd::new(CallOutcome::Ok, None)
                };
                Ok(Some(content))
            }
            Err(error) if error.kind() == ErrorKind::Sandbox => {
                Err(CallError::Broken(error.to_string()))
                    .inspect_err(|halt| passage.ending = halt.into())
            }
            Err(error) => {
                passage.ending = CallEnd::new(CallOutcome::Failed, Some(&error.to_string()));
                Ok(None)
            }
        }
    }

    /// Calls the tool that the ticket's action names.
    pub(crate) fn call_tool(self: &Arc<Self>, ticket: CallRequest) -> Result<Answered, CallError> {
        let hangup = ticket.hangup;
        let mut passage = self.admit(ticket)?;
        let action = passage.action.clone();
        let ran = match self.tools.find(&action.target) {
            Err(unknown) => Ok((Err(unknown), Map::new())),
            Ok((index, has_process)) => passage.run(
                index,
                if has_process {
                    REPLY_TIMEOUT
                } else {
                    Duration::ZERO
                },
                hangup,
                move |core, call| {
                    (
                        core.tools
                            .call(index, action.input().unwrap_or("null"), call),
                        call.take_annotations(),
                    )
                },
            ),
        };
        let (result, annotations) = match ran {
            Err((CallError::Broken(cause), _)) => (
                Err(ToolError::new(format!("the tool failed: {cause}")).code("panic")),
                Map::new(),
            ),
            ran => ran.map_err(|(halt, _)| halt)?,
        };
        let (result, bytes_out) = crate::tools::within_limit(result, &annotations);
        let ending = match &result {
            Ok(_) => CallEnd::new(CallOutcome::Ok, None),
            // The message may quote the tool's output.
            Err(error) => CallEnd::new(CallOutcome::Failed, error.code.as_deref()),
        };
        let kept = self.journal_contents.then(|| {
            result
                .as_ref()
                .map_or_else(|error| json!({"error": error.to_json()}), Value::clone)
        });
        passage.ending = CallEnd {
            bytes_out,
            output: kept.unwrap_or_default(),
            ..ending
        };
        Ok((result, annotations))
    }
}
