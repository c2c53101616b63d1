//! The way into the warden.
//!
//! The host never forks: a fork would copy its secrets into the sandbox, cost more the more memory
//! it has, and be unsound beside its threads. It starts its own program a second time, with
//! [`MARKER`] set. A hook takes that copy over before `main`, so the program needs no change.

use super::proc_stat::ProcStat;
use super::warden;
use crate::error::{Context, Error, Result};
use crate::sys::entry::{before_main, is_privileged_exec};
use crate::sys::{Pid, process};
use std::env;
use std::ffi::OsStr;
use std::hint::black_box;
use std::io::{self, Write};
use std::os::unix::process::parent_id;
use std::path::PathBuf;

/// In the warden's environment, with the host's pid.
pub(crate) const MARKER: &str = "AGENT_SOCKET_WARDEN";
/// Names a program to start as the warden, in place of our own.
const HELPER: &str = "AGENT_SOCKET_HELPER";

const WARDEN_FAILED: i32 = 2;

before_main!(DIVERT, divert);

/// Runs at every start of the program. With the marker set, it never returns.
extern "C" fn divert() {
    let Some(marker) = env::var_os(MARKER) else {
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

/// The program to start as the warden: our own, if running it again would reach [`divert`].
pub(crate) fn warden_program() -> Result<PathBuf> {
    if is_privileged_exec() {
        return Err(Error::invalid(
            "a set-user-id program, or one with file capabilities, cannot start a sandbox",
        ));
    }
    if let Some(helper) = env::var_os(HELPER) {
        return Ok(helper.into());
    }

    // Without the hook, a second copy would run the embedding program's `main`.
    if !hook_is_in_executable()? {
        let cause = "agent-socket is in a shared library, or its program was started through ld.so";
        let help =
            "set AGENT_SOCKET_HELPER to the path of the agent-socket command of the same version";
        return Err(Error::invalid(cause).help(help));
    }
    Ok("/proc/self/exe".into())
}

fn hook_is_in_executable() -> Result<bool> {
    let stat = ProcStat::read("self").context("cannot read /proc/self/stat")?;
    // Reading the static itself also keeps the linker from leaving it out.
    let hook = *black_box(&DIVERT) as usize;
    Ok(stat.code().is_some_and(|code| code.contains(&hook)))
}
