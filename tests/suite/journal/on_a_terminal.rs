//! What `log` prints for a person, beside what it prints for a script.

use super::support::log;
use crate::command::terminal::Terminal;
use crate::common::{Place, assert_has, fixture};
use std::fs;

/// Those of every [`Terminal`].
const COLUMNS: usize = 97;

/// The journal of the first release, with one text in place of another.
fn place_with(old: &str, new: &str) -> Place {
    let journal = fs::read_to_string(fixture("journal-v1.jsonl")).unwrap();
    assert_has(&journal, old);

    let place = Place::new();
    place.write("journal", journal.replace(old, new));
    place
}

fn on_terminal(place: &Place, flags: &[&str]) -> String {
    let mut terminal = Terminal::open(place, &[&["log", "../journal"], flags].concat());
    terminal.expect_exit(0).replace("\r\n", "\n")
}

#[test]
fn a_long_line_breaks_between_words_and_only_on_a_terminal() {
    let command = format!("{}{}", "elephant ".repeat(30), "#".repeat(200));
    let place = place_with("echo héllo; exit 3", &command);

    let shown = on_terminal(&place, &[]);
    assert!(shown.lines().all(|row| row.len() <= COLUMNS), "{shown}");
    assert_eq!(shown.matches("elephant").count(), 30, "{shown}");
    assert_eq!(
        shown
            .replace(['\n', ' '], "")
            .matches(&"#".repeat(200))
            .count(),
        1
    );

    // None of the agent's text can stand where the time or the number of a call does.
    let later_rows = shown.lines().skip(2).take_while(|row| !row.contains("#3"));
    let rows = later_rows.filter(|row| !row.contains("#2"));
    assert!(rows.clone().count() >= 4, "{shown}");
    assert!(
        rows.clone().all(|row| row.starts_with(&" ".repeat(12))),
        "{shown}"
    );

    assert_has(log(&place, &[]), &format!("#2 shell {command}  -> exit 3"));
}

#[test]
fn a_terminal_gets_an_approval_in_its_calls_row_and_a_long_time_in_seconds() {
    let place = place_with(r#""ranMs":9}"#, r#""ranMs":5263}"#);

    let shown = on_terminal(&place, &[]);
    assert_has(
        &shown,
        "#7 approved (ctl): shell git push  -> exit 128 (5.3 s)\n",
    );
    assert_eq!(shown.matches("#7").count(), 1, "{shown}");
    assert_has(&shown, "-> timeout (100 ms)\n");

    let piped = log(&place, &[]);
    assert_has(&piped, "#7 approved (ctl)\n");
    assert_has(&piped, "#7 -> exit 128 (5263 ms)  [shell git push]\n");
}

#[test]
fn one_call_has_its_time_in_seconds_and_our_words_whole() {
    let place = place_with(r#""ranMs":305}"#, r#""ranMs":5263}"#);
    assert_has(log(&place, &["--call", "1"]), "waited 0 ms, ran 5.3 s\n");

    let via = "elephant ".repeat(20);
    let place = place_with("execute", &via);
    let shown = on_terminal(&place, &["--call", "1"]);
    assert_eq!(shown.matches("elephant").count(), 20, "{shown}");
}
