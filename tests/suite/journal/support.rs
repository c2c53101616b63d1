//! Writes the file `journal` of a `Place`, and runs `log` on it.

use crate::common::{Place, stderr, stdout};
use agent_socket::{Call, Host, HostBuilder, Tool};
use serde_json::Value;
use std::time::Duration;

/// The stdout of a `log` that must succeed.
#[track_caller]
pub fn log(place: &Place, flags: &[&str]) -> String {
    let mut command = place.command(&["log", "../journal"]);
    let output = command.args(flags).output().unwrap();

    assert!(output.status.success(), "{}", stderr(&output));
    stdout(&output)
}

/// The warnings and errors of `log`.
pub fn log_complaints(place: &Place) -> String {
    stderr(&place.run(&["log", "../journal"]))
}

/// Blanks at both ends, which are part of a key.
pub const KEY: &[u8; 32] = b" 23456789 123456789 123456789 1\n";

/// A host that starts no process.
pub fn tools_only() -> HostBuilder {
    let echo = Tool::new("t", "echo", |input: Value, _: &Call| Ok(input));
    Host::builder().tool(echo)
}

/// Appends a run with these notes to the file `journal`, and returns its head.
pub fn write_run(place: &Place, builder: HostBuilder, notes: &[&str]) -> String {
    let host = builder.journal(place.path("journal")).build().unwrap();
    for note in notes {
        host.note(*note).unwrap();
    }
    host.shutdown(Duration::ZERO).unwrap();
    host.status().head().unwrap().into()
}

/// The stderr of a `log --verify` that must exit with this code, and print no head.
#[track_caller]
pub fn failed_verify(place: &Place, flags: &[&str], code: i32) -> String {
    let mut command = place.command(&["log", "../journal", "--verify"]);
    let output = command.args(flags).output().unwrap();

    assert_eq!(output.status.code(), Some(code), "{}", stderr(&output));
    assert_eq!(stdout(&output), "");
    stderr(&output)
}
