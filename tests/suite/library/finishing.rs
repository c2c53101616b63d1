//! What an embedder adds to the journal: notes, and the run's outcome.

use crate::common::*;
use agent_socket::{Agent, Error, ErrorKind, Host, Outcome, Program};
use serde_json::{Value, json};
use std::time::Duration;

#[test]
fn finish_records_the_outcome_and_only_the_first_counts() {
    let place = Place::new();
    let server = place.embed(|host| host);
    let host = &server.host;

    host.finish(Outcome::Failed, Some(7)).unwrap();
    host.finish(Outcome::Completed, Some(0)).unwrap();

    assert_eq!(place.column("stop", "outcome"), ["failed"]);
    assert_eq!(place.column("stop", "exitCode"), ["7"]);
}

#[test]
fn after_an_abort_notes_work_and_finish_records_cancelled() {
    let place = Place::new();
    let server = place.embed(|host| host.secret("open sesame"));
    let host = &server.host;

    host.abort("enough");
    host.note("say open sesame").unwrap();
    host.finish(Outcome::Completed, None).unwrap();

    assert_eq!(place.column("", "type"), ["start", "abort", "note", "stop"]);
    assert_eq!(place.column("note", "text"), ["say [secret]"]);
    assert_eq!(place.column("stop", "outcome"), ["cancelled"]);
}

#[test]
fn a_note_that_is_too_long_or_too_late_is_refused() {
    let place = Place::new();
    let server = place.embed(|host| host);
    let host = &server.host;

    host.note("x".repeat(1 << 20)).unwrap();
    let too_long = host.note("x".repeat((1 << 20) + 1)).unwrap_err();
    assert_has(too_long.to_string(), "the note has 1048577 bytes");

    host.shutdown(Duration::ZERO).unwrap();
    assert_eq!(host.note("late").unwrap_err().kind(), ErrorKind::Aborted);
    assert_eq!(place.column("", "type"), ["start", "note", "stop"]);
}

#[test]
fn a_second_shutdown_or_finish_has_the_first_ones_result() {
    let place = Place::new();
    let server = place.embed(|host| host);
    let host = &server.host;

    // No record can be written where a folder has taken the journal's place.
    std::fs::rename(place.path("journal"), place.path("earlier")).unwrap();
    std::fs::create_dir(place.path("journal")).unwrap();
    assert_eq!(host.note("lost").unwrap_err().kind(), ErrorKind::Io);

    let first = host.shutdown(Duration::ZERO);
    let fault = first.clone().unwrap_err();
    assert_has(fault.to_string(), "the journal cannot be written");
    assert_eq!(host.shutdown(Duration::ZERO), first);
    assert_eq!(host.finish(Outcome::Completed, None), first);
}

/// The outcome, the exit code and whether there is a cause, in the `stop` of a run whose last agent
/// has failed.
fn stop_after_a_failed_agent(end: impl FnOnce(&Host) -> Result<(), Error>) -> Value {
    let place = Place::new();
    let server = place.embed(|host| host);
    let agent = |line| Agent::vibe(Program::new("sh").args(["-c", line]));
    server.host.run(agent("exit 0")).unwrap();
    let report = server.host.run(agent("exit 2")).unwrap();
    assert_eq!(report.outcome(), Outcome::Failed);

    end(&server.host).unwrap();
    let stop = &place.records("stop")[0];
    json!([stop["outcome"], stop["exitCode"], stop["cause"].is_string()])
}

#[test]
fn stop_repeats_the_last_result_unless_finish_says_otherwise() {
    let shut_down = stop_after_a_failed_agent(|host| host.shutdown(Duration::ZERO));
    assert_eq!(shut_down, json!(["failed", 2, true]));

    let with_code = stop_after_a_failed_agent(|host| host.finish(Outcome::Failed, Some(9)));
    assert_eq!(with_code, json!(["failed", 9, true]));

    let overruled = stop_after_a_failed_agent(|host| host.finish(Outcome::Completed, None));
    assert_eq!(overruled, json!(["completed", 2, false]));
}
