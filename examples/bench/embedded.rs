//! Hosts that use the library in this program, and not the command.

use crate::setup::PYTHON;
use agent_socket::{Host, LocalSandbox, Server};
use std::hint::black_box;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

/// The benchmark kills the server long before this, unless it has died itself.
const LIFETIME: Duration = Duration::from_secs(3600);

pub fn host(workspace: &Path) -> Host {
    let sandbox = LocalSandbox::builder(workspace)
        .python(PYTHON)
        .start()
        .unwrap();
    Host::builder().sandbox(sandbox).build().unwrap()
}

/// Serves from a process with much memory in use, which would make its forks slow.
pub fn serve(ballast_mib: usize, socket: &str, workspace: &str) {
    // Not zeros, for which no page would be touched.
    let ballast = vec![1u8; ballast_mib << 20];
    let host = host(Path::new(workspace));
    let _server = Server::bind(&host, socket).unwrap();

    sleep(LIFETIME);
    black_box(ballast);
}
