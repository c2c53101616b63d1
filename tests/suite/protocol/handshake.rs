//! `agent/initialize` offers a sandbox, tools or both.

use super::support::{INVALID_PARAMS, NO_SUCH_METHOD, echo_tool, initialize};
use crate::common::{Place, python};
use agent_socket::{Host, Limits};
use serde_json::{Value, json};
use std::time::Duration;

#[test]
fn a_sandbox_and_tools_are_offered_together() {
    let place = Place::new();
    let limits = Limits::default().tool_time(Duration::from_millis(1500));
    let server = place.embed(|host| {
        host.tool(echo_tool())
            .instructions("Be brief.")
            .limits(limits)
    });

    let expected = json!({
        "protocolVersion": 2,
        "workspace": place.workspace(),
        "python": python(),
        "tools": [{
            "namespace": "client",
            "name": "echo",
            "description": "",
            "inputSchema": {"type": "object"},
            "modelAccess": "programmatic",
        }],
        "toolTimeoutSeconds": 1.5,
        "instructions": "Be brief.",
    });
    assert_eq!(initialize(&server, 2), Ok(expected));
}

#[test]
fn a_sandbox_is_offered_without_tools() {
    let place = Place::new();
    let server = place.embed(|host| host);

    let offer = initialize(&server, 2).unwrap();

    assert_eq!(offer["workspace"], json!(place.workspace()));
    assert_eq!(offer["tools"], json!([]));
}

#[test]
fn tools_are_offered_without_a_sandbox() {
    let server = Place::new().embed_only(Host::builder().tool(echo_tool()));

    let offer = initialize(&server, 2).unwrap();

    assert_eq!(offer["tools"][0]["name"], "echo");
    assert_eq!(offer["workspace"], Value::Null);
    assert_eq!(offer["python"], Value::Null);
    let refusal = server.execute("true", 5).unwrap_err();
    assert_eq!(refusal.code(), NO_SUCH_METHOD);
}

#[test]
fn another_version_is_refused() {
    let server = Place::new().embed_only(Host::builder().tool(echo_tool()));
    initialize(&server, 2).unwrap();

    let refusal = initialize(&server, 3).unwrap_err();

    let reason = "protocol version 3 is not supported; this server speaks version 2";
    assert_eq!(refusal.code(), INVALID_PARAMS);
    assert_eq!(refusal.message(), reason);
}
