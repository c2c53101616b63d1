//! The config file, as people really save it.

use crate::common::{
    Place, assert_has, best_tier, fixture, machine_has, python, stderr, stdout, works,
};
use agent_socket::Isolation;
use serde_json::{Value, json};
use std::fs;
use std::process::Output;

/// Saves `file` as the config, byte for byte, and runs a command under it.
fn exec_under(place: &Place, file: impl AsRef<[u8]>, command: &[&str]) -> Output {
    place.write("config.json", file);
    let mut exec = place.command(&["exec", "--config", "../config.json", "--"]);
    exec.args(command).output().unwrap()
}

#[track_caller]
fn assert_refused(file: impl AsRef<[u8]>, line_and_cause: &str) {
    let output = exec_under(&Place::new(), file, &["true"]);

    let expected = format!("../config.json, {line_and_cause}");
    assert_has(stderr(&output), &expected);
    assert_eq!(output.status.code(), Some(1));
}

#[track_caller]
fn assert_accepted(file: &str) {
    let output = exec_under(&Place::new(), file, &["true"]);

    assert!(output.status.success(), "{}", stderr(&output));
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn a_file_loads_the_same_from_any_editor() {
    let place = Place::new();
    place.write("mon projet/é/file", "it is ");
    place.write("home/données à moi/file", "read");
    let cat_both = ["cat", "file", "../../home/données à moi/file"];

    let unix = format!(
        r#"{{
            "workspace": "mon projet/é", // where
            /* what */ "write": ["~/données à moi",],
            "isolation": {},
        }}
        "#,
        json!(best_tier())
    );
    let old_mac = unix.replace('\n', "\r");
    let windows = format!("\u{FEFF}{}", unix.replace('\n', "\r\n"));

    for (encoding, file) in [
        ("UTF-16LE", utf16(&windows, u16::to_le_bytes)),
        ("UTF-16BE", utf16(&windows, u16::to_be_bytes)),
        ("BOM and CRLF", windows.into_bytes()),
        ("CR", old_mac.into_bytes()),
        ("LF", unix.into_bytes()),
    ] {
        let output = exec_under(&place, file, &cat_both);
        let complaint = stderr(&output);
        assert_eq!(stdout(&output), "it is read", "{encoding}: {complaint}");
    }
}

#[test]
fn a_path_is_hidden_however_its_accents_are_encoded() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    place.write("ws/cl\u{e9}", "secret");
    let cat = "cat cl\u{e9}";
    assert_eq!(place.serve(json!({})).sh(cat), "secret");

    let server = place.serve(json!({"hide": ["cle\u{301}"]}));

    assert_has(server.fails(cat), "Permission denied");
    assert_has(place.read("stderr"), "encoded differently");
}

#[test]
fn a_file_that_is_named_like_a_pattern_with_other_accents_does_not_switch_it_off() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    place.write("ws/cl\u{e9}.pem", "secret");
    place.write("ws/cle\u{301}*", "");
    let cat = "cat cl\u{e9}.pem";
    assert_eq!(place.serve(json!({})).sh(cat), "secret");

    let server = place.serve(json!({"hide": ["cl\u{e9}*"]}));

    assert_has(server.fails(cat), "Permission denied");
}

#[test]
fn a_wrong_key_gets_its_line_and_the_nearest_valid_one() {
    assert_accepted("{\n// keys\n\"hide\": [], \"limits\":\n{\"memoryMiB\": 1024}}");

    assert_refused(
        "{\n// keys\n\"hdie\": [\".env\"]}",
        r#"line 3: unknown key "hdie"; the nearest valid key is "hide""#,
    );
    assert_refused(
        "{\"limits\":\n{\"memoryMb\": 1}}",
        r#"line 2: unknown key "memoryMb"; the nearest valid key is "memoryMiB""#,
    );
    assert_refused(
        "{\"hide\": [],\n\"hide\": []}",
        r#"line 2: duplicate key "hide""#,
    );
}

#[test]
fn wrong_syntax_gets_its_line_and_its_cause() {
    assert_accepted("{\"hide\": [],\n/* café */ \"read\": []}");

    assert_refused("", "line 1: the file is empty");
    assert_refused("[]", "line 1: a config is one JSON object");
    assert_refused("{\"hide\": []\n\"read\": []}", r#"line 2: expected ",""#);
    assert_refused("```json\n{}\n```", "line 1: remove Markdown's ``` lines");
    assert_refused(
        "{\n\"budget\": {\"calls\": NaN}}",
        "line 2: expected a value: text",
    );
    assert_refused("{\n/* open", "line 2: this comment is never closed");
    assert_refused(
        b"{\n\"hide\": [\"caf\xe9\"]}",
        "line 2: this line is not UTF-8",
    );
    assert_refused(
        "{\n“hide”: []}",
        "line 2: JSON needs straight double quotes",
    );
}

#[test]
fn a_wrong_value_gets_its_line_and_its_cause() {
    assert_accepted(
        r#"{
            "isolation": "none",
            "budget": {"seconds": 80},
            "tools": [{"name": "a", "command": ["ls", "-l"]}]
        }"#,
    );

    assert_refused(
        "{\n\"isolation\": \"ful\"}",
        r#"line 2: "ful" is not one of auto, full, landlock, none"#,
    );
    assert_refused(
        "{\n\"hide\": \".env\"}",
        r#"line 2: invalid type: string ".env", expected a list"#,
    );
    assert_refused(
        "{\n\"network\": {\"allow\": [\"example.org\"]}}",
        r#"line 2: the network entry "example.org" is not host:port"#,
    );
    assert_refused(
        "{\"budget\":\n{\"seconds\": -1}}",
        "line 2: a number of seconds must be above zero",
    );
    assert_refused(
        "{\"tools\": [\n{\"name\": \"a\", \"command\": \"ls -l\"}]}",
        "line 2: a command is a list of words",
    );
}

#[test]
fn a_missing_file_is_named() {
    let place = Place::new();
    let exec = || place.run(&["exec", "--config", "../absent.json", "--", "true"]);

    assert_has(stderr(&exec()), "absent.json: No such file");

    place.write("absent.json", "{}");
    assert!(exec().status.success());
}

#[test]
fn flags_win_over_the_file() {
    let place = Place::new();
    let file = json!({"workspace": "absent", "isolation": "full", "journal": "journal"});

    let mut exec = place.command(&["exec", "--config", &place.config(file)]);
    exec.args(["--workspace=../home", "--isolation", "none", "--", "pwd"]);
    let output = exec.output().unwrap();

    assert_eq!(stdout(&output).trim(), place.path("home").to_str().unwrap());
    let policy = &place.records("start")[0]["policy"];
    assert_eq!(policy["sandbox"]["isolation"], "none");
}

#[test]
fn the_first_releases_config_still_starts() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    place.write("config.json", fs::read(fixture("config-v1.jsonc")).unwrap());

    // The folders and programs that the file names.
    place.outside("mkdir -p ../project ~/datasets ~/.cache/uv");
    place.script("find-order", "cat");
    let mock = fixture("mcp_server.py");
    let start_mock = format!("exec {} {} none", python(), mock.display());
    place.script("docs-mcp", &start_mock);

    let mut exec = place.command(&["exec", "--config", "../config.json", "--python", python()]);
    let output = exec.args(["--", "git", "push"]).output().unwrap();

    // A rule in the file asks about this command, and nobody answers.
    assert_has(stderr(&output), "none came in time");
    let policy = &place.records("start")[0]["policy"];
    assert_eq!(policy["limits"]["budget"]["calls"], 500);
    assert_eq!(policy["sandbox"]["memoryMiB"], 4096);
    assert_eq!(policy["tools"][1], "docs.say_back");
}

#[test]
fn a_tilde_in_the_workspace_flag_is_a_folders_name_and_not_the_home() {
    let place = Place::new();
    place.write("ws/~/file", "in the folder");

    let output = place.run(&["exec", "--workspace", "~", "--", "cat", "file"]);
    assert_eq!(stdout(&output), "in the folder", "{}", stderr(&output));
}

#[test]
fn keywords_and_numbers_are_taken_as_meant() {
    let place = Place::new();
    let policy_of = |file: Value| {
        let output = exec_under(&place, file.to_string(), &["git", "push"]);
        assert_has(stderr(&output), "not today");

        // Each run has scratch folders of its own.
        let mut policy = place.records("start").pop().unwrap()["policy"].take();
        policy["sandbox"]["write"].take();
        policy
    };
    let plain = json!({
        "isolation": "none", "network": "host", "journal": "journal",
        "journalSync": true, "warmHelper": false, "keepHome": true,
        "limits": {"preset": "appliance", "memoryMiB": 4096, "commandSeconds": 900, "connections": 64},
        "budget": {"calls": 5, "seconds": 90.5},
        "rules": [{"on": "shell", "then": "deny", "reason": "not today"}],
        "tools": [{"name": "a", "command": ["true"], "modelAccess": "both"}],
        "modelBridge": {"port": 8080, "upstream": "https://example.org", "keyEnv": "KEY"},
    });
    let typed = json!({
        "isolation": "None", "network": " HOST", "journal": "journal",
        "journalSync": "TRUE", "warmHelper": "false", "keepHome": "True",
        "limits": {"preset": "Appliance", "memoryMiB": 4096.0, "commandSeconds": "900", "connections": " 64 "},
        "budget": {"calls": "5.0", "seconds": "90.5"},
        "rules": [{"on": "SHELL", "then": " deny ", "reason": "not today"}],
        "tools": [{"name": "a", "command": ["true"], "modelAccess": "Both"}],
        "modelBridge": {"port": "8080", "upstream": "https://example.org", "keyEnv": "KEY"},
        "servers": {"off": {"command": "false", "type": "STDIO", "disabled": "True"}},
    });

    assert_eq!(policy_of(typed), policy_of(plain));
}

#[test]
fn a_number_that_is_none_is_refused_with_its_own_line() {
    for (entry, cause) in [
        (r#""memoryMiB": 4096.5"#, "4096.5 is not a whole number"),
        (r#""memoryMiB": "4,096""#, r#""4,096" is not a number"#),
        (r#""commandSeconds": "15m""#, r#""15m" is not a number"#),
        (r#""commandSeconds": "NaN""#, r#""NaN" is not a number"#),
        (
            r#""commandSeconds": 0"#,
            "a number of seconds must be above",
        ),
        (r#""preset": "small""#, r#""small" is not one of appliance"#),
    ] {
        let file = format!("{{\"limits\": {{\n{entry}\n}}\n}}");
        assert_refused(file, &format!("line 2: {cause}"));
    }
}

#[test]
fn a_mistake_in_the_network_gets_the_line_on_which_it_stands() {
    for (value, line_and_cause) in [
        (r#""on""#, r#"line 1: "network" is "off", "host" or an"#),
        ("[\"a:1\"]", r#"expected "off", "host" or an object"#),
        (
            "{\n\"alow\": []\n}",
            r#"line 2: unknown key "alow"; the nearest valid key is "allow""#,
        ),
        (
            "{\"allow\": [\"a:1\",\n\"b\"\n]}",
            r#"line 2: the network entry "b" is not host:port"#,
        ),
        (
            "{\"publish\": [80,\n65536\n]}",
            "line 2: 65536 is not a port",
        ),
        (
            "{\"publish\": [\n\"0.0.0.0:80\"\n]}",
            r#"line 2: "0.0.0.0:80" is not PORT or HOSTPORT:PORT"#,
        ),
    ] {
        let file = format!("{{\"network\": {value}}}");
        let output = exec_under(&Place::new(), file, &["true"]);
        assert_has(stderr(&output), line_and_cause);
    }
}

#[test]
fn a_key_that_belongs_in_an_object_is_shown_there() {
    for (key, example) in [
        ("allow", r#"{"network": {"allow": ...}}"#),
        ("network.publish", r#"{"network": {"publish": ...}}"#),
        ("memoryMB", r#"{"limits": {"memoryMiB": ...}}"#),
        ("calls", r#"{"budget": {"calls": ...}}"#),
    ] {
        let cause = format!("line 1: unknown key {key:?}; did you mean {example}?");
        assert_refused(json!({key: 1}).to_string(), &cause);
    }
}

#[test]
fn a_variable_may_be_a_whole_number_or_a_switch_and_is_named_if_it_is_no_text() {
    let file = r#"{"env": {"PORT": 3000, "CI": true}}"#;
    let output = exec_under(&Place::new(), file, &["printenv", "PORT", "CI"]);
    assert_eq!(stdout(&output), "3000\ntrue\n");

    for value in ["3.10", "null", "[]"] {
        let file = format!("{{\"env\": {{\n\"V\": {value}\n}}}}");
        assert_refused(file, r#"line 2: "env.V": "#);
    }
}

#[test]
fn a_reference_in_a_variable_stays_as_written_with_a_warning() {
    for (value, is_warned_of) in [("x:${PATH}", true), ("x:$V", true), ("pa$sword", false)] {
        let file = json!({"env": {"V": value}}).to_string();
        let output = exec_under(&Place::new(), file, &["printenv", "V"]);

        assert_eq!(stdout(&output).trim(), value);
        let warning = r#""env.V" is set exactly as written"#;
        assert_eq!(stderr(&output).contains(warning), is_warned_of, "{value}");
    }
}

#[test]
fn a_tilde_in_a_variable_stays_as_written_with_a_warning() {
    let run = |value: &str| {
        let file = json!({"env": {"X": value}}).to_string();
        exec_under(&Place::new(), file, &["printenv", "X"])
    };

    for value in ["~/cache", "~", "/bin:~/bin"] {
        let output = run(value);
        assert_eq!(stdout(&output).trim_end(), value);
        assert_has(stderr(&output), r#""env.X" is set exactly as written"#);
    }
    assert!(!stderr(&run("~pass~/word")).contains("env.X"));
}

#[test]
fn a_pattern_in_pass_env_passes_nothing_with_a_warning() {
    let mut place = Place::new();
    place.env = vec![("AWS_REGION", "here".into())];
    let run = |name: &str| {
        let file = json!({"passEnv": [name, "UNSET"]}).to_string();
        exec_under(&place, file, &["printenv", "AWS_REGION"])
    };

    let output = run("AWS_*");
    assert_eq!(stdout(&output), "");
    assert_has(stderr(&output), r#""AWS_*" in "passEnv" passes nothing"#);
    assert_has(stderr(&run("KEY=hunter2")), r#""KEY=" in "passEnv""#);

    let output = run("AWS_REGION");
    assert_eq!(stdout(&output), "here\n");
    assert!(!stderr(&output).contains("passEnv"));
}
