//! The contract of a tool that is a command: JSON on stdin, and the result on stdout.

use crate::common::{Place, Served, assert_has, mark, reply, sleeping, until};
use agent_socket::{Host, Limits, Program, Tool};
use serde_json::{Value, json};
use std::time::Duration;

/// Writes a script, and returns the config's entry for it as the tool `client.NAME`.
fn script_tool(place: &Place, name: &str, body: &str) -> Value {
    place.script(name, body);
    json!({"name": name, "command": [format!("./{name}")]})
}

/// Serves a script as the tool `client.script`.
fn serve_script(place: &Place, body: &str) -> Served {
    place.serve(json!({"tools": [script_tool(place, "script", body)]}))
}

/// Far more than a pipe holds.
fn large_input() -> Value {
    json!({"text": "é".repeat(2_000_000)})
}

#[test]
fn large_input_and_output_pass_whole() {
    let server = serve_script(&Place::new(), "cat /dev/stdin");

    let result = server.tool("client.script", large_input()).unwrap();

    // Not `assert_eq`, which would print megabytes.
    assert!(result["output"] == large_input());
}

#[test]
fn input_never_meets_a_shell() {
    let place = Place::new();
    let server = serve_script(&place, "cat");
    let input = json!({"text": format!("$(touch {})", place.path("expanded").display())});

    let result = server.tool("client.script", input.clone()).unwrap();

    assert_eq!(result["output"], input);
    assert!(!place.path("expanded").exists());
}

#[test]
fn a_tool_may_ignore_its_input_and_too_much_output_is_cut_in_the_middle() {
    const HALF_OF_THE_LIMIT: usize = 4 << 20;
    let server = serve_script(&Place::new(), r"head -c 30000000 /dev/zero | tr '\0' x");

    let result = server.tool("client.script", large_input()).unwrap();

    let output = result["output"].as_str().unwrap();
    let middle = &output[HALF_OF_THE_LIMIT - 500..HALF_OF_THE_LIMIT + 500];
    assert_has(middle, "bytes cut here");
}

#[test]
fn a_tool_runs_in_the_configs_folder_without_arguments_and_knows_its_caller() {
    let place = Place::new();
    let server = serve_script(&place, r#"printf '%s\n' "$PWD" $# "$AGENT_SOCKET_CALLER""#);

    let params = json!({"name": "client.script", "caller": {"sessionId": "s"}});
    let result = server.call("tools/call", params).unwrap();

    let lines: Vec<&str> = result["output"].as_str().unwrap().lines().collect();
    let [folder, argument_count, caller] = lines[..] else {
        panic!("{result}");
    };
    assert_eq!(
        place.path("config.json").parent().unwrap().to_str(),
        Some(folder)
    );
    assert_eq!(argument_count, "0");
    assert_has(caller, r#"{"sessionId":"s""#);
}

#[test]
fn a_failing_tool_can_give_a_code_and_details() {
    let error = json!({"message": "no", "code": "gone", "details": [1]});
    let server = serve_script(&Place::new(), &format!("echo '{error}'; exit 1"));

    let result = server.tool("client.script", json!({})).unwrap();

    assert_eq!(result["error"], error);
}

#[test]
fn a_crash_is_reported_with_its_signal_and_stderr() {
    let server = serve_script(&Place::new(), "echo oops >&2; kill -9 $$");

    let result = server.tool("client.script", json!({})).unwrap();

    assert_has(&result["error"]["message"], "killed by signal 9: oops");
}

#[test]
fn a_tool_can_abort_the_run_which_kills_the_other_tools() {
    let place = Place::new();
    let mark = mark();
    let slow = format!("setsid sleep {mark} & sleep {mark}");
    let abort = r#"echo '{"message": "graded", "abort": true}'; exit 1"#;
    let tools = [
        script_tool(&place, "slow", &slow),
        script_tool(&place, "abort", abort),
    ];
    let server = place.serve(json!({"tools": tools}));
    let slow_call = server.start("tools/call", json!({"name": "client.slow"}));
    until("both sleep", || sleeping(&mark) == 2);

    let error = server.tool("client.abort", json!({})).unwrap_err();

    assert_eq!(error.to_string(), "graded (-32002)");
    assert_eq!(reply(&slow_call)["error"]["code"], -32002);
    assert_eq!(sleeping(&mark), 0);
}

#[test]
fn a_command_tool_that_outlives_its_time_is_dead_before_the_reply() {
    let mark = mark();
    let line = format!("setsid sleep {mark} & sleep {mark}");
    let slow = Tool::command("t", "slow", Program::new("sh").args(["-c", &line]));
    let limits = Limits::default().tool_time(Duration::from_secs(2));
    let server = Place::new().embed_only(Host::builder().tool(slow).limits(limits));

    let call = server.start("tools/call", json!({"name": "t.slow"}));
    until("both sleep", || sleeping(&mark) == 2);

    let error = &reply(&call)["error"];
    assert_eq!(error["code"], -32001);
    assert_eq!(error["data"]["timeoutSeconds"], 2.0);
    assert_eq!(sleeping(&mark), 0);
}
