//! Rules, approvals, budgets and the control socket.

use crate::common::*;
use agent_socket::*;
use serde_json::{Value, json};
use std::process::Output;
use std::time::Duration;

fn ctl(place: &Place, args: &[&str]) -> Output {
    place.run(&[&["ctl", "--control", "../run/control"], args].concat())
}

fn ctl_json(place: &Place, action: &str) -> Value {
    serde_json::from_slice(&ctl(place, &["--json", action]).stdout).unwrap()
}

#[test]
fn the_stricter_of_the_rules_and_the_policy_holds_and_a_panic_denies() {
    let policy = |action: &Action| match action.target() {
        "echo panic" => panic!("a bug"),
        "echo no" => Decision::deny("By policy."),
        _ => Decision::allow(),
    };
    let server = Place::new().embed(|host| {
        host.rule(ActionKind::Shell, "echo *", Decision::allow())
            .rule(ActionKind::Shell, "*", Decision::deny("By rule."))
            .policy(policy)
    });
    assert_eq!(server.sh("echo yes"), "yes\n");
    [
        ("echo no", "By policy."),
        ("echo a; date", "By rule."),
        ("echo panic", "a bug"),
    ]
    .iter()
    .for_each(|(command, why)| assert_has(server.fails(command), why));
    assert_eq!(
        server.host.execute("date", LONG).unwrap_err().kind(),
        ErrorKind::Denied
    );
}

#[test]
fn a_rule_on_a_folder_or_through_a_link_holds_and_one_on_no_tool_is_warned_of() {
    let place = Place::new();
    place.outside("mkdir src; touch src/a gen1 other; ln -s ws ../link");
    let deny = |on, pattern: Value| json!({"on": on, "match": pattern, "then": "deny"});
    let rules = [
        deny("read", json!("src/")),
        deny("read", json!(place.path("link/gen*"))),
        deny("tool", json!("shop.refnd")),
    ];
    let server = place.serve(json!({"rules": rules}));
    assert_eq!(
        ["src/a", "gen1", "other"].map(|path| server.read(path)),
        [None, None, Some(Vec::new())]
    );
    assert_has(place.read("stderr"), "\"shop.refnd\" matches none");
}

#[test]
fn an_asked_call_holds_no_worker_and_is_denied_when_nobody_answers() {
    let place = Place::new();
    let server = place.embed(|host| {
        host.rule(ActionKind::Shell, "touch *", Decision::ask())
            .limits(Limits::default().long_workers(1).short_workers(1))
    });
    assert_has(server.fails("touch nobody"), "nobody can be asked");
    let approver = server.host.approver();
    let asked = server.start_command("touch approved");
    let (id, action) = approver.wait().unwrap();
    assert_eq!(
        (action.kind(), action.target(), server.sh("ls")),
        (ActionKind::Shell, "touch approved", String::new())
    );
    approver.approve(id).unwrap();
    assert!(approver.deny(id, "too late").is_err() && reply(&asked)["result"]["exitCode"] == 0);
    assert_has(
        &server.execute("touch late", 0.2).unwrap()["stderr"],
        "none came in time",
    );
    let abandoned = server.start_command("touch abandoned");
    until("it waits", || server.host.status().pending() == 1);
    drop(approver);
    assert_has(reply(&abandoned), "nobody can be asked");
    assert_eq!(
        (server.sh("ls"), place.column("approval", "by")),
        (
            "approved\n".into(),
            ["nobody", "embedder", "timeout", "nobody"]
                .map(String::from)
                .into()
        )
    );
}

#[test]
fn the_terminal_answers_when_there_is_one() {
    let answer = "import os, pty, sys\npid, fd = pty.fork()\nif not pid: os.execv(sys.argv[2], sys.argv[2:])\nseen = b\"\"; os.write(fd, b\"y\")\n\
        while b\"[y/N]\" not in seen: seen += os.read(fd, 999)\nos.write(fd, sys.argv[1].encode() + b\"\\n\"); os.waitpid(pid, 0); print(seen.decode())";
    // A "y" is typed ahead of the question, and must not count.
    for typed in ["y", "no", ""] {
        let mut place = Place::new();
        place.wrapper = Some(format!("exec {} -c '{answer}' '{typed}' \"$@\"", python()));
        let config = place.config(json!({"rules": [{"on": "shell", "match": "*", "then": "ask"}]}));
        assert_has(
            stdout(&place.run(&["exec", "--config", &config, "--", "touch", "ran", "\x1b[2J"])),
            "shell touch ran '\\u{1b}[2J'",
        );
        assert_eq!(place.path("ws/ran").exists(), typed == "y");
    }
}

#[test]
fn a_spent_budget_aborts_the_run_and_names_itself() {
    let server = Place::new().embed(|host| host.limits(Limits::default().call_budget(2)));
    assert_eq!(
        (
            server.read("AGENTS.md"),
            server.sh("true"),
            server.sh("true")
        ),
        (None, String::new(), String::new())
    );
    assert_eq!(
        server.execute("true", 60).unwrap_err().to_string(),
        "the budget of 2 calls is spent (-32002)"
    );
    let server = Place::new()
        .embed(|host| host.limits(Limits::default().time_budget(Duration::from_millis(500))));
    assert_eq!(
        server.execute("sleep 600", 80).unwrap_err().to_string(),
        "the budget of 0.5 seconds is spent (-32002)"
    );
}

#[test]
fn ctl_answers_while_the_lane_is_full_and_approves_denies_and_aborts() {
    let place = Place::new();
    let rules = json!([{"on": "shell", "match": "echo *", "then": "ask"}]);
    let server = place
        .serve(json!({"control": "run/control", "journal": "journal", "rules": rules, "limits": {"longWorkers": 1}}));
    for (action, expected) in [
        (&["approve"][..], "one"),
        (&["deny", "Not", "now."], "denied: Not now."),
    ] {
        let call = server.start_command("echo one");
        until("it is pending", || {
            ctl_json(&place, "pending")[0]["target"] == "echo one"
        });
        let id = ctl_json(&place, "pending")[0]["id"].to_string();
        assert!(
            ctl(&place, &[&action[..1], &[&id], &action[1..]].concat())
                .status
                .success()
        );
        assert_has(reply(&call), expected);
    }
    let calls = [(); 2].map(|()| server.start_command("sleep 600"));
    until("one runs and one waits", || {
        ["running", "queued"]
            .iter()
            .all(|state| ctl_json(&place, "status")[state][0].is_object())
    });
    ["long 1/1", "1 denied", "running  #", "queued   #"]
        .iter()
        .for_each(|text| assert_has(stdout(&ctl(&place, &["status"])), text));
    let refused = ctl(&place, &["approve", "99"]);
    assert_eq!(
        (refused.status.code(), stderr(&refused).as_str()),
        (
            Some(1),
            "error: refused: no call 99 is waiting for approval\n"
        )
    );
    assert!(ctl(&place, &["abort", "wrong branch"]).status.success());
    calls
        .iter()
        .for_each(|call| assert_eq!(reply(call)["error"]["message"], "wrong branch"));
    assert_eq!(place.column("abort", "by"), ["owner"]);
}

#[test]
fn ctl_tells_nothing_sent_from_no_answer() {
    let place = Place::new();
    assert_has(stderr(&ctl(&place, &["drain"])), "nothing was sent");
    std::fs::create_dir(place.path("run")).unwrap();
    let mute = std::os::unix::net::UnixListener::bind(place.path("run/control")).unwrap();
    std::thread::spawn(move || drop(mute.accept()));
    assert_has(
        stderr(&ctl(&place, &["drain"])),
        "was sent, but no answer came",
    );
}

#[test]
fn a_drain_spares_the_running_call_and_then_ends_the_run() {
    let place = Place::new();
    let server = place.embed(|host| host);
    let running = server.start_command("until [ -e go ]; do sleep 0.02; done; echo done");
    until("it runs", || server.host.status().running() == 1);
    server.host.drain();
    assert_has(server.fails("true"), "takes no new work");
    place.write("ws/go", "");
    assert_eq!(reply(&running)["result"]["stdout"], "done\n");
    assert_eq!(server.execute("true", 60).unwrap_err().code(), -32002);
}

#[test]
fn an_abort_under_run_ends_an_agent_that_is_not_calling() {
    let (place, mark) = (Place::new(), mark());
    let config = place.config(json!({"control": "run/control"}));
    let mut run = place
        .command(&[
            "run",
            "--quiet",
            "--config",
            &config,
            "--",
            "sh",
            "-c",
            &format!("setsid sleep {mark} & sleep {mark}"),
        ])
        .spawn()
        .unwrap();
    until("the agent is at work", || sleeping(&mark) == 2);
    ctl(&place, &["abort", "stop"]);
    assert_eq!((run.wait().unwrap().code(), sleeping(&mark)), (Some(4), 0));
}
