//! What `log` prints.

use super::support::log;
use crate::common::{Place, assert_has, fixture, stderr};
use serde_json::{Value, json};
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

/// An escape, the one-byte form of `ESC [`, a right-to-left override and a carriage return.
const TERMINAL_CONTROLS: [char; 4] = ['\x1b', '\u{9b}', '\u{202e}', '\r'];

#[track_caller]
fn assert_shown_without_effect(text: &str) {
    assert_has(text, "Heading");
    assert!(!text.contains(TERMINAL_CONTROLS), "{text:?}");
    assert!(!text.contains("\n# Heading"), "{text:?}");
}

#[test]
fn a_version_1_journal_reads_whole() {
    let place = Place::new();
    let journal = fs::read_to_string(fixture("journal-v1.jsonl")).unwrap();
    let timeline = fs::read_to_string(fixture("journal-v1.txt")).unwrap();
    place.write("journal", &journal);

    assert_eq!(log(&place, &["--json"]), journal);
    assert_eq!(log(&place, &[]), timeline);
}

#[test]
fn the_agents_text_stays_text_live_in_the_timeline_and_in_the_report() {
    let place = Place::new();
    let mut server = place.serve(json!({"journal": "journal"}));

    server.sh(": '\x1b[2J\u{9b}\u{202e}\r\n# Heading\n`` [a](http://example.org) <img>'");
    server.stop();

    let live = place.read("stderr");
    assert_has(&live, r"'\u{1b}[2J\u{9b}\u{202e}\r (+2 lines)");
    assert!(!live.contains(TERMINAL_CONTROLS), "{live:?}");

    assert_shown_without_effect(&log(&place, &[]));
    assert_shown_without_effect(&log(&place, &["--json"]));

    // The fence is longer than any run of backticks in the command.
    let report = log(&place, &["--report"]);
    let escaped = r": '\u{1b}[2J\u{9b}\u{202e}\r\n# Heading\n`` [a](http://example.org) <img>'";
    assert_shown_without_effect(&report);
    assert_has(&report, &format!("shell ```{escaped}```: `exit 0`"));
}

#[test]
fn a_reader_can_resume_and_follow() {
    let place = Place::new();
    let server = place.embed(|host| host);
    server.sh("echo one");

    let mut command = place.command(&["log", "../journal", "--json", "--follow", "--after", "2"]);
    let mut follower = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut next_record = || -> Value {
        let line = lines.next().unwrap().unwrap();
        serde_json::from_str(&line).unwrap()
    };

    let resumed_at = next_record();
    server.sh("echo two");
    let followed = next_record();
    follower.kill().unwrap();
    follower.wait().unwrap();

    assert_eq!(resumed_at["seq"], 3);
    assert_eq!(followed["target"], "echo two");
}

#[test]
fn a_report_has_the_calls_that_began_before_its_first_record_and_ended_after() {
    let place = Place::new();
    let server = place.embed(|host| host);
    server.sh("echo earlier");
    server.sh("echo across");
    drop(server);

    let report = log(&place, &["--report", "--after", "4"]);
    assert_has(&report, "Call 2, shell `echo across`: `exit 0`");
    assert_has(&report, "| shell | 1 |");
    assert!(!report.contains("earlier"), "{report}");
}

#[test]
fn a_reader_that_has_left_is_no_failure_and_a_full_disk_is() {
    let place = Place::new();
    place.write("journal", fs::read(fixture("journal-v1.jsonl")).unwrap());

    for flags in [&[][..], &["--follow"], &["--call", "1"]] {
        let mut command = place.command(&[&["log", "../journal"], flags].concat());

        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let left = command.stdout(writer).output().unwrap();
        assert_eq!((left.status.code(), &*stderr(&left)), (Some(0), ""));

        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        let failed = command.stdout(full).output().unwrap();
        assert_has(stderr(&failed), "No space left");
        assert_eq!(failed.status.code(), Some(1));
    }
}

#[test]
fn a_number_is_taken_for_a_call_only_where_a_call_could_be_shown() {
    let place = Place::new();
    assert_has(stderr(&place.run(&["log", "1"])), "--call 1");

    for flag in ["--verify", "--report", "--json"] {
        let said = stderr(&place.run(&["log", "1", flag]));
        assert_has(&said, "cannot read the journal 1");
        assert!(!said.contains("--call"), "{said}");
    }
}
