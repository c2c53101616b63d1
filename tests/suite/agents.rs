//! `codex` and `acp` against agents that misbehave. The real ones are in `tests/agents`.

use crate::common::*;
use serde_json::json;

#[test]
fn an_acp_agent_that_dies_stalls_floods_or_babbles_gets_one_outcome_and_its_text_so_far() {
    for (task, code, outcome, kind, told) in [
        ("end_turn", 0, "completed", "null", "conversation: s"),
        ("max_tokens", 3, "failed", "limit", "max_tokens"),
        ("bored", 2, "unknown", "null", "bored"),
        (
            "die",
            2,
            "failed",
            "transport",
            "exited with 1: out of cheese",
        ),
        (
            "stall",
            2,
            "failed",
            "stall",
            "has not answered session/prompt",
        ),
        ("flood", 2, "failed", "protocol", "floods us"),
        ("garbage", 2, "failed", "transport", "not JSON-RPC"),
    ] {
        let (place, script) = (Place::new(), fixture("bad_agent.py"));
        let (config, stall) = (
            place.config(json!({"journal": "journal"})),
            if task == "stall" { "3" } else { "80" },
        );
        let output = place.run(&[
            "acp",
            "--config",
            &config,
            "--stall",
            stall,
            "-p",
            task,
            "--",
            python(),
            script.to_str().unwrap(),
        ]);
        assert_has(stderr(&output), told);
        assert!(
            stdout(&output).starts_with(if code == 0 {
                "so far and -32601\n"
            } else {
                "so far"
            }),
            "{task}"
        );
        assert_eq!(
            (
                output.status.code(),
                place.column("stop", "outcome"),
                place.column("stop", "kind")
            ),
            (Some(code), vec![outcome.into()], vec![kind.into()])
        );
    }
}

#[test]
fn a_long_tool_call_reports_progress_and_an_edit_meets_the_write_rules() {
    let (place, script) = (Place::new(), fixture("bad_agent.py"));
    let tools = json!([{"name": "slow", "command": ["sh", "-c", "until [ -e ws/progressed ]; do sleep 0.02; done; printf done"]}]);
    let config = place.config(
        json!({"tools": tools, "rules": [{"on": "write", "match": "*.lock", "then": "deny"}]}),
    );
    let output = place.run(&[
        "acp",
        "--config",
        &config,
        "-p",
        "work",
        "--",
        python(),
        script.to_str().unwrap(),
    ]);
    assert_eq!(
        stdout(&output),
        "so far, -32601, done, reject_once and -32601\n",
        "{}",
        stderr(&output)
    );
}

#[test]
fn codex_is_retried_when_overloaded_and_stopped_when_it_has_another_environment() {
    for (fault, resume, code, told) in [
        ("none", &[][..], 0, "the answer"),
        ("local", &[], 2, "could run commands outside the sandbox"),
        (
            "local",
            &["--resume", "t"],
            2,
            "could run commands outside the sandbox",
        ),
        (
            "none",
            &["--resume", "other"],
            2,
            "did not open the conversation that was asked for",
        ),
    ] {
        let mut place = Place::new();
        place.env = vec![("FAULT", fault.into())];
        place.script(
            "codex",
            &format!("exec {} {}", python(), fixture("bad_agent.py").display()),
        );
        let output = place.run(
            &[
                &[
                    "codex",
                    "--config",
                    &place.config(json!({})),
                    "--codex",
                    "../codex",
                    "-p",
                    "go",
                ],
                resume,
            ]
            .concat(),
        );
        assert_has(stdout(&output) + &stderr(&output), told);
        assert_eq!(output.status.code(), Some(code));
    }
}
