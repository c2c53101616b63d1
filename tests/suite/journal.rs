//! The journal, and `log`.

use crate::common::*;
use agent_socket::*;
use proptest::prelude::*;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;

fn log(place: &Place, args: &[&str]) -> String {
    let output = place.run(&[&["log", "../journal"], args].concat());
    assert!(output.status.success(), "{}", stderr(&output));
    stdout(&output)
}

fn assert_gapless(place: &Place) {
    let numbers = place.column("", "seq");
    assert_eq!(
        numbers,
        (1..=numbers.len())
            .map(|n| n.to_string())
            .collect::<Vec<_>>()
    );
}

#[test]
fn a_call_is_journalled_before_its_effect_and_the_library_hears_the_same() {
    let (place, (tell, heard)) = (Place::new(), std::sync::mpsc::channel());
    let path = place.path("journal");
    let peek = Tool::new("t", "peek", move |_: Value, _: &Call| {
        Ok(std::fs::read_to_string(&path)?.contains(r#""target":"t.peek""#))
    });
    let server = place.embed(|host| {
        host.tool(peek)
            .journal_sync(true)
            .on_record(move |record| tell.send(record.clone()).unwrap())
    });
    assert_eq!(server.tool("t.peek", json!({})).unwrap()["output"], true);
    server.fails("echo hello; exit 3");
    drop(server);
    assert_eq!(
        place.column("", "type"),
        ["start", "call", "end", "call", "end", "stop"]
    );
    assert_eq!(heard.iter().collect::<Vec<_>>(), place.records(""));
    let (policy, end) = (
        &place.records("start")[0]["policy"],
        &place.records("end")[1],
    );
    assert_eq!(
        (&policy["sandbox"]["isolation"], &policy["tools"]),
        (&json!(best_tier()), &json!(["t.peek"]))
    );
    assert!(
        end["exitCode"] == 3
            && end["bytesOut"] == 6
            && end["ranMs"].is_u64()
            && end["queuedMs"].is_u64()
    );
    assert_eq!(
        place
            .path("journal")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
}

#[test]
fn contents_stay_out_unless_asked_for_and_secrets_always() {
    for contents in [false, true] {
        let place = Place::new();
        let config = json!({"journal": "journal", "journalContents": contents, "env": {"TOKEN": "hunter2hunter2"}, "tools": [{"name": "cat", "command": ["cat"]}]});
        let server = place.serve(config);
        server.sh("echo $((111 * 1111)) $TOKEN hunter2hunter2");
        server
            .tool("client.cat", json!({"card": "4444-4444"}))
            .unwrap();
        let journal = place.read("journal");
        assert_eq!(
            [
                journal.contains("123321"),
                journal.contains("4444-4444"),
                journal.contains("hunter2")
            ],
            [contents, contents, false]
        );
    }
}

#[test]
fn after_sigkill_and_a_torn_line_it_goes_on_and_the_open_call_is_unknown() {
    let place = Place::new();
    let mut server = place.serve(json!({"journal": "journal"}));
    assert_has(
        place.refusal(json!({"journal": "journal"})),
        "another server is writing to it",
    );
    let _call = server.start_command("sleep 600");
    until("it is journalled", || place.records("call").len() == 1);
    server
        .child
        .kill()
        .and_then(|()| server.child.wait())
        .unwrap();
    place.write("journal", place.read("journal") + r#"{"v":1,"seq":3,"ti"#);
    assert_has(log(&place, &["--report"]), "cut short");
    place.serve(json!({"journal": "journal"})).sh("echo again");
    assert_gapless(&place);
    [
        "#1 -> outcome unknown  [shell sleep 600]",
        "echo again  -> exit 0",
    ]
    .iter()
    .for_each(|text| assert_has(log(&place, &[]), text));
    assert_has(
        stderr(&place.run(&["log", "../journal"])),
        "line 3 is not a whole record",
    );
}

#[test]
fn a_journal_cut_anywhere_opens_and_reads() {
    let whole = std::fs::read(fixture("journal-v1.jsonl")).unwrap();
    let config = ProptestConfig {
        cases: 40,
        rng_seed: prop::test_runner::RngSeed::Fixed(2),
        failure_persistence: None,
        ..Default::default()
    };
    proptest!(config, |(length in prop_oneof![0..9usize, 0..whole.len()])| {
        let place = Place::new();
        place.write("journal", &whole[..length]);
        drop(place.embed_only(Host::builder().tool(Tool::new("t", "t", |_: Value, _: &Call| Ok(())))));
        assert_gapless(&place);
        prop_assert_eq!(log(&place, &["--json"]).lines().count(), place.records("").len());
    });
}

#[test]
fn a_version_1_journal_reads_whole() {
    let place = Place::new();
    place.write(
        "journal",
        std::fs::read(fixture("journal-v1.jsonl")).unwrap(),
    );
    assert_eq!(log(&place, &["--json"]), place.read("journal"));
    assert_eq!(
        log(&place, &[]),
        std::fs::read_to_string(fixture("journal-v1.txt")).unwrap()
    );
}

#[test]
fn what_is_not_a_journal_is_left_alone() {
    let place = Place::new();
    for (text, cause) in [
        ("my notes\n", "not a journal"),
        ("{\"v\":2,\"seq\":1}\n", "version 2"),
    ] {
        place.write("journal", text);
        assert_has(place.refusal(json!({"journal": "journal"})), cause);
        assert_has(stderr(&place.run(&["log", "../journal"])), cause);
        assert_eq!(place.read("journal"), text);
    }
}

#[test]
fn the_agents_text_stays_text_live_in_the_timeline_and_in_the_report() {
    let place = Place::new();
    let mut server = place.serve(json!({"journal": "journal"}));
    server.sh(": '\x1b[2J\u{9b}\u{202e}\r\n# Heading\n`` [a](http://b) <img>'");
    server.stop();
    for text in [
        place.read("stderr"),
        log(&place, &[]),
        log(&place, &["--json"]),
        log(&place, &["--report"]),
    ] {
        assert!(
            text.contains("Heading")
                && !text.contains(['\x1b', '\u{9b}', '\u{202e}', '\r'])
                && !text.contains("\n# Heading"),
            "{text}"
        );
    }
    assert_has(
        log(&place, &["--report"]),
        r"shell ```: '\u{1b}[2J\u{9b}\u{202e}\r\n# Heading\n`` [a](http://b) <img>'```: `exit 0`",
    );
}

#[test]
fn a_reader_can_resume_and_follow() {
    let place = Place::new();
    let server = place.embed(|host| host);
    server.sh("echo one");
    let mut follower = place
        .command(&["log", "../journal", "--json", "--follow", "--after", "2"])
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut records = BufReader::new(follower.stdout.take().unwrap())
        .lines()
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    assert_eq!(records.next().unwrap()["seq"], 3);
    server.sh("echo two");
    assert_eq!(records.next().unwrap()["target"], "echo two");
    follower.kill().and_then(|()| follower.wait()).unwrap();
}
