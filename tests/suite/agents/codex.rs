//! Codex gets its prompt only in the conversation and the environment that we asked for.

use super::mock::{run_acp, run_codex};
use crate::common::{Place, assert_has, stderr, stdout};
use serde_json::json;
use std::process::Output;

#[track_caller]
fn assert_answered(output: &Output) {
    assert_eq!(stdout(output), "the answer\n", "{}", stderr(output));
    assert_eq!(output.status.code(), Some(0));
}

#[track_caller]
fn assert_stopped_before_the_turn(output: &Output, reason: &str) {
    assert_has(stderr(output), reason);
    assert_eq!(stdout(output), "");
    assert_eq!(output.status.code(), Some(2));
}

#[test]
fn a_start_is_tried_again_while_codex_is_overloaded() {
    let mut place = Place::new();
    place.env = vec![("FAULT", "overloaded".into())];

    let output = run_codex(&place, &["--trace", "../trace"]);

    assert_answered(&output);
    assert_eq!(place.read("trace").matches("Server overloaded").count(), 2);
}

#[test]
fn codex_is_stopped_when_it_has_another_environment() {
    let start: &[&str] = &[];
    let resume: &[&str] = &["--resume", "t"];

    for flags in [start, resume] {
        let mut place = Place::new();
        assert_answered(&run_codex(&place, flags));

        place.env = vec![("FAULT", "local".into())];
        let output = run_codex(&place, flags);
        assert_stopped_before_the_turn(&output, "could run commands outside the sandbox");
    }
}

#[test]
fn codex_is_stopped_when_it_resumes_another_conversation() {
    let place = Place::new();

    // The mock always opens the conversation `t`.
    let output = run_codex(&place, &["--resume", "other"]);
    assert_stopped_before_the_turn(&output, "did not open the conversation that was asked for");

    assert_answered(&run_codex(&place, &["--resume", "t"]));
}

#[test]
fn no_thread_is_opened_unless_codex_distrusts_the_workspace() {
    for (fault, reason) in [
        ("trusting", r#"its trust level is "trusted""#),
        ("obeying", "Codex has loaded"),
    ] {
        let mut place = Place::new();
        place.env = vec![("FAULT", fault.into())];

        let output = run_codex(&place, &["--trace", "../trace"]);
        assert_stopped_before_the_turn(&output, reason);
        assert!(!place.read("trace").contains("thread/start"));

        place.env.clear();
        assert_answered(&run_codex(&place, &["--trace", "../trace"]));
        assert_has(place.read("trace"), "thread/start");
    }
}

#[test]
fn a_goal_is_cleared_before_a_resume() {
    let place = Place::new();
    assert_answered(&run_codex(
        &place,
        &["--resume", "t", "--trace", "../trace"],
    ));

    let trace = place.read("trace");
    let (before, _) = trace.split_once("thread/resume").unwrap();
    assert_has(before, "thread/goal/clear");
}

#[test]
fn a_fork_must_be_a_new_conversation_and_the_journal_names_its_origin() {
    let place = Place::new();

    let output = run_codex(&place, &["--fork", "t"]);
    assert_stopped_before_the_turn(&output, "did not open the conversation that was asked for");

    let output = run_codex(&place, &["--fork", "old", "--resume", "t"]);
    assert_has(stderr(&output), "exclude each other");
    assert_eq!(output.status.code(), Some(1));

    let output = run_acp(&place, json!({}), &["-p", "end_turn", "--fork", "old"]);
    assert_stopped_before_the_turn(&output, "this agent cannot fork");

    assert_answered(&run_codex(
        &place,
        &["--fork", "old", "--journal", "../journal"],
    ));
    assert_eq!(place.column("conversation", "from"), ["old"]);
}
