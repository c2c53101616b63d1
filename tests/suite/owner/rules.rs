//! Rules, and the embedder's policy.

use crate::common::{Embedded, LONG, Place, assert_has};
use agent_socket::{Action, ActionKind, Decision, ErrorKind};
use serde_json::json;

/// The rules allow only `echo`. The policy denies `echo no`, and has a bug.
fn host_with_rules_and_a_policy() -> Embedded {
    let policy = |action: &Action| match action.target() {
        "echo panic" => panic!("a bug"),
        "echo no" => Decision::deny("By policy."),
        _ => Decision::allow(),
    };
    Place::new().embed(|host| {
        host.rule(ActionKind::Shell, "echo *", Decision::allow())
            .rule(ActionKind::Shell, "*", Decision::deny("By rule."))
            .policy(policy)
    })
}

/// Checks that a rule on `pattern` denies reading `denied`, and not the file `other`.
#[track_caller]
fn assert_read_rule_holds(place: &Place, pattern: &str, denied: &str) {
    place.write(&format!("ws/{denied}"), "text");
    place.write("ws/other", "text");
    let rule = json!({"on": "read", "match": pattern, "then": "deny"});
    let mut server = place.serve(json!({"rules": [rule], "journal": "journal"}));

    assert_eq!(server.read(denied), None);
    assert_eq!(server.read("other").unwrap(), b"text");

    // A missing file gets the same reply, so only the journal can give the reason.
    server.stop();
    assert_eq!(place.column("call", "decision"), ["deny", "allow"]);
}

#[test]
fn the_stricter_of_the_rules_and_the_policy_holds() {
    let server = host_with_rules_and_a_policy();

    assert_eq!(server.sh("echo yes"), "yes\n");
    assert_has(server.fails("echo no"), "By policy.");
    assert_has(server.fails("echo a; date"), "By rule.");
}

#[test]
fn a_policy_that_panics_denies_that_call_only() {
    let server = host_with_rules_and_a_policy();

    assert_has(server.fails("echo panic"), "a bug");
    assert_eq!(server.sh("echo yes"), "yes\n");
}

#[test]
fn the_embedders_own_commands_meet_the_rules() {
    let server = host_with_rules_and_a_policy();

    let error = server.host.execute("date", LONG).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Denied);
    assert_has(error, "By rule.");

    server.host.execute("echo yes", LONG).unwrap();
}

#[test]
fn a_rule_on_a_folder_holds_for_its_files() {
    assert_read_rule_holds(&Place::new(), "src/", "src/a");
}

#[test]
fn a_rule_that_is_spelt_through_a_link_holds() {
    let place = Place::new();
    place.outside("ln -s ws ../link");
    let pattern = place.path("link/gen*");

    assert_read_rule_holds(&place, pattern.to_str().unwrap(), "gen1");
}

#[test]
fn a_rule_that_matches_no_tool_is_warned_of() {
    let place = Place::new();
    let mut server = place.serve(json!({
        "tools": [{"namespace": "shop", "name": "refund", "command": ["cat"]}],
        "rules": [
            {"on": "tool", "match": "shop.refnd", "then": "deny"},
            {"on": "tool", "match": "shop.refund", "then": "deny"},
        ],
    }));
    server.stop();

    let log = place.read("stderr");
    assert_has(&log, r#""shop.refnd" matches none"#);
    assert!(!log.contains(r#""shop.refund" matches none"#), "{log}");
}
