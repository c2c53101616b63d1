//! A conversation on the control socket: its methods, its ends, its leases and its bounds.

use super::kept::{Kept, descendants, reply_on, result_on};
use crate::common::{Place, assert_has, is_alive, kill, stderr, stdout, until};
use serde_json::{Value, json};
use std::os::unix::net::UnixStream;
use std::process::Stdio;

/// Opens 17 waits for a turn that goes on, and returns the 16 that were not refused.
fn fill_waits(kept: &Kept, turn: u64) -> Vec<UnixStream> {
    let request = json!({"command": "wait", "turn": turn, "seconds": 60});
    let mut waits: Vec<_> = (0..17).map(|_| kept.send(request.clone())).collect();
    let set_nonblocking = |waits: &[UnixStream], on| {
        waits
            .iter()
            .for_each(|wait| wait.set_nonblocking(on).unwrap());
    };

    set_nonblocking(&waits, true);
    until("a wait is refused", || {
        waits.retain(|wait| {
            let refusal = reply_on(wait).inspect(|reply| assert_eq!(reply["code"], "full"));
            refusal.is_none()
        });
        waits.len() < 17
    });
    set_nonblocking(&waits, false);

    assert_eq!(waits.len(), 16);
    waits
}

#[test]
fn ctl_prompts_one_process_and_exits_as_one_prompt_would() {
    let mut kept = Kept::acp_with("talking_agent.py", json!({}), &["-p", "first"]);

    assert_eq!(kept.ctl(&["prompt", "--key", "k", "two", "words"]), "2");
    assert_eq!(kept.ctl(&["wait", "2"]), "two words 2");
    assert_eq!(kept.ctl(&["wait", "1"]), "first 1");
    let again = kept.ctl(&["--json", "prompt", "--key", "k", "two words"]);
    let again: Value = serde_json::from_str(&again).unwrap();
    assert_eq!(again, json!({"turn": 2, "repeated": true}));
    assert_eq!(kept.ctl(&["prompt", "--wait", "next"]), "next 3");

    let fails = |args: &[&str], code, message| {
        let output = kept.try_ctl(args);
        assert_has(stderr(&output), message);
        assert_eq!(output.status.code(), Some(code), "{args:?}");
    };
    fails(&["prompt", "--wait", "fail"], 2, "no luck");
    fails(
        &["prompt", "--wait", "--seconds", "0.1", "wait"],
        3,
        "0.1 s are up",
    );
    fails(&["prompt", "--key", "k", "other"], 1, "refused (conflict)");
    fails(&["steer", "left"], 1, "refused (unsupported)");
    fails(&["wait"], 1, "wait needs a turn's number");
    fails(&["dance"], 1, "follow, history, lease");
    fails(&["prompt", "- item"], 1, "put -- before a text");
    fails(&["wait", "99"], 1, "there is no turn 99");
    fails(&["close", "--wait"], 1, "--wait is only for prompt");

    assert_eq!(kept.begin("wait"), 6);
    assert_eq!(kept.prompt("never"), 7);
    assert_has(kept.ctl(&["status"]), "agent    busy with turn 6, 1 queued");
    fails(
        &["wait", "6", "--seconds", "0"],
        3,
        "turn 6 is still running",
    );
    assert_eq!(kept.ctl(&["interrupt", "7"]), "7");
    assert_eq!(kept.ctl(&["interrupt"]), "6");
    fails(&["wait", "6"], 3, "interrupted");
    fails(&["wait", "7"], 4, "withdrawn");
    assert_eq!(kept.ctl(&["interrupt"]), "no turn is running");

    kept.ctl(&["close"]);
    assert_eq!(kept.exit_code(), Some(0));
}

#[test]
fn idle_closes_a_kept_conversation() {
    let mut kept = Kept::acp_with("talking_agent.py", json!({}), &["--idle", "0.5", "-p", "a"]);
    assert_eq!(kept.exit_code(), Some(0));
    assert_eq!(kept.place.column("close", "by"), ["idle"]);
    assert_eq!(kept.place.column("done", "outcome"), ["completed"]);
}

#[test]
fn an_approval_outlasts_a_killed_client() {
    let kept = Kept::acp_with(
        "talking_agent.py",
        json!({"rules": [{"on": "shell", "then": "ask"}]}),
        &[],
    );
    let mut client = kept
        .ctl_command(&["prompt", "--wait", "ask"])
        .spawn()
        .unwrap();
    let pending = || kept.ask(json!({"command": "pending"}))[0]["id"].clone();
    until("the agent asks", || !pending().is_null());

    client.kill().unwrap();
    client.wait().unwrap();

    kept.ask(json!({"command": "approve", "id": pending()}));
    assert_eq!(kept.ctl(&["wait", "1"]), "selected");
}

#[test]
fn follow_gives_every_record_once_up_to_the_hosts_last() {
    let mut kept = Kept::acp();
    let follow = |args: &[&str], file| {
        let output = std::fs::File::create(kept.place.path(file)).unwrap();
        let follower = kept.ctl_command(args).stdout(output).spawn().unwrap();
        until("it follows", || !kept.place.read(file).is_empty());
        follower
    };
    kept.wait(kept.prompt("one"));
    let as_json = follow(&["--json", "follow", "--after", "2"], "json");
    let in_words = follow(&["follow"], "words");

    kept.prompt("two\x1b[2J");
    kept.ctl(&["close"]);
    assert_eq!(kept.exit_code(), Some(0));
    for mut follower in [as_json, in_words] {
        assert!(follower.wait().unwrap().success());
    }

    let seq_of = |line| serde_json::from_str::<Value>(line).unwrap()["seq"].take();
    let (followed, journal) = (kept.place.read("json"), kept.place.read("journal"));
    let followed: Vec<_> = followed.lines().map(seq_of).collect();
    let stored: Vec<_> = journal.lines().map(seq_of).collect();
    assert_eq!(followed, stored[2..]);
    assert_has(kept.place.read("words"), "  | two\\u{1b}[2J 2\n");
}

#[test]
fn a_lease_refuses_strangers_and_stale_holders() {
    let mut kept = Kept::acp();
    assert!(!kept.ctl(&["status"]).contains("lease"));
    assert_eq!(kept.ctl(&["lease", "--seconds", "600"]), "1");
    assert_has(kept.ctl(&["status"]), "lease    1, ends in ");
    kept.refuses(
        json!({"command": "close"}),
        "conflict",
        " s; `ctl lease --force",
    );

    let request = |command: &str| match command {
        "prompt" | "steer" => json!({"command": command, "text": "a"}),
        "lease" => json!({"command": command, "seconds": 9}),
        "wait" => json!({"command": command, "turn": 1}),
        _ => json!({"command": command}),
    };
    for command in ["prompt", "interrupt", "close", "lease"] {
        kept.refuses(request(command), "conflict", "holds the lease");
    }
    assert_eq!(
        kept.ctl(&["prompt", "--lease", "1", "--key", "k", "a"]),
        "1"
    );
    assert_eq!(kept.ctl(&["wait", "1"]), "a 1");
    assert_eq!(
        kept.ctl(&["lease", "--seconds", "600", "--lease", "1"]),
        "1"
    );

    assert_eq!(kept.ctl(&["lease", "--seconds", "600", "--force"]), "2");
    for command in [
        "prompt", "steer", "close", "lease", "wait", "status", "abort",
    ] {
        let mut request = request(command);
        request["lease"] = json!(1);
        kept.refuses(request, "stale", "lease 1 has expired");
    }
    let repeat = kept.ask(json!({"command": "prompt", "text": "a", "key": "k", "lease": 2}));
    assert_eq!(repeat, json!({"turn": 1, "repeated": true}));

    assert_eq!(
        kept.ctl(&["lease", "--seconds", "0", "--lease", "2"]),
        "released"
    );
    kept.refuses(json!({"command": "close", "lease": 2}), "stale", "lease 2");
    kept.ctl(&["close"]);
    assert_eq!(kept.exit_code(), Some(0));
    assert_eq!(kept.place.column("lease", "lease"), ["1", "2", "null"]);
}

#[test]
fn a_lease_that_expires_stops_no_turn_and_none_is_needed_to_abort() {
    let mut kept = Kept::acp();
    let turn = kept.begin("wait");

    kept.ask(json!({"command": "lease", "seconds": 0.05}));
    until("it expires", || {
        let status = kept.send(json!({"command": "status", "lease": 1}));
        reply_on(&status).unwrap()["code"] == "stale"
    });
    assert_eq!(
        kept.ask(json!({"command": "wait", "turn": turn}))["state"],
        "running"
    );

    assert_eq!(kept.ctl(&["lease", "--seconds", "600"]), "2");
    kept.ctl(&["abort"]);
    assert_eq!(kept.exit_code(), Some(4));
}

#[test]
fn close_finishes_the_queue_and_leaves_no_process() {
    let mut kept = Kept::acp();
    kept.begin("split slowly");
    let keyed = json!({"command": "prompt", "text": "last", "key": "k"});
    kept.ask(keyed.clone());
    let processes = descendants(kept.child.id());
    assert!(processes.len() > 2);

    assert_eq!(kept.ask(json!({"command": "close"})), Value::Null);
    kept.refuses(
        json!({"command": "prompt", "text": "late"}),
        "closed",
        "closed",
    );
    assert_eq!(kept.ask(keyed)["repeated"], true);
    let waits = fill_waits(&kept, 2);
    kept.place.write("ws/go", "");

    assert_eq!(kept.exit_code(), Some(0));
    assert!(waits.iter().all(|wait| result_on(wait)["text"] == "last 2"));
    assert!(!processes.into_iter().any(is_alive));
}

#[test]
fn a_killed_agent_fails_its_turn_and_cancels_the_queue() {
    let mut kept = Kept::acp();
    kept.begin("wait");
    let mut queued = kept.ctl_command(&["prompt", "--wait", "never"]);
    let queued = queued
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    until("it is queued", || kept.place.records("prompt").len() == 2);
    let running = kept.send(json!({"command": "wait", "turn": 1, "seconds": 60}));

    kill(kept.agent_pid(), "KILL");

    assert_eq!(kept.exit_code(), Some(2));
    assert_eq!(result_on(&running)["kind"], "transport");
    let queued = queued.wait_with_output().unwrap();
    assert_has(stderr(&queued), "cancelled: the agent is gone");
    assert_eq!(
        (queued.status.code(), stdout(&queued)),
        (Some(4), "".into())
    );
    assert_eq!(
        kept.place.column("done", "outcome"),
        ["failed", "cancelled"]
    );
}

#[test]
fn sixteen_waits_leave_room_for_abort_and_are_answered_before_the_exit() {
    let mut kept = Kept::acp();
    let turn = kept.begin("wait");

    // Those of clients that have left are given up.
    drop(fill_waits(&kept, turn));
    let threads = || std::fs::read_dir(format!("/proc/{}/task", kept.child.id())).unwrap();
    let is_control = |thread: &std::fs::DirEntry| {
        let name = std::fs::read_to_string(thread.path().join("comm"));
        name.is_ok_and(|name| name.contains("control"))
    };
    until("the waits end", || {
        threads().flatten().filter(is_control).count() <= 2
    });

    let waits = fill_waits(&kept, turn);
    let events = json!({"command": "events", "after": 999, "seconds": 1});
    kept.refuses(events, "full", "16 clients wait already");
    assert_eq!(
        kept.ask(json!({"command": "wait", "turn": turn}))["text"],
        "waiting"
    );

    kept.ask(json!({"command": "abort"}));
    assert_eq!(kept.exit_code(), Some(4));
    assert!(
        waits
            .iter()
            .all(|wait| result_on(wait)["outcome"] == "cancelled")
    );
}

#[test]
fn a_request_past_a_bound_is_refused_and_one_at_it_is_taken() {
    let kept = Kept::acp();
    let turn = kept.begin("wait");

    let padded = |bytes: usize| {
        let bare = json!({"command": "prompt", "text": ""}).to_string().len() + "\n".len();
        json!({"command": "prompt", "text": "x".repeat(bytes - bare)})
    };
    kept.refuses(padded((1 << 20) + 1), "invalid", "under 1048576 bytes");
    kept.ask(padded(1 << 20));

    let keyed = |key: String| json!({"command": "interrupt", "turn": 2, "key": key});
    kept.refuses(keyed("k".repeat(129)), "invalid", "129 bytes");
    kept.ask(keyed("k".repeat(128)));
    (1..4096).for_each(|number| drop(kept.ask(keyed(number.to_string()))));
    kept.refuses(keyed("new".into()), "full", "4096 keys");

    (0..64).for_each(|_| assert!(kept.prompt("queued") > 2));
    kept.refuses(
        json!({"command": "prompt", "text": "a"}),
        "full",
        "64 prompts",
    );

    let wait = |turn, seconds| json!({"command": "wait", "turn": turn, "seconds": seconds});
    kept.refuses(wait(turn, 60.5), "invalid", "0 to 60");
    kept.refuses(wait(turn, -1.0), "invalid", "negative");
    assert_eq!(kept.ask(wait(2, 60.0))["outcome"], "cancelled");
    kept.refuses(
        json!({"command": "prompt"}),
        "invalid",
        "missing field `text`",
    );
}

#[test]
fn old_texts_and_records_are_let_go_and_the_client_is_told() {
    let kept = Kept::acp();
    let events = |after: &Value| kept.ask(json!({"command": "events", "after": after}));
    assert_eq!(events(&json!(0))["missed"], false);

    // Each answer has 6 MiB.
    (0..3).for_each(|_| drop(kept.wait(kept.prompt("much"))));

    assert_eq!(
        kept.wait(1),
        json!({"turn": 1, "state": "done", "text": null, "outcome": "completed"})
    );
    assert_eq!(kept.wait(2)["text"].as_str().unwrap().len(), 6 << 20);
    let page = events(&json!(0));
    assert_eq!(page["missed"], true);
    assert_eq!(events(&page["cursor"])["missed"], false);
}

#[test]
fn a_host_without_a_conversation_says_so() {
    let place = Place::new();
    let _server = place.serve(json!({"control": "control"}));

    let refused = place.run(&["ctl", "--control", "../control", "prompt", "a"]);
    assert_has(
        stderr(&refused),
        "refused (unsupported): this host has no conversation",
    );
}

#[test]
fn a_steer_joins_codexs_running_turn() {
    let kept = Kept::codex("talking_agent.py");
    let steer = json!({"command": "steer", "text": "that", "key": "k"});
    kept.refuses(steer.clone(), "conflict", "no turn is running");

    let turn = kept.begin("wait");
    assert_eq!(kept.ctl(&["steer", "--key", "k", "that"]), "1");
    assert_eq!(kept.wait(turn)["text"], "waiting and that");
    assert_eq!(kept.wait(turn)["unreadSteers"], Value::Null);
    assert_eq!(kept.ask(steer), json!({"turn": 1, "repeated": true}));
}

#[test]
fn steers_that_a_turn_has_not_read_are_counted_at_its_end() {
    let kept = Kept::codex("talking_agent.py");
    let turn = kept.begin("deaf");

    // The echo of the prompt must not pass for that of a steer.
    let steer = json!({"command": "steer", "text": "deaf"});
    (0..64).for_each(|_| assert_eq!(kept.ask(steer.clone())["turn"], turn));
    kept.refuses(steer, "full", "64 steers");
    kept.ctl(&["interrupt"]);

    let waited = kept.try_ctl(&["wait", "1"]);
    assert_has(
        stderr(&waited),
        "before the model had read 64 of its steers",
    );
    assert_eq!(kept.place.column("done", "unreadSteers"), ["64"]);
}

#[test]
fn a_call_that_was_open_at_an_interrupt_is_cancelled_whatever_the_agent_reports() {
    let call = |id| json!({"toolCallId": id, "kind": "execute", "rawInput": {"command": id}});
    let script = json!({"steps": [
        ["ask", call("early")],
        ["announce", {"toolCallId": "early", "status": "completed"}],
        ["announce", call("unasked")],
        ["ask", call("asked")],
        ["complete_when_cancelled", ["asked", "unasked"]],
    ]});
    let place = Place::new();
    place.write("ws/script.json", script.to_string());
    let kept = Kept::acp_in(place, "scripted_agent.py", json!({}), &["-p", "go"]);

    until("the calls are open", || {
        kept.place.path("ws/waiting").exists()
    });
    kept.ctl(&["interrupt"]);
    kept.wait(1);

    assert_eq!(kept.place.column("end", "outcome"), ["ok", "cancelled"]);
    assert_eq!(kept.place.column("observed", "outcome"), ["cancelled"]);
}

#[test]
fn a_conversations_commands_refuse_a_param_that_they_do_not_have() {
    let kept = Kept::acp();
    for mut request in [
        json!({"command": "prompt", "text": "a"}),
        json!({"command": "wait", "turn": 1}),
        json!({"command": "events", "after": 0}),
        json!({"command": "interrupt", "lease": null}),
        json!({"command": "close"}),
    ] {
        let sound = request.clone();
        request["secconds"] = json!(1);
        kept.refuses(request, "invalid", "has no param \"secconds\"");
        kept.ask(json!({"command": "status", "secconds": 1}));
        kept.ask(sound);
    }
}

#[test]
fn a_cursor_of_an_earlier_run_has_missed_the_rest_of_that_run() {
    let mut first = Kept::acp();
    first.ask(json!({"command": "close"}));
    assert_eq!(first.exit_code(), Some(0));
    let last = first.place.records("stop")[0]["seq"].as_u64().unwrap();

    let config = json!({"journal": first.place.path("journal")});
    let second = Kept::acp_with("talking_agent.py", config, &[]);
    for (after, missed) in [(last - 1, true), (last, false), (0, false)] {
        let page = second.ask(json!({"command": "events", "after": after, "seconds": 60}));
        assert_eq!(page["records"][0]["seq"], last + 1);
        assert_eq!(page["missed"], missed, "{after}");
    }
}
