//! Several files, one over another.

use super::support::{DENIED, assert_fails, has_full_isolation, printed};
use crate::common::{Place, assert_has, stderr, stdout};
use serde_json::{Value, json};

const BOTH: [&str; 4] = ["--config", "../a/c.json", "--config", "../b/c.json"];

fn with_layers(first: Value, second: Value) -> Place {
    let place = Place::new();
    place.write("a/c.json", first.to_string());
    place.write("b/c.json", second.to_string());
    place
}

#[test]
fn what_the_first_file_hides_stays_hidden_and_so_does_every_file() {
    if !has_full_isolation() {
        return;
    }
    let place = with_layers(
        json!({"hide": [".env"]}),
        json!({"hide": ["key"], "read": [".."]}),
    );
    place.write("ws/.env", "secret");
    place.write("ws/key", "secret");

    for file in [".env", "key", "../a/c.json", "../b/c.json"] {
        assert_fails(&place, &BOTH, &format!("cat {file}"), DENIED);
    }
    printed(&place, &BOTH[2..], "cat .env ../a/c.json");
}

#[test]
fn each_files_paths_start_at_its_own_folder() {
    if !has_full_isolation() {
        return;
    }
    let first = json!({"read": ["data"], "journal": "log", "env": {"A": "a", "B": "a"}});
    let second = json!({"read": ["data"], "workspace": "work", "env": {"B": "b"}});
    let place = with_layers(first, second);
    for name in ["a/data", "b/data", "b/work/data"] {
        place.write(name, format!("{name} "));
    }

    let line = "cat ../../a/data ../data data; echo $A$B";
    assert_eq!(printed(&place, &BOTH, line), "a/data b/data b/work/data ab");
    assert!(place.path("a/log").exists());
}

#[test]
fn a_later_files_rules_are_tried_first() {
    let rule = |pattern, then| json!({"on": "shell", "match": pattern, "then": then});
    let first = json!({"rules": [rule("echo *", "deny")]});
    let place = with_layers(first, json!({"rules": [rule("echo yes", "allow")]}));
    let echo = |word| place.run(&[&["exec"], &BOTH[..], &["--", "echo", word]].concat());

    assert_eq!(stdout(&echo("yes")), "yes\n");
    assert_has(stderr(&echo("no")), "forbids it");
}

#[test]
fn a_program_runs_in_the_folder_of_its_own_file_and_a_later_one_replaces_its_namesake() {
    let tool = |name| json!({"namespace": "t", "name": name, "command": ["./tool"]});
    let server = json!({"command": "sh", "args": ["-c", "touch started"]});
    let first = json!({"tools": [tool("kept"), tool("replaced")], "mcpServers": {"s": server}});
    let second = json!({"tools": [tool("replaced")], "servers": {"s": {"disabled": true}}});
    let place = with_layers(first, second);
    for folder in ["a", "b"] {
        place.script(&format!("{folder}/tool"), r#"echo "\"${PWD##*/}\"""#);
    }

    let served = place.serve_with(&BOTH, "run/socket");
    assert_has(
        served.tool("t.kept", json!({})).unwrap().to_string(),
        "\"a\"",
    );
    assert_has(
        served.tool("t.replaced", json!({})).unwrap().to_string(),
        "\"b\"",
    );
    assert!(!place.path("a/started").exists());

    // It is no MCP server, so the start fails once it has run.
    place.write("empty.json", "{}");
    place.run(&["doctor", "--config=../empty.json", "--config=../a/c.json"]);
    assert!(place.path("a/started").exists());
}

#[test]
fn a_later_transport_replaces_the_whole_command_line() {
    let via = |variable| json!(["env", variable]);
    let first = json!({"via": via("A=first"), "workspace": "/tmp"});
    let place = with_layers(first, json!({"via": via("B=second")}));

    assert_eq!(printed(&place, &BOTH, "echo $A$B"), "second");
}

#[test]
fn a_mistake_in_a_later_file_names_that_file() {
    let place = with_layers(json!({}), json!({"hdie": []}));

    assert_fails(&place, &BOTH, "true", "../b/c.json, line 1: unknown key");
}
