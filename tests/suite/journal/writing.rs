//! What is recorded, when, and what is kept out.

use crate::common::{Place, assert_has, best_tier};
use agent_socket::{Call, Tool};
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::mpsc;

const SECRET: &str = "hunter2hunter2";
/// The command prints this, and its text does not have it.
const COMMAND_OUTPUT: &str = "123321";
const TOOL_INPUT: &str = "4444-4444";

/// The journal of a run that handles `SECRET`, `COMMAND_OUTPUT` and `TOOL_INPUT`.
fn journal_of_a_sensitive_run(mut config: Value) -> String {
    config["journal"] = json!("journal");
    config["env"] = json!({"TOKEN": SECRET});
    config["tools"] = json!([{"name": "cat", "command": ["cat"]}]);
    let place = Place::new();
    let mut server = place.serve(config);

    let printed = server.sh(&format!("echo $((111 * 1111)) $TOKEN {SECRET}"));
    assert_eq!(printed, format!("{COMMAND_OUTPUT} {SECRET} {SECRET}\n"));
    let result = server.tool("client.cat", json!({"card": TOOL_INPUT}));
    assert_eq!(result.unwrap()["output"]["card"], TOOL_INPUT);

    server.stop();
    place.read("journal")
}

#[test]
fn a_call_is_journalled_before_its_effect() {
    let place = Place::new();
    let path = place.path("journal");
    let peek = Tool::new("t", "peek", move |_: Value, _: &Call| {
        Ok(fs::read_to_string(&path)?)
    });
    let server = place.embed(|host| host.tool(peek).journal_sync(true));

    let result = server.tool("t.peek", json!({})).unwrap();

    let seen_by_the_tool = result["output"].as_str().unwrap();
    assert_has(seen_by_the_tool, r#""target":"t.peek""#);
}

#[test]
fn the_library_hears_the_records_that_the_file_gets() {
    let place = Place::new();
    let (sender, heard) = mpsc::channel();
    let listener = move |record: &Value| sender.send(record.clone()).unwrap();
    let server = place.embed(|host| host.on_record(listener));

    server.sh("true");
    server.fails("false");
    drop(server);

    let types = ["start", "call", "end", "call", "end", "stop"];
    assert_eq!(place.column("", "type"), types);
    assert_eq!(heard.iter().collect::<Vec<_>>(), place.records(""));
}

#[test]
fn the_start_record_has_the_policy() {
    let place = Place::new();
    let tool = Tool::new("t", "idle", |_: Value, _: &Call| Ok(()));

    let _server = place.embed(|host| host.tool(tool));

    let policy = &place.records("start")[0]["policy"];
    assert_eq!(policy["sandbox"]["isolation"], json!(best_tier()));
    assert_eq!(policy["tools"], json!(["t.idle"]));
}

#[test]
fn an_end_record_has_the_exit_code_the_size_and_the_times() {
    let place = Place::new();
    let server = place.embed(|host| host);

    server.fails("echo hello; exit 3");
    drop(server);

    let end = &place.records("end")[0];
    assert_eq!(end["exitCode"], 3);
    assert_eq!(end["bytesOut"], "hello\n".len());
    assert!(end["ranMs"].is_u64(), "{end}");
    assert!(end["queuedMs"].is_u64(), "{end}");
}

#[test]
fn only_the_owner_can_read_the_file() {
    let place = Place::new();

    let _server = place.embed(|host| host);

    let permissions = place.path("journal").metadata().unwrap().permissions();
    assert_eq!(permissions.mode() & 0o777, 0o600);
}

#[test]
fn contents_stay_out_unless_asked_for() {
    let without = journal_of_a_sensitive_run(json!({}));
    assert!(!without.contains(COMMAND_OUTPUT), "{without}");
    assert!(!without.contains(TOOL_INPUT), "{without}");

    let with = journal_of_a_sensitive_run(json!({"journalContents": true}));
    assert_has(&with, COMMAND_OUTPUT);
    assert_has(&with, TOOL_INPUT);
}

#[test]
fn secrets_are_blanked_with_or_without_contents() {
    for contents in [false, true] {
        let journal = journal_of_a_sensitive_run(json!({"journalContents": contents}));

        assert_has(&journal, "$TOKEN [secret]");
        assert!(!journal.contains("hunter2"), "{journal}");
    }
}

#[test]
fn a_secret_is_blanked_when_it_is_quoted_escaped_or_a_key() {
    let secret = "left\"it's\nright";
    let place = Place::new();
    let mut server = place.serve(json!({
        "journal": "journal",
        "journalContents": true,
        "env": {"TOKEN": secret},
        "tools": [{"name": "cat", "command": ["cat"]}],
    }));

    let printed = server.sh(&format!("printf %s '{}'", secret.replace('\'', r"'\''")));
    assert_eq!(printed, secret);
    let input = json!({secret: json!([secret]).to_string()});
    let result = server.tool("client.cat", input.clone());
    assert_eq!(result.unwrap()["output"], input);
    server.stop();

    assert_eq!(place.column("call", "target")[0], "printf %s '[secret]'");
    let blanked = json!({"[secret]": r#"["[secret]"]"#});
    assert_eq!(place.records("call")[1]["input"], blanked.to_string());
    assert_eq!(place.records("end")[1]["output"], blanked);
}

#[test]
fn a_short_password_is_blanked_and_a_plain_setting_is_not() {
    let place = Place::new();
    let env = json!({"DB_PASSWORD": "zq7x1k", "NODE_ENV": "production"});
    let server = place.serve(json!({"journal": "journal", "env": env}));

    server.sh("echo -pzq7x1k production");

    assert_eq!(
        place.column("call", "target"),
        ["echo -p[secret] production"]
    );
}

#[test]
fn short_settings_leave_a_command_readable() {
    let place = Place::new();
    let env = json!({"PYTHONPATH": "./src", "NO_PROXY": "*", "MAX_TOKENS": "4096"});
    let server = place.serve(json!({"journal": "journal", "env": env}));

    server.sh("echo ./src '*' 140960 4096");

    assert_eq!(
        place.column("call", "target"),
        ["echo ./src '*' 140960 [secret]"]
    );
}
