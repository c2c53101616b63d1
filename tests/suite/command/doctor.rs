//! What `doctor` reports, and what is said of a machine that lacks something.

use crate::common::{Place, assert_has, machine_has, program, stderr, stdout, works};
use agent_socket::Isolation;
use serde_json::json;
use std::process::Output;

/// Runs its arguments with every Python covered up, in a mount namespace of their own.
const WITHOUT_PYTHON: &str = r#"
for python in /usr/bin/python3*; do
    mount --bind /dev/null "$python"
done
exec "$@"
"#;

/// The report, without the padding between its columns.
fn report(output: &Output) -> String {
    let text = stdout(output);
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ")
}

#[test]
fn doctor_reports_each_promise_and_the_worst_case() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    let limits = json!({"memoryMiB": 100, "processes": 10, "tmpMiB": 24});
    let config = place.config(json!({"limits": limits}));

    let output = place.run(&["doctor", "--config", &config]);

    let report = report(&output);
    assert!(output.status.success(), "{report}");
    assert!(!report.contains("FAILED"), "{report}");
    assert_has(&report, "isolation full");
    assert_has(&report, "seccomp enforced");
    assert_has(&report, "ptys works");
    assert_has(&report, "loopback works");
    assert_has(&report, "visible /");
    assert_has(&report, "at most 1024 MiB");
}

#[test]
fn a_missing_python_is_warned_of_and_fails_the_doctor() {
    const ADVICE: &str = "name it with --python";
    let can_hide_python = works(Isolation::Full) && program("unshare").is_some();
    if !machine_has("full isolation and unshare", can_hide_python) {
        return;
    }
    let mut place = Place::new();
    assert!(!stderr(&place.run(&["exec", "--", "true"])).contains(ADVICE));

    let script = place.script("without-python", WITHOUT_PYTHON);
    place.wrapper = Some(format!("exec unshare -Urm {} \"$@\"", script.display()));
    assert_has(stderr(&place.run(&["exec", "--", "true"])), ADVICE);

    let output = place.run(&["doctor"]);
    assert_has(report(&output), "python FAILED");
    assert_eq!(output.status.code(), Some(2));
}
