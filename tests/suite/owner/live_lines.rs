//! The lines that show each call as it happens, and its output with `--verbose`.

use crate::common::*;
use serde_json::{Value, json};

const SECRET: &str = "hunter2-hunter2\nsecond-half";

/// What a server with these flags prints for the commands.
fn shown_for(place: &Place, flags: &[&str], commands: &[&str]) -> String {
    let config = place.config(json!({"journal": "journal", "env": {"TOKEN": SECRET}}));
    let mut server = place.serve_with(&[&["--config", &config], flags].concat(), "run/socket");
    for command in commands {
        server.execute(command, 80).unwrap();
    }
    server.stop();
    place.read("stderr")
}

#[test]
fn a_command_takes_one_row_and_its_result_does_not_repeat_it() {
    let long = format!("true {}", "x".repeat(100_000));
    let shown = shown_for(
        &Place::new(),
        &[],
        &[&long, "echo $((6 * 7))\ntrue\nexit 3"],
    );

    let rows: Vec<_> = shown.lines().filter(|row| row.contains(" #")).collect();
    assert_eq!(rows.len(), 4, "{shown}");
    assert!(
        rows[0].ends_with("xx…") && rows[0].len() <= 160,
        "{}",
        rows[0]
    );
    assert!(
        rows[2].ends_with("#2 shell echo $((6 * 7)) (+2 lines)"),
        "{shown}"
    );
    assert!(rows[3].starts_with("           #2    -> exit 3"), "{shown}");
    assert_eq!(shown.matches("echo").count(), 1);
    assert!(!shown.contains("| 42"));
}

#[test]
fn verbose_shows_the_last_lines_inert_and_keeps_them_out_of_the_journal() {
    let place = Place::new();
    let command = r"seq 101 120; printf '1%%\r100%%\n\033[2J\n' >&2";

    let shown = shown_for(&place, &["--verbose"], &[command]);

    assert_has(&shown, "stdout   (15 earlier)\n                   | 116\n");
    assert_has(
        &shown,
        "| 120\n            stderr | 100%\n                   | \\u{1b}[2J\n",
    );
    assert_eq!(place.records("end")[0]["output"], Value::Null);
    assert!(
        place
            .run(&["log", "../journal", "--verify"])
            .status
            .success()
    );
}

#[test]
fn verbose_blanks_a_secret_that_the_last_lines_cut_in_two() {
    let shown = shown_for(&Place::new(), &["--verbose"], &[r#"echo "$TOKEN"; seq 4"#]);

    assert_has(&shown, "stdout | [secret]\n");
    assert!(
        !shown.contains("second-half") && !shown.contains("hunter2"),
        "{shown}"
    );
}

#[test]
fn quiet_wins_over_verbose() {
    let shown = shown_for(&Place::new(), &["--verbose", "--quiet"], &["echo loud"]);
    assert!(!shown.contains("loud"), "{shown}");
}

#[test]
fn verbose_shows_what_an_acp_agent_reports_of_a_command() {
    let place = Place::new();
    let text = json!({"type": "content", "content": {"type": "text", "text": "built"}});
    let steps = json!([
        ["ask", {"kind": "execute", "rawInput": {"command": "make"}}],
        ["announce", {"status": "completed", "content": [text]}],
    ]);
    place.write("ws/script.json", json!({"steps": steps}).to_string());

    let config = place.config(json!({}));
    let mut command = place.command(&["acp", "--config", &config, "--verbose", "-p", "go", "--"]);
    command.arg(python()).arg(fixture("scripted_agent.py"));

    assert_has(stderr(&command.output().unwrap()), "stdout | built\n");
}
