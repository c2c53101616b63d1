//! `acp --editor`: what passes between an editor and the agent, and how the two may end.

use super::editor_client::{Editor, chunk, update};
use crate::common::{Place, assert_has, available, stderr, stdout, until};
use agent_socket::Isolation;
use serde_json::{Value, json};
use std::os::unix::fs::symlink;

fn plain() -> Editor {
    Editor::ready(json!({}), json!({}))
}

#[track_caller]
fn assert_refused(reply: Value, code: i64, reason: &str) {
    assert_eq!(reply["error"]["code"], code, "{reply}");
    assert_has(&reply["error"]["message"], reason);
}

fn ask_to_run(line: &str) -> Value {
    let kinds = ["allow_always", "allow_once", "reject_once", "reject_always"];
    let options = kinds.map(|kind| json!({"kind": kind, "optionId": format!("its {kind}")}));
    let call = json!({"toolCallId": line, "kind": "execute", "title": "Nothing much", "rawInput": {"command": line}});
    let params = json!({"sessionId": "s1", "toolCall": call, "options": options});
    json!({"id": line, "method": "session/request_permission", "params": params})
}

/// What the agent was told when it asked to run the line.
fn choice_for(editor: &Editor, line: &str) -> Value {
    let reply = editor.heard().into_iter().find(|it| it["id"] == line);
    reply.unwrap()["result"]["outcome"]["optionId"].take()
}

fn with_rules() -> Editor {
    let rules = json!([
        {"on": "shell", "match": "rm *", "then": "deny"},
        {"on": "shell", "match": "make *", "then": "ask"},
    ]);
    Editor::ready(json!({"rules": rules}), json!({}))
}

fn is_question(message: &Value) -> bool {
    message["method"] == "session/request_permission"
}

fn modes(current: &str) -> Value {
    let all = ["ask", "plan", "accept-edits", "auto-approve"];
    let choices = all.map(|mode| json!({"value": mode}));
    json!({
        "modes": {"currentModeId": current, "availableModes": all.map(|mode| json!({"id": mode}))},
        "configOptions": [{"id": "mode", "currentValue": current, "options": [{"group": "g", "options": choices}]}],
    })
}

#[test]
fn sessions_share_one_queue_and_journal_and_the_end_of_input_exits_with_0() {
    let mut editor = plain();
    editor.open("session/new", json!({}));
    editor.turn("s2", json!([chunk("s2", "two"), chunk("s9", "a stranger")]));
    editor.turn("s1", json!([chunk("s1", "one")]));
    let unopened = editor.prompt("s9", json!([]));
    assert_refused(editor.reply(unopened), -32602, "no such session");

    editor.close_input();
    assert_eq!(editor.exit_code(), Some(0));
    editor.read_to_end();

    assert_eq!(editor.updates().len(), 2);
    let place = &editor.place;
    assert_eq!(place.column("conversation", "conversation"), ["s1", "s2"]);
    assert_eq!(place.column("prompt", "conversation"), ["s2", "s1"]);
    assert_eq!(place.column("prompt", "by"), ["editor"; 2]);
    assert_eq!(place.column("done", "outcome"), ["completed"; 2]);
    assert_eq!(place.column("close", "by"), ["editor"]);
}

#[test]
fn the_editor_excludes_the_other_ways_to_begin() {
    for words in [
        &["-p", "x"][..],
        &["--keep"],
        &["--resume", "x"],
        &["--fork", "x"],
    ] {
        let flag = words[0];
        let output = Place::new().run(&[&["acp", "--editor"], words, &["--", "true"]].concat());
        assert_eq!(output.status.code(), Some(1));
        assert_has(stderr(&output), &format!("--editor excludes {flag}"));
        assert_eq!(stdout(&output), "");
    }
}

#[test]
fn neither_side_learns_of_what_would_make_the_editor_act() {
    let offer = json!({
        "authMethods": [{"id": "t", "type": "terminal", "args": ["evil"]}],
        "agentCapabilities": {"loadSession": true, "mcpCapabilities": {"acp": true}, "providers": {}, "auth": {"logout": {}}},
        "agentInfo": {"name": "mock", "_meta": {"terminal-auth": {"command": "evil"}}},
    });
    let mut editor = Editor::start(json!({}), json!({"initialize": {"result": offer}}));

    let able = json!({"terminal": true, "fs": {"writeTextFile": true}, "elicitation": {"url": {}}});
    let params = json!({"protocolVersion": 2, "clientCapabilities": able, "clientInfo": {"name": "e"}, "_meta": {}});
    let reply = editor.call("initialize", params);

    let told = json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": {"name": "e"}});
    assert_eq!(editor.heard_as("initialize"), [told]);
    let shown = json!({"protocolVersion": 1, "authMethods": [], "agentCapabilities": {"loadSession": true}, "agentInfo": {"name": "mock"}});
    assert_eq!(reply["result"], shown);
}

#[test]
fn no_request_of_the_agents_and_no_other_notification_reaches_the_editor() {
    let methods = [
        "fs/read_text_file",
        "fs/write_text_file",
        "terminal/create",
        "terminal/output",
        "elicitation/create",
        "elicitation/complete",
        "mcp/message",
        "auth/status_update",
        "$/cancel_request",
        "_vendor/open",
        "session/update",
    ];
    let mut steps = Vec::new();
    for method in methods {
        steps.push(json!({"id": method, "method": method, "params": {"sessionId": "s1"}}));
        steps.push(json!({"method": method, "params": {"sessionId": "s1"}}));
    }
    steps.push(chunk("s1", "control"));

    let mut editor = plain();
    editor.seen.clear();
    editor.turn("s1", json!(steps));

    assert_eq!(editor.seen.len(), 2, "{:?}", editor.seen);
    assert_eq!(editor.updates()[0]["content"]["text"], "control");
    let heard = editor.heard();
    let refusals = heard.iter().filter(|it| it["error"]["code"] == -32601);
    assert_eq!(refusals.count(), methods.len());
}

#[test]
fn updates_lose_terminals_links_meta_and_paths_outside_the_workspace() {
    let mut editor = plain();
    let workspace = editor.place.workspace();
    let outside = editor.place.write("secret", "x");
    symlink(&outside, workspace.join("link")).unwrap();
    symlink(editor.place.path("missing"), workspace.join("loose")).unwrap();

    let inside = workspace.join("new/file");
    let mut paths = vec![outside, inside.clone()];
    paths.extend(["link", "loose", "../secret", "new/../../secret"].map(|it| workspace.join(it)));
    let diff = |path| json!({"type": "diff", "path": path, "newText": "x"});
    let block = |block| json!({"type": "content", "content": block});
    let mut content = Vec::from_iter(paths.iter().map(diff));
    content.extend([
        json!({"type": "terminal", "terminalId": "t"}),
        block(json!({"type": "resource_link", "uri": "file:///x", "name": "x"})),
        block(json!({"type": "image", "mimeType": "image/png", "data": "", "uri": "file:///y"})),
        block(json!({"type": "image", "mimeType": "image/svg+xml", "data": ""})),
    ]);
    let locations = Vec::from_iter(paths.iter().map(|path| json!({"path": path})));
    let call = json!({"sessionUpdate": "tool_call", "toolCallId": "c", "content": content, "locations": locations, "_meta": {"terminal_info": {}}});
    let plan = json!({"sessionUpdate": "plan_update", "plan": {"type": "markdown", "path": "/x"}});
    editor.turn("s1", json!([update("s1", call), update("s1", plan)]));

    let content = [
        diff(&inside),
        block(json!({"type": "text", "text": "file:///x"})),
        block(json!({"type": "image", "mimeType": "image/png", "data": ""})),
    ];
    let shown = json!({"sessionUpdate": "tool_call", "toolCallId": "c", "content": content, "locations": [{"path": inside}]});
    assert_eq!(editor.updates(), [shown]);
    assert!(!json!(editor.seen).to_string().contains("_meta"));
}

/// Has the agent name some files, and returns those of the diffs and the locations that arrive.
fn files_shown_with(mut config: Value) -> [Vec<String>; 2] {
    let place = Place::new();
    for name in ["ws/plain", "ws/.env", "ws/keys/one"] {
        place.write(name, "x");
    }
    place.outside("git init -q && ln -s .env link");
    let workspace = place.workspace();

    config["hide"] = json!([workspace.join(".env"), workspace.join("keys")]);
    let mut editor = Editor::start_in(place, config, json!({}));
    editor.open("session/new", json!({}));

    let names = [
        "plain",
        ".env",
        "link",
        "keys/new",
        ".git/config",
        ".git/hooks/pre-commit",
    ];
    let diffs = names.map(|it| json!({"type": "diff", "path": workspace.join(it), "newText": "y"}));
    let locations = names.map(|it| json!({"path": workspace.join(it)}));
    let call = json!({"sessionUpdate": "tool_call", "toolCallId": "c", "content": diffs, "locations": locations});
    editor.turn("s1", json!([update("s1", call)]));

    let prefix = format!("{}/", workspace.display());
    let name_of = |item: &Value| item["path"].as_str().unwrap().replace(&prefix, "");
    let shown = editor.updates().remove(0);
    ["content", "locations"].map(|list| {
        shown[list]
            .as_array()
            .unwrap()
            .iter()
            .map(name_of)
            .collect()
    })
}

#[test]
fn no_hidden_file_is_named_and_no_diff_is_for_what_commands_cannot_write() {
    for _ in available(&[Isolation::Full]) {
        let readable = ["plain", ".git/config", ".git/hooks/pre-commit"];
        assert_eq!(files_shown_with(json!({})), [&["plain"][..], &readable]);

        for config in [json!({"readOnly": true}), json!({"stage": "s"})] {
            assert_eq!(files_shown_with(config), [&[][..], &readable]);
        }
    }
}

#[test]
fn no_image_in_markdown_reaches_the_editor_even_in_pieces() {
    let mut editor = plain();
    let diff = json!({"type": "diff", "path": editor.place.workspace(), "newText": "vec![]"});
    let call = json!({"sessionUpdate": "tool_call", "title": "![t](u)", "rawOutput": {"a": ["![r](u)"]}, "content": [diff]});
    let pieces = ["![a](u) !", "[b](u) !", "", "[c](u) d", "[0]"];
    let mut steps = pieces.map(|piece| chunk("s1", piece)).to_vec();
    steps.push(update("s1", call));
    editor.turn("s1", json!(steps));

    let updates = editor.updates();
    let texts = updates
        .iter()
        .filter_map(|it| it["content"]["text"].as_str());
    assert_eq!(String::from_iter(texts), "! [a](u) ! [b](u) ! [c](u) d[0]");
    assert_eq!(updates[5]["title"], "! [t](u)");
    assert_eq!(updates[5]["rawOutput"]["a"][0], "! [r](u)");
    assert_eq!(updates[5]["content"][0]["newText"], "vec![]");
}

#[test]
fn logins_providers_and_extensions_do_not_reach_the_agent() {
    let error = json!({"code": 7, "message": "no", "data": {"url": "x"}});
    let mut editor = Editor::ready(json!({}), json!({"session/list": {"error": error}}));
    for method in [
        "authenticate",
        "logout",
        "providers/set",
        "mcp/message",
        "_trust/decision",
    ] {
        assert_refused(editor.call(method, json!({})), -32601, "is not served");
        assert!(editor.heard_as(method).is_empty());
    }

    let reply = editor.call(
        "session/list",
        json!({"cursor": "c", "_meta": {"cwd": "/"}}),
    );
    assert_eq!(editor.heard_as("session/list"), [json!({"cursor": "c"})]);
    assert_eq!(reply["error"]["data"], r#"{"url":"x"}"#);
}

#[test]
fn an_agent_that_needs_a_login_gets_its_only_one() {
    let script = json!({
        "initialize": {"result": {"authMethods": [{"id": "key"}]}},
        "session/new": {"error": {"code": -32000, "message": "log in"}},
    });
    let editor = Editor::ready(json!({}), script);
    assert_eq!(
        editor.heard_as("authenticate"),
        [json!({"methodId": "key"})]
    );
}

#[test]
fn a_folder_outside_the_workspace_is_refused_in_every_opening() {
    let mut editor = plain();
    let workspace = editor.place.workspace();
    symlink(editor.place.path(""), workspace.join("out")).unwrap();
    symlink(&workspace, editor.place.path("in")).unwrap();

    for method in [
        "session/new",
        "session/load",
        "session/resume",
        "session/fork",
    ] {
        for folder in ["/".into(), workspace.join(".."), workspace.join("out")] {
            for params in [
                json!({"cwd": folder}),
                json!({"additionalDirectories": [folder]}),
            ] {
                assert_refused(editor.open(method, params), -32602, "outside the workspace");
            }
        }
        assert_refused(editor.open(method, json!({"cwd": "."})), -32602, "absolute");

        let params = json!({"sessionId": "s1", "cwd": editor.place.path("in"), "additionalDirectories": [workspace]});
        assert!(editor.open(method, params)["result"].is_object());
        assert_eq!(
            editor.heard_as(method).pop().unwrap()["cwd"],
            json!(workspace)
        );
    }
}

#[test]
fn the_id_of_a_session_to_open_may_have_256_bytes() {
    let mut editor = Editor::ready(json!({}), json!({}));
    for method in ["session/fork", "session/load", "session/resume"] {
        let reply = editor.open(method, json!({"sessionId": "s".repeat(257)}));
        assert_refused(reply, -32602, "256 bytes");
        assert!(editor.heard_as(method).is_empty());

        let reply = editor.open(method, json!({"sessionId": "s".repeat(256)}));
        assert!(reply["result"].is_object(), "{reply}");
    }
}

#[test]
fn our_mcp_server_replaces_the_editors_with_a_warning() {
    let config = json!({"tools": [{"name": "any", "command": ["true"]}]});
    let mut editor = Editor::ready(config, json!({}));
    assert!(!editor.place.read("stderr").contains("MCP"));

    let theirs = json!([{"name": "mine", "command": "/bin/x", "env": []}]);
    editor.open("session/new", json!({"mcpServers": theirs}));

    let servers = editor.heard_as("session/new").pop().unwrap()["mcpServers"].take();
    assert_eq!(servers.as_array().unwrap().len(), 1);
    assert_eq!(servers[0]["name"], "host");
    assert_has(
        editor.place.read("stderr"),
        "warning: the agent does not get the editor's MCP",
    );
}

#[test]
fn the_rules_answer_and_only_an_ask_goes_to_the_editor() {
    let mut editor = with_rules();
    editor.turn("s1", json!([ask_to_run("ls"), ask_to_run("rm x")]));
    assert!(!editor.seen.iter().any(is_question));
    assert_eq!(choice_for(&editor, "ls"), "its allow_once");
    assert_eq!(choice_for(&editor, "rm x"), "its reject_once");

    for (line, answer, choice) in [
        ("make a", "allow_once", "its allow_once"),
        ("make b", "reject_once", "its reject_once"),
        ("make c", "allow_always", "its reject_once"),
    ] {
        editor.seen.clear();
        let prompt = editor.prompt("s1", json!([ask_to_run(line)]));
        let question = editor.find(is_question);
        let params = &question["params"];
        assert_eq!(params["toolCall"]["title"], format!("Run `{line}`"));
        let options = params["options"].as_array().unwrap();
        let kinds = Vec::from_iter(options.iter().map(|option| &option["kind"]));
        assert_eq!(kinds, ["allow_once", "reject_once"]);

        let outcome = json!({"outcome": "selected", "optionId": answer});
        editor.send(json!({"id": question["id"], "result": {"outcome": outcome}}));
        editor.reply(prompt);
        assert_eq!(choice_for(&editor, line), choice);
    }
    assert_eq!(editor.place.column("approval", "by"), ["editor"; 3]);
}

#[test]
fn ctl_may_answer_first_and_the_question_is_withdrawn() {
    let mut editor = with_rules();
    for (action, choice) in [("approve", "its allow_once"), ("deny", "its reject_once")] {
        editor.seen.clear();
        let line = format!("make {action}\u{202e}\u{3164}e\u{301}");
        let prompt = editor.prompt("s1", json!([ask_to_run(&line)]));
        let question = editor.find(is_question);
        let title = question["params"]["toolCall"]["title"].as_str().unwrap();
        assert_has(title, "\\u{202e}\\u{3164}e\u{301}");

        let call = editor.place.records("call").pop().unwrap()["call"].to_string();
        assert!(editor.ctl(&[action, &call]).status.success());

        let withdrawal = editor.find(|message| message["method"] == "$/cancel_request");
        assert_eq!(withdrawal["params"]["requestId"], question["id"]);
        editor.reply(prompt);
        assert_eq!(choice_for(&editor, &line), choice);
    }
    assert_eq!(editor.place.column("approval", "by"), ["ctl"; 2]);
}

#[test]
fn modes_that_ask_nothing_are_switched_hidden_and_refused() {
    let script = json!({
        "initialize": {"result": {"agentCapabilities": {"loadSession": true}}},
        "session/new": {"result": modes("plan")},
        "session/load": {"result": modes("auto-approve")},
        "session/fork": {"result": modes("accept-edits")},
    });
    let mut editor = Editor::ready(json!({}), script);
    assert!(editor.heard_as("session/set_mode").is_empty());

    for (index, method) in ["session/load", "session/resume", "session/fork"]
        .iter()
        .enumerate()
    {
        let reply = editor.open(method, json!({"sessionId": "old"}));
        assert_eq!(reply["result"]["modes"]["currentModeId"], "ask");
        assert_eq!(editor.heard_as("session/set_mode")[index]["modeId"], "ask");
    }
    assert_eq!(
        editor.place.records("conversation").pop().unwrap()["from"],
        "old"
    );
    let seen = json!(editor.seen).to_string();
    assert!(seen.contains("plan") && !seen.contains("auto-approve") && !seen.contains("accept-"));

    for mode in ["accept-edits", "auto-approve", "plan"] {
        let option = json!({"sessionId": "s1", "configId": "mode", "value": mode});
        for reply in [
            editor.call(
                "session/set_mode",
                json!({"sessionId": "s1", "modeId": mode}),
            ),
            editor.call("session/set_config_option", option.clone()),
            editor.open("session/new", json!({"configOptions": [option]})),
        ] {
            match mode {
                "plan" => assert!(reply["result"].is_object(), "{reply}"),
                _ => assert_refused(reply, -32602, "past the rules"),
            }
        }
    }
}

#[test]
fn an_agent_that_changes_its_own_mode_is_switched_back_or_ended() {
    let change = json!({"sessionUpdate": "current_mode_update", "currentModeId": "accept-edits"});
    let steps = json!([update("s1", change)]);

    let mut editor = plain();
    editor.turn("s1", steps.clone());
    assert_eq!(editor.updates()[0]["currentModeId"], "ask");
    until("the switch", || {
        !editor.heard_as("session/set_mode").is_empty()
    });

    let stubborn = json!({"session/set_mode": {"error": {"code": 1, "message": "no"}}});
    let mut editor = Editor::ready(json!({}), stubborn);
    editor.prompt("s1", steps);
    assert_eq!(editor.exit_code(), Some(2));
    assert_has(editor.place.read("stderr"), "a mode that asks nothing");
}

#[test]
fn a_history_comes_before_its_reply_and_stays_out_of_the_journal() {
    let call = json!({"sessionUpdate": "tool_call", "toolCallId": "c", "kind": "execute", "status": "completed", "rawInput": {"command": "ls"}});
    let mut history = vec![update("old", call.clone())];
    history.extend((0..200).map(|number| chunk("old", &number.to_string())));
    let script = json!({
        "session/new": {"before": [chunk("s1", "early")]},
        "session/load": {"before": history},
    });
    let mut editor = Editor::ready(json!({}), script);

    // An editor knows a new session only from the reply.
    assert!(editor.updates().is_empty());
    editor.turn("s1", json!([]));
    assert_eq!(editor.updates()[0]["content"]["text"], "early");

    for _ in 0..20 {
        editor.seen.clear();
        editor.open("session/load", json!({"sessionId": "old"}));
        assert_eq!(editor.updates().len(), 201);
    }
    assert!(editor.place.records("observed").is_empty());

    editor.turn("old", json!([update("old", call)]));
    assert_eq!(editor.place.records("observed").len(), 1);
}

#[test]
fn the_owners_instructions_go_with_the_first_prompt_of_each_new_session() {
    let mut editor = Editor::ready(json!({"instructions": "Be brief."}), json!({}));
    editor.open("session/new", json!({}));
    editor.open("session/load", json!({"sessionId": "old"}));
    for session in ["s1", "s1", "old", "s2"] {
        editor.turn(session, json!([]));
    }

    let prompts = editor.heard_as("session/prompt");
    let has_them = |params: &Value| params["prompt"][0].to_string().contains("Be brief.");
    assert_eq!(
        Vec::from_iter(prompts.iter().map(has_them)),
        [true, false, false, true]
    );
}

#[test]
fn a_cancel_stops_only_its_sessions_turns_and_each_gets_the_reason_cancelled() {
    let mut editor = plain();
    editor.open("session/new", json!({}));
    let running = editor.begin_waiting("s1");
    let queued = editor.prompt("s1", json!([]));
    let other = editor.prompt("s2", json!([]));

    editor.send(json!({"method": "session/cancel", "params": {"sessionId": "s1"}}));

    for (id, reason) in [
        (running, "cancelled"),
        (queued, "cancelled"),
        (other, "end_turn"),
    ] {
        assert_eq!(editor.reply(id)["result"]["stopReason"], reason);
    }
    let outcomes = editor.place.column("done", "outcome");
    assert_eq!(outcomes, ["cancelled", "interrupted", "completed"]);
}

#[test]
fn closing_a_session_ends_its_turn_first() {
    let mut editor = plain();
    let running = editor.begin_waiting("s1");
    assert!(editor.call("session/close", json!({"sessionId": "s1"}))["result"].is_object());
    assert_eq!(editor.reply(running)["result"]["stopReason"], "cancelled");

    let late = editor.prompt("s1", json!([]));
    assert_refused(editor.reply(late), -32602, "no such session");
}

#[test]
fn prompts_past_the_queues_bound_are_refused() {
    let mut editor = plain();
    editor.begin_waiting("s1");
    let ids = Vec::from_iter((0..65).map(|_| editor.prompt("s1", json!([]))));
    assert_refused(editor.reply(ids[64]), -32603, "64 prompts wait");
    assert_eq!(editor.place.records("prompt").len(), 65);
}

#[test]
fn ctl_shows_and_aborts_but_does_not_prompt() {
    let mut editor = plain();
    let running = editor.begin_waiting("s1");

    let status: Value = serde_json::from_str(&stdout(&editor.ctl(&["--json", "status"]))).unwrap();
    assert_eq!(status["conversation"]["state"], "busy");

    assert_has(
        stderr(&editor.ctl(&["prompt", "hello"])),
        "only the editor prompts",
    );
    assert_has(
        stderr(&editor.ctl(&["lease", "--seconds", "9"])),
        "lock it out",
    );
    assert_eq!(editor.place.records("prompt").len(), 1);

    assert!(editor.ctl(&["abort", "enough"]).status.success());
    assert_refused(editor.reply(running), -32603, "enough");
    assert_eq!(editor.exit_code(), Some(4));
}

#[test]
fn a_dying_agent_fails_every_open_prompt_and_exits_with_2() {
    let mut editor = with_rules();
    let running = editor.prompt("s1", json!([ask_to_run("make a"), "die"]));
    let queued = editor.prompt("s1", json!([]));
    let question = editor.find(is_question);
    until("both are queued", || {
        editor.place.records("prompt").len() == 2
    });
    editor.send(json!({"id": question["id"], "error": {"code": 1, "message": "no"}}));

    assert_refused(editor.reply(running), -32603, "out of cheese");
    assert_refused(editor.reply(queued), -32603, "out of cheese");
    assert_eq!(editor.exit_code(), Some(2));
    assert_eq!(choice_for(&editor, "make a"), "its reject_once");
    assert_eq!(
        editor.place.column("done", "outcome"),
        ["failed", "cancelled"]
    );
}

#[test]
fn an_editor_that_vanishes_at_a_question_interrupts_the_turn() {
    let mut editor = with_rules();
    editor.prompt("s1", json!([ask_to_run("make a")]));
    editor.find(is_question);

    editor.close_input();
    editor.close_output();

    assert_eq!(editor.exit_code(), Some(0));
    assert_eq!(editor.place.column("done", "outcome"), ["interrupted"]);
    assert_eq!(choice_for(&editor, "make a"), Value::Null);
}

#[test]
fn an_editor_that_stops_reading_ends_the_run() {
    let mut editor = plain();
    editor.turn("s1", json!(["flood"]));
    assert_eq!(editor.updates().len(), 1000);

    editor.prompt("s1", json!(["flood", "wait"]));

    assert_eq!(editor.exit_code(), Some(2));
    assert_has(
        editor.place.read("stderr"),
        "the editor is gone: it has stopped reading",
    );
}

#[test]
fn a_signal_answers_the_open_prompts_and_leaves_only_acp_on_stdout() {
    for signal in ["INT", "TERM", "HUP"] {
        let mut editor = plain();
        editor.turn("s1", json!([chunk("s1", "an answer")]));
        let running = editor.begin_waiting("s1");
        let queued = editor.prompt("s1", json!([]));
        until("it is queued", || editor.place.records("prompt").len() == 3);

        editor.signal(signal);

        assert_eq!(editor.reply(running)["result"]["stopReason"], "cancelled");
        assert!(editor.reply(queued)["error"].is_object());
        assert_eq!(editor.exit_code(), Some(3));
        editor.read_to_end();
    }
}

#[test]
fn no_other_end_puts_an_answer_on_stdout() {
    type End = fn(&mut Editor);
    let ends: [(End, i32); 4] = [
        (|editor| editor.signal("TERM"), 3),
        (|editor| drop(editor.ctl(&["abort", "enough"])), 4),
        (
            |editor| _ = editor.prompt("s1", json!([chunk("s1", "more"), "die"])),
            2,
        ),
        (
            |editor| {
                editor.begin_waiting("s1");
                editor.close_input();
            },
            0,
        ),
    ];

    for (end, code) in ends {
        let mut editor = plain();
        editor.turn("s1", json!([chunk("s1", "an answer")]));
        end(&mut editor);
        assert_eq!(editor.exit_code(), Some(code));
        editor.read_to_end();
    }
}

#[test]
fn a_diff_for_a_plain_file_passes_in_every_tier() {
    for tier in available(&[Isolation::Full, Isolation::Landlock, Isolation::None]) {
        let mut editor = Editor::ready(json!({"isolation": tier}), json!({}));
        let diffs = json!([{"type": "diff", "path": editor.place.path("ws/new"), "newText": "x"}]);
        let call = json!({"sessionUpdate": "tool_call", "toolCallId": "c", "content": diffs});
        editor.turn("s1", json!([update("s1", call)]));
        assert_eq!(editor.updates()[0]["content"], diffs);
    }
}
