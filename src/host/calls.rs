//! The three things that an admitted call can do: run a command, read a file, call a tool.

use super::admitted::{AdmittedCall, Unfinished, Work};
use super::live::{LiveCopy, Writer};
use super::run::Run;
use crate::call::Call;
use crate::error::{Error, ErrorKind};
use crate::outcome::{CallEnd, CallError, CallOutcome};
use crate::output::Output;
use crate::process::REPLY_TIMEOUT;
use crate::sandbox::FileContent;
use crate::stream::{Capture, Input};
use crate::tools::{ToolError, within_limit};
use serde_json::{Map, Value, json};
use std::io::{self, Write};
use std::os::fd::BorrowedFd;
use std::path::PathBuf;

/// A shell line to run.
pub(crate) struct Execution {
    command: String,
    cwd: PathBuf,
    judge: fn(&Output) -> CallEnd,
    live: LiveOutput,
    input: Option<Input>,
}

impl Execution {
    pub(crate) fn new(command: impl Into<String>, cwd: impl Into<PathBuf>) -> Self {
        Self {
            command: command.into(),
            cwd: cwd.into(),
            judge: |output| CallEnd::exited(output.exit_code),
            live: LiveOutput::default(),
            input: None,
        }
    }

    /// `judge` tells the journal how the command went, where its exit code does not say that.
    pub(crate) fn judged_by(self, judge: fn(&Output) -> CallEnd) -> Self {
        Self { judge, ..self }
    }

    pub(super) fn shown_on(self, live: LiveOutput) -> Self {
        Self { live, ..self }
    }

    pub(super) fn reading(self, input: Option<Input>) -> Self {
        Self { input, ..self }
    }
}

/// These get a command's output as it comes. One that cannot be written stops the command.
#[derive(Default)]
pub(super) struct LiveOutput {
    pub(super) stdout: Option<Writer>,
    pub(super) stderr: Option<Writer>,
}

/// A command that did not get to its exit.
#[derive(Debug)]
pub(crate) struct Stopped {
    pub(crate) error: CallError,
    /// What it had printed by then.
    pub(crate) output: Output,
}

impl From<CallError> for Stopped {
    fn from(error: CallError) -> Self {
        Self {
            error,
            output: Output::default(),
        }
    }
}

/// What a worker hands in for a command.
#[derive(Default)]
struct Ran {
    error: Option<CallError>,
    /// Whether the back end could not stop it.
    is_left_running: bool,
    output: Output,
    /// How it went, if there is no error.
    end: CallEnd,
    /// How much it printed, kept or not.
    bytes_out: u64,
}

pub(super) fn execute(
    mut call: AdmittedCall,
    hangup: Option<BorrowedFd>,
    execution: Execution,
) -> Result<Output, Stopped> {
    let work = Work {
        grace: REPLY_TIMEOUT,
        ..Work::on(call.lane())
    };

    let finished = call.run_on_worker(work, hangup, |run, call| run_command(run, call, execution));
    let Ran {
        error,
        output,
        end,
        bytes_out,
        ..
    } = match finished {
        Ok(ran) => ran,
        // A timeout would tell the agent that the command is dead.
        Err(Unfinished {
            error: CallError::TimedOut(_),
            partial: Some(ran),
        }) if ran.is_left_running => ran,
        // Why it was stopped counts, and not what the back end made of that.
        Err(Unfinished { error, partial }) => Ran {
            error: Some(error),
            ..partial.unwrap_or_default()
        },
    };

    call.end = match &error {
        Some(error) => CallEnd::from(error),
        None => end,
    };
    call.end.bytes_out = bytes_out;
    if call.is_output_wanted() {
        call.end.output = Some(json!({"stdout": output.stdout, "stderr": output.stderr}));
    }

    match error {
        Some(error) => Err(Stopped { error, output }),
        None => Ok(output),
    }
}

/// On a worker.
fn run_command(run: &Run, call: &Call, execution: Execution) -> Ran {
    let Execution {
        command,
        cwd,
        judge,
        live,
        input,
    } = execution;
    if let Some(input) = input {
        call.set_input(input);
    }

    let [stdout_limit, stderr_limit] = run.limits.output;
    let mut stdout = Tee::new(call, stdout_limit, live.stdout);
    let mut stderr = Tee::new(call, stderr_limit, live.stderr);

    let exited = run
        .sandbox()
        .and_then(|sandbox| sandbox.execute(&command, &cwd, call, &mut stdout, &mut stderr));

    // A back end may wrap a writer's error, or pass over it.
    let unshown = stdout.failure.take().or(stderr.failure.take());
    let error = match (unshown, &exited) {
        (Some(cause), _) => Some(CallError::Unshown(cause)),
        (None, Ok(_)) => None,
        (None, Err(error)) if error.kind() == ErrorKind::Denied => {
            Some(CallError::Denied(error.to_string()))
        }
        (None, Err(error)) => Some(CallError::Broken(error.to_string())),
    };
    let is_left_running = exited.as_ref().is_err_and(Error::is_left_running);

    let bytes_out = stdout.kept.total() + stderr.kept.total();
    let output = Output {
        exit_code: exited.unwrap_or(0),
        stdout: stdout.into_text(),
        stderr: stderr.into_text(),
    };
    let end = judge(&output);
    settle_leftovers(call, end.outcome);

    Ran {
        error,
        is_left_running,
        output,
        end,
        bytes_out,
    }
}

/// At the model's own timeout Vibe's helper kills the shell's group at most, and then exits.
/// A timeout must kill the whole tree, whoever noticed it.
fn settle_leftovers(call: &Call, outcome: CallOutcome) {
    for leftovers in call.take_leftovers() {
        if outcome == CallOutcome::Timeout {
            drop(leftovers);
        } else {
            leftovers.keep();
        }
    }
}

/// Keeps output within its limit, and passes all of it on as it comes.
struct Tee<'a> {
    call: &'a Call,
    kept: Capture,
    live: Option<LiveCopy>,
    /// Why the live copy lacks something.
    failure: Option<String>,
}

impl<'a> Tee<'a> {
    fn new(call: &'a Call, limit: usize, writer: Option<Writer>) -> Self {
        let started = writer.map(LiveCopy::start).transpose();
        Self {
            call,
            kept: Capture::new(limit),
            failure: started.as_ref().err().map(io::Error::to_string),
            live: started.ok().flatten(),
        }
    }

    fn into_text(self) -> String {
        if let Some(live) = self.live {
            live.close(self.call);
        }
        self.kept.into_text()
    }
}

impl Write for Tee<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.kept.write_all(bytes)?;

        // A cancelled call goes on to its back end, which knows how to stop it.
        if let Some(live) = &self.live
            && self.failure.is_none()
            && let Some(Err(error)) = live.write(bytes, self.call)
        {
            self.failure = Some(error.to_string());
        }
        match &self.failure {
            Some(cause) => Err(io::Error::other(cause.clone())),
            None => Ok(bytes.len()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn read_file(
    mut call: AdmittedCall,
    hangup: Option<BorrowedFd>,
    path: PathBuf,
    max_bytes: u64,
) -> Result<Option<FileContent>, CallError> {
    let open = move |run: &Run, call: &Call| run.sandbox()?.read_file(&path, max_bytes, call);
    let opened = match call.run_on_worker(Work::on(call.lane()), hangup, open) {
        Ok(opened) => opened,
        Err(unfinished) => return Err(call.fail(unfinished.error)),
    };

    match opened {
        Ok(content) => {
            call.end = CallEnd::new(CallOutcome::Ok, None);
            call.end.bytes_out = content.len().min(max_bytes);
            Ok(Some(content))
        }
        Err(error) if error.kind() == ErrorKind::Sandbox => {
            Err(call.fail(CallError::Broken(error.to_string())))
        }
        Err(error) => {
            call.end = CallEnd::new(CallOutcome::Failed, Some(&error.to_string()));
            Ok(None)
        }
    }
}

/// What a tool answered. Its failure is an answer too, which the model reads.
#[derive(Debug)]
pub(crate) struct ToolReply {
    pub(crate) result: Result<Value, ToolError>,
    pub(crate) annotations: Map<String, Value>,
}

impl From<ToolError> for ToolReply {
    fn from(error: ToolError) -> Self {
        Self {
            result: Err(error),
            annotations: Map::new(),
        }
    }
}

pub(super) fn call_tool(
    mut call: AdmittedCall,
    hangup: Option<BorrowedFd>,
) -> Result<ToolReply, CallError> {
    let ToolReply {
        result,
        annotations,
    } = match run_tool(&mut call, hangup) {
        Ok(reply) => reply,
        Err(error) => return Err(call.fail(error)),
    };
    let (result, bytes_out) = within_limit(result, &annotations);

    call.end = match &result {
        Ok(_) => CallEnd::new(CallOutcome::Ok, None),
        // Only the code, because the message may quote the tool's output.
        Err(error) => CallEnd::new(CallOutcome::Failed, error.code.as_deref()),
    };
    call.end.bytes_out = bytes_out;
    if call.is_output_wanted() {
        call.end.output = Some(match &result {
            Ok(output) => output.clone(),
            Err(error) => json!({"error": error.to_json()}),
        });
    }

    Ok(ToolReply {
        result,
        annotations,
    })
}

fn run_tool(call: &mut AdmittedCall, hangup: Option<BorrowedFd>) -> Result<ToolReply, CallError> {
    let action = call.action.clone();
    let (index, has_process) = match call.run().tools.find(&action.target) {
        Ok(found) => found,
        Err(unknown) => return Ok(unknown.into()),
    };

    // A process is killed before the reply. A closure cannot be, so it is not waited for.
    let mut work = Work {
        group: index,
        ..Work::on(call.lane())
    };
    if has_process {
        work.grace = REPLY_TIMEOUT;
    }

    let finished = call.run_on_worker(work, hangup, move |run, call| {
        run.renew_guards()?;

        let input = action.input().unwrap_or("null");
        Ok(ToolReply {
            result: run.tools.call(index, input, call),
            annotations: call.take_annotations(),
        })
    });
    match finished.map_err(|unfinished| unfinished.error) {
        Ok(reply) => reply,
        // One tool's panic is no reason to end the run.
        Err(CallError::Broken(cause)) => Ok(ToolError::of_panic(&cause).into()),
        Err(error) => Err(error),
    }
}
