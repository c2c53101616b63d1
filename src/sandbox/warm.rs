//! A spare interpreter that has loaded Vibe's helper ahead of the call that it will serve.

use super::{LocalSandbox, Sandbox};
use crate::call::{Call, after};
use crate::error::{Error, ErrorKind, Result};
use crate::process::{Child, quote};
use crate::stream::Timed;
use crate::sys::fd::{self, Watch};
use crate::sys::lock;
use crate::vibe::{self, Command, Helper};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

/// A spare that nobody has used for this long ends by itself.
const QUIET_SECONDS: u64 = 30;

#[derive(Default)]
pub(super) struct Warm(Mutex<Option<Spare>>);

struct Spare {
    child: Child,
    stdin: UnixStream,
    digest: String,
}

impl Warm {
    /// The helper call in `command`, if a spare should serve it. Nobody waits for a poll.
    pub(super) fn wanted(command: &str, cwd: &Path, python: &str) -> Option<Helper> {
        let Command::Helper(helper) = vibe::recognise(command, python) else {
            return None;
        };
        (cwd == Path::new("/") && !helper.is_poll()).then_some(helper)
    }

    /// Hands the call to the spare. `None` means that nothing has run, and the call must start cold.
    pub(super) fn take(&self, helper: &Helper, call: &Call) -> Result<Option<Child>> {
        let spare = lock(&self.0).take_if(|spare| {
            spare.digest != helper.digest || fd::is_ready(Watch::read(&spare.stdin))
        });
        let Some(Spare { child, stdin, .. }) = spare.filter(|spare| spare.digest == helper.digest)
        else {
            return Ok(None);
        };
        let mut stream = Timed::new(&stdin, after(Duration::from_secs(1)).min(call.deadline()));
        let sent = stream
            .write_all((helper.arguments.join("\0") + "\0").as_bytes())
            .and_then(|()| stdin.shutdown(std::net::Shutdown::Write));
        let mut said = Vec::new();
        if sent
            .and_then(|()| stream.take(2).read_to_end(&mut said))
            .is_ok()
            && said == b"rt"
        {
            return Ok(Some(child));
        }
        drop(child);
        // It is dead now, so what it has not said it has not done.
        let _ = Timed::new(&stdin, after(Duration::from_secs(1)))
            .take(2)
            .read_to_end(&mut said);
        if said == b"rt" {
            Err(Error::new(
                ErrorKind::Denied,
                "the helper stalled, and the call may or may not have run",
            ))
        } else {
            Ok(None)
        }
    }

    /// Starts a spare, unless there is one.
    pub(super) fn prepare(&self, sandbox: &LocalSandbox, helper: Helper) {
        let mut spare = lock(&self.0);
        if spare
            .as_ref()
            .is_none_or(|spare| fd::is_ready(Watch::read(&spare.child)))
        {
            let script = vibe::spare_script(&helper.script, QUIET_SECONDS);
            let command = [sandbox.python(), "-I", "-c", &script, &helper.digest]
                .map(quote)
                .join(" ");
            let started = sandbox
                .runner
                .attach(&sandbox.shell_job(&command, Path::new("/")));
            *spare = started.ok().map(|(child, stdin)| Spare {
                child,
                stdin,
                digest: helper.digest,
            });
        }
    }

    pub(super) fn discard(&self) {
        drop(lock(&self.0).take());
    }
}
