//! `run`, which starts an agent and serves it.

use crate::common::{BIN, Place, assert_has, kill, machine_has, stderr, stdout, until, works};
use agent_socket::Isolation;
use serde_json::json;
use std::process::Command;

fn run(place: &Place, agent: &[&str]) -> Command {
    let mut command = place.command(&["run", "--config", &place.config(json!({})), "--"]);
    command.args(agent);
    command
}

#[test]
fn the_socket_is_appended_to_the_agents_arguments() {
    let place = Place::new();
    let agent = ["sh", "-c", r#"test -S "$1" && echo "$0""#];

    let output = run(&place, &agent).output().unwrap();

    assert_eq!(stdout(&output), "--agent-socket\n");
}

#[test]
fn the_socket_takes_the_place_of_its_placeholder() {
    let place = Place::new();
    let agent = [BIN, "call", "--socket={socket}", "agent/initialize"];

    let output = run(&place, &agent).output().unwrap();

    assert_has(stdout(&output), r#""protocolVersion":2"#);
}

#[test]
fn the_agents_exit_code_is_passed_on() {
    let place = Place::new();

    let output = run(&place, &["sh", "-c", "exit 7"]).output().unwrap();

    assert_eq!(output.status.code(), Some(7));
}

#[test]
fn a_signal_is_passed_to_the_agent() {
    let place = Place::new();
    // None of our own exit codes is 42.
    let script = "trap 'exit 42' TERM; touch ready; sleep 600 & wait";
    let mut host = run(&place, &["sh", "-c", script]).spawn().unwrap();
    until("the trap is set", || place.path("ws/ready").exists());

    kill(host.id(), "TERM");

    assert_eq!(host.wait().unwrap().code(), Some(42));
}

#[test]
fn the_agent_that_run_starts_cannot_be_rewritten_from_the_sandbox() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    place.script("ws/neighbour", "true");
    // The agent gets the call's params, and then `--agent-socket PATH`.
    let agent = format!(r#"exec {BIN} call --socket "$3" sandbox/execute "$1""#);
    place.script("ws/agent", &agent);
    let result_of = |command: &str| {
        let params = json!({"command": command, "cwd": "."}).to_string();
        stdout(&run(&place, &["./agent", &params]).output().unwrap())
    };

    assert_has(result_of("echo >>agent"), "Read-only file system");
    assert_has(result_of("echo >>neighbour"), r#""exitCode":0"#);
}

#[test]
fn an_agent_that_cannot_be_launched_is_recorded_as_a_failure() {
    let run: &[&str] = &["run", "--", "./missing"];
    let acp: &[&str] = &["acp", "-p", "go", "--", "./missing"];
    let codex: &[&str] = &["codex", "-p", "go", "--codex", "./missing"];

    for words in [run, acp, codex] {
        let place = Place::new();
        let config = place.config(json!({"journal": "journal"}));
        let mut command = place.command(&[words[0], "--config", &config]);

        let output = command.args(&words[1..]).output().unwrap();

        assert_eq!(output.status.code(), Some(1));
        assert_has(stderr(&output), "error: cannot run ./missing");
        assert_eq!(place.column("stop", "outcome"), ["failed"]);
        assert_eq!(place.column("stop", "kind"), ["setup"]);
    }
}

#[test]
fn the_agent_keeps_the_users_limit_on_descriptors() {
    let mut place = Place::new();
    place.wrapper = Some(r#"ulimit -Sn 200; exec "$@""#.into());

    let output = run(&place, &["sh", "-c", "ulimit -n"]).output().unwrap();

    assert_eq!(stdout(&output), "200\n");
}
