//! The control socket, through `ctl`.

use crate::common::{Place, Served, assert_has, mark, reply, sleeping, stderr, stdout, until};
use serde_json::{Value, json};
use std::fs;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Output;
use std::thread;

fn try_ctl(place: &Place, args: &[&str]) -> Output {
    let mut command = place.command(&["ctl", "--control", "../run/control"]);
    command.args(args).output().unwrap()
}

/// The stdout of a `ctl` that must succeed.
#[track_caller]
fn ctl(place: &Place, args: &[&str]) -> String {
    let output = try_ctl(place, args);
    assert!(output.status.success(), "{}", stderr(&output));
    stdout(&output)
}

#[track_caller]
fn ctl_json(place: &Place, action: &str) -> Value {
    serde_json::from_str(&ctl(place, &["--json", action])).unwrap()
}

/// A server that asks about `echo`, denies `date`, and runs one long command at a time.
fn serve(place: &Place) -> Served {
    place.serve(json!({
        "control": "run/control",
        "journal": "journal",
        "rules": [
            {"on": "shell", "match": "echo *", "then": "ask"},
            {"on": "shell", "match": "date", "then": "deny"},
        ],
        "limits": {"longWorkers": 1},
    }))
}

/// Waits until `command` is the first pending call, and returns its id.
fn id_once_pending(place: &Place, command: &str) -> String {
    until("it is pending", || {
        ctl_json(place, "pending")[0]["target"] == command
    });
    ctl_json(place, "pending")[0]["id"].to_string()
}

/// Starts two commands, and waits until one runs and the other is queued.
fn fill_the_lane(place: &Place, server: &Served) -> [UnixStream; 2] {
    let calls = [
        server.start_command("sleep 600"),
        server.start_command("sleep 600"),
    ];
    until("one runs and one is queued", || {
        let status = ctl_json(place, "status");
        status["running"][0].is_object() && status["queued"][0].is_object()
    });
    calls
}

#[test]
fn ctl_approves_the_pending_call_and_no_other() {
    let place = Place::new();
    let server = serve(&place);
    let call = server.start_command("echo one");
    let id = id_once_pending(&place, "echo one");

    let refused = try_ctl(&place, &["approve", "99"]);
    let reason = "error: refused: no call 99 is waiting for approval\n";
    assert_eq!(stderr(&refused), reason);
    assert_eq!(refused.status.code(), Some(1));

    ctl(&place, &["approve", &id]);
    assert_eq!(reply(&call)["result"]["stdout"], "one\n");
}

#[test]
fn ctl_denies_with_the_owners_words() {
    let place = Place::new();
    let server = serve(&place);
    let call = server.start_command("echo one");
    let id = id_once_pending(&place, "echo one");

    ctl(&place, &["deny", &id, "Not", "now."]);

    let result = &reply(&call)["result"];
    assert_has(&result["stderr"], "denied: Not now.");
    assert_eq!(result["stdout"], "");
}

#[test]
fn ctl_gives_the_status_while_the_lane_is_full() {
    let place = Place::new();
    let server = serve(&place);
    assert_has(server.fails("date"), "denied");
    let _calls = fill_the_lane(&place, &server);

    let status = ctl(&place, &["status"]);

    assert_has(&status, "long 1/1");
    assert_has(&status, "1 denied");
    assert_has(&status, "running  #");
    assert_has(&status, "queued   #");
}

#[test]
fn ctl_aborts_running_and_queued_calls() {
    let place = Place::new();
    let server = serve(&place);
    let calls = fill_the_lane(&place, &server);

    ctl(&place, &["abort", "wrong branch"]);

    for call in &calls {
        assert_eq!(reply(call)["error"]["message"], "wrong branch");
    }
    assert_eq!(place.column("abort", "by"), ["owner"]);
}

#[test]
fn ctl_says_that_nothing_was_sent_when_no_server_listens() {
    let place = Place::new();

    assert_has(stderr(&try_ctl(&place, &["drain"])), "nothing was sent");

    let _server = serve(&place);
    assert_eq!(ctl(&place, &["drain"]), "done\n");
}

#[test]
fn ctl_says_that_it_was_sent_when_no_answer_comes() {
    let place = Place::new();
    fs::create_dir(place.path("run")).unwrap();
    let listener = UnixListener::bind(place.path("run/control")).unwrap();
    let mute_server = thread::spawn(move || {
        let (_connection, _) = listener.accept().unwrap();
    });

    let output = try_ctl(&place, &["drain"]);

    assert_has(stderr(&output), "was sent, but no answer came");
    mute_server.join().unwrap();
}

#[test]
fn an_abort_under_run_ends_an_agent_that_is_not_calling() {
    let place = Place::new();
    let mark = mark();
    let config = place.config(json!({"control": "run/control"}));
    let agent = format!("setsid sleep {mark} & sleep {mark}");
    let mut command = place.command(&["run", "--quiet", "--config", &config, "--"]);
    let mut host = command.args(["sh", "-c", &agent]).spawn().unwrap();
    until("the agent is at work", || sleeping(&mark) == 2);

    ctl(&place, &["abort", "stop"]);

    assert_eq!(host.wait().unwrap().code(), Some(4));
    assert_eq!(sleeping(&mark), 0);
}
