//! The relay between Codex's TUI and the conversation, with `fixtures/tui_codex.py` as Codex.

use super::kept::Kept;
use super::tui_client::{HANDSHAKE, Tui, argv, input, socket_path};
use crate::common::{USER, assert_has, is_root, machine_has, python, stdout_of, until};
use serde_json::{Value, json};
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;

const QUESTION: &str = "item/commandExecution/requestApproval";

fn start() -> Kept {
    Kept::codex("tui_codex.py")
}

/// The params of each request of this method that has reached Codex.
fn heard(kept: &Kept, method: &str) -> Vec<Value> {
    let lines = kept.place.read("heard");
    let all = lines
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    all.filter(|message| message["method"] == method)
        .map(|mut message| message["params"].take())
        .collect()
}

#[test]
fn the_command_line_resumes_once_a_turn_is_stored() {
    let kept = start();
    let address = format!("unix://{}", socket_path(&kept));
    let codex = kept.place.path("codex").display().to_string();
    assert_eq!(argv(&kept), [&codex, "--remote", &address]);

    kept.wait(kept.prompt("hello"));
    assert_eq!(argv(&kept), [&codex, "--remote", &address, "resume", "t"]);

    Kept::acp().refuses(json!({"command": "tui"}), "unsupported", "only Codex");
}

#[test]
fn a_prompt_is_a_turn_of_the_queue_and_keeps_only_the_listed_fields() {
    let kept = start();
    let mut tui = Tui::attach(&kept);

    let mut kept_fields = input("hello");
    for key in [
        "model",
        "effort",
        "collaborationMode",
        "clientUserMessageId",
    ] {
        kept_fields[key] = json!("chosen");
    }
    let mut given = kept_fields.clone();
    for key in [
        "cwd",
        "approvalPolicy",
        "sandboxPolicy",
        "environments",
        "permissions",
    ] {
        given[key] = json!("chosen");
    }
    let id = tui.result("turn/start", given)["turn"]["id"].take();

    assert_eq!(
        tui.told("item/agentMessage/delta")["params"]["delta"],
        "the answer"
    );
    assert_eq!(tui.told("turn/completed")["params"]["turn"]["id"], id);
    assert_eq!(kept.wait(1)["text"], "the answer");
    assert_eq!(kept.place.column("prompt", "by"), ["tui"]);

    let sent = heard(&kept, "turn/start").remove(0);
    assert_eq!(sent["sandboxPolicy"]["type"], "externalSandbox");
    kept_fields["sandboxPolicy"] = sent["sandboxPolicy"].clone();
    assert_eq!(sent, kept_fields);
}

#[test]
fn what_is_not_listed_never_reaches_codex() {
    let kept = start();
    let mut tui = Tui::attach(&kept);
    let ours = json!({"threadId": "t"});

    for method in [
        "command/exec",
        "fs/readFile",
        "config/value/write",
        "thread/settings/update",
        "thread/goal/set",
        "thread/fork",
    ] {
        tui.is_refused(method, ours.clone(), -32601, "is not offered");
        tui.send(json!({"method": method, "params": ours}));
    }
    tui.is_refused("thread/start", json!({}), -32601, "a second thread");
    for method in [
        "thread/read",
        "thread/resume",
        "thread/compact/start",
        "turn/start",
    ] {
        tui.is_refused(
            method,
            json!({"threadId": "other"}),
            -32602,
            "not this conversation",
        );
    }
    let by_path = json!({"threadId": "t", "input": [{"type": "localImage", "path": "a.png"}]});
    tui.is_refused("turn/start", by_path, -32602, "localImage");
    tui.result("thread/unsubscribe", ours.clone());

    assert_eq!(tui.result("thread/shellCommand", ours.clone()), json!({}));
    tui.told("turn/started");
    assert_has(
        &tui.told("turn/completed")["params"]["turn"]["error"],
        "would not be confined",
    );

    assert_eq!(tui.result("thread/read", ours.clone())["got"], ours);
    let opening = ["initialize", "initialized", "config/read", "thread/start"];
    assert_eq!(kept.place.read("heard").lines().count(), opening.len() + 1);
}

#[test]
fn what_passes_cannot_name_another_folder_or_change_the_thread() {
    let kept = start();
    let mut tui = Tui::attach(&kept);
    let workspace = kept.place.workspace();
    let given = json!({
        "threadId": "t", "excludeTurns": true, "query": "q", "path": "/a", "config": {},
        "cwd": "/", "cwds": ["/"], "roots": ["/"], "refreshToken": true,
    });

    for (method, expected) in [
        (
            "thread/resume",
            json!({"threadId": "t", "excludeTurns": true}),
        ),
        ("config/read", json!({"cwd": workspace})),
        ("skills/list", json!({"cwds": [workspace]})),
        (
            "fuzzyFileSearch",
            json!({"query": "q", "roots": [workspace]}),
        ),
        ("account/read", json!({})),
    ] {
        assert_eq!(tui.result(method, given.clone())["got"], expected);
    }
}

#[test]
fn prompts_steers_and_interrupts_obey_a_lease() {
    let kept = start();
    let mut tui = Tui::attach(&kept);
    let id = tui.prompt("wait");
    let mut params = input("more");
    params["expectedTurnId"] = id.clone();
    params["turnId"] = id;

    kept.ask(json!({"command": "lease", "seconds": 600}));
    for method in ["turn/start", "turn/steer", "turn/interrupt"] {
        tui.is_refused(method, params.clone(), -32600, "holds the lease");
    }
    kept.ask(json!({"command": "lease", "seconds": 0, "lease": 1}));

    tui.result("turn/steer", params.clone());
    assert_eq!(kept.wait(1)["outcome"], "completed");
    assert_eq!(heard(&kept, "turn/steer")[0]["input"], params["input"]);

    // An interrupt that comes late must not hit the next turn.
    let next = tui.prompt("wait");
    tui.result("turn/interrupt", params);
    assert_eq!(
        kept.ask(json!({"command": "status"}))["conversation"]["state"],
        "busy"
    );

    tui.result("turn/interrupt", json!({"threadId": "t", "turnId": next}));
    assert_eq!(kept.wait(2)["outcome"], "interrupted");
}

#[test]
fn a_turn_that_codex_never_starts_is_shown_as_failed() {
    let kept = start();
    let mut tui = Tui::attach(&kept);

    let refused = tui.prompt("refuse");
    let turn = tui.told("turn/completed")["params"]["turn"].take();
    assert_eq!(turn["id"], refused);
    assert_has(&turn["error"], "no luck");

    kept.begin("wait");
    let queued = tui.prompt("hello");
    tui.result("turn/interrupt", json!({"threadId": "t", "turnId": queued}));
    assert_has(
        &tui.told("turn/completed")["params"]["turn"]["error"],
        "withdrawn",
    );
}

#[test]
fn a_compaction_and_a_turn_never_overlap() {
    let kept = start();
    let mut tui = Tui::attach(&kept);
    let ours = json!({"threadId": "t"});
    tui.result("thread/compact/start", ours.clone());
    tui.told("turn/started");

    let turn = kept.prompt("hello");
    until("the turn begins", || {
        !kept.place.records("begin").is_empty()
    });
    tui.is_refused("thread/compact/start", ours, -32600, "a turn is running");
    tui.result("fuzzyFileSearch", json!({"query": "end the turn"}));

    assert_eq!(kept.wait(turn)["text"], "the answer");
    let heard = kept.place.read("heard");
    assert!(
        heard.find("end the turn") < heard.find("turn/start"),
        "{heard}"
    );
}

#[test]
fn a_compaction_obeys_a_lease() {
    let kept = start();
    let mut tui = Tui::attach(&kept);
    let ours = json!({"threadId": "t"});

    kept.ask(json!({"command": "lease", "seconds": 600}));
    tui.is_refused(
        "thread/compact/start",
        ours.clone(),
        -32600,
        "holds the lease",
    );
    assert!(heard(&kept, "thread/compact/start").is_empty());

    kept.ask(json!({"command": "lease", "seconds": 0, "lease": 1}));
    tui.result("thread/compact/start", ours);
}

#[test]
fn a_compaction_that_has_waited_does_not_end_a_turn_begun_meanwhile() {
    let kept = start();
    let mut tui = Tui::attach(&kept);

    let search = json!({"query": "answer at the next turn"});
    tui.send(json!({"id": 1, "method": "fuzzyFileSearch", "params": search}));
    tui.send(json!({"id": 2, "method": "thread/compact/start", "params": {"threadId": "t"}}));
    until("Codex has the search", || {
        !heard(&kept, "fuzzyFileSearch").is_empty()
    });
    tui.prompt("wait");

    let reply = tui.message(|message| message["id"] == 2);
    assert_has(&reply["error"]["message"], "a turn is running");
}

#[test]
fn an_approval_outlasts_the_tui_and_the_first_answer_counts() {
    let tool = json!({"namespace": "shop", "name": "refund", "description": "Refunds.", "inputSchema": {"type": "object"}, "command": ["echo", "42"]});
    let rules = json!([{"on": "tool", "match": "*", "then": "ask"}]);
    let kept = Kept::codex_with("tui_codex.py", json!({"tools": [tool], "rules": rules}));

    let mut first = Tui::attach(&kept);
    first.prompt("ask");
    let question = first.told(QUESTION);
    assert_eq!(
        question["params"]["availableDecisions"],
        json!(["accept", "decline"])
    );
    assert_has(
        question["params"]["command"].as_str().unwrap(),
        r#"tool: shop.refund with {"for":"a\u{202e}b"}"#,
    );
    drop(first);

    let mut tui = Tui::attach(&kept);
    let id = tui.told(QUESTION)["id"].take();
    tui.send(json!({"id": id, "result": {"decision": "accept"}}));
    assert_has(&kept.wait(1)["text"], "42");

    tui.prompt("ask");
    let id = tui.told(QUESTION)["id"].take();
    tui.send(json!({"id": id, "result": {"decision": "acceptForSession"}}));
    assert_has(&kept.wait(2)["text"], "the owner refused it");

    tui.prompt("ask");
    let id = tui.told(QUESTION)["id"].take();
    kept.ask(json!({"command": "deny", "id": 3}));
    tui.send(json!({"id": id, "result": {"decision": "accept"}}));
    tui.message(|told| {
        told["method"] == "serverRequest/resolved" && told["params"]["requestId"] == id
    });
    kept.wait(3);

    assert_eq!(kept.place.column("approval", "by"), ["tui", "tui", "ctl"]);
    assert_eq!(
        kept.place.column("approval", "decision"),
        ["allow", "deny", "deny"]
    );
}

#[test]
fn a_new_tui_replaces_the_old_which_cannot_come_back_meanwhile() {
    let kept = start();
    let path = socket_path(&kept);
    let mut first = Tui::attach(&kept);

    // A connection that is no TUI replaces nobody.
    assert_has(
        Tui::knock(&path, "GET / HTTP/1.1\r\n\r\n").1,
        "speaks only WebSocket",
    );
    first.prompt("wait");

    let script = "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); \
                  s.send(sys.argv[2].encode()); sys.stdin.read()";
    let mut second = kept.place.bare_command(python());
    second.args(["-c", script, &path, HANDSHAKE]);
    let mut second = second.stdin(std::process::Stdio::piped()).spawn().unwrap();
    assert_eq!(first.closed(), (1000, "another TUI has attached".into()));
    assert_eq!(Tui::knock(&path, HANDSHAKE).1, "");

    second.wait().unwrap();
    until("the first may return", || {
        Tui::knock(&path, HANDSHAKE).1.contains("101")
    });
    assert_eq!(
        kept.ask(json!({"command": "wait", "turn": 1}))["state"],
        "running"
    );
}

#[test]
fn a_tui_that_does_not_read_is_cut_off_and_holds_nothing_up() {
    let kept = start();
    let mut stuck = Tui::attach(&kept);

    assert_eq!(kept.wait(kept.prompt("flood"))["outcome"], "completed");
    let got = stuck.socket.read_to_end(&mut Vec::new()).unwrap();
    assert!(got < 20 << 20, "{got}");

    Tui::attach(&kept).prompt("hello");
    assert_eq!(kept.wait(2)["text"], "the answer");
}

#[test]
fn fragments_pings_and_bad_messages_are_answered() {
    let kept = start();
    let mut tui = Tui::attach(&kept);

    tui.send_frame(0x01, br#"{"id": 7, "method": "acc"#);
    tui.send_frame(0x89, b"there?");
    assert_eq!(tui.read_frame(), (0x8a, b"there?".into()));
    tui.send_frame(0x80, br#"ount/read"}"#);
    assert_eq!(
        tui.message(|_| true),
        json!({"id": 7, "result": {"got": {}}})
    );

    tui.send_frame(0x81, b"{");
    assert_eq!(tui.message(|_| true)["error"]["code"], -32700);

    let one_byte_too_many = [
        &b"\x81\xff"[..],
        &((16 << 20) + 1u64).to_be_bytes(),
        &[0; 4],
    ];
    tui.socket
        .get_mut()
        .write_all(&one_byte_too_many.concat())
        .unwrap();
    assert_eq!(tui.closed().0, 1009);
}

#[test]
fn the_socket_is_private_and_ends_with_the_conversation() {
    let mut kept = start();
    let path = socket_path(&kept);
    let folder = Path::new(&path).parent().unwrap();
    assert_eq!(Path::new(&path).metadata().unwrap().mode() & 0o777, 0o600);
    assert_eq!(folder.metadata().unwrap().mode() & 0o777, 0o700);

    let mut tui = Tui::attach(&kept);
    kept.ask(json!({"command": "close"}));
    assert_eq!(kept.exit_code(), Some(0));
    tui.socket.read_to_end(&mut Vec::new()).unwrap();
    assert!(!folder.exists());
}

#[test]
fn the_tuis_socket_turns_another_user_away() {
    if !machine_has("root, to be another user", is_root()) {
        return;
    }
    let kept = start();
    let path = socket_path(&kept);
    // With the modes opened up, only the server's own check is left.
    kept.place
        .outside(&format!("chmod 777 {path} $(dirname {path})"));

    let script = "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1])\n\
                  try: s.send(sys.argv[2].encode()); print(s.recv(12).decode())\n\
                  except ConnectionError: pass";
    let mut knock = kept.place.bare_command(python());
    knock
        .args(["-c", script, &path, HANDSHAKE])
        .current_dir("/");

    assert_has(stdout_of(&mut knock), "101");
    assert_eq!(stdout_of(knock.uid(USER).gid(USER)).trim(), "");
}
