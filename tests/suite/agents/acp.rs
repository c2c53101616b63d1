//! However an ACP agent behaves, the run has one outcome and prints the text so far.

use super::mock::run_acp;
use crate::common::{Place, assert_has, stderr, stdout};
use serde_json::json;

/// How a run must end.
struct Ending {
    exit_code: i32,
    /// The `outcome` of the journal's `stop` record.
    outcome: &'static str,
    /// The `kind` of that record, which only a failure has.
    kind: Option<&'static str>,
    stderr_has: &'static str,
}

/// Returns the agent's text.
#[track_caller]
fn assert_run_ends(flags: &[&str], expected: Ending) -> String {
    let place = Place::new();
    let output = run_acp(&place, json!({"journal": "journal"}), flags);

    assert_has(stderr(&output), expected.stderr_has);
    assert_eq!(output.status.code(), Some(expected.exit_code));

    let stops = place.records("stop");
    assert_eq!(stops.len(), 1);
    assert_eq!(stops[0]["outcome"], expected.outcome);
    assert_eq!(stops[0]["kind"].as_str(), expected.kind);

    let text = stdout(&output);
    assert!(text.starts_with("so far"), "{text}");
    text
}

#[test]
fn an_agent_that_ends_its_turn_completes_and_was_given_no_terminal() {
    let expected = Ending {
        exit_code: 0,
        outcome: "completed",
        kind: None,
        stderr_has: "conversation: s",
    };
    let text = assert_run_ends(&["-p", "end_turn"], expected);

    // The mock asks for a terminal, and says the code of the error that it got.
    assert_eq!(text, "so far and -32601\n");
}

#[test]
fn an_agent_that_runs_out_of_tokens_fails_at_its_limit() {
    let expected = Ending {
        exit_code: 3,
        outcome: "failed",
        kind: Some("limit"),
        stderr_has: "max_tokens",
    };
    assert_run_ends(&["-p", "max_tokens"], expected);
}

#[test]
fn an_unheard_of_stop_reason_is_an_unknown_outcome() {
    let expected = Ending {
        exit_code: 2,
        outcome: "unknown",
        kind: None,
        stderr_has: "bored",
    };
    assert_run_ends(&["-p", "bored"], expected);
}

#[test]
fn an_agents_words_in_a_cause_begin_no_line_of_their_own() {
    let expected = Ending {
        exit_code: 2,
        outcome: "failed",
        kind: Some("transport"),
        stderr_has: "cheese\n  run 1 completed",
    };
    assert_run_ends(&["-p", "die\nrun 1 completed"], expected);
}

#[test]
fn an_agent_that_dies_fails_with_its_last_words() {
    let expected = Ending {
        exit_code: 2,
        outcome: "failed",
        kind: Some("transport"),
        stderr_has: "exited with 1: out of cheese",
    };
    assert_run_ends(&["-p", "die"], expected);
}

#[test]
fn an_agent_that_falls_silent_fails_as_a_stall() {
    let expected = Ending {
        exit_code: 2,
        outcome: "failed",
        kind: Some("stall"),
        stderr_has: "has not answered session/prompt",
    };
    // The mock must also start within this time, on a busy machine.
    assert_run_ends(&["-p", "stall", "--stall", "3"], expected);
}

#[test]
fn a_stall_time_below_a_nanosecond_is_a_stall_and_no_mistake() {
    let expected = Ending {
        exit_code: 2,
        outcome: "failed",
        kind: Some("stall"),
        stderr_has: "the agent",
    };
    assert_run_ends(&["-p", "stall", "--stall", "1e-30"], expected);
}

#[test]
fn an_agent_that_never_stops_talking_fails_as_a_flood() {
    let expected = Ending {
        exit_code: 2,
        outcome: "failed",
        kind: Some("protocol"),
        stderr_has: "floods us",
    };
    assert_run_ends(&["-p", "flood"], expected);
}

#[test]
fn an_agent_that_writes_garbage_fails_as_a_broken_transport() {
    let expected = Ending {
        exit_code: 2,
        outcome: "failed",
        kind: Some("transport"),
        stderr_has: "not JSON-RPC",
    };
    assert_run_ends(&["-p", "garbage"], expected);
}

#[test]
fn our_mcp_server_answers_a_batch() {
    let config = json!({"tools": [{"name": "any", "command": ["true"]}]});

    let output = run_acp(&Place::new(), config, &["-p", "batch"]);

    assert_has(stdout(&output), "so far, [1, 2]");
}

#[test]
fn a_long_tool_call_reports_progress() {
    let place = Place::new();
    // The mock makes this file when it hears of progress.
    let wait = "until [ -e ws/progressed ]; do sleep 0.02; done; printf done";
    let config = json!({"tools": [{"name": "slow", "command": ["sh", "-c", wait]}]});

    let output = run_acp(&place, config, &["-p", "call_tool"]);

    // The first code answers `server/discover`, which our MCP server does not have.
    let expected = "so far, -32601, done and -32601\n";
    assert_eq!(stdout(&output), expected, "{}", stderr(&output));
}

#[test]
fn an_edit_meets_the_write_rules_and_is_never_allowed_for_good() {
    // The mock asks to edit `a.lock`, and says the option that was chosen.
    let text_when_denying = |pattern: &str| {
        let config = json!({"rules": [{"on": "write", "match": pattern, "then": "deny"}]});
        stdout(&run_acp(&Place::new(), config, &["-p", "edit"]))
    };

    assert_has(text_when_denying("*.lock"), "reject_once");
    assert_has(text_when_denying("*.key"), "allow_once");
}
