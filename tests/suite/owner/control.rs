//! The control socket, through `ctl`.

use crate::command::terminal::Terminal;
use crate::common::{Place, Served, assert_has, mark, reply, sleeping, stderr, stdout, until};
use agent_socket::Config;
use serde_json::{Value, json};
use std::fs;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Output;
use std::thread;
use std::time::Duration;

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

#[test]
fn the_journal_says_who_answered_and_has_the_notes() {
    let place = Place::new();
    let server = serve(&place);
    for (flags, action) in [(&["--as", "ops"][..], "approve"), (&[], "deny")] {
        let call = server.start_command("echo one");
        let id = id_once_pending(&place, "echo one");
        ctl(&place, &[flags, &[action, &id]].concat());
        reply(&call);
    }
    ctl(&place, &["--as", "\x1b[2Jops", "note", "all", "is\nwell"]);

    assert_eq!(place.column("approval", "who"), ["ops", "null"]);
    assert_eq!(place.column("note", "text"), ["all is\nwell"]);

    let timeline = stdout(&place.run(&["log", "../journal"]));
    assert_has(&timeline, "#1 approved by ops (ctl)");
    assert_has(&timeline, "#2 not approved (ctl)");
    assert_has(&timeline, r"note by \u{1b}[2Jops: all is\nwell");

    let report = stdout(&place.run(&["log", "../journal", "--report"]));
    assert_has(&report, "`allow` by `ctl` (`ops`)");
    assert_has(&report, r"- Note (`\u{1b}[2Jops`): `all is\nwell`");
}

#[test]
fn an_answer_or_a_note_that_is_unfit_is_refused_and_the_call_still_waits() {
    let place = Place::new();
    let server = serve(&place);
    let call = server.start_command("echo one");
    let id = id_once_pending(&place, "echo one");
    let long_name = "x".repeat(129);
    let long_note = "x".repeat(120 << 10);
    let long_note = [&["note"][..], &[long_note.as_str(); 9]].concat();

    for (args, cause) in [
        (&["--as", &long_name, "approve", &id][..], "has 129 bytes"),
        (&["--as", &long_name, "note", "hi"], "has 129 bytes"),
        (&["note"], "note needs a text"),
        (&long_note, "must have under 1048576 bytes"),
    ] {
        let refused = try_ctl(&place, args);
        assert_has(stderr(&refused), cause);
        assert_eq!(refused.status.code(), Some(1));
    }

    ctl(&place, &["--as", &long_name[1..], "approve", &id]);
    assert_eq!(reply(&call)["result"]["stdout"], "one\n");
    assert!(place.records("note").is_empty());
}

#[test]
fn the_status_has_the_runs_id_and_the_journals_head() {
    let place = Place::new();
    let _server = serve(&place);

    let status = ctl_json(&place, "status");
    let head = place.assert_verifies("journal", None).head;
    assert_eq!(status["head"], head);
    assert_eq!(status["run"], place.records("start")[0]["run"]);
    assert_has(ctl(&place, &["status"]), &format!("head     {head}"));
}

#[test]
fn a_terminal_gets_no_head_and_the_lanes_only_while_a_call_is_queued() {
    let place = Place::new();
    let server = serve(&place);
    let args = ["ctl", "--control", "../run/control", "status"];
    let on_terminal = || Terminal::open(&place, &args).expect_exit(0);

    let shown = on_terminal();
    assert_has(&shown, "state    running");
    assert!(
        !shown.contains("lanes") && !shown.contains("head"),
        "{shown}"
    );
    assert_has(ctl(&place, &["status"]), "\nlanes    long 0/1");

    let _calls = [(); 2].map(|()| server.start_command("sleep 600"));
    until("one runs, and one is queued", || {
        let status = ctl_json(&place, "status");
        status["running"][0].is_object() && status["queued"][0].is_object()
    });
    assert_has(on_terminal(), "lanes    long 1/1");
}

#[test]
fn an_embedded_host_has_a_control_socket_until_it_is_shut_down_or_dropped() {
    let place = Place::new();
    let socket = place.path("run/control");

    let server = place.embed(|host| host.control(&socket));
    ctl(&place, &["abort", "enough"]);
    assert_eq!(server.host.status().ended(), Some("enough"));
    server.host.shutdown(Duration::ZERO).unwrap();
    assert!(!socket.exists());

    let config = json!({"control": "run/control", "journal": "journal"});
    let config = Config::load(place.config(config)).unwrap();
    let host = config.builder(|sandbox| sandbox).unwrap().build().unwrap();
    ctl(&place, &["status"]);
    drop(host);
    assert!(!socket.exists());
    assert_eq!(place.records("stop").len(), 2);
}
