//! `exec`, which runs one command in the sandbox.

use crate::common::{
    BIN, Place, assert_has, kill, machine_has, mark, sleeping, stderr, stdout, until,
};
use serde_json::json;
use std::path::Path;

const LOADERS: [&str; 2] = ["/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1"];

#[test]
fn words_output_and_the_exit_code_pass_unchanged() {
    let place = Place::new();
    let config = place.config(json!({}));
    // The byte 0o351 is not UTF-8.
    let script = r#"printf '%s\351' "$0"; echo err >&2; exit 9"#;

    let output = place.run(&["exec", "--config", &config, "sh", "-c", script, "a $b"]);

    assert_eq!(output.stdout, b"a $b\xe9");
    assert_eq!(output.stderr, b"err\n");
    assert_eq!(output.status.code(), Some(9));
}

#[test]
fn a_python_is_looked_for_only_if_a_journal_will_name_it() {
    let mut place = Place::new();
    let note = place.path("ws/asked");
    place.script(
        "bin/python3",
        &format!("touch {note:?}; echo /found/python3"),
    );
    let path = format!("{}:/usr/bin:/bin", place.path("bin").display());
    place.env = vec![("PATH", path)];
    let config = place.config(json!({"read": [place.path("bin")], "python": null}));
    let is_asked = |flags: &[&str]| {
        let args = [&["exec", "--config", &config], flags, &["--", "ls"]].concat();
        stdout(&place.run(&args)).contains("asked")
    };

    assert!(!is_asked(&[]));

    let journal = place.path("journal");
    assert!(is_asked(&["--journal", journal.to_str().unwrap()]));
    assert_has(std::fs::read_to_string(journal).unwrap(), "/found/python3");
}

#[test]
fn a_signal_kills_the_command() {
    let place = Place::new();
    let mark = mark();
    let config = place.config(json!({}));
    let mut command = place.command(&["exec", "--config", &config, "--", "sleep", &mark]);
    let mut host = command.spawn().unwrap();
    until("it sleeps", || sleeping(&mark) == 1);

    kill(host.id(), "INT");

    assert_eq!(host.wait().unwrap().code(), Some(130));
    assert_eq!(sleeping(&mark), 0);
}

#[test]
fn a_program_started_through_the_loader_needs_the_helper() {
    let loader = LOADERS.into_iter().find(|path| Path::new(path).exists());
    if !machine_has("glibc's loader", loader.is_some()) {
        return;
    }
    let mut place = Place::new();
    place.wrapper = Some(format!("exec {} \"$@\"", loader.unwrap()));

    assert_has(place.refusal(json!({})), "set AGENT_SOCKET_HELPER");

    place.env = vec![("AGENT_SOCKET_HELPER", BIN.into())];
    let config = place.config(json!({}));
    let output = place.run(&["exec", "--config", &config, "--", "echo", "hi"]);
    assert_eq!(stdout(&output), "hi\n", "{}", stderr(&output));
}

#[test]
fn the_last_record_has_the_outcome_and_the_exit_code() {
    let denial = json!({"rules": [{"on": "shell", "then": "deny"}]});
    let timeout = json!({"limits": {"commandSeconds": 1}});
    let abort = json!({"budget": {"seconds": 1}});

    for (mut config, seconds, outcome, code) in [
        (json!({}), "0", "completed", 0),
        (denial, "0", "failed", 1),
        (timeout, "60", "failed", 3),
        (abort, "60", "cancelled", 4),
    ] {
        let place = Place::new();
        config["journal"] = json!("journal");
        let config = place.config(config);

        let output = place.run(&["exec", "--config", &config, "--", "sleep", seconds]);

        assert_eq!(output.status.code(), Some(code), "{}", stderr(&output));
        assert_eq!(stderr(&output).contains("error: "), code != 0);
        assert_eq!(place.column("stop", "outcome"), [outcome]);
        assert_eq!(place.column("stop", "exitCode"), [code.to_string()]);
    }
}

#[test]
fn the_rules_judge_the_line_that_exec_hands_to_a_shell() {
    let place = Place::new();
    let rule = json!({"on": "shell", "match": "touch denied*", "then": "deny", "reason": "No."});
    let config = place.config(json!({"rules": [rule]}));
    let exec = |line| place.run(&["exec", "--config", &config, "--", "sh", "-c", line]);

    assert_has(stderr(&exec("cd . && touch denied")), "denied: No.");
    assert!(!place.path("ws/denied").exists());

    assert!(exec("cd . && touch allowed").status.success());
    assert!(place.path("ws/allowed").exists());
}

#[test]
fn output_that_nobody_reads_ends_it_as_a_closed_pipe_does() {
    let place = Place::new();
    let config = place.config(json!({"journal": "journal"}));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);

    let mut command = place.command(&["exec", "--config", &config, "--", "yes"]);
    let output = command.stdout(writer).output().unwrap();

    assert_eq!(output.status.code(), Some(141));
    assert_eq!(stderr(&output), "");
    assert_eq!(place.column("stop", "outcome"), ["interrupted"]);
}

#[test]
fn it_tells_that_nobody_can_be_asked_only_when_something_is_asked() {
    let place = Place::new();
    let config = place.config(json!({"rules": [{"on": "shell", "match": "date", "then": "ask"}]}));
    let said = |subcommand, program| {
        stderr(&place.run(&[subcommand, "--quiet", "--config", &config, "--", program]))
    };

    assert_eq!(said("exec", "true"), "");
    assert_has(said("exec", "date"), "nobody can be asked");

    // An agent would work for long before its first denial showed.
    assert_has(said("run", "true"), "there is no terminal and no --control");
}
