//! Opening a file that is in use, was cut short, or is no journal.

use super::support::{log, log_complaints};
use crate::common::{Place, assert_has, fixture, until};
use agent_socket::{Call, Host, Tool};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use std::fs;

fn journalled() -> Value {
    json!({"journal": "journal"})
}

#[track_caller]
fn assert_numbered_without_gaps(place: &Place) {
    let records = place.records("");
    assert!(!records.is_empty());

    for (index, record) in records.iter().enumerate() {
        assert_eq!(record["seq"], index + 1);
    }
}

#[track_caller]
fn assert_refused_and_left_alone(text: &str, cause: &str) {
    let place = Place::new();
    place.write("journal", text);

    assert_has(place.refusal(journalled()), cause);
    assert_has(log_complaints(&place), cause);
    assert_eq!(place.read("journal"), text);

    // The control: an empty file at the same path is taken.
    place.write("journal", "");
    place.serve(journalled()).sh("true");
}

#[test]
fn one_server_writes_a_journal_at_a_time() {
    let place = Place::new();
    let mut first = place.serve(journalled());

    let refusal = place.refusal(journalled());
    assert_has(refusal, "another server is writing to it");

    first.stop();
    place.serve(journalled()).sh("true");
}

#[test]
fn after_sigkill_and_a_torn_line_it_goes_on_and_the_open_call_is_unknown() {
    let place = Place::new();
    let mut server = place.serve(journalled());
    let _open_call = server.start_command("sleep 600");
    until("it is journalled", || place.records("call").len() == 1);

    server.child.kill().unwrap();
    server.child.wait().unwrap();
    let torn_line = r#"{"v":1,"seq":3,"ti"#;
    place.write("journal", place.read("journal") + torn_line);
    assert_has(log(&place, &["--report"]), "cut short");

    place.serve(journalled()).sh("echo again");

    assert_numbered_without_gaps(&place);
    let timeline = log(&place, &[]);
    assert_has(&timeline, "#1 -> outcome unknown  [shell sleep 600]");
    assert_has(&timeline, "echo again  -> exit 0");
    assert_has(log_complaints(&place), "line 3 is not a whole record");
}

#[test]
fn a_journal_cut_anywhere_opens_and_reads() {
    let whole = fs::read(fixture("journal-v1.jsonl")).unwrap();
    // The first bytes are what tells a journal from another file, so they get half of the cuts.
    let lengths = prop_oneof![0..9usize, 0..whole.len()];
    let config = ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..Default::default()
    };

    proptest!(config, |(length in lengths)| check_a_run_is_appended_to(&whole[..length]));
}

fn check_a_run_is_appended_to(cut_journal: &[u8]) {
    let place = Place::new();
    place.write("journal", cut_journal);
    let records_before = place.records("").len();

    let tool = Tool::new("t", "idle", |_: Value, _: &Call| Ok(()));
    let server = place.embed_only(Host::builder().tool(tool));
    drop(server);

    let types = place.column("", "type");
    assert_eq!(types[records_before..], ["start", "stop"]);
    assert_numbered_without_gaps(&place);
    assert_eq!(log(&place, &["--json"]).lines().count(), types.len());
    place.assert_verifies("journal", None);
}

#[test]
fn what_is_not_a_journal_is_left_alone() {
    assert_refused_and_left_alone("my notes\n", "not a journal");
}

#[test]
fn a_journal_of_a_later_version_is_left_alone() {
    assert_refused_and_left_alone("{\"v\":2,\"seq\":1}\n", "version 2");
}
