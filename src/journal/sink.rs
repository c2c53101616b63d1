//! Gives the journal's bytes to a writer of the embedder's, and waits until it has flushed them.
//!
//! The writer has a thread of its own, so that one that hangs can be given up.

use crate::sys;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use std::io::{self, Write};
use std::time::Duration;

/// How long the writer gets to be dropped, which may finish its work.
const WAIT_AT_CLOSE: Duration = Duration::from_secs(2);

pub(crate) struct Sink {
    lines: Sender<Vec<u8>>,
    /// One for each line. It disconnects when the thread has ended.
    results: Receiver<io::Result<()>>,
    patience: Duration,
    /// Once it has failed it gets nothing more, so what it has is a start of the journal.
    fault: Option<String>,
}

impl Sink {
    pub(crate) fn start(mut writer: Box<dyn Write + Send>, patience: Duration) -> io::Result<Self> {
        let (lines, queue) = bounded::<Vec<u8>>(1);
        let (report, results) = bounded(1);

        sys::thread("sink", move || {
            for line in queue {
                let result = writer.write_all(&line).and_then(|()| writer.flush());
                let _ = report.send(result);
            }

            // In this order, so that `close` waits for the writer's own end.
            drop(writer);
            drop(report);
        })?;
        Ok(Self {
            lines,
            results,
            patience,
            fault: None,
        })
    }

    pub(super) fn write(&mut self, line: &[u8]) -> io::Result<()> {
        if self.fault.is_none() {
            self.fault = self.hand_over(line).err();
        }

        match &self.fault {
            Some(fault) => Err(io::Error::other(fault.clone())),
            None => Ok(()),
        }
    }

    fn hand_over(&self, line: &[u8]) -> Result<(), String> {
        // The queue is empty, since the last line was waited for. A lost thread shows below.
        let _ = self.lines.try_send(line.to_vec());

        match self.results.recv_timeout(self.patience) {
            Ok(Ok(())) => Ok(()),
            Ok(Err(error)) => Err(format!("its sink has failed: {error}")),
            Err(RecvTimeoutError::Disconnected) => Err("its sink has panicked".into()),
            Err(RecvTimeoutError::Timeout) => Err(format!(
                "its sink has not taken a record in {} s",
                self.patience.as_secs_f64()
            )),
        }
    }

    pub(super) fn close(self) {
        drop(self.lines);
        if self.fault.is_none() {
            let _ = self.results.recv_timeout(WAIT_AT_CLOSE);
        }
    }
}
