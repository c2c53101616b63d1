//! Joining and removing a cgroup v2.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

/// How long a cgroup may still count processes that are dead.
const EMPTYING_TIME: Duration = Duration::from_secs(1);
const TRY_AGAIN_AFTER: Duration = Duration::from_millis(10);

/// The way into one cgroup. It leads nowhere else, and works where the cgroup is out of view.
pub(crate) struct Entrance(File);

impl Entrance {
    pub(crate) fn open(cgroup: &Path) -> io::Result<Self> {
        let members = cgroup.join("cgroup.procs");
        File::options().write(true).open(members).map(Self)
    }

    /// Moves this process in. All that it starts from then on is born there.
    pub(crate) fn enter(&self) -> io::Result<()> {
        // The kernel takes this pid for the writer's own.
        (&self.0).write_all(b"0")
    }
}

/// Removes a cgroup whose processes are dead.
pub(crate) fn remove(cgroup: &Path) -> io::Result<()> {
    let deadline = Instant::now() + EMPTYING_TIME;
    loop {
        match fs::remove_dir(cgroup) {
            // A process can be reaped a moment before it has left its cgroup.
            Err(error) if error.kind() == ErrorKind::ResourceBusy && Instant::now() < deadline => {
                thread::sleep(TRY_AGAIN_AFTER);
            }
            result => return result,
        }
    }
}
