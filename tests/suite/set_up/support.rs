use crate::common::{Place, assert_has, machine_has, stderr, stdout, works};
use agent_socket::Isolation;
use std::process::Output;

pub const DEFAULT_FILE: &str = "home/.config/agent-socket/config.json";
pub const DENIED: &str = "Permission denied";
pub const READ_ONLY: &str = "Read-only file system";
pub const BUSY: &str = "Device or resource busy";

#[must_use]
pub fn has_full_isolation() -> bool {
    machine_has("full isolation", works(Isolation::Full))
}

/// Runs a shell line under `exec`, with these flags.
pub fn exec(place: &Place, flags: &[&str], line: &str) -> Output {
    let mut command = place.command(&["exec"]);
    command.args(flags).args(["--", "sh", "-ec", line]);
    command.output().unwrap()
}

/// What a line that must succeed has printed, without the last line break.
#[track_caller]
pub fn printed(place: &Place, flags: &[&str], line: &str) -> String {
    let output = exec(place, flags, line);
    assert!(output.status.success(), "{line}: {}", stderr(&output));
    stdout(&output).trim_end().into()
}

#[track_caller]
pub fn assert_fails(place: &Place, flags: &[&str], line: &str, reason: &str) {
    let output = exec(place, flags, line);
    assert!(!output.status.success(), "{line} has worked");
    assert_has(stderr(&output), reason);
}

/// Makes a repository in the folder, with all that is there as its first commit.
pub fn commit_all(place: &Place, folder: &str) {
    place.outside(&format!(
        "git config --global user.name A; git config --global user.email a@example.org
         cd ../{folder}; git init -q; touch file; git add .; git commit -qm first"
    ));
}
