//! What `doctor` reports, and what is said of a machine that lacks something.

use crate::common::{Place, assert_has, is_root, machine_has, program, stderr, stdout, works};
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
    assert_has(&report, "totals NOT bounded");
}

#[test]
fn a_missing_python_is_warned_of_and_fails_the_doctor() {
    const ADVICE: &str = "name it with --python";
    let can_hide_python = works(Isolation::Full) && program("unshare").is_some();
    if !machine_has("full isolation and unshare", can_hide_python) {
        return;
    }
    let mut place = Place::new();
    assert!(!stderr(&place.run(&["run", "--", "true"])).contains(ADVICE));

    let script = place.script("without-python", WITHOUT_PYTHON);
    place.wrapper = Some(format!("exec unshare -Urm {} \"$@\"", script.display()));
    assert_has(stderr(&place.run(&["run", "--", "true"])), ADVICE);

    let output = place.run(&["doctor"]);
    assert_has(report(&output), "python FAILED");
    assert_eq!(output.status.code(), Some(2));
}

#[test]
fn a_journal_that_cannot_be_opened_fails_the_doctor() {
    let place = Place::new();
    let examine = |journal: &str| {
        let config = place.config(json!({"journal": journal}));
        place.run(&["doctor", "--config", &config])
    };

    for (journal, cause) in [("nodir/j", "No such file"), ("ws", "not a regular file")] {
        let output = examine(journal);
        assert_has(report(&output), "journal FAILED");
        assert_has(report(&output), cause);
        assert_eq!(output.status.code(), Some(2));
    }

    assert!(examine("journal").status.success());
    assert!(!place.path("journal").exists());

    place.write("journal", "");
    assert!(examine("journal").status.success());
    assert_eq!(place.read("journal"), "");
}

#[test]
fn doctor_gives_no_size_for_temporary_files_that_have_no_bound() {
    if !machine_has("Landlock", works(Isolation::Landlock)) {
        return;
    }
    let place = Place::new();
    let mut cases = vec![json!({})];
    // Under Landlock, a limit on root's processes is refused.
    if !is_root() {
        cases.push(json!({"memoryMiB": 100, "processes": 100}));
    }

    for limits in cases {
        let config = place.config(json!({"isolation": "landlock", "limits": limits}));
        let report = report(&place.run(&["doctor", "--config", &config]));

        assert_has(&report, "no bound on temporary files");
        assert!(!report.contains("MiB of temporary files"), "{report}");
    }
}

#[test]
fn doctor_lists_the_paths_to_hide_that_do_not_exist() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    let config = place.config(json!({"hide": [".evn"]}));
    let examine = || report(&place.run(&["doctor", "--config", &config]));

    let path = place.path("ws/.evn");
    assert_has(examine(), &format!("not there yet {}", path.display()));

    place.write("ws/.evn", "");
    assert!(!examine().contains("not there yet"));
}

#[test]
fn advice_on_namespaces_is_given_only_when_the_machine_lacks_them() {
    const ADVICE: &str = "To allow full isolation";
    let can_run = works(Isolation::Full) && program("unshare").is_some();
    if !machine_has("full isolation and unshare", can_run) {
        return;
    }
    let mut place = Place::new();

    let config = place.config(json!({"workspace": "full isolation needs"}));
    let output = place.run(&["doctor", "--config", &config]);
    assert_has(stderr(&output), "full isolation needs");
    assert!(!stdout(&output).contains(ADVICE));

    // A user that has no mapping cannot make another user namespace.
    place.wrapper = Some(r#"exec unshare --user "$@""#.into());
    for isolation in ["full", "auto"] {
        let config = place.config(json!({"isolation": isolation, "network": "off"}));
        let output = place.run(&["doctor", "--config", &config]);
        assert_has(report(&output), "isolation FAILED");
        assert_has(stdout(&output), ADVICE);
    }
}
