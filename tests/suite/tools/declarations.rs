//! Building a host refuses the tools that the agent would refuse later.

use crate::common::assert_has;
use agent_socket::{Call, Error, Host, ModelAccess, Program, Tool};
use serde_json::{Value, json};

fn tool(namespace: &str, name: &str) -> Tool {
    Tool::new(namespace, name, |_: Value, _: &Call| Ok(()))
}

/// The model sees a direct tool by its name alone, beside the agent's own tools.
fn direct(namespace: &str, name: &str) -> Tool {
    tool(namespace, name).model_access(ModelAccess::Direct)
}

fn build(tools: impl IntoIterator<Item = Tool>) -> Result<Host, Error> {
    let mut builder = Host::builder();
    for tool in tools {
        builder = builder.tool(tool);
    }
    builder.build()
}

#[track_caller]
fn assert_refused(tools: impl IntoIterator<Item = Tool>, cause: &str) {
    assert_has(build(tools).unwrap_err(), cause);
}

#[test]
fn an_illegal_name_is_refused() {
    build([tool("shop", "find_order")]).unwrap();

    assert_refused([tool("shop", "find-order")], "find_order");
    assert_refused([tool("1st", "a")], "not a legal name");
    assert_refused([tool("shop", "")], "not a legal name");
}

#[test]
fn a_name_of_the_agents_own_is_refused() {
    build([tool("shop", "bash")]).unwrap();

    assert_refused([direct("shop", "bash")], "reserved");
    assert_refused([tool("process", "a")], "reserved");
}

#[test]
fn two_tools_that_the_model_cannot_tell_apart_are_refused() {
    build([direct("x", "a"), tool("y", "a")]).unwrap();

    assert_refused([direct("x", "a"), direct("y", "a")], "same name as x.a");
    // The empty namespace stands for `client`.
    assert_refused([tool("", "a"), tool("client", "a")], "twice");
}

#[test]
fn an_input_schema_must_be_that_of_an_object() {
    let taking = |schema| [tool("x", "a").input_schema(schema)];
    build(taking(json!({"type": "object"}))).unwrap();

    assert_refused(taking(json!({"type": "array"})), "that of an object");
    assert_refused(taking(json!(true)), "that of an object");
}

#[test]
fn a_missing_program_is_refused() {
    let running = |program| [Tool::command("x", "a", Program::new(program))];
    build(running("cat")).unwrap();

    assert_refused(running("absent"), "absent: it is not on PATH");
}

#[test]
fn a_host_needs_a_tool_or_a_sandbox() {
    build([tool("x", "a")]).unwrap();

    assert_refused([], "nothing to serve");
}
