//! The library's reader, and its typed records.

use crate::common::{LONG, Place, assert_has, fixture};
use agent_socket::{ActionKind, CallOutcome, Decision, ErrorKind, Event, Outcome, Records};
use std::fs;
use std::io::{self, BufReader, Read};

fn events_of(journal: &[u8]) -> Vec<Event> {
    let records = Records::new(journal);
    records.map(|record| record.unwrap().event()).collect()
}

#[test]
fn each_record_of_a_run_is_read_as_its_event() {
    let place = Place::new();
    let server = place.embed(|host| host.rule(ActionKind::Shell, "exit*", Decision::ask()));
    let host = &server.host;
    let approver = host.approver().name("on-call");
    std::thread::scope(|scope| {
        scope.spawn(|| approver.approve(approver.wait().unwrap().0).unwrap());
        host.execute("exit 3", LONG).unwrap();
    });
    host.note("seen").unwrap();
    host.abort("enough");
    host.finish(Outcome::Failed, None).unwrap();

    let events = events_of(place.read("journal").as_bytes());
    let [Event::Other, call, approval, end, note, abort, stop] = &events[..] else {
        panic!("{events:?}");
    };

    assert!(matches!(call, Event::Call { id: 1, action, decision, .. }
        if action.kind() == ActionKind::Shell
            && action.target() == "exit 3"
            && *decision == Decision::ask()));
    assert!(
        matches!(approval, Event::Approval { id: 1, allowed: true, who: Some(who), .. }
        if who == "on-call")
    );
    assert!(
        matches!(end, Event::End { id: 1, outcome, exit_code: Some(3), usage, .. }
            if *outcome == CallOutcome::Failed && usage.cpu().is_some())
    );
    assert!(matches!(note, Event::Note { text, .. } if text == "seen"));
    assert!(matches!(abort, Event::Abort { message, .. } if message == "enough"));
    assert!(
        matches!(stop, Event::Stop { outcome: Outcome::Cancelled, usage, .. }
        if *usage == host.status().usage())
    );
}

#[test]
fn a_released_journal_is_read_whole() {
    let journal = fs::read(fixture("journal-v1.jsonl")).unwrap();
    let typed = ["call", "approval", "end", "abort", "stop"];

    let mut lines = Vec::new();
    for (record, seq) in Records::new(journal.as_slice()).zip(1..) {
        let record = record.unwrap();
        assert_eq!(record.seq(), seq);
        let is_typed = typed.contains(&record.json()["type"].as_str().unwrap());
        assert_eq!(!matches!(record.event(), Event::Other), is_typed);
        lines.extend_from_slice(record.line());
    }
    assert_eq!(lines, journal);
}

#[test]
fn a_call_has_its_input_caller_and_reason_and_later_words_are_unknown() {
    let call = r#"{"v":1,"seq":1,"type":"call","call":1,"op":"fly","via":"air","target":"x",
        "input":"{}","caller":{"sessionId":"s"},"decision":"deny","reason":"No."}"#;
    let journal = [
        &call.replace('\n', ""),
        r#"{"v":1,"seq":2,"type":"end","call":1,"outcome":"flown"}"#,
        r#"{"v":1,"seq":3,"type":"stop","outcome":"landed"}"#,
        r#"{"v":1,"seq":4,"type":"call"}"#,
    ];

    let events = events_of(journal.join("\n").as_bytes());
    let [
        Event::Call {
            action, decision, ..
        },
        end,
        stop,
        Event::Other,
    ] = &events[..]
    else {
        panic!("{events:?}");
    };
    assert_eq!(action.kind(), ActionKind::Unknown);
    assert_eq!(action.input(), Some("{}"));
    assert_eq!(action.caller().unwrap().session_id(), "s");
    assert_eq!(*decision, Decision::deny("No."));
    assert!(matches!(end, Event::End { outcome, .. } if *outcome == CallOutcome::Unknown));
    assert!(matches!(stop, Event::Stop { outcome, .. } if *outcome == Outcome::Unknown));
}

#[test]
fn reading_goes_on_after_each_kind_of_damaged_line() {
    let before = "{\"v\":1,\"seq\":1}\n{\"v\":1,\"se\n{\"v\":2,\"seq\":2}\n".as_bytes();
    let too_long = io::repeat(b'x').take(129 << 20);
    let after = "\n{\"v\":1,\"seq\":3}\n{\"v\"".as_bytes();
    let journal = BufReader::new(before.chain(too_long).chain(after));

    let read: Vec<_> = Records::new(journal)
        .map(|item| item.map_or_else(|error| error.to_string(), |it| it.seq().to_string()))
        .collect();
    let expected = [
        "1",
        "line 2 is not a whole record",
        "line 3 has format version 2, and this release knows 1",
        "line 4 is too long to be a record",
        "3",
        "line 6 is not a whole record",
    ];
    assert_eq!(read, expected);
}

#[test]
fn reading_ends_after_its_source_has_failed() {
    let folder = BufReader::new(fs::File::open("/").unwrap());
    let mut records = Records::new(folder);

    assert_eq!(records.next().unwrap().unwrap_err().kind(), ErrorKind::Io);
    assert!(records.next().is_none());
}

#[test]
fn a_reader_that_has_begun_cannot_verify() {
    let place = Place::new();
    drop(place.embed(|host| host));
    let journal = place.read("journal");
    Records::new(journal.as_bytes()).verify(None, None).unwrap();

    let mut records = Records::new(journal.as_bytes());
    records.next().unwrap().unwrap();
    let error = records.verify(None, None).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert_has(error, "has been read already");
}
