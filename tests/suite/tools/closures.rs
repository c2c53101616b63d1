//! Tools that are closures in the embedder's process.

use crate::common::{Agent, Embedded, LONG, Place, assert_has, reply, until};
use agent_socket::{Call, Caller, Host, Limits, Tool, ToolError};
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, RwLock, mpsc};
use std::time::Duration;

const KNOWN_ORDER: u32 = 7;
const ORDER_THAT_PANICS: u32 = 8;

#[derive(Deserialize)]
struct Query {
    id: u32,
}

/// A host with the tool `shop.find`.
fn shop() -> Embedded {
    let find = Tool::new("shop", "find", |query: Query, call: &Call| {
        call.annotate("asked by", call.caller().and_then(Caller::name));
        match query.id {
            KNOWN_ORDER => Ok(vec!["apple"]),
            ORDER_THAT_PANICS => panic!("the shop is on fire"),
            id => Err(ToolError::new("no such order")
                .code("not_found")
                .details(json!({"id": id}))),
        }
    });
    Place::new().embed_only(Host::builder().tool(find))
}

/// Returns the error of a call to a `shop`, having checked that a sound call works after it.
#[track_caller]
fn error_of(shop: &Agent, name: &str, input: Value) -> Value {
    let mut failed = shop.tool(name, input).unwrap();

    let sound = shop.tool("shop.find", json!({"id": KNOWN_ORDER})).unwrap();
    assert_eq!(sound["output"], json!(["apple"]));
    failed["error"].take()
}

#[test]
fn a_closure_gets_typed_input_and_its_caller_and_can_annotate() {
    let caller = json!({
        "sessionId": "c",
        "rootSessionId": "r",
        "parentSessionId": "r",
        "name": "kid",
        "agentType": null,
    });
    let params = json!({"name": "shop.find", "input": {"id": KNOWN_ORDER}, "caller": caller});

    let answer = shop().call("tools/call", params);

    let expected = json!({"output": ["apple"], "annotations": {"asked by": "kid"}, "error": null});
    assert_eq!(answer, Ok(expected));
}

#[test]
fn a_closures_error_keeps_its_code_and_details() {
    let error = error_of(&shop(), "shop.find", json!({"id": 9}));

    let expected = json!({"message": "no such order", "code": "not_found", "details": {"id": 9}});
    assert_eq!(error, expected);
}

#[test]
fn input_of_the_wrong_type_is_the_tools_error() {
    let error = error_of(&shop(), "shop.find", json!({"id": "x"}));

    assert_has(error, "expected u32");
}

#[test]
fn a_panic_is_the_tools_error() {
    let error = error_of(&shop(), "shop.find", json!({"id": ORDER_THAT_PANICS}));

    assert_has(error, "on fire");
}

#[test]
fn an_unknown_tool_is_named() {
    let error = error_of(&shop(), "shop.lose", json!({}));

    assert_has(error, "no tool named shop.lose");
}

#[test]
fn a_closure_is_told_of_a_hang_up() {
    struct Waking {
        slept_to_the_end: bool,
        is_cancelled: bool,
    }
    let (sender, wakings) = mpsc::channel();
    let wait = Tool::new("t", "wait", move |_: Value, call: &Call| {
        let slept_to_the_end = call.sleep(LONG);
        sender.send(Waking {
            slept_to_the_end,
            is_cancelled: call.is_cancelled(),
        })?;
        Ok(())
    });
    let server = Place::new().embed_only(Host::builder().tool(wait));
    let call = server.start("tools/call", json!({"name": "t.wait"}));
    until("it runs", || server.host.status().running() == 1);

    drop(call);

    let waking = wakings.recv_timeout(LONG).unwrap();
    assert!(!waking.slept_to_the_end);
    assert!(waking.is_cancelled);
}

#[test]
fn a_closure_can_abort_the_run() {
    let stop = Tool::new("t", "stop", |_: Value, call: &Call| {
        call.abort("graded");
        Ok("the agent never sees this")
    });
    let server = Place::new().embed_only(Host::builder().tool(stop));
    assert_eq!(server.host.status().ended(), None);

    let error = server.tool("t.stop", json!({})).unwrap_err();

    assert_eq!(error.to_string(), "graded (-32002)");
    assert_eq!(server.host.status().ended(), Some("graded"));
}

#[test]
fn a_closure_that_hangs_is_answered_for_and_holds_half_the_lane_at_most() {
    const WORKERS: usize = 4;
    let lock = Arc::new(RwLock::new(()));
    let _held_to_the_end = lock.write().unwrap();
    let entered = Arc::new(AtomicUsize::new(0));

    let hang = Tool::new("t", "hang", {
        let lock = lock.clone();
        let entered = entered.clone();
        move |_: Value, _: &Call| {
            entered.fetch_add(1, Ordering::SeqCst);
            let _stuck_here = lock.read();
            Ok(())
        }
    });
    let other = Tool::new("t", "other", |_: Value, _: &Call| Ok("fine"));
    let limits = Limits::default()
        .tool_workers(WORKERS)
        .tool_time(Duration::from_secs(2));
    let server = Place::new().embed_only(Host::builder().tool(hang).tool(other).limits(limits));

    let mut calls = Vec::new();
    for _ in 0..WORKERS + 2 {
        calls.push(server.start("tools/call", json!({"name": "t.hang"})));
    }
    for call in &calls {
        assert_eq!(reply(call)["error"]["code"], -32001);
    }

    assert_eq!(entered.load(Ordering::SeqCst), WORKERS / 2);
    assert_eq!(server.tool("t.other", json!({})).unwrap()["output"], "fine");
    assert_has(
        server.server.shutdown(Duration::ZERO).unwrap_err(),
        "t.hang",
    );
}
