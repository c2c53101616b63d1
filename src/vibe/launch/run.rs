//! One run of Vibe, from its socket to its outcome.

use super::export::{Export, OutputFolder};
use super::export_wish::{ExportPlace, export_place};
use super::process::{Exited, VibeProcess};
use super::task::Task;
use crate::error::Result;
use crate::host::{Gate, RunningAgent};
use crate::outcome::{AgentEnd, FailureKind, Outcome, RunEnd};
use crate::process::{describe_exit, exit_code};
use crate::vibe::server::accept;
use std::time::SystemTime;

/// An error means that Vibe never started.
pub(crate) fn run(gate: &Gate, running: &RunningAgent, mut task: Task) -> Result<AgentEnd> {
    let export_place = if task.wants_export {
        export_place(&task.program.argv)
    } else {
        ExportPlace::Nowhere
    };

    // Vibe runs on the host, so commands must not be able to change its program. Its arguments are
    // left out of that, because they may hold a prompt, and the files that it names are to change.
    let arguments = task.take_arguments();
    if let Some(sandbox) = gate.local() {
        sandbox.secure(&mut task.program)?;
    }

    let (socket, listener) = gate.listen_privately()?;
    let _serving = accept(gate, listener)?;
    let output = match task.prompt {
        Some(_) => Some(OutputFolder::new(gate)?),
        // The owner has not asked for it, so the run can do without.
        None if export_place == ExportPlace::OurChoice => OutputFolder::new(gate).ok(),
        None => None,
    };

    let output_path = output.as_ref().map(OutputFolder::path);
    let program = task.command(&arguments, socket.path(), output_path)?;
    let start = SystemTime::now();
    let exited = VibeProcess::start(&program, task.inherits_stdio)?.wait(gate, running);

    let export = match (output, export_place) {
        (Some(output), _) => output.export(),
        (None, ExportPlace::OwnersFolder(folder)) => Export::in_owners_folder(gate, &folder, start),
        (None, _) => Export::default(),
    };
    let end = RunEnd {
        exit_code: exited.status.clone().ok().map(exit_code),
        conversation: export.conversation(),
        ..how_it_ended(&exited, &export, gate)
    };

    let tokens = export.tokens();
    let answer = if task.inherits_stdio {
        export.answer.filter(|_| task.wants_export)
    } else {
        Some(without_last_line_break(exited.stdout))
    };
    Ok(AgentEnd {
        end,
        answer,
        tokens,
    })
}

fn without_last_line_break(mut text: String) -> String {
    if text.ends_with('\n') {
        text.pop();
    }
    text
}

/// If we have stopped it, that is the reason, whatever Vibe has made of it.
fn how_it_ended(exited: &Exited, export: &Export, gate: &Gate) -> RunEnd {
    if let Some(message) = gate.end_message() {
        return RunEnd::cancelled(&message);
    }

    let (kind, cause) = match exited.status {
        Err(ref error) => (Some(FailureKind::Transport), error.to_string()),
        Ok(_) if exited.was_interrupted => return RunEnd::new(Outcome::Interrupted),
        Ok(0) => return RunEnd::new(Outcome::Completed),
        Ok(status) => {
            let describe = || describe_exit(status, &exited.stderr);
            (
                export.failure_kind(),
                export.cause().unwrap_or_else(describe),
            )
        }
    };
    RunEnd {
        kind,
        cause: Some(cause),
        ..RunEnd::new(Outcome::Failed)
    }
}
