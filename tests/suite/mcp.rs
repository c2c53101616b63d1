//! The MCP client, against a server with bad manners.

use crate::common::*;
use serde_json::{Value, json};

fn config(fault: &str) -> Value {
    let line = format!(
        "echo warming up; echo 42; head -c 300000 /dev/zero >&2; exec {} {} $FAULT",
        python(),
        fixture("mcp_server.py").display()
    );
    let server = json!({"type": "stdio", "command": "sh", "args": ["-c", line], "env": {"FAULT": format!("${{UNSET:-{fault}}}")}, "autoApprove": ["x"]});
    json!({"mcpServers": {"my-docs": server, "off": {"url": "http://127.0.0.1:1", "disabled": true}}})
}

fn state(server: &Agent) -> Value {
    server.tool("my_docs.state", json!({})).unwrap()["output"].take()
}

#[test]
fn every_page_of_tools_is_offered_and_results_are_mapped() {
    for fault in ["none", "stateless"] {
        let place = Place::new();
        let server = place.serve(config(fault));
        let offer = server
            .call("agent/initialize", json!({"protocolVersion": 2}))
            .unwrap();
        assert_eq!(
            offer["tools"]
                .as_array()
                .unwrap()
                .iter()
                .map(|tool| &tool["name"])
                .collect::<Vec<_>>(),
            ["say_back", "state", "hold", "die", "spawn", "release"]
        );
        let (text, image) = (
            json!({"type": "text", "text": "hi"}),
            json!({"type": "image", "data": "AAAA", "mimeType": "image/png"}),
        );
        let mapped = |result| server.tool("my_docs.say_back", result).unwrap();
        assert_eq!(
            mapped(json!({"content": [text, image]}))["output"],
            "hi\n[image: image/png, 3 bytes]"
        );
        assert_eq!(
            mapped(json!({"content": [text], "structuredContent": {"a": 1}}))["output"],
            json!({"a": 1})
        );
        assert_has(
            mapped(json!({"content": [text, text], "structuredContent": {"a": 1}})),
            "hi\\nhi",
        );
        assert_has(
            mapped(json!({"content": [image], "structuredContent": {"a": 1}})),
            "image/png",
        );
        assert_eq!(
            mapped(json!({"content": [text], "isError": true}))["error"]["message"],
            "hi"
        );
    }
}

#[test]
fn calls_are_concurrent_cancellations_are_told_and_its_requests_are_answered() {
    let place = Place::new();
    let server = place.serve(config("none"));
    let [kept, dropped] =
        [(); 2].map(|()| server.start("tools/call", json!({"name": "my_docs.hold"})));
    until("both are held", || {
        state(&server)["held"].as_array().unwrap().len() == 2
    });
    drop(dropped);
    until("it is told", || {
        state(&server)["cancelled"].as_array().unwrap().len() == 1
    });
    server.tool("my_docs.release", json!({})).unwrap();
    assert_eq!(
        (&reply(&kept)["result"]["output"], &state(&server)["asked"]),
        (&json!("released"), &json!([{}, -32601]))
    );
}

#[test]
fn a_dead_server_is_started_again_and_none_leaves_children() {
    let (place, marks) = (Place::new(), [mark(), mark()]);
    let mut server = place.serve(config("none"));
    let first = state(&server)["pid"].take();
    server
        .tool("my_docs.spawn", json!({"mark": marks[0]}))
        .unwrap();
    for _ in 0..3 {
        assert_has(
            &server.tool("my_docs.die", json!({})).unwrap()["error"],
            "out of cheese",
        );
    }
    assert!(state(&server)["pid"] != first && sleeping(&marks[0]) == 0);
    server
        .tool("my_docs.spawn", json!({"mark": marks[1]}))
        .unwrap();
    until("it sleeps", || sleeping(&marks[1]) == 1);
    assert_eq!((server.stop(), sleeping(&marks[1])), (Some(0), 0));
}

#[test]
fn a_server_that_cannot_be_used_is_refused_by_name() {
    let place = Place::new();
    let one = |server: Value| json!({"mcpServers": {"my-docs": server}});
    for (config, cause) in [
        (config("circle"), "does not end"),
        (config("clash"), "my_docs.a_b: it is declared twice"),
        (config("old"), "1999-01-01"),
        (
            one(json!({"type": "sse", "url": "http://127.0.0.1:1"})),
            "transport sse is not supported",
        ),
        (
            one(json!({"command": "sh", "args": ["-c", "echo no licence >&2; exit 3"]})),
            "exited with 3: no licence",
        ),
        (one(json!({"command": "yes"})), "not JSON-RPC"),
        (
            one(json!({"command": "cat", "args": ["/dev/zero"]})),
            "more than 32 MiB",
        ),
        (
            one(json!({"command": "cat", "disabledTools": ["rm"]})),
            "disabledTools",
        ),
    ] {
        let refusal = place.refusal(config);
        [cause, "\"my-docs\""]
            .iter()
            .for_each(|text| assert_has(&refusal, text));
    }
}
