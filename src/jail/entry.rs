//! The way into the warden.
//!
//! The host never forks: a fork would copy its secrets into the sandbox, cost more the more memory
//! it has, and be unsound beside its threads. It starts its own program a second time, with
//! [`MARKER`] set. A hook takes that copy over before `main`, so the program needs no change.
//!
//! The feature `external-helper` leaves the hook out. The warden is then the `agent-socket` command.

use super::warden;
use crate::plan::WARDEN_VERSION;
use crate::sys::entry::is_privileged_exec;
use crate::sys::{Pid, process};
use std::env;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::process::parent_id;

/// In the warden's environment, with the host's pid.
pub(crate) const MARKER: &str = "AGENT_SOCKET_WARDEN";
/// In the environment of a helper that is to print its version, and do nothing else.
pub(crate) const VERSION_QUESTION: &str = "AGENT_SOCKET_WARDEN_VERSION";

const WARDEN_FAILED: i32 = 2;

/// Runs at every start of the program. With either variable set, or as the shim, it never returns.
pub(super) extern "C" fn divert() {
    if env::var_os(VERSION_QUESTION).is_some() {
        let _ = writeln!(io::stdout(), "{WARDEN_VERSION}");
        process::exit(0);
    }

    let Some(marker) = env::var_os(MARKER) else {
        #[cfg(any(feature = "agents", feature = "cli"))]
        super::shim::take_over_if_marked();
        return;
    };
    let Err(error) = run_warden(&marker) else {
        process::exit(0);
    };

    // Going on to `main` would start a second host if this is a warden whose host has just died.
    // A true warden has no stderr, so only someone who set the marker by mistake reads this.
    let _ = writeln!(
        io::stderr(),
        "error: {MARKER} is set, but this process cannot be a sandbox's warden: {error}\n\
         help: unset it; it is for agent-socket's own use"
    );
    process::exit(WARDEN_FAILED);
}

fn run_warden(marker: &OsStr) -> io::Result<()> {
    // Whoever set the marker has fewer rights than we do, and must not give us jobs.
    if is_privileged_exec() {
        return Err(io::Error::other(
            "its program gained rights when it started",
        ));
    }

    let parent = parent_id() as Pid;
    if marker.to_string_lossy().parse() != Ok(parent) {
        return Err(io::Error::other("the value is not its parent's pid"));
    }
    warden::main(parent)
}
