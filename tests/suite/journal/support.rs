//! Runs `log` on the file `journal` of a `Place`.

use crate::common::{Place, stderr, stdout};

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
