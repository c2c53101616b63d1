//! The MCP client, against `fixtures/mcp_server.py`, a server with bad manners.

use crate::common::{Agent, Place, assert_has, fixture, mark, python, reply, sleeping, until};
use serde::Deserialize;
use serde_json::{Value, json};

/// The mock's faults that leave it usable: one for each style of handshake.
const HANDSHAKES: [&str; 2] = ["none", "stateless"];

/// What the mock tells of itself.
#[derive(Deserialize)]
struct MockState {
    pid: u32,
    /// The ids of the calls that it is holding.
    held: Vec<Value>,
    /// The ids that we have cancelled.
    cancelled: Vec<Value>,
    /// Our answers to its requests: a result, or an error's code.
    answers: Vec<Value>,
}

/// The mock's entry, as one copied from another client's config would be.
fn mock(fault: &str) -> Value {
    // Before it speaks, it writes a banner, JSON that is no message, and more than a pipe holds.
    let line = format!(
        "echo warming up; echo 42; head -c 300000 /dev/zero >&2; exec {} {} $FAULT",
        python(),
        fixture("mcp_server.py").display()
    );
    json!({
        "type": "stdio",
        "command": "sh",
        "args": ["-c", line],
        "env": {"FAULT": format!("${{UNSET:-{fault}}}")},
        "autoApprove": ["x"],
    })
}

/// A config with `server` as `my-docs`, beside a disabled one that could not be used.
fn config(server: Value) -> Value {
    let disabled = json!({"url": "http://127.0.0.1:1", "disabled": true});
    json!({"mcpServers": {"my-docs": server, "off": disabled}})
}

fn mock_state(agent: &Agent) -> MockState {
    let mut result = agent.tool("my_docs.state", json!({})).unwrap();
    serde_json::from_value(result["output"].take()).unwrap()
}

/// Has the mock start a `sleep` in a session of its own, and returns its mark once it runs.
fn spawn_sleeper(agent: &Agent) -> String {
    let mark = mark();
    agent.tool("my_docs.spawn", json!({"mark": mark})).unwrap();
    until("the mock's child sleeps", || sleeping(&mark) == 1);
    mark
}

#[track_caller]
fn make_the_mock_die(agent: &Agent) {
    let result = agent.tool("my_docs.die", json!({})).unwrap();
    assert_has(&result["error"], "out of cheese");
}

#[track_caller]
fn assert_refused_by_name(server: Value, cause: &str) {
    let refusal = Place::new().refusal(config(server));
    assert_has(&refusal, cause);
    assert_has(&refusal, r#""my-docs""#);
}

#[track_caller]
fn assert_accepted(server: Value) {
    let host = Place::new().serve(config(server));
    assert_ne!(mock_state(&host).pid, 0);
}

#[test]
fn every_page_of_tools_is_offered() {
    for fault in HANDSHAKES {
        let server = Place::new().serve(config(mock(fault)));

        let offer = server.call("agent/initialize", json!({"protocolVersion": 2}));

        let offer = offer.unwrap();
        let tools = offer["tools"].as_array().unwrap();
        let names: Vec<&Value> = tools.iter().map(|tool| &tool["name"]).collect();
        let expected = ["say_back", "state", "hold", "die", "spawn", "release"];
        assert_eq!(names, expected, "{fault}");
    }
}

#[test]
fn every_part_of_a_result_reaches_the_agent() {
    let text = json!({"type": "text", "text": "hi"});
    let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png"});
    let data = json!({"a": 1});

    for fault in HANDSHAKES {
        let server = Place::new().serve(config(mock(fault)));
        // This tool gives its input back as its result.
        let mapped = |result| server.tool("my_docs.say_back", result).unwrap();

        let result = mapped(json!({"content": [text, image]}));
        assert_eq!(result["output"], "hi\n[image: image/png, 3 bytes]");

        // One text beside structured content only repeats it. Anything more is kept.
        let result = mapped(json!({"content": [text], "structuredContent": data}));
        assert_eq!(result["output"], data);
        let result = mapped(json!({"content": [text, text], "structuredContent": data}));
        assert_has(result, r"hi\nhi");
        let result = mapped(json!({"content": [image], "structuredContent": data}));
        assert_has(result, "image/png");

        let result = mapped(json!({"content": [text], "isError": true}));
        assert_eq!(result["error"]["message"], "hi");
    }
}

#[test]
fn a_tool_with_an_output_schema_gives_its_structured_content_alone() {
    let server = Place::new().serve(config(mock("typed")));
    let text = json!({"type": "text", "text": "hi"});
    let result = json!({"content": [text, text], "structuredContent": {"a": 1}});

    let mapped = server.tool("my_docs.say_back", result).unwrap();

    assert_eq!(mapped["output"], json!({"a": 1}));
}

#[test]
fn calls_are_concurrent_and_the_server_is_told_which_one_is_cancelled() {
    let server = Place::new().serve(config(mock("none")));
    let hold = || server.start("tools/call", json!({"name": "my_docs.hold"}));
    let kept = hold();
    until("one is held", || mock_state(&server).held.len() == 1);
    let abandoned = hold();
    until("both are held", || mock_state(&server).held.len() == 2);

    drop(abandoned);

    until("it is told", || !mock_state(&server).cancelled.is_empty());
    let state = mock_state(&server);
    assert_eq!(state.cancelled, state.held[1..]);

    server.tool("my_docs.release", json!({})).unwrap();
    assert_eq!(reply(&kept)["result"]["output"], "released");
}

#[test]
fn the_servers_ping_is_answered_and_its_other_requests_are_refused() {
    let server = Place::new().serve(config(mock("none")));

    until("both have answers", || {
        mock_state(&server).answers.len() == 2
    });

    assert_eq!(mock_state(&server).answers, [json!({}), json!(-32601)]);
}

#[test]
fn a_dead_server_is_started_again_each_time() {
    let server = Place::new().serve(config(mock("none")));
    let first_pid = mock_state(&server).pid;

    for _ in 0..3 {
        make_the_mock_die(&server);
    }

    assert_ne!(mock_state(&server).pid, first_pid);
}

#[test]
fn a_server_that_closes_a_pipe_and_lives_on_is_started_again() {
    for descriptors in [json!([0]), json!([1]), json!([0, 1])] {
        let server = Place::new().serve(config(mock("none")));
        let first_pid = mock_state(&server).pid;
        let order = json!({"close": descriptors});
        server.tool("my_docs.say_back", order).unwrap();

        // This call may still meet the old process, and then fails at once.
        let result = server.tool("my_docs.state", json!({})).unwrap();
        if !result["error"].is_null() {
            assert_has(&result["error"], "it closed its");
        }

        assert_ne!(mock_state(&server).pid, first_pid);
    }
}

#[test]
fn an_answer_that_is_not_json_fails_its_call_and_no_other() {
    let server = Place::new().serve(config(mock("none")));
    let say = |number| server.tool("my_docs.say_back", json!({"number": number}));

    assert_has(
        &say("nan").unwrap()["error"],
        "its answer is not valid JSON",
    );

    assert_eq!(say("1.5").unwrap()["output"]["n"], 1.5);
}

#[test]
fn a_server_that_sends_batches_is_understood_and_answered() {
    let server = Place::new().serve(config(mock("batching")));

    until("both have answers", || {
        mock_state(&server).answers.len() == 2
    });

    assert_eq!(mock_state(&server).answers, [json!({}), json!(-32601)]);
}

#[test]
fn a_dead_server_leaves_no_children() {
    let server = Place::new().serve(config(mock("none")));
    let first_pid = mock_state(&server).pid;
    let mark = spawn_sleeper(&server);

    make_the_mock_die(&server);

    assert_ne!(mock_state(&server).pid, first_pid);
    assert_eq!(sleeping(&mark), 0);
}

#[test]
fn a_shutdown_leaves_no_children_of_a_server() {
    let mut server = Place::new().serve(config(mock("none")));
    let mark = spawn_sleeper(&server);

    assert_eq!(server.stop(), Some(0));

    assert_eq!(sleeping(&mark), 0);
}

#[test]
fn a_server_with_an_unusable_offer_is_refused_by_name() {
    assert_accepted(mock("none"));

    assert_refused_by_name(mock("circle"), "does not end");
    assert_refused_by_name(mock("clash"), "my_docs.a_b: it is declared twice");
    assert_refused_by_name(mock("old"), "1999-01-01");
}

#[test]
fn a_program_that_is_no_mcp_server_is_refused_by_name() {
    let failing = json!({"command": "sh", "args": ["-c", "echo no licence >&2; exit 3"]});
    assert_refused_by_name(failing, "exited with 3: no licence");

    let endless_lines = json!({"command": "yes"});
    assert_refused_by_name(endless_lines, "not JSON-RPC");

    let endless_line = json!({"command": "cat", "args": ["/dev/zero"]});
    assert_refused_by_name(endless_line, "more than 32 MiB");
}

#[test]
fn an_entry_that_we_cannot_honour_is_refused_by_name() {
    let remote = json!({"type": "sse", "url": "http://127.0.0.1:1"});
    assert_refused_by_name(remote, "transport sse is not supported");

    let mut server = mock("none");
    assert_accepted(server.clone());
    server["disabledTools"] = json!(["die"]);
    assert_refused_by_name(server, "disabledTools");
}
