//! How results and messages reach a pipe that is closed, and a terminal that is narrow.

use super::terminal::Terminal;
use crate::common::{Place, assert_has, stderr};
use crate::runs::support::{acp, succeeded};
use serde_json::json;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Output};

fn at_80_columns() -> Place {
    let mut place = Place::new();
    place.wrapper = Some(r#"stty cols 80 rows 24; exec "$@""#.into());
    place
}

fn without_a_reader(mut command: Command) -> Output {
    // A pipe would still be read by a child that another test has just forked.
    let (reader, writer) = UnixStream::pair().unwrap();
    reader.shutdown(Shutdown::Read).unwrap();
    command.stdout(OwnedFd::from(writer)).output().unwrap()
}

#[test]
fn a_reader_that_has_left_gets_no_message_and_a_full_disk_does() {
    let place = Place::new();

    for (args, code) in [
        (&["ps", "--all", "--json"][..], 0),
        (&["completions", "bash"], 0),
        (&["--help"], 1),
        (&["doctor", "--isolation", "none"], 1),
    ] {
        let left = without_a_reader(place.command(args));
        assert!(!stderr(&left).contains("error"), "{}", stderr(&left));
        assert_eq!(left.status.code(), Some(code), "{args:?}");

        let full = std::fs::File::options().write(true).open("/dev/full");
        let failed = place.command(args).stdout(full.unwrap()).output().unwrap();
        assert_has(stderr(&failed), "No space left");
    }
}

#[test]
fn an_answer_that_nobody_has_read_is_a_failure() {
    let place = Place::new();
    let _served = place.serve(json!({"journal": "journal", "keepRuns": 1}));
    let params = r#"{"command": "true", "cwd": "."}"#;
    let socket = "../run/socket";

    for args in [
        &["call", "--socket", socket, "sandbox/execute", params][..],
        &["ctl", "status"],
        &["log", "--verify"],
    ] {
        succeeded(place.run(args));

        let left = without_a_reader(place.command(args));
        assert!(!stderr(&left).contains("error"), "{}", stderr(&left));
        assert_eq!(left.status.code(), Some(1), "{args:?}");
    }
}

#[test]
fn an_agents_answer_that_nobody_has_read_gives_2() {
    let place = Place::new();
    let asking = || acp(&place, json!({}), &["-p", "hello"]);

    succeeded(asking().output().unwrap());
    assert_eq!(without_a_reader(asking()).status.code(), Some(2));
}

#[test]
fn a_terminal_gets_a_message_in_indented_rows_of_whole_words_and_a_pipe_in_one() {
    let name = "error: forged ".repeat(12);
    let piped = stderr(&Place::new().run(&[&name]));
    assert_eq!(piped.lines().count(), 2, "{piped}");

    let shown = Terminal::open(&at_80_columns(), &[&name]).expect_exit(1);
    assert!(shown.lines().all(|row| row.len() <= 80), "{shown}");
    assert!(shown.split_whitespace().eq(piped.split_whitespace()));

    let errors = shown.lines().filter(|row| row.starts_with("error:"));
    assert_eq!(errors.count(), 1, "{shown}");
}

#[test]
fn a_command_to_copy_stays_in_one_row() {
    let place = at_80_columns();
    let socket = place.path(&"s".repeat(40)).display().to_string();

    let args = ["serve", "--isolation", "none", "--socket", &socket];
    let mut terminal = Terminal::open(&place, &args);
    terminal.expect(&format!("--auto-approve --agent-socket {socket}\r\n"));
}
