//! `exec --stdin`, which passes our input on to the command.

use super::terminal::Terminal;
use crate::common::{EVERY_TIER, Place, assert_has, available, stderr, stdout};
use serde_json::json;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};

fn exec(place: &Place, line: &str) -> Command {
    let config = place.config(json!({}));
    place.command(&["exec", "--config", &config, "--stdin", "sh", "-c", line])
}

#[test]
fn every_line_arrives_and_without_the_option_none() {
    let lines: String = (1..=200_000).map(|number| format!("{number}\n")).collect();

    for tier in available(&EVERY_TIER) {
        let mut place = Place::new();
        place.wrapper = Some(r#"seq 200000 | "$@""#.into());
        let config = place.config(json!({"isolation": tier}));

        let with = place.run(&["exec", "--config", &config, "--stdin", "--", "cat"]);
        assert!(stdout(&with) == lines, "{tier:?}: {}", stderr(&with));
        assert!(with.status.success());

        let without = place.run(&["exec", "--config", &config, "--", "cat"]);
        assert_eq!(stdout(&without), "");
    }
}

#[test]
fn input_is_passed_on_as_it_comes_and_is_not_stored() {
    const MEBIBYTES: usize = 256;
    let place = Place::new();
    let bytes = MEBIBYTES << 20;
    let mut command = exec(&place, &format!("head -c {bytes} | wc -c; cat"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut host = command.spawn().unwrap();

    let mut input = host.stdin.take().unwrap();
    let mebibyte = vec![0xff; 1 << 20];
    for _ in 0..MEBIBYTES {
        input.write_all(&mebibyte).unwrap();
    }
    let mut counted = String::new();
    let mut output = BufReader::new(host.stdout.take().unwrap());
    output.read_line(&mut counted).unwrap();
    assert_eq!(counted.trim(), bytes.to_string());

    let status = fs::read_to_string(format!("/proc/{}/status", host.id())).unwrap();
    let (_, peak) = status.split_once("VmHWM:").unwrap();
    let peak_kib: usize = peak.split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak_kib < 64 << 10, "{peak_kib} KiB");

    drop(input);
    assert!(host.wait().unwrap().success());
}

#[test]
fn the_command_gets_a_pipe_and_not_the_owners_descriptor() {
    for tier in available(&EVERY_TIER) {
        let place = Place::new();
        let file = File::open(place.write("home/input", "text")).unwrap();
        let config = place.config(json!({"isolation": tier}));
        let line = "test -p /dev/stdin && cat /dev/stdin";

        let mut command = place.command(&["exec", "--config", &config, "--stdin"]);
        let output = command
            .args(["sh", "-c", line])
            .stdin(file)
            .output()
            .unwrap();

        assert_eq!(stdout(&output), "text", "{tier:?}: {}", stderr(&output));
    }
}

#[test]
fn an_input_that_is_endless_silent_or_unread_hangs_nothing() {
    let place = Place::new();
    let endless = || Stdio::from(File::open("/dev/zero").unwrap());
    let (silent, _kept_open) = io::pipe().unwrap();

    for (input, line) in [
        (endless(), "exit 7"),
        (endless(), "head -c 1000000 >/dev/null; exit 7"),
        // A job in the background keeps the pipe open, and never reads.
        (endless(), "exec 3<&0; sleep 600 & exit 7"),
        (silent.into(), "exit 7"),
    ] {
        let output = exec(&place, line).stdin(input).output().unwrap();
        assert_eq!(output.status.code(), Some(7), "{line}");
        assert_eq!(stderr(&output), "");
    }
}

#[test]
fn the_time_limit_holds_for_a_command_with_input() {
    let place = Place::new();
    let config = place.config(json!({"limits": {"commandSeconds": 1}}));
    let mut command = place.command(&["exec", "--config", &config, "--stdin", "sleep", "600"]);

    let output = command.stdin(File::open("/dev/zero").unwrap()).output();

    assert_eq!(output.unwrap().status.code(), Some(3));
}

#[test]
fn an_input_that_cannot_be_read_does_not_pass_for_one_that_has_ended() {
    let place = Place::new();
    let folder = File::open(place.workspace()).unwrap();

    let mut command = exec(&place, "cat; touch ended");
    let output = command.stdin(folder).output().unwrap();

    assert_has(stderr(&output), "cannot read stdin: Is a directory");
    assert_eq!(output.status.code(), Some(1));
    assert!(!place.path("ws/ended").exists());
}

#[test]
fn a_command_that_is_denied_leaves_the_input_unread() {
    let place = Place::new();
    let config = place.config(json!({"rules": [{"on": "shell", "then": "deny"}]}));
    let mut input = File::open(place.write("input", "text")).unwrap();

    let mut command = place.command(&["exec", "--config", &config, "--stdin", "cat"]);
    let output = command.stdin(input.try_clone().unwrap()).output().unwrap();

    assert_has(stderr(&output), "denied");
    let mut left = String::new();
    input.read_to_string(&mut left).unwrap();
    assert_eq!(left, "text");
}

#[test]
fn on_a_terminal_the_question_gets_its_answer_and_the_command_the_rest() {
    let place = Place::new();
    let config = place.config(json!({"rules": [{"on": "shell", "then": "ask"}]}));
    let line = "echo $((6 * 7)); test ! -t 0 && cat >typed";
    let args = ["exec", "--config", &config, "--stdin", "sh", "-c", line];
    let mut terminal = Terminal::open(&place, &args);

    terminal.expect("[y/N]");
    terminal.press("y\r");
    terminal.expect("42");
    terminal.press("text\r\x04");

    terminal.expect_exit(0);
    assert_eq!(place.read("ws/typed"), "text\n");
}

#[test]
fn input_and_shells_are_refused_with_via_before_it_connects() {
    let place = Place::new();
    let via = place.script("via", r#"touch "$HOME/connected"; exec "$@""#);
    let config = place.config(json!({"via": [via, "sh"], "workspace": place.workspace()}));

    let input = place.run(&["exec", "--config", &config, "--stdin", "cat"]);
    assert_has(stderr(&input), "--stdin does not work with `via`");
    let shell = place.run(&["shell", "--config", &config]);
    assert_has(stderr(&shell), "shell does not work with `via`");
    assert!(!place.path("home/connected").exists());

    place.run(&["exec", "--config", &config, "cat"]);
    assert!(place.path("home/connected").exists());
}
