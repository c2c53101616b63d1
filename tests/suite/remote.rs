//! Remote sandboxes, through a prefix that keeps its arguments apart and through one that joins
//! them as ssh does. A real sshd is in `tests/agents`.

use crate::common::*;
use serde_json::json;

fn through_both(test: impl Fn(&Place, Served)) {
    for shell in ["sh", "bash"]
        .into_iter()
        .filter(|shell| machine_has(shell, program(shell).is_some()))
    {
        let place = Place::new();
        place.script("join", r#"[ ! -e down ] || { echo no route >&2; exit 255; }; echo Welcome; echo warning >&2; exec bash -c "exec bash""#);
        let via = if shell == "sh" {
            json!(["env", "FAR=1"])
        } else {
            json!(["./join"])
        };
        test(
            &place,
            place
                .serve(json!({"via": via, "workspace": place.workspace(), "env": {"SET": "it's"}})),
        );
    }
}

#[test]
fn commands_paths_and_files_arrive_exactly() {
    through_both(|place, server| {
        let result = server
            .execute(
                "printf '%s|' \"$SET\" 'a  $b\\' \"\n\"; wc -c; printf err >&2; exit 255",
                60,
            )
            .unwrap();
        assert_eq!(
            result,
            json!({"exitCode": 255, "stdout": "it's|a  $b\\|\n|0\n", "stderr": "err"})
        );
        assert_eq!(
            server.sh(&format!("printf %s {} | wc -c", "x".repeat(200_000))),
            "200000\n"
        );
        assert_eq!(server.execute("kill -9 0", 60).unwrap()["exitCode"], 137);
        let bytes: Vec<_> = (0..=255).cycle().take(300_000).collect();
        assert_eq!(
            server.read(place.write("ws/-it's \"é\"\n$x", &bytes)),
            Some(bytes)
        );
        place.outside("mkfifo fifo");
        assert_eq!(
            [
                server.read("fifo"),
                server.read("."),
                server.read("missing")
            ],
            [None, None, None]
        );
        assert_eq!(
            server
                .call("sandbox/execute", json!({"command": "pwd", "cwd": "/gone"}))
                .unwrap()["exitCode"],
            1
        );
    });
}

#[test]
fn a_timeout_kills_the_far_tree_and_daemons_live_until_shutdown() {
    through_both(|_, mut server| {
        let (daemon, doomed) = (mark(), mark());
        server.sh(&format!("sleep {daemon} &"));
        let command = format!("(setsid env -i sleep {doomed} &); echo step1; sleep {doomed}");
        let call = server.start(
            "sandbox/execute",
            json!({"command": command, "cwd": "/", "timeout": 2.5}),
        );
        until("both sleep", || sleeping(&doomed) == 2);
        assert_eq!(
            (
                &reply(&call)["error"]["data"]["stdout"],
                sleeping(&doomed),
                sleeping(&daemon)
            ),
            (&json!("step1\n"), 0, 1)
        );
        assert_eq!((server.stop(), sleeping(&daemon)), (Some(0), 0));
    });
}

#[test]
fn an_abort_ends_far_daemons_and_those_of_command_tools() {
    let (place, mark) = (Place::new(), mark());
    let tools = json!([{"name": "daemon", "command": ["sh", "-c", format!("sleep {mark} &")]}]);
    let server =
        place.serve(json!({"via": ["env"], "workspace": place.workspace(), "tools": tools, "budget": {"calls": 2}}));
    server.sh(&format!("sleep {mark} &"));
    server.tool("client.daemon", json!({})).unwrap();
    until("both sleep", || sleeping(&mark) == 2);
    assert_eq!(server.execute("true", 60).unwrap_err().code(), -32002);
    until("both are gone", || sleeping(&mark) == 0);
}

#[test]
fn a_broken_transport_is_not_an_exit_code_and_local_keys_are_refused() {
    through_both(|place, server| {
        if server.sh("echo $FAR") == "\n" {
            place.write("down", "");
            let error = server.execute("true", 60).unwrap_err();
            assert!(
                error.code() == -32603 && error.message().contains("exited with 255: no route"),
                "{error}"
            );
        }
    });
    let place = Place::new();
    assert_has(
        place.refusal(json!({"via": ["env"], "workspace": "/gone"})),
        "far workspace /gone",
    );
    for (key, value) in [
        ("isolation", json!("full")),
        ("hide", json!([".env"])),
        ("network", json!("off")),
        ("readOnly", json!(true)),
    ] {
        assert_has(
            place.refusal(json!({"via": ["env"], key: value})),
            &format!("\"{key}\" cannot be enforced together with \"via\""),
        );
    }
}
