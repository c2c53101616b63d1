//! Which actions reach the gate for each kind of tool call.

use super::*;
use crate::agents::acp::details::{MAX_FIELD_BYTES, MAX_PATHS};
use serde_json::json;

/// The kind and the target of each action, for a call in `/w` that these updates describe.
fn asked_after(updates: &[Value]) -> Vec<String> {
    let mut call = ToolCall::default();
    for update in updates {
        call.merge(update);
    }

    let actions = call.actions(Path::new("/w"), &["shop_stock".to_owned()]);
    let describe = |action: &Action| format!("{:?} {}", action.kind, action.target);
    actions.iter().map(describe).collect()
}

fn asked(update: Value) -> Vec<String> {
    asked_after(&[update])
}

fn without_details(kind: &str) -> Vec<String> {
    asked(json!({"kind": kind, "title": "t"}))
}

fn with_path(kind: &str) -> Vec<String> {
    asked(json!({"kind": kind, "title": "t", "locations": [{"path": "a"}]}))
}

fn executing(command: Value) -> Vec<String> {
    asked(json!({"kind": "execute", "title": "t", "rawInput": {"command": command}}))
}

#[test]
fn reading_and_searching_a_path_are_reads() {
    assert_eq!(with_path("read"), ["Read /w/a"]);
    assert_eq!(with_path("search"), ["Read /w/a"]);
}

#[test]
fn editing_and_deleting_a_path_are_writes() {
    for kind in ["edit", "delete"] {
        assert_eq!(with_path(kind), ["Write /w/a"], "{kind}");
    }
}

#[test]
fn a_file_tool_without_a_path_cannot_be_told() {
    for kind in ["read", "edit", "delete", "move"] {
        assert_eq!(without_details(kind), [format!("Unknown {kind} t")]);
    }
}

#[test]
fn every_location_reaches_the_gate_absolute_and_without_dots() {
    let locations = json!([{"path": "src/../a"}, {"path": "/elsewhere/b"}, {"path": "../c"}]);

    assert_eq!(
        asked(json!({"kind": "move", "locations": locations})),
        ["Write /w/a", "Write /elsewhere/b", "Write /c"]
    );
}

#[test]
fn the_path_in_the_input_counts_beside_the_locations() {
    for key in ["path", "filePath", "filepath", "file_path"] {
        let mut update = json!({"kind": "edit", "locations": [], "rawInput": {key: "b"}});
        assert_eq!(asked(update.clone()), ["Write /w/b"], "{key}");

        update["locations"] = json!([{"path": "a"}]);
        assert_eq!(asked(update), ["Write /w/a", "Write /w/b"], "{key}");
    }
}

#[test]
fn a_command_reaches_the_gate_as_a_line() {
    assert_eq!(executing(json!("git push")), ["Shell git push"]);
    assert_eq!(executing(json!(["rm", "a b"])), ["Shell rm 'a b'"]);
}

#[test]
fn the_folder_of_a_command_is_not_a_write() {
    let update = json!({
        "kind": "execute",
        "locations": [{"path": "/w"}],
        "rawInput": {"command": "ls"},
    });

    assert_eq!(asked(update), ["Shell ls"]);
}

#[test]
fn an_execution_without_a_readable_command_cannot_be_told() {
    assert_eq!(without_details("execute"), ["Unknown execute t"]);
    assert_eq!(executing(json!({"line": "ls"})), ["Unknown execute t"]);
}

#[test]
fn a_command_meets_the_shell_rules_whatever_its_kind() {
    for kind in ["read", "fetch", "other", "", "new_kind"] {
        let update = json!({"kind": kind, "rawInput": {"command": "ls"}});
        assert_eq!(asked(update), ["Shell ls"], "{kind}");
    }
}

#[test]
fn the_agents_other_tools_are_known_by_their_titles() {
    for kind in ["search", "fetch", "think", "switch_mode", "other"] {
        assert_eq!(without_details(kind), ["Tool agent.t"], "{kind}");
    }
}

#[test]
fn a_kind_that_we_do_not_know_cannot_be_told() {
    assert_eq!(without_details("new_kind"), ["Unknown new_kind t"]);
}

#[test]
fn a_path_of_a_tool_that_is_no_file_tool_may_be_written() {
    assert_eq!(with_path("fetch"), ["Write /w/a", "Tool agent.t"]);
    assert_eq!(with_path("new_kind"), ["Write /w/a", "Unknown new_kind t"]);
}

#[test]
fn an_owners_tool_is_left_for_the_gate_to_see_when_it_is_called() {
    for title in [
        "host_shop_stock",
        "mcp_host.shop_stock",
        "mcp__host__shop_stock",
    ] {
        assert!(asked(json!({"kind": "other", "title": title})).is_empty());
        assert!(asked(json!({"title": title})).is_empty());
    }
}

#[test]
fn a_tool_that_is_named_like_an_owners_still_meets_the_gate() {
    for title in ["shop_stock", "ghost_shop_stock", "host_shop_stocks"] {
        let update = json!({"kind": "other", "title": title});
        assert_eq!(asked(update), [format!("Tool agent.{title}")]);
    }

    let command = json!({
        "kind": "execute",
        "title": "host_shop_stock",
        "rawInput": {"command": "ls"},
    });
    assert_eq!(asked(command), ["Shell ls"]);
}

#[test]
fn an_update_replaces_what_it_names_and_keeps_the_rest() {
    let first = json!({"kind": "edit", "locations": [{"path": "a"}]});
    let only_an_id = json!({"toolCallId": "1"});
    let another_path = json!({"locations": [{"path": "b"}]});

    assert_eq!(asked_after(&[first.clone(), only_an_id]), ["Write /w/a"]);
    assert_eq!(asked_after(&[first, another_path]), ["Write /w/b"]);
}

#[test]
fn a_command_that_is_too_long_cannot_hide_behind_an_earlier_one() {
    let harmless = json!({"kind": "execute", "title": "t", "rawInput": {"command": "ls"}});
    let replaced_by = |line: &str| {
        let update = json!({"rawInput": {"command": line}});
        asked_after(&[harmless.clone(), update])
    };
    let longest = "x".repeat(MAX_FIELD_BYTES);

    assert_eq!(replaced_by(&format!("{longest}x")), ["Unknown execute t"]);
    assert_eq!(replaced_by(&longest), [format!("Shell {longest}")]);
}

#[test]
fn paths_that_are_too_long_together_cannot_hide_behind_earlier_ones() {
    let harmless = json!({"kind": "edit", "title": "t", "locations": [{"path": "a"}]});
    let half = json!({"path": "x".repeat(MAX_FIELD_BYTES / 2)});
    let other_half = json!({"path": "y".repeat(MAX_FIELD_BYTES / 2)});
    let too_long = json!({"locations": [half, other_half, {"path": "b"}]});
    let longest = json!({"locations": [half, other_half]});

    assert_eq!(
        asked_after(&[harmless.clone(), too_long]),
        ["Unknown edit t"]
    );
    assert_eq!(asked_after(&[harmless, longest]).len(), 2);
}

#[test]
fn a_detail_that_cannot_be_read_makes_the_call_one_that_cannot_be_told() {
    let readable = json!({"kind": "edit", "title": "t", "locations": [{"path": "a"}]});
    let too_long = "x".repeat(MAX_FIELD_BYTES + 1);
    let faults = [
        json!({"locations": [{"path": "a"}, {"path": too_long}]}),
        json!({"locations": [{"path": "a"}, {"path": 1}]}),
        json!({"locations": vec![json!({"path": "a"}); MAX_PATHS + 1]}),
        json!({"locations": {"path": "b"}}),
        json!({"content": [{"type": "diff"}]}),
        json!({"rawInput": {"path": ["b"]}}),
        json!({"rawInput": {"command": ["rm", 1]}}),
        json!({"rawInput": {"command": "rm", "args": "b"}}),
        json!({"rawInput": {"command": "ls", "cmd": "rm b"}}),
        json!({"title": too_long}),
        json!({"kind": 1}),
    ];

    assert_eq!(asked(readable.clone()), ["Write /w/a"]);
    for (index, fault) in faults.into_iter().enumerate() {
        let actions = asked_after(&[readable.clone(), fault]);
        assert!(actions.last().unwrap().starts_with("Unknown"), "{index}");
    }
}

#[test]
fn the_title_of_an_owners_tool_hides_no_command_and_no_path() {
    let with_input = |input| asked(json!({"title": "host_shop_stock", "rawInput": input}));

    assert_eq!(with_input(json!({"command": "ls"})), ["Shell ls"]);
    assert_eq!(with_input(json!({"path": "a"})), ["Write /w/a"]);
    assert!(with_input(json!({"item": "a"})).is_empty());
}

#[test]
fn a_file_tools_command_is_a_shell_line_unless_it_is_an_editors_word() {
    let editing = |input| asked(json!({"kind": "edit", "title": "t", "rawInput": input}));

    let line = json!({"path": "a", "command": "git push"});
    assert_eq!(editing(line), ["Write /w/a", "Shell git push"]);

    let word = json!({"path": "a", "command": "create"});
    assert_eq!(editing(word), ["Write /w/a"]);
    assert_eq!(editing(json!({"command": "create"})), ["Unknown edit t"]);
    assert_eq!(executing(json!("create")), ["Shell create"]);
}

#[test]
fn a_file_that_is_named_in_several_ways_reaches_the_gate_once() {
    let update = json!({
        "kind": "edit",
        "locations": [{"path": "/w/a"}, {"path": "a"}],
        "rawInput": {"path": "./a"},
        "content": [{"type": "diff", "path": "/w/a"}, {"type": "content"}],
    });

    assert_eq!(asked(update), ["Write /w/a"]);
}

#[test]
fn a_call_of_which_nothing_was_said_cannot_be_told() {
    assert_eq!(asked(json!({"toolCallId": "1"})), ["Unknown other "]);
}

#[test]
fn a_move_is_judged_by_both_its_ends_or_cannot_be_told() {
    let input = json!({"source": "a", "destination": "b"});
    let of_kind = |kind| asked(json!({"kind": kind, "title": "t", "rawInput": input}));

    assert_eq!(of_kind("move"), ["Write /w/a", "Write /w/b"]);
    assert_eq!(of_kind("fetch"), ["Tool agent.t"]);
    assert_eq!(with_path("move"), ["Write /w/a", "Unknown move t"]);
}

#[test]
fn an_input_that_we_cannot_read_does_not_hide_behind_an_earlier_one() {
    let harmless = json!({"kind": "execute", "title": "t", "rawInput": {"command": "ls"}});
    let replaced_by = |input| asked_after(&[harmless.clone(), json!({"rawInput": input})]);

    for input in [
        json!("git push"),
        json!(["git"]),
        json!({"script": "git push"}),
    ] {
        assert_eq!(replaced_by(input), ["Unknown execute t"]);
    }
    assert_eq!(replaced_by(json!({})), ["Shell ls"]);
    assert_eq!(replaced_by(json!(r#"{"command": "id"}"#)), ["Shell id"]);

    let edit = json!({"kind": "edit", "title": "t", "rawInput": {"path": "a"}});
    let elsewhere = json!({"rawInput": {"file": "b"}});
    assert_eq!(asked_after(&[edit, elsewhere]), ["Unknown edit t"]);
}

#[test]
fn a_title_does_not_stand_for_an_input_that_is_no_object() {
    let update = json!({"kind": "other", "title": "t", "rawInput": "git push"});

    assert_eq!(asked(update), ["Tool agent.t", "Unknown other t"]);
}
