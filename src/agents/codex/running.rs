//! The commands that run in Codex's executor. Each is an open call until it exits or times out.

use crate::host::AdmittedCall;
use crate::outcome::{CallEnd, CallOutcome};
use crate::sys::lock;
use serde_json::Value;
use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

/// For an exit that the executor reports without a code.
const UNKNOWN_EXIT_CODE: i64 = -1;

/// The commands by Codex's `processId`. The journal gets a command's end when it is dropped.
#[derive(Default)]
pub(super) struct RunningCommands(Mutex<HashMap<String, RunningCommand>>);

pub(super) struct RunningCommand {
    call: AdmittedCall,
    deadline: Instant,
}

impl RunningCommands {
    pub(super) fn add(&self, process_id: &str, mut call: AdmittedCall, deadline: Instant) {
        // This stands if the relay ends before the command does.
        call.end.outcome = CallOutcome::Cancelled;

        let command = RunningCommand { call, deadline };
        lock(&self.0).insert(process_id.to_owned(), command);
    }

    pub(super) fn take(&self, process_id: &str) -> Option<AdmittedCall> {
        let command = lock(&self.0).remove(process_id)?;
        Some(command.call)
    }

    /// Takes out the commands whose time is up, each with its id.
    pub(super) fn take_late(&self) -> Vec<(String, RunningCommand)> {
        let now = Instant::now();
        lock(&self.0)
            .extract_if(|_, command| command.deadline <= now)
            .collect()
    }

    /// Notes what a notification of the executor's says of a command's output and exit.
    pub(super) fn follow(&self, method: &str, params: &Value) {
        let process_id = params["processId"].as_str().unwrap_or_default();
        let mut commands = lock(&self.0);
        let Some(command) = commands.get_mut(process_id) else {
            return;
        };

        if let Some(chunk) = params["chunk"].as_str() {
            command.call.end.bytes_out += decoded_length(chunk);
        }

        if method == "process/exited" {
            let code = params["exitCode"].as_i64().unwrap_or(UNKNOWN_EXIT_CODE);
            command.set_end(CallEnd::exited(code as i32));
            commands.remove(process_id);
        }
    }

    pub(super) fn end_all(&self) {
        lock(&self.0).clear();
    }
}

impl RunningCommand {
    pub(super) fn end_as_timed_out(mut self) {
        self.set_end(CallEnd::new(CallOutcome::Timeout, None));
    }

    /// Keeps the count of its output.
    fn set_end(&mut self, end: CallEnd) {
        let bytes_out = self.call.end.bytes_out;
        self.call.end = CallEnd { bytes_out, ..end };
    }
}

/// Four characters of base64 hold three bytes.
fn decoded_length(base64: &str) -> u64 {
    let characters = base64.trim_end_matches('=').len() as u64;
    characters * 3 / 4
}
