//! The config file, as people really save it.

use crate::common::*;
use serde_json::json;

#[test]
fn a_file_loads_the_same_from_any_editor() {
    let place = Place::new();
    place.write("home/données à moi/file", "read");
    place.write("mon projet/é/file", "it is ");
    let clean = format!(
        "{{\n\"workspace\": \"mon projet/é\", // where\n/* what */ \"write\": [\"~/données à moi\",],\n\"isolation\": {},\n}}\n",
        json!(best_tier())
    );
    let windows = format!("\u{FEFF}{}", clean.replace('\n', "\r\n"));
    let wide =
        |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for bytes in [
        clean.replace('\n', "\r").into_bytes(),
        wide(u16::to_le_bytes),
        wide(u16::to_be_bytes),
        windows.clone().into_bytes(),
        clean.into_bytes(),
    ] {
        place.write("config.json", bytes);
        let output = place.run(&[
            "exec",
            "--config",
            "../config.json",
            "--",
            "cat",
            "file",
            "../../home/données à moi/file",
        ]);
        assert_eq!(stdout(&output), "it is read", "{}", stderr(&output));
    }
}

#[test]
fn a_path_is_hidden_however_its_accents_are_encoded_and_a_wildcard_is_refused() {
    if machine_has("full isolation", works(agent_socket::Isolation::Full)) {
        let place = Place::new();
        place.write("ws/clé", "s");
        assert_has(
            place
                .serve(json!({"hide": ["cle\u{301}"]}))
                .fails("cat clé"),
            "Permission denied",
        );
        assert_has(place.read("stderr"), "encoded differently");
        assert_has(
            place.refusal(json!({"hide": ["*.pem"]})),
            "there are no wildcards",
        );
    }
}

#[test]
fn a_wrong_file_gets_its_line_and_its_cause() {
    let place = Place::new();
    for (text, wanted) in [
        (
            &b"{\n// keys\n\"hdie\": [\".env\"]}"[..],
            "line 3: unknown key \"hdie\"; the nearest valid key is \"hide\"",
        ),
        (
            b"{\"limits\":\n{\"memoryMb\": 1}}",
            "line 2: unknown key \"memoryMb\"; the nearest valid key is \"memoryMiB\"",
        ),
        (b"", "line 1: the file is empty"),
        (b"[]", "line 1: a config is one JSON object"),
        (
            b"{\"hide\": [],\n\"hide\": []}",
            "line 2: duplicate key \"hide\"",
        ),
        (b"{\"hide\": []\n\"read\": []}", "line 2: expected \",\""),
        (
            b"{\n\"isolation\": \"ful\"}",
            "line 2: \"ful\" is not one of auto, full, landlock, none",
        ),
        (
            b"{\n\"hide\": \".env\"}",
            "line 2: invalid type: string \".env\", expected a list",
        ),
        (
            b"{\n\"hide\": [\"caf\xe9\"]}",
            "line 2: this line is not UTF-8",
        ),
        (
            "{\n“hide”: []}".as_bytes(),
            "line 2: JSON needs straight double quotes",
        ),
        (
            b"{\n\"network\": {\"allow\": [\"pypi.org\"]}}",
            "line 2: the network entry \"pypi.org\" is not host:port",
        ),
        (
            b"{\"budget\":\n{\"seconds\": -1}}",
            "line 2: a number of seconds must be above zero",
        ),
        (
            b"{\"tools\": [\n{\"name\": \"a\", \"command\": \"ls -l\"}]}",
            "line 2: a command is a list of words",
        ),
        (b"{\n/* open", "line 2: this comment is never closed"),
    ] {
        place.write("config.json", text);
        let output = place.run(&["serve", "--config", "../config.json"]);
        assert_eq!(output.status.code(), Some(1));
        assert_has(stderr(&output), &format!("../config.json, {wanted}"));
    }
    assert_has(
        stderr(&place.run(&["serve", "--config", "absent.json"])),
        "absent.json: No such file",
    );
}

#[test]
fn flags_win_over_the_file() {
    let place = Place::new();
    let config = place.config(json!({"workspace": "absent", "isolation": "full"}));
    assert_eq!(
        stdout(&place.run(&[
            "exec",
            "--config",
            &config,
            "--workspace=../home",
            "--isolation",
            "none",
            "--",
            "pwd"
        ]))
        .trim(),
        place.path("home").to_str().unwrap()
    );
}

#[test]
fn the_first_releases_config_still_starts() {
    if machine_has("full isolation", works(agent_socket::Isolation::Full)) {
        let place = Place::new();
        place.outside("mkdir -p ../project ~/datasets ~/.cache/uv");
        place.script("find-order", "cat");
        place.script(
            "docs-mcp",
            &format!(
                "exec {} {} none",
                python(),
                fixture("mcp_server.py").display()
            ),
        );
        place.write(
            "config.json",
            std::fs::read(fixture("config-v1.jsonc")).unwrap(),
        );
        let output = place.run(&[
            "exec",
            "--config",
            "../config.json",
            "--python",
            python(),
            "--",
            "git",
            "push",
        ]);
        assert_has(stderr(&output), "none came in time");
        let policy = place.records("start")[0]["policy"].take();
        assert_eq!(
            (
                &policy["limits"]["budget"]["calls"],
                &policy["sandbox"]["memoryMiB"],
                &policy["tools"][1]
            ),
            (&json!(500), &json!(4096), &json!("docs.say_back"))
        );
    }
}
