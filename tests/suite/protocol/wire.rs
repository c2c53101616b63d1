//! Request lines that are wrong.

use super::support::{INVALID_PARAMS, INVALID_REQUEST, NO_SUCH_METHOD, NOT_JSON, echo_tool};
use crate::common::{Agent, Place, assert_has, reply};
use agent_socket::Host;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// Sends one line, and returns the reply.
fn exchange(agent: &Agent, line: impl AsRef<[u8]>) -> Value {
    reply(&agent.send([line.as_ref(), b"\n"].concat()))
}

#[track_caller]
fn assert_error(reply: &Value, code: i64, cause: &str) {
    assert_eq!(reply["error"]["code"], code, "{reply}");
    assert_has(&reply["error"]["message"], cause);
}

#[test]
fn a_line_without_a_usable_id_gets_its_cause_under_a_null_id() {
    struct Case {
        line: &'static str,
        code: i64,
        cause: &'static str,
    }
    let server = Place::new().embed_only(Host::builder().tool(echo_tool()));

    for case in [
        Case {
            line: "{nope",
            code: NOT_JSON,
            cause: "not JSON",
        },
        Case {
            line: "[]",
            code: INVALID_REQUEST,
            cause: "one JSON object",
        },
        Case {
            line: r#"{"jsonrpc":"2.0","id":{},"method":"x"}"#,
            code: INVALID_REQUEST,
            cause: "id",
        },
    ] {
        let reply = exchange(&server, case.line);
        assert_error(&reply, case.code, case.cause);
        assert_eq!(reply.get("id"), Some(&Value::Null), "{}", case.line);
    }
}

#[test]
fn a_wrong_envelope_gets_its_cause_under_its_id() {
    let server = Place::new().embed_only(Host::builder().tool(echo_tool()));

    let sound = r#"{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"client.echo"}}"#;
    assert!(exchange(&server, sound)["result"].is_object());

    let reply = exchange(&server, sound.replace(r#""jsonrpc":"2.0","#, ""));
    assert_error(&reply, INVALID_REQUEST, "jsonrpc");
    assert_eq!(reply["id"], 7);

    let reply = exchange(&server, sound.replace(r#""tools/call""#, "3"));
    assert_error(&reply, INVALID_REQUEST, "method");
    assert_eq!(reply["id"], 7);
}

#[test]
fn an_unknown_method_is_named() {
    let server = Place::new().embed(|host| host);

    let line = r#"{"jsonrpc":"2.0","id":1.5,"method":"sandbox/dance"}"#;
    let reply = exchange(&server, line);

    assert_error(&reply, NO_SUCH_METHOD, "sandbox/dance");
    assert_eq!(reply["id"], 1.5);
}

#[test]
fn wrong_params_get_their_cause() {
    let server = Place::new().embed(|host| host);
    let execute = |params: Value| {
        let method = "sandbox/execute";
        let request = json!({"jsonrpc": "2.0", "id": "a", "method": method, "params": params});
        let reply = exchange(&server, request.to_string());
        assert_eq!(reply["id"], "a");
        reply
    };

    let sound = execute(json!({"command": "true", "cwd": "/", "timeout": 80}));
    assert_eq!(sound["result"]["exitCode"], 0);

    let incomplete = execute(json!({"cwd": "/"}));
    assert_error(&incomplete, INVALID_PARAMS, "command");

    let by_position = execute(json!(["true", "/", 1]));
    assert_error(&by_position, INVALID_PARAMS, "object");

    let negative = execute(json!({"command": "true", "cwd": "/", "timeout": -1}));
    assert_error(&negative, INVALID_PARAMS, "negative");
}

#[test]
fn any_request_line_gets_one_reply_under_its_id() {
    // The head is never changed, since a line without an id is a notification and gets no reply.
    const HEAD: &str = r#"{"jsonrpc":"2.0","id":1"#;
    const TAIL: &str = concat!(
        r#","method":"tools/call","#,
        r#""params":{"name":"client.echo","input":{"a":["\u00e9",1e3]}}}"#,
    );
    let server = Place::new().embed_only(Host::builder().tool(echo_tool()));
    let sound = format!("{HEAD}{TAIL}").into_bytes();
    assert_eq!(exchange(&server, &sound)["result"]["output"]["a"][0], "é");

    let position = HEAD.len()..sound.len();
    let byte_above_newline = b'\n' + 1..=u8::MAX;
    let changes = vec((position, byte_above_newline), 0..3);
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..Default::default()
    };

    proptest!(config, |(changes in changes)| {
        let mut line = sound.clone();
        for (position, byte) in changes {
            line[position] = byte;
        }
        check_it_is_answered(&server, &line);
    });
}

fn check_it_is_answered(agent: &Agent, line: &[u8]) {
    let reply = exchange(agent, line);

    let has_result = reply.get("result").is_some();
    let has_error = reply.get("error").is_some();
    assert_ne!(has_result, has_error, "{reply}");

    // Only a valid request is sure to have an id that can be repeated.
    let is_invalid = reply["error"]["code"] == INVALID_REQUEST;
    if let Ok(request) = serde_json::from_slice::<Value>(line)
        && !is_invalid
    {
        assert_eq!(reply["id"], request["id"]);
    }
}
