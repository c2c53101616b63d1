//! `log --call`, and `log --report --json`.

use crate::common::*;
use serde_json::{Value, json};

fn exec(place: &Place, id: &str, mut config: Value, line: &str) {
    config["journal"] = json!("journal");
    let config = place.config(config);
    place.run(&[
        "exec", "--config", &config, "--run-id", id, "--", "sh", "-c", line,
    ]);
}

#[track_caller]
fn log(place: &Place, flags: &[&str]) -> String {
    stdout_of(place.command(&["log", "../journal"]).args(flags))
}

#[track_caller]
fn refusal(place: &Place, flags: &[&str]) -> String {
    let output = place.run(&[&["log", "../journal"], flags].concat());
    assert_eq!(
        (output.status.code(), stdout(&output)),
        (Some(1), String::new())
    );
    stderr(&output)
}

#[track_caller]
fn report(place: &Place, flags: &[&str]) -> Value {
    serde_json::from_str(&log(place, &[&["--report", "--json"], flags].concat())).unwrap()
}

#[test]
fn a_call_is_shown_whole_and_inert() {
    let place = Place::new();
    place.outside("mkdir sub");
    let mut server = place.serve(json!({"journal": "journal", "journalContents": true}));
    let long = "x".repeat(5000);
    let command = format!("seq 2 # {long}\nprintf '\\033c' >&2\nexit 3");
    server
        .call("sandbox/execute", json!({"command": command, "cwd": "sub"}))
        .unwrap();
    server.stop();

    let shown = log(&place, &["--call", "1"]);

    assert_has(
        &shown,
        &format!("/ws/sub\n command | seq 2 # {long}\n         | printf"),
    );
    assert_has(
        &shown,
        "         | exit 3\ndecision   allow\n outcome   failed, exit 3\n",
    );
    assert_has(&shown, " ms of CPU");
    assert!(
        shown.ends_with("  stdout | 1\n         | 2\n  stderr | \\u{1b}c\n"),
        "{shown}"
    );
}

#[test]
fn what_was_not_kept_is_named_with_its_key() {
    let place = Place::new();
    exec(&place, "a", json!({}), "echo hi");
    let shown = log(&place, &["--call", "1"]);
    assert_has(
        &shown,
        "output   not kept; \"journalContents\": true would keep it",
    );
    assert_has(
        &shown,
        &format!("folder | {}\n", place.workspace().display()),
    );

    exec(
        &place,
        "b",
        json!({"rules": [{"on": "shell", "then": "ask"}]}),
        "echo hi",
    );
    let shown = log(&place, &["--call", "1"]);
    assert_has(
        &shown,
        "decision   ask\napproval   not approved (nobody)\n outcome   denied\n",
    );
    assert_has(&shown, "output   none");
}

#[test]
fn the_last_run_is_taken_unless_another_is_named() {
    let place = Place::new();
    for id in ["fix-1", "fix", "fix-2", "other"] {
        exec(&place, id, json!({}), &format!("true {id}."));
    }

    assert_has(log(&place, &["--call", "1"]), "true other.");
    for (named, id) in [("fix", "fix"), ("fix-1", "fix-1"), ("o", "other")] {
        assert_has(
            log(&place, &["--call", "1", "--run", named]),
            &format!("true {id}."),
        );
    }
    assert_has(
        refusal(&place, &["--call", "1", "--run", "fix-"]),
        "several runs",
    );
    assert_has(
        refusal(&place, &["--call", "1", "--run", "z"]),
        "no run in the journal",
    );
}

#[test]
fn a_call_that_is_missing_or_badly_asked_for_is_an_error() {
    let place = Place::new();
    exec(&place, "a", json!({}), "true");

    let missing = refusal(&place, &["--call", "2"]);
    assert_has(&missing, "the run a has no call 2");
    assert_has(&missing, "its last is 1");
    assert_has(refusal(&place, &["--call", "x"]), "--call");
    assert_has(
        refusal(&place, &["--call", "1", "--json"]),
        "does not go with --json",
    );
}

#[test]
fn the_report_as_json_has_each_runs_settings_events_and_totals() {
    let place = Place::new();
    let line = format!("echo \u{202e}; exit 3 # {}", "x".repeat(3000));
    exec(&place, "a", json!({"journalContents": true}), &line);
    exec(
        &place,
        "b",
        json!({"rules": [{"on": "shell", "then": "deny"}]}),
        "true",
    );

    assert!(!log(&place, &["--report", "--json"]).contains('\u{202e}'));
    let report = report(&place, &[]);
    let [first, second] = report["runs"].as_array().unwrap().as_slice() else {
        panic!("{report}");
    };

    assert_eq!(first["run"], "a");
    assert_eq!(first["outcome"], "failed");
    assert_eq!(first["settings"]["workspace"], json!(place.workspace()));
    assert!(first["usage"]["cpuMs"].is_u64());

    let call = &first["events"][0];
    assert_eq!(
        [&call["type"], &call["op"], &call["outcome"]],
        ["call", "shell", "failed"]
    );
    assert_eq!(call["exitCode"], 3);
    assert_eq!(call["target"].as_str().unwrap().chars().count(), 2000);
    assert_eq!(call["targetBytes"], line.len() + "sh -c ''".len());
    assert_eq!(call["output"], Value::Null);

    assert_eq!(
        [&first["totals"]["failed"], &first["totals"]["denied"]],
        [1, 0]
    );
    assert_eq!(
        [&second["totals"]["failed"], &second["totals"]["denied"]],
        [0, 1]
    );
}

#[test]
fn the_report_is_one_json_document_wherever_the_journal_begins_or_ends() {
    let place = Place::new();
    let released = std::fs::read_to_string(fixture("journal-v1.jsonl")).unwrap();
    let records: Vec<_> = released.split_inclusive('\n').collect();

    for count in 0..=records.len() {
        place.write("journal", records[..count].concat());
        let runs = report(&place, &[])["runs"].take();
        assert_eq!(runs.as_array().unwrap().len(), place.records("start").len());

        let events = runs
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|run| run["events"].as_array().unwrap());
        let calls = events.filter(|event| event["type"] == "call" && event["outcome"].is_string());
        assert_eq!(
            calls.count(),
            place
                .column("call", "op")
                .iter()
                .filter(|op| *op != "housekeeping")
                .count()
        );

        assert_eq!(
            report(&place, &["--after", &(count / 2).to_string()])["v"],
            1
        );
    }
    assert_has(
        refusal(&place, &["--report", "--json", "--follow"]),
        "--follow",
    );
}
