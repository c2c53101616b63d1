//! How a run writes its records: in one order, and so that a record that fails aborts it.

use super::run::{Run, SHUT_DOWN};
use super::state::Shutdown;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{AbortedBy, Fault, NewRecord, check_who};
use crate::outcome::RunEnd;
use crate::sandbox::LocalHandle;
use crate::sys::lock;
use std::sync::{Arc, MutexGuard};

const MAX_NOTE_BYTES: usize = 1 << 20;

impl Run {
    /// Writes a record, and returns whether the journal has it. Any fault aborts the run, also one
    /// that comes once the record is in the file.
    pub(super) fn record(&self, record: &NewRecord) -> bool {
        match self.record_holding(lock(&self.recording), record) {
            Ok(()) => true,
            Err(fault) => fault.is_recorded,
        }
    }

    fn record_holding(&self, recording: MutexGuard<()>, record: &NewRecord) -> Result<(), Fault> {
        if !self.journal.is_wanted() {
            return Ok(());
        }

        self.record_abort_if_due(&recording);
        let written = self.write(record);
        drop(recording);

        if let Err(fault) = &written {
            self.note_fault(fault);
            self.abort(fault.to_string(), AbortedBy::Journal);
        }
        written
    }

    /// Records what the owner's thread has to say, which a close does not wait for.
    fn record_before_stop(&self, record: &NewRecord) -> Result<()> {
        let recording = lock(&self.recording);
        let is_too_late = matches!(
            self.state().shutdown,
            Shutdown::Stopping | Shutdown::Done(_)
        );
        if is_too_late {
            return Err(Error::new(ErrorKind::Aborted, SHUT_DOWN));
        }
        self.record_holding(recording, record)
            .map_err(|fault| Error::io(fault.to_string()))
    }

    pub(super) fn note(&self, text: &str, who: Option<&str>) -> Result<()> {
        check_who(who)?;
        if text.len() > MAX_NOTE_BYTES {
            return Err(Error::invalid(format!(
                "the note has {} bytes, and may have {MAX_NOTE_BYTES}",
                text.len()
            )));
        }
        self.record_before_stop(&NewRecord::Note { text, who })
    }

    pub(super) fn record_result(&self, end: RunEnd) {
        self.state().last_result = Some(end.clone());

        // A failure aborts the run, and the close reports it.
        let _ = self.record_before_stop(&NewRecord::Result {
            outcome: end.outcome,
            kind: end.kind,
            cause: end.cause.as_deref(),
            conversation: end.conversation.as_deref(),
            exit_code: end.exit_code,
        });
    }

    /// Whichever thread is the first to write after an abort writes its record, so that it comes
    /// before the ends of the calls that it stopped.
    pub(super) fn record_abort_if_due(&self, _recording: &MutexGuard<()>) {
        let Some(by) = self.state().unrecorded_abort.take() else {
            return;
        };

        let message = &self.end_message().unwrap_or_default();
        let write = |is_cut| {
            self.write(&NewRecord::Abort {
                message,
                by,
                is_cut,
            })
        };

        // The disk has room set aside for the record, and not for a long message.
        let written = match write(false) {
            Err(fault) if !fault.is_recorded => write(true),
            written => written,
        };
        if let Err(fault) = written {
            self.note_fault(&fault);
        }
    }

    fn write(&self, record: &NewRecord) -> Result<(), Fault> {
        // A turn needs room for its end as a call does.
        let state = self.state();
        let open = state.open.len() + state.open_turns;
        drop(state);
        self.journal.write(record, open)
    }

    /// Keeps the first fault for the close to report.
    fn note_fault(&self, fault: &Fault) {
        let mut state = self.state();
        state.journal_fault.get_or_insert_with(|| fault.to_string());
    }

    /// The file may have been deleted after the first fault, which then does not say where it went.
    pub(super) fn note_saved_journal(&self) {
        let Some(path) = self.journal.saved_in() else {
            return;
        };

        let path = path.display().to_string();
        if let Some(fault) = &mut self.state().journal_fault
            && !fault.contains(&path)
        {
            fault.push_str(&format!("\nhelp: its records are saved in {path}"));
        }
    }

    pub(super) fn record_network_refusals(self: &Arc<Self>, local: &LocalHandle) {
        // The run owns the sandbox, so a strong reference from there would keep both for ever.
        let run = Arc::downgrade(self);
        local.on_refusal(move |target, reason| {
            if let Some(run) = run.upgrade() {
                run.record_refusal(target, reason);
            }
        });
    }

    fn record_refusal(&self, target: &str, reason: &str) {
        let due = lock(&self.refusals).count(target, reason);
        if let Some(due) = due {
            self.record(&due.record());
        }
    }

    pub(super) fn record_last_refusals(&self) {
        let unrecorded = lock(&self.refusals).take_unrecorded();
        for due in unrecorded {
            self.record(&due.record());
        }
    }
}
