//! What an ACP agent asks leave for meets the rules, in whatever shape it is described.

use super::mock::{answer_of, scripted};
use crate::common::{
    Place, assert_has, machine_has, program, stderr, stdout, stdout_of, until, works,
};
use agent_socket::Isolation;
use serde_json::{Value, json};
use std::fs;
use std::process::{Child, Command, Stdio};

const ALLOWED: &str = "allow_once";
const REJECTED: &str = "reject_once";

fn denying(on: &str, pattern: &str) -> Value {
    json!({"rules": [{"on": on, "match": pattern, "then": "deny"}]})
}

#[track_caller]
fn choice(config: Value, call: &Value) -> String {
    answer_of(&Place::new(), config, json!({"steps": [["ask", call]]}))
}

/// The control is a rule of the same kind about something else.
#[track_caller]
fn assert_meets_rule(on: &str, pattern: &str, call: Value) {
    assert_eq!(choice(denying(on, pattern), &call), REJECTED, "{call}");
    assert_eq!(choice(denying(on, "unrelated"), &call), ALLOWED, "{call}");
}

fn edit_of(paths: impl IntoIterator<Item = String>) -> Value {
    let locations: Vec<_> = paths
        .into_iter()
        .map(|path| json!({"path": path}))
        .collect();
    json!({"kind": "edit", "locations": locations})
}

fn start(place: &Place, config: Value, script: Value) -> Child {
    let mut command = scripted(place, config, script, &["--quiet"]);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().unwrap()
}

#[test]
fn a_command_meets_the_shell_rules_in_every_shape() {
    let inputs = [
        json!({"command": ["bash", "-lc", "git push"]}),
        json!({"command": ["env", "A=1", "/bin/bash", "-e", "-c", "ls; git push", "name"]}),
        json!({"command": ["git push"]}),
        json!({"command": "git", "args": ["push"]}),
        json!({"command": "sh", "args": ["-c", "git push"]}),
        json!({"cmd": "git push"}),
    ];

    for input in inputs {
        let call = json!({"kind": "execute", "rawInput": input});
        assert_meets_rule("shell", "git push*", call);
    }
}

#[test]
fn the_file_of_a_diff_meets_the_write_rules_with_or_without_locations() {
    let diff = json!([{"type": "diff", "path": "b.lock", "newText": ""}]);
    let mut call = json!({"kind": "edit", "content": diff});
    assert_meets_rule("write", "*.lock", call.clone());

    call["locations"] = json!([{"path": "a.txt"}]);
    assert_meets_rule("write", "*.lock", call);
}

#[test]
fn a_call_without_a_kind_meets_the_tool_rules() {
    assert_meets_rule("tool", "agent.deploy", json!({"title": "deploy"}));
}

#[test]
fn a_read_stays_a_read_when_its_question_has_the_kind_other() {
    let script = json!({"steps": [
        ["announce", {"kind": "read", "title": "read"}],
        ["ask", {"kind": "other", "locations": [{"path": "/elsewhere/a.key"}]}],
    ]});

    for (on, expected) in [("read", REJECTED), ("write", ALLOWED)] {
        let place = Place::new();
        let answer = answer_of(&place, denying(on, "*.key"), script.clone());

        assert_eq!(answer, expected);
        assert_eq!(place.column("call", "op"), ["read"]);
    }
}

#[test]
fn what_was_admitted_beside_a_refusal_is_journalled_as_denied() {
    let place = Place::new();
    let call = edit_of(["a.txt".into(), "b.lock".into()]);
    let script = json!({"steps": [["ask", call]]});

    assert_eq!(
        answer_of(&place, denying("write", "*.lock"), script),
        REJECTED
    );
    assert_eq!(place.column("call", "decision"), ["allow", "deny"]);
    assert_eq!(place.column("end", "outcome"), ["denied", "denied"]);
}

#[test]
fn a_call_that_can_only_be_allowed_for_good_is_journalled_as_denied() {
    for (option, answer, outcome) in [
        ("allow_always", "cancelled", "denied"),
        (ALLOWED, ALLOWED, "unknown"),
    ] {
        let place = Place::new();
        let script = json!({"steps": [["ask", {"title": "t", "options": [option]}]]});

        assert_eq!(answer_of(&place, json!({}), script), answer);
        assert_eq!(place.column("end", "outcome"), [outcome]);
    }
}

#[test]
fn an_edit_of_2000_files_holds_few_descriptors_and_each_file_meets_the_rules() {
    let call = edit_of((1..=2000).map(|number| format!("{number}.txt")));
    let place = Place::new();
    let script = json!({"steps": [["ask", call], ["wait_for_file", "counted"]]});
    let host = start(&place, denying("write", "*.lock"), script);

    until("it is answered", || place.path("ws/choice").exists());
    let descriptors = fs::read_dir(format!("/proc/{}/fd", host.id())).unwrap();
    let count = descriptors.count();
    place.write("ws/counted", "");

    assert_eq!(stdout(&host.wait_with_output().unwrap()).trim(), ALLOWED);
    assert!(count < 100, "{count} descriptors");
    assert_eq!(place.records("call").len(), 2000);

    assert_eq!(choice(denying("write", "2000.txt"), &call), REJECTED);
}

/// Approves the one call, after `before_approval` has had the host's pid. Returns the exit code.
fn approve(place: &Place, before_approval: impl FnOnce(u32)) -> Option<i32> {
    let config = json!({
        "control": "control",
        "rules": [{"on": "tool", "match": "*", "then": "ask"}],
    });
    let script = json!({"steps": [["ask", {"kind": "other", "title": "t"}]]});
    let host = start(place, config, script);
    let ctl = |args: &[&str]| place.run(&[&["ctl", "--control", "../control"], args].concat());

    until("it is pending", || {
        stdout(&ctl(&["pending"])).contains("agent.t")
    });
    before_approval(host.id());
    ctl(&["approve", "1"]);

    host.wait_with_output().unwrap().status.code()
}

#[test]
fn an_approval_that_cannot_be_recorded_gives_no_leave() {
    if !machine_has("prlimit", program("prlimit").is_some()) {
        return;
    }

    let place = Place::new();
    assert_eq!(approve(&place, |_| {}), Some(0));
    assert_eq!(place.read("ws/choice"), ALLOWED);

    let place = Place::new();
    let code = approve(&place, |host| {
        let mut forbid_growth = Command::new("prlimit");
        stdout_of(forbid_growth.args(["--fsize=1", "--pid", &host.to_string()]));
    });

    assert_ne!(code, Some(0));
    assert!(place.records("approval").is_empty());
    assert_eq!(place.read("ws/choice"), "cancelled");
}

#[test]
fn a_program_that_is_only_named_like_a_shell_meets_the_rules_itself() {
    let call = json!({"kind": "execute", "rawInput": {"command": ["./mine/sh", "-c", "ls"]}});
    assert_meets_rule("shell", "./mine/*", call);
}

#[test]
fn ever_new_questions_under_one_id_fail_the_turn() {
    // Each of these counts as 62 actions, which spares the test thousands of calls.
    let question = |number: usize| {
        let line = format!("{number}{}", "x".repeat(250_000));
        json!(["ask", {"kind": "execute", "rawInput": {"command": line}}])
    };
    let run = |steps: Vec<Value>| {
        let place = Place::new();
        let host = start(&place, json!({}), json!({"steps": steps}));
        (
            host.wait_with_output().unwrap(),
            place.records("call").len(),
        )
    };

    let (output, calls) = run((0..140).map(question).collect());
    assert_has(stderr(&output), "more than 8192 actions open");
    assert_eq!(calls, 132);

    let (output, calls) = run(vec![question(0); 3]);
    assert!(output.status.success(), "{}", stderr(&output));
    assert_eq!(calls, 1);
}

#[test]
fn the_first_paths_of_an_unasked_call_are_recorded_and_the_rest_are_counted() {
    let mut call = edit_of((1..=4096).map(|number| format!("{number}.txt")));
    call["status"] = json!("completed");
    let place = Place::new();

    answer_of(&place, json!({}), json!({"steps": [["announce", call]]}));

    let records = place.records("observed");
    assert_eq!(records.len(), 11);
    assert_has(&records[9]["target"], "/10.txt");
    assert_eq!(records[9].get("count"), None);
    assert_eq!(records[10]["count"], 4086);
}

/// Starts an agent that takes these steps and then shows `.env`, which is hidden, and `notes`.
fn start_with_hidden_file(place: &Place, mut config: Value, mut steps: Vec<Value>) -> Child {
    place.write("ws/notes", "at first");
    config["hide"] = json!([place.write("ws/.env", "at first")]);

    steps.push(json!(["show_file", ".env"]));
    steps.push(json!(["show_file", "notes"]));
    start(place, config, json!({"steps": steps}))
}

/// As an editor does, which takes the guard off the hidden one.
fn save_both_files(place: &Place) {
    for name in ["ws/.env", "ws/notes"] {
        let draft = place.write("ws/draft", "saved");
        fs::rename(draft, place.path(name)).unwrap();
    }
}

#[track_caller]
fn assert_only_the_notes_were_shown(host: Child) {
    let output = host.wait_with_output().unwrap();
    assert_has(stdout(&output), "allow_once .env= notes=saved");
}

#[test]
fn a_hidden_file_that_is_saved_during_an_approval_stays_hidden() {
    if !works(Isolation::Full) {
        return;
    }
    let place = Place::new();
    let config = json!({
        "control": "control",
        "rules": [{"on": "tool", "match": "*", "then": "ask"}],
    });
    let host = start_with_hidden_file(&place, config, vec![json!(["ask", {"title": "t"}])]);
    let ctl = |args: &[&str]| place.run(&[&["ctl", "--control", "../control"], args].concat());

    until("it is pending", || {
        stdout(&ctl(&["pending"])).contains("agent.t")
    });
    save_both_files(&place);
    ctl(&["approve", "1"]);

    assert_only_the_notes_were_shown(host);
}

#[test]
fn a_hidden_file_that_is_saved_before_a_repeated_question_stays_hidden() {
    if !works(Isolation::Full) {
        return;
    }
    let place = Place::new();
    let question = json!(["ask", {"title": "t"}]);
    let steps = vec![question.clone(), json!(["wait_for_file", "go"]), question];
    let host = start_with_hidden_file(&place, json!({}), steps);

    until("it is answered", || place.path("ws/choice").exists());
    save_both_files(&place);
    place.write("ws/go", "");

    assert_only_the_notes_were_shown(host);
    assert_eq!(place.records("call").len(), 1);
}
