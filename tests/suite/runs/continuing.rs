//! `--continue`.

use super::support::*;
use crate::common::*;
use agent_socket::Isolation;
use serde_json::{Value, json};
use std::process::Output;

const NONE: &str = "there is no conversation with agent to continue in this workspace";

#[track_caller]
fn begin(place: &Place, id: &str, config: Value, flags: &[&str]) {
    place.write("ws/next-id", id);
    let flags = [flags, &["-p", "go"]].concat();
    assert_eq!(stdout_of(&mut acp(place, config, &flags)), "new\n");
}

fn go_on(place: &Place, config: Value, flags: &[&str]) -> Output {
    let flags = [flags, &["--continue", "-p", "go"]].concat();
    acp(place, config, &flags).output().unwrap()
}

/// `run` with a mock of Vibe that exports this id. Gives what the mock was started with too.
fn vibe(place: &Place, flags: &[&str], id: &str, more: &[&str]) -> (Output, Value) {
    let line = format!(
        "exec {} {} \"$@\"",
        python(),
        fixture("scripted_vibe.py").display()
    );
    let prompt = json!({"export": {"session_id": id}}).to_string();
    place.write("ws/started", "null");

    let mut command = place.command(&["run", "--config", &place.config(json!({}))]);
    command
        .args(flags)
        .arg("--")
        .arg(place.script("bin/vibe", &line));
    let output = command.args(["-p", &prompt]).args(more).output().unwrap();
    (
        output,
        serde_json::from_str(&place.read("ws/started")).unwrap(),
    )
}

#[test]
fn it_takes_the_latest_conversation_of_this_agent_in_this_workspace() {
    let place = Place::new();
    assert_has(refused(go_on(&place, json!({}), &[]), 1), NONE);

    begin(&place, "older", json!({}), &[]);
    begin(&place, "wanted", json!({}), &[]);
    place.write("ws/next-id", "of-another-agent");
    stdout_of(&mut acp_named(&place, "other", json!({}), &["-p", "go"]));
    place.write("beside/next-id", "of-another-workspace");
    begin(
        &place,
        "",
        json!({"workspace": "beside", "read": ["ws"]}),
        &[],
    );

    for _ in 0..2 {
        assert_eq!(stdout(&go_on(&place, json!({}), &[])), "loaded wanted\n");
    }
}

#[test]
fn a_conversation_belongs_to_its_state_folder_and_its_stage() {
    let mut settings = vec![(["--state", "../state"], "had its state in")];
    if machine_has("full isolation", works(Isolation::Full)) {
        settings.push((["--stage", "fix"], "had --stage fix"));
    }

    for (flags, hint) in settings {
        let place = Place::new();
        begin(&place, "apart", json!({}), &flags);
        let said = refused(go_on(&place, json!({}), &[]), 1);
        assert_has(&said, NONE);
        assert_has(&said, hint);

        begin(&place, "plain", json!({}), &[]);
        let output = go_on(&place, json!({}), &flags);
        assert_eq!(stdout(&output), "loaded apart\n");
        assert_has(stderr(&output), "warning: this continues the run");
    }
}

#[test]
fn an_open_conversation_is_refused_and_that_of_a_killed_host_is_continued() {
    let place = Place::new();
    let live = Live::kept(&place, json!({}), "talk");
    printed(&place, &["ctl", "prompt", "--wait", "go"]);
    until("the turn is noted", || {
        place
            .read(&format!("{STORE}/talk/run.json"))
            .contains(r#""prompted":true"#)
    });

    let said = refused(go_on(&place, json!({}), &[]), 1);
    assert_has(said, "still open, in the run talk");

    drop(live);
    assert_eq!(stdout(&go_on(&place, json!({}), &[])), "loaded first\n");
}

#[test]
fn a_conversation_without_a_turn_is_passed_over() {
    let place = Place::new();
    begin(&place, "wanted", json!({}), &[]);
    place.write("ws/next-id", "empty");
    Live::kept(&place, json!({}), "talk").stop();

    assert_eq!(listed(&place, "conversation"), ["empty", "wanted"]);
    assert_eq!(stdout(&go_on(&place, json!({}), &[])), "loaded wanted\n");
}

#[test]
fn it_excludes_every_other_choice_of_a_conversation() {
    let place = Place::new();
    begin(&place, "there", json!({}), &[]);

    for flag in ["--resume", "--fork"] {
        let said = refused(go_on(&place, json!({}), &[flag, "x"]), 1);
        assert_has(said, &format!("--continue excludes {flag}"));
    }
    let editor = acp(&place, json!({}), &["--editor", "--continue"]).output();
    assert_has(refused(editor.unwrap(), 1), "--editor excludes --continue");
    let (output, _) = vibe(&place, &["--continue"], "x", &["--resume=x"]);
    assert_has(refused(output, 1), "--continue excludes --resume");

    let said = refused(go_on(&place, json!({"keepRuns": 0}), &[]), 1);
    assert_has(said, "\"keepRuns\" is 0");
}

#[test]
fn vibe_is_resumed_by_the_id_in_its_export() {
    let place = Place::new();
    assert_eq!(vibe(&place, &[], "one", &[]).1["resume"], Value::Null);

    place.write("out/file", "");
    let (_, started) = vibe(&place, &["--continue"], "two", &["--output-dir", "../out"]);
    assert_eq!(started["resume"], "one");
    assert_eq!(started["output_dir"], "../out");

    // Commands could have written this one.
    if best_tier() != Isolation::None {
        succeeded(vibe(&place, &[], "planted", &["--output-dir", "."]).0);
    }
    assert_eq!(vibe(&place, &["--continue"], "", &[]).1["resume"], "two");
}

#[test]
fn vibes_older_conversation_never_passes_for_one_that_has_no_id() {
    let place = Place::new();
    succeeded(vibe(&place, &[], "older", &[]).0);
    let refusal = || refused(vibe(&place, &["--continue"], "x", &[]).0, 1);

    let line = format!(
        "touch began; until test -e go; do sleep 0.02; done; {}; while sleep 1; do :; done",
        calling("true")
    );
    let other_vibe = place.path("other/vibe");
    place.outside("mkdir ../other; ln -s /bin/sh ../other/vibe");
    let config = place.config(json!({}));
    let mut command = place.command(&["run", "--config", &config, "--run-id", "b", "--"]);
    command.arg(other_vibe).args(["-c", &line, BIN, "{socket}"]);

    let live = Live::once(&place, command, || place.path("ws/began").exists());
    assert_has(refusal(), "still open, in the run b");

    place.write("ws/go", "");
    until("its call is noted", || {
        let described = place.read(&format!("{STORE}/b/run.json"));
        described.contains(r#""prompted":true"#)
    });
    drop(live);

    let said = refusal();
    assert_has(&said, "the run b, left no id");
    assert_has(&said, "--resume older");
}

#[test]
fn an_id_never_becomes_an_option_or_commands_the_terminal() {
    for id in ["--workdir=/", "a\u{1b}[2J"] {
        let place = Place::new();
        succeeded(vibe(&place, &[], id, &[]).0);

        let (output, started) = vibe(&place, &["--continue"], "x", &[]);

        let said = refused(output, 1);
        assert_has(&said, "which is no conversation's id");
        assert!(!said.contains('\u{1b}'));
        assert_eq!(started, Value::Null);
    }
}

#[test]
fn the_stage_of_a_run_that_left_no_id_is_not_suggested() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    let line = calling("true");
    place.outside("mkdir ../other; ln -s /bin/sh ../other/vibe");
    let config = place.config(json!({}));
    let mut command = place.command(&["run", "--config", &config, "--stage", "fix", "--"]);
    command.arg(place.path("other/vibe"));
    succeeded(
        command
            .args(["-c", &line, BIN, "{socket}"])
            .output()
            .unwrap(),
    );

    let refusal = |flags| refused(vibe(&place, flags, "x", &[]).0, 1);
    assert_has(refusal(&["--continue", "--stage", "fix"]), "left no id");
    assert_has(
        refusal(&["--continue"]),
        "leave out --continue, to begin one",
    );
}
