//! Calls that wait for the embedder's or the terminal's approval.

use crate::common::{Embedded, Place, assert_has, python, reply, stdout, until};
use agent_socket::{ActionKind, Decision, Limits};
use serde_json::json;

/// Runs a command on a terminal, types an answer to its question, and prints what was shown.
const TERMINAL: &str = r#"
import os, pty, sys

answer, *command = sys.argv[1:]
pid, terminal = pty.fork()
if pid == 0:
    os.execv(command[0], command)

# This is typed ahead of the question, and must not count.
os.write(terminal, b"y")

shown = b""
while b"[y/N]" not in shown:
    shown += os.read(terminal, 999)

os.write(terminal, answer.encode() + b"\n")
os.waitpid(pid, 0)
print(shown.decode())
"#;

/// A host that asks about `touch`, and has one worker in each lane.
fn asking_host(place: &Place) -> Embedded {
    let limits = Limits::default().long_workers(1).short_workers(1);
    place.embed(|host| {
        host.rule(ActionKind::Shell, "touch *", Decision::ask())
            .limits(limits)
    })
}

/// Checks that the one question, about `touch ran`, was settled by `by` and nothing ran.
#[track_caller]
fn assert_denied_by(place: &Place, by: &str) {
    assert_eq!(place.column("approval", "decision"), ["deny"]);
    assert_eq!(place.column("approval", "by"), [by]);
    assert!(!place.path("ws/ran").exists());
}

#[track_caller]
fn assert_approved_by(place: &Place, by: &str) {
    assert_eq!(place.column("approval", "decision"), ["allow"]);
    assert_eq!(place.column("approval", "by"), [by]);
    assert!(place.path("ws/ran").exists());
}

/// Runs `touch ran` on a terminal, and types `answer` when asked.
#[track_caller]
fn answer_on_the_terminal(answer: &str) -> Place {
    let mut place = Place::new();
    let script = place.write("terminal.py", TERMINAL);
    let script = script.display();
    place.wrapper = Some(format!("exec {} {script} '{answer}' \"$@\"", python()));
    let rules = json!([{"on": "shell", "match": "*", "then": "ask"}]);
    let config = place.config(json!({"rules": rules, "journal": "journal"}));

    let output = place.run(&["exec", "--config", &config, "--", "touch", "ran", "\x1b[2J"]);

    // The command cannot clear the screen on which it is judged.
    assert_has(stdout(&output), r"command | touch ran '\u{1b}[2J'");
    place
}

#[test]
fn an_asked_call_holds_no_worker_and_runs_once_it_is_approved() {
    let place = Place::new();
    let server = asking_host(&place);
    let approver = server.host.approver();

    let call = server.start_command("touch ran");
    let (id, action) = approver.wait().unwrap();
    assert_eq!(action.kind(), ActionKind::Shell);
    assert_eq!(action.target(), "touch ran");
    assert_eq!(server.sh("ls"), "");

    approver.approve(id).unwrap();
    assert_eq!(reply(&call)["result"]["exitCode"], 0);
    assert_approved_by(&place, "embedder");
}

#[test]
fn an_approval_cannot_be_taken_back() {
    let place = Place::new();
    let server = asking_host(&place);
    let approver = server.host.approver();
    let call = server.start_command("touch ran");
    let (id, _) = approver.wait().unwrap();
    approver.approve(id).unwrap();

    let error = approver.deny(id, "too late").unwrap_err();

    assert_has(error, &format!("no call {id} is waiting for approval"));
    assert_eq!(reply(&call)["result"]["exitCode"], 0);
    assert_approved_by(&place, "embedder");
}

#[test]
fn an_asked_call_is_denied_when_there_is_no_approver() {
    let place = Place::new();
    let server = asking_host(&place);

    assert_has(server.fails("touch ran"), "nobody can be asked");

    assert_denied_by(&place, "nobody");
}

#[test]
fn an_asked_call_is_denied_when_no_answer_comes_in_time() {
    let place = Place::new();
    let server = asking_host(&place);
    let _silent_approver = server.host.approver();

    let result = server.execute("touch ran", 0.2).unwrap();

    assert_has(&result["stderr"], "none came in time");
    assert_denied_by(&place, "timeout");
}

#[test]
fn an_asked_call_is_denied_when_the_approver_goes_away() {
    let place = Place::new();
    let server = asking_host(&place);
    let approver = server.host.approver();
    let call = server.start_command("touch ran");
    until("it waits", || server.host.status().pending() == 1);

    drop(approver);

    assert_has(reply(&call), "nobody can be asked");
    assert_denied_by(&place, "nobody");
}

#[test]
fn a_yes_on_the_terminal_approves() {
    assert_approved_by(&answer_on_the_terminal("y"), "terminal");
}

#[test]
fn any_other_answer_on_the_terminal_denies() {
    assert_denied_by(&answer_on_the_terminal("no"), "terminal");
    assert_denied_by(&answer_on_the_terminal(""), "terminal");
}
