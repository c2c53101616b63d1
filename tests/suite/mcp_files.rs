//! MCP servers from the files of other clients, as those save them.

use crate::common::{
    Agent, Place, assert_has, fixture, machine_has, python, stderr, stdout, works,
};
use agent_socket::Isolation;
use serde_json::{Value, json};

/// An entry whose server writes its folder and these words to the file `told`.
fn telling(place: &Place, words: &[&str]) -> Value {
    let line = format!(
        r#"echo "$PWD" "$@" >{}; exec {} {} none"#,
        place.path("told").display(),
        python(),
        fixture("mcp_server.py").display()
    );
    let args = [&["-c", &line, "sh"], words].concat();
    json!({"command": "sh", "args": args})
}

/// What the server wrote, with paths from the scratch folder.
fn told(place: &Place) -> String {
    let root = place.path("");
    place
        .read("told")
        .trim()
        .replace(root.to_str().unwrap(), "")
}

#[track_caller]
fn assert_runs(agent: &Agent, server: &str) {
    let result = agent.tool(&format!("{server}.state"), json!({})).unwrap();
    assert!(result["output"]["pid"].is_u64(), "{result}");
}

#[test]
fn servers_is_the_same_as_mcp_servers() {
    let place = Place::new();
    let entry = telling(&place, &["${workspaceFolder}", "${userHome}${/}x"]);

    let host = place.serve(json!({"servers": {"docs": entry}}));

    assert_runs(&host, "docs");
    assert!(told(&place).ends_with(" ws home/x"), "{}", told(&place));
}

#[test]
fn an_editors_server_starts_above_the_dot_folder_and_commands_cannot_change_it() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    for (file, key) in [
        (".cursor/mcp.json", "mcpServers"),
        (".vscode/mcp.json", "servers"),
    ] {
        let place = Place::new();
        let script = std::fs::read(fixture("mcp_server.py")).unwrap();
        place.write("ws/tools/server.py", script);
        let entry =
            json!({"type": "stdio", "command": python(), "args": ["tools/server.py", "none"]});
        let saved = format!("// saved\n{{\"{key}\": {{\"docs\": {entry}}},}}");
        place.write(&format!("ws/{file}"), saved);

        let host = place.serve_with(&["--mcp-config", file], "run/socket");

        assert_runs(&host, "docs");
        assert_has(host.fails(&format!("cat {file}")), "Permission denied");
        assert_has(host.fails("echo >>tools/server.py"), "Read-only");
        let as_ours = place.run(&["exec", "--config", file, "true"]);
        assert_has(stderr(&as_ours), "name it with --mcp-config");
        assert_has(stdout(&place.run(&["exec", "cat", file])), "saved");
    }
}

#[test]
fn the_workspace_folder_is_the_files_project_or_else_our_workspace() {
    for (file, expected) in [
        ("project/.vscode/mcp.json", "project project"),
        ("home/.cursor/mcp.json", "home ws"),
        ("home/Claude/config.json", "home/Claude ws"),
    ] {
        let place = Place::new();
        let entry = telling(&place, &["${workspaceFolder}"]);
        place.write(
            file,
            json!({"inputs": [], "servers": {"docs": entry}}).to_string(),
        );

        let _host = place.serve(json!({"mcpConfig": [file]}));

        assert_eq!(told(&place), expected);
    }
}

#[test]
fn claude_desktops_whole_file_works_and_as_our_config_names_the_option() {
    let place = Place::new();
    let mut entry = telling(&place, &[]);
    entry["cwd"] = json!("${workspaceFolder}");
    // Our own keys count for nothing there.
    let whole = json!({"globalShortcut": "", "mcpServers": {"docs": entry}, "workspace": 1});
    place.write("desktop.json", whole.to_string());

    let host = place.serve_with(&["--mcp-config", "../desktop.json"], "run/socket");

    assert_runs(&host, "docs");
    assert_eq!(told(&place), "ws");
    let as_ours = stderr(&place.run(&["exec", "--config", "../desktop.json", "true"]));
    assert_has(&as_ours, r#"unknown key "globalShortcut""#);
    assert_has(&as_ours, "--mcp-config");
}

#[test]
fn an_http_entry_among_others_is_left_out_with_a_warning() {
    let place = Place::new();
    let remote = json!({"type": "HTTP", "url": "http://127.0.0.1:1", "headers": {"a": "b"}});
    let theirs = json!({"servers": {"their-web": remote, "theirs": telling(&place, &[])}});
    place.write("other.json", theirs.to_string());
    let ours = json!({"our-web": remote, "ours": telling(&place, &[])});

    let host = place.serve(json!({"mcpServers": ours, "mcpConfig": ["other.json"]}));

    assert_runs(&host, "ours");
    assert_runs(&host, "theirs");
    let warnings = place.read("stderr");
    assert_has(&warnings, r#""our-web" is left out: the transport http"#);
    assert_has(&warnings, r#"warning: MCP server "their-web" of "#);
}

#[test]
fn the_config_can_replace_an_entry_that_cannot_be_used() {
    let place = Place::new();
    let asking = telling(&place, &["${input:token}"]);
    place.write(
        "other.json",
        json!({"servers": {"docs": asking}}).to_string(),
    );
    let mut config = json!({"mcpConfig": ["other.json"]});
    let refusal = place.refusal(config.clone());
    assert_has(
        refusal,
        "other.json: only an editor can ask you for ${input:token}",
    );

    config["mcpServers"] = json!({"docs": telling(&place, &["ours"])});
    let host = place.serve(config);

    assert_runs(&host, "docs");
    assert!(told(&place).ends_with("ours"));
    assert_has(place.read("stderr"), "an earlier file has that name");
}

#[test]
fn what_is_wrong_with_another_clients_file_is_named() {
    let place = Place::new();
    let config = json!({"mcpConfig": ["other.json"]});
    assert_has(place.refusal(config.clone()), "other.json: No such file");

    let restricted = r#"{"servers": {"a": {"command": "true", "disabledTools": ["b"]}}}"#;
    for (text, cause) in [
        ("{\n\"servers\": 1}", "other.json, line 2: invalid type"),
        (restricted, r#"other.json: unknown key "disabledTools""#),
    ] {
        place.write("other.json", text);
        assert_has(place.refusal(config.clone()), cause);
    }

    place.write("other.json", r#"{"mcp": {}}"#);
    let _host = place.serve(config);
    assert_has(place.read("stderr"), "other.json has nothing under");
}
