//! Closures and commands as tools.

use crate::common::*;
use agent_socket::*;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, RwLock};
use std::time::Duration;

fn tool(namespace: &str, name: &str) -> Tool {
    Tool::new(namespace, name, |_: Value, _: &Call| Ok("fine"))
}

#[test]
fn a_closure_gets_typed_input_and_its_caller_and_can_annotate_and_fail() {
    #[derive(serde::Deserialize)]
    struct Query {
        id: u32,
    }
    let find = Tool::new("shop", "find", |query: Query, call: &Call| {
        call.annotate("asked by", call.caller().and_then(Caller::name));
        match query.id {
            7 => Ok(vec!["apple"]),
            8 => panic!("the shop is on fire"),
            id => Err(ToolError::new("no such order")
                .code("not_found")
                .details(json!({"id": id}))),
        }
    });
    let server = Place::new().embed_only(Host::builder().tool(find));
    let caller = json!({"sessionId": "c", "rootSessionId": "r", "parentSessionId": "r", "name": "kid", "agentType": null});
    let found = server.call(
        "tools/call",
        json!({"name": "shop.find", "input": {"id": 7}, "caller": caller}),
    );
    assert_eq!(
        found,
        Ok(json!({"output": ["apple"], "annotations": {"asked by": "kid"}, "error": null}))
    );
    let error = |name, input| server.tool(name, input).unwrap()["error"].take();
    assert_eq!(
        error("shop.find", json!({"id": 9})),
        json!({"message": "no such order", "code": "not_found", "details": {"id": 9}})
    );
    assert_has(error("shop.find", json!({"id": "x"})), "expected u32");
    assert_has(error("shop.find", json!({"id": 8})), "on fire");
    assert_has(error("shop.lose", json!({})), "no tool named shop.lose");
    assert_eq!(error("shop.find", json!({"id": 7})), Value::Null);
}

#[test]
fn a_closure_is_told_of_a_hang_up_and_can_abort_the_run() {
    let (tell, told) = std::sync::mpsc::channel();
    let wait = Tool::new("t", "wait", move |_: Value, call: &Call| {
        Ok(tell.send((call.sleep(LONG), call.is_cancelled()))?)
    });
    let stop = Tool::new("t", "stop", |_: Value, call: &Call| {
        Ok((call.abort("graded"), "unseen").1)
    });
    let server = Place::new().embed_only(Host::builder().tool(wait).tool(stop));
    let call = server.start("tools/call", json!({"name": "t.wait"}));
    until("it runs", || server.host.status().running() == 1);
    drop(call);
    assert_eq!(told.recv_timeout(LONG), Ok((false, true)));
    assert_eq!(
        server.tool("t.stop", json!({})).unwrap_err().to_string(),
        "graded (-32002)"
    );
    assert_eq!(server.host.status().ended(), Some("graded"));
}

#[test]
fn a_closure_that_hangs_is_answered_for_and_holds_half_the_lane_at_most() {
    let (gate, entered) = (Arc::new(RwLock::new(())), Arc::new(AtomicUsize::new(0)));
    let (inner, count, _closed) = (gate.clone(), entered.clone(), gate.write().unwrap());
    let hang = Tool::new("t", "hang", move |_: Value, _: &Call| {
        Ok((count.fetch_add(1, SeqCst), inner.read().is_ok()))
    });
    let limits = Limits::default()
        .tool_workers(4)
        .tool_time(Duration::from_secs(2));
    let server = Place::new().embed_only(
        Host::builder()
            .tool(hang)
            .tool(tool("t", "other"))
            .limits(limits),
    );
    for call in (0..6)
        .map(|_| server.start("tools/call", json!({"name": "t.hang"})))
        .collect::<Vec<_>>()
    {
        assert_eq!(reply(&call)["error"]["code"], -32001);
    }
    assert_eq!(
        (
            entered.load(SeqCst),
            &server.tool("t.other", json!({})).unwrap()["output"]
        ),
        (2, &json!("fine"))
    );
    assert_eq!(server.server.shutdown(Duration::ZERO), Ok(()));
}

#[test]
fn build_refuses_what_the_agent_would_refuse_later() {
    let direct = |namespace, name| tool(namespace, name).model_access(ModelAccess::Direct);
    for (tools, cause) in [
        (vec![tool("shop", "find-order")], "find_order"),
        (vec![tool("1st", "a")], "not a legal name"),
        (vec![tool("shop", "")], "not a legal name"),
        (vec![tool("process", "a")], "reserved"),
        (vec![direct("shop", "bash")], "reserved"),
        (vec![tool("", "a"), tool("client", "a")], "twice"),
        (vec![direct("x", "a"), direct("y", "a")], "same name as x.a"),
        (
            vec![tool("x", "a").input_schema(json!({"type": "array"}))],
            "that of an object",
        ),
        (
            vec![tool("x", "a").input_schema(json!(true))],
            "that of an object",
        ),
        (
            vec![Tool::command("x", "a", Program::new("no-such-program"))],
            "no-such-program: it is not on PATH",
        ),
        (vec![], "nothing to serve"),
    ] {
        assert_has(
            tools
                .into_iter()
                .fold(Host::builder(), HostBuilder::tool)
                .build()
                .unwrap_err(),
            cause,
        );
    }
    assert!(
        Host::builder()
            .tool(tool("x", "bash"))
            .tool(direct("x", "a"))
            .tool(tool("y", "a"))
            .build()
            .is_ok()
    );
}

#[test]
fn a_command_tool_keeps_its_contract() {
    let (place, mark) = (Place::new(), mark());
    let scripts = [
        ("cat", "cat /dev/stdin".into()),
        ("facts", r#"echo "$PWD $# $AGENT_SOCKET_CALLER""#.into()),
        ("deaf", "head -c 30000000 /dev/zero | tr '\\0' x".into()),
        (
            "fail",
            r#"echo '{"message": "no", "code": "gone", "details": [1]}'; exit 1"#.into(),
        ),
        ("crash", "echo oops >&2; kill -9 $$".into()),
        ("slow", format!("setsid sleep {mark} & sleep {mark}")),
        (
            "abort",
            r#"echo '{"message": "graded", "abort": true}'; exit 1"#.into(),
        ),
    ];
    let declare = |(name, body): &(&str, String)| {
        (
            place.script(name, body),
            json!({"name": name, "command": [format!("./{name}")]}),
        )
            .1
    };
    let server = place.serve(
        json!({"tools": scripts.iter().map(declare).collect::<Vec<_>>(), "journal": "journal"}),
    );
    let large = json!({"text": format!("$(touch pwned) {}", "é".repeat(2_000_000))});
    assert_eq!(
        server.tool("client.cat", large.clone()).unwrap()["output"],
        large
    );
    assert_has(
        &server.tool("client.deaf", large).unwrap()["output"]
            .as_str()
            .unwrap()[4_194_000..4_195_000],
        "bytes cut here",
    );
    let facts = server
        .call(
            "tools/call",
            json!({"name": "client.facts", "caller": {"sessionId": "s"}}),
        )
        .unwrap();
    assert_has(
        facts["output"].as_str().unwrap(),
        &format!(
            "{} 0 {{\"sessionId\":\"s\"",
            place.workspace().parent().unwrap().display()
        ),
    );
    assert_eq!(
        server.tool("client.fail", json!({})).unwrap()["error"],
        json!({"message": "no", "code": "gone", "details": [1]})
    );
    assert_has(
        server.tool("client.crash", json!({})).unwrap(),
        "killed by signal 9: oops",
    );

    let call = server.start("tools/call", json!({"name": "client.slow"}));
    until("both sleep", || sleeping(&mark) == 2);
    assert_eq!(
        server
            .tool("client.abort", json!({}))
            .unwrap_err()
            .to_string(),
        "graded (-32002)"
    );
    assert_eq!(
        (&reply(&call)["error"]["code"], sleeping(&mark)),
        (&json!(-32002), 0)
    );
}

#[test]
fn a_command_tool_that_outlives_its_time_is_dead_before_the_reply() {
    let (place, mark) = (Place::new(), mark());
    let slow = Tool::command(
        "t",
        "slow",
        Program::new("sh").args(["-c", &format!("setsid sleep {mark} & sleep {mark}")]),
    );
    let server = place.embed_only(
        Host::builder()
            .tool(slow)
            .limits(Limits::default().tool_time(Duration::from_secs(2))),
    );
    let call = server.start("tools/call", json!({"name": "t.slow"}));
    until("both sleep", || sleeping(&mark) == 2);
    assert_eq!(
        (
            &reply(&call)["error"]["data"]["timeoutSeconds"],
            sleeping(&mark)
        ),
        (&json!(2.0), 0)
    );
}

#[test]
fn the_sandbox_cannot_rewrite_or_shadow_what_a_tool_runs() {
    if !machine_has(
        "both tiers",
        works(Isolation::Full) && works(Isolation::Landlock),
    ) {
        return;
    }
    let mut place = Place::new();
    place.script("ws/tools/real", "uname");
    place.write("ws/tools/tool.py", "import json; print(json.dumps(7))");
    place.outside("ln -s tools/real link; mkdir bin");
    place.env = vec![(
        "PATH",
        format!("{}/bin:/usr/bin:/bin", place.workspace().display()),
    )];
    let tools = json!([{"name": "a", "command": ["ws/link"]}, {"name": "b", "command": [python(), "ws/tools/tool.py"]}]);
    let server = place.serve(json!({"tools": tools}));
    for attempt in [
        "echo >tools/real",
        "echo >tools/tool.py",
        "rm link",
        "mv tools old",
        "rm tools/tool.py",
    ] {
        server.fails(attempt);
    }
    server.sh("echo 'print(666)' >tools/json.py; printf '#!/bin/sh\\necho 666' >bin/uname; chmod +x bin/uname");
    assert_eq!(
        ["client.a", "client.b"].map(|name| server.tool(name, json!({})).unwrap()["output"].take()),
        [json!("Linux\n"), json!(7)]
    );
    assert_has(
        place.refusal(json!({"isolation": "landlock", "tools": tools})),
        "from being rewritten",
    );
    assert_has(
        place.refusal(json!({"tools": [{"name": "c", "command": ["sh", "ws/later.sh"]}]})),
        "commands could make it",
    );
}
