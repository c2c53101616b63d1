//! The paragraph that tells the model where it is. `tests/agents` follows it to the model.

use crate::common::*;
use agent_socket::{Config, Isolation, Server};
use serde_json::{Value, json};
use std::net::TcpListener;

const ADVICE: &str = "tell the owner what you need, and do not work around it.";
const HELLO: &str = r#"{"protocolVersion": 2}"#;

/// Answers each ACP prompt with the prompt's blocks.
const ECHOING_AGENT: &str = r#"
import json, sys
for request in map(json.loads, sys.stdin):
    result = {"protocolVersion": 1, "sessionId": "s", "agentCapabilities": {"loadSession": True}}
    if request["method"] == "session/prompt":
        texts = json.dumps([block["text"] for block in request["params"]["prompt"]])
        update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": texts}}
        params = {"sessionId": "s", "update": update}
        print(json.dumps({"jsonrpc": "2.0", "method": "session/update", "params": params}))
        result = {"stopReason": "end_turn"}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"#;

/// The instructions that Vibe gets under `run`.
#[track_caller]
fn under_run(place: &Place, config: Value) -> Value {
    let vibe = [
        BIN,
        "call",
        "--socket",
        "{socket}",
        "agent/initialize",
        HELLO,
    ];
    let mut run = place.command(&["run", "--config", &place.config(config), "--"]);
    let handshake: Value = serde_json::from_str(&stdout_of(run.args(vibe))).unwrap();
    handshake["instructions"].clone()
}

#[track_caller]
fn told(place: &Place, config: Value) -> String {
    under_run(place, config).as_str().unwrap().into()
}

fn has_full_isolation() -> bool {
    machine_has("full isolation", works(Isolation::Full))
}

#[test]
fn it_follows_the_owners_instructions_unless_it_is_turned_off() {
    let place = Place::new();
    let text = told(&place, json!({"instructions": "Be brief."}));
    assert!(text.starts_with("Be brief.\n\nYour commands run"), "{text}");
    assert!(text.ends_with(ADVICE), "{text}");

    let off = json!({"instructions": "Be brief.", "describeSandbox": false});
    assert_eq!(told(&place, off), "Be brief.");
}

#[test]
fn a_server_and_an_embedder_get_it_only_by_the_key() {
    let place = Place::new();
    let hello = || serde_json::from_str(HELLO).unwrap();

    for (config, is_told) in [(json!({}), false), (json!({"describeSandbox": true}), true)] {
        let served = place.serve(config.clone());
        let handshake = served.call("agent/initialize", hello()).unwrap();
        assert_eq!(handshake["instructions"].is_string(), is_told);

        let config = Config::load(place.config(config)).unwrap();
        let builder = config.builder(|sandbox| sandbox).unwrap();
        let host = builder.instructions("Mine.").build().unwrap();
        let server = Server::bind_private(&host).unwrap();

        let client = agent_socket::Client::new(server.path());
        let handshake = client.call("agent/initialize", hello()).unwrap().unwrap();
        let text = handshake["instructions"].as_str().unwrap();
        assert!(text.starts_with("Mine."), "{text}");
        assert_eq!(text != "Mine.", is_told, "{text}");
    }
}

#[test]
fn each_tier_claims_only_what_it_enforces() {
    let place = Place::new();
    let files = "Your commands run in a sandbox. They can write the workspace. What else they \
        write in $HOME or $TMPDIR is thrown away at the end. The rest of the machine is read-only \
        or out of reach.";

    for tier in available(&EVERY_TIER) {
        let expected = match tier {
            Isolation::Full => format!("{files} The network is off"),
            Isolation::Landlock => format!("{files} They have the machine's network."),
            _ => "Your commands run without isolation".into(),
        };
        assert_has(told(&place, json!({"isolation": tier})), &expected);
    }
}

#[test]
fn nothing_is_claimed_of_a_far_side_and_nothing_is_said_without_a_sandbox() {
    let place = Place::new();
    let via = ["env", "TOKEN=hunter2"];
    let text = told(&place, json!({"via": via, "workspace": place.workspace()}));
    assert_has(&text, "It decides what they can write, see and reach.");
    assert!(!text.contains("hunter2"), "{text}");

    let tools = json!([{"name": "a", "command": ["true"]}]);
    let tools_only = json!({"workspace": null, "tools": tools});
    assert_eq!(under_run(&place, tools_only), Value::Null);
}

#[test]
fn each_setting_has_its_sentence() {
    if !has_full_isolation() {
        return;
    }
    let place = Place::new();
    place.write("ws/vendor/a", "");
    let out = place.write("out", "");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    drop(listener);

    let network = |keys| json!({"network": keys});
    for (config, sentence) in [
        (json!({"readOnly": true}), "The workspace is read-only."),
        (
            json!({"stage": "a"}),
            "staged until the owner applies them.",
        ),
        (json!({"read": ["ws"]}), "The workspace is read-only."),
        (json!({"read": ["ws/vendor"]}), "Read-only paths: `vendor`."),
        (
            json!({"write": ["out"]}),
            &format!("Writable paths: `{}`.", out.display()),
        ),
        (
            json!({"keepHome": true}),
            "lasts from run to run. What else they write in $TMPDIR is",
        ),
        (
            json!({"env": {"TMPDIR": "."}}),
            "they write in $HOME is thrown",
        ),
        (network(json!("host")), "They have the machine's network."),
        (network(json!({"allow": []})), "The network is off"),
        (
            network(json!({"allow": ["*.a.test:1", "b.test:2"]})),
            "allows only *.a.test:1, b.test:2.",
        ),
        (
            network(json!({"ask": true})),
            "in advance. A request for an unlisted host",
        ),
        (
            network(json!({"publish": [format!("{port}:3000")]})),
            &format!("localhost: 3000 (as {port})."),
        ),
    ] {
        assert_has(told(&place, config), sentence);
    }
}

#[test]
fn a_worktrees_git_folder_is_told_of_if_it_is_writable() {
    if !has_full_isolation() {
        return;
    }
    let place = Place::new();
    place.outside(
        "git init -q ~/shop; cd ~/shop
         git -c user.name=a -c user.email=a@b commit -q --allow-empty -m first
         git worktree add -q ../../ws",
    );
    let sentence = "They can write the repository's git folder";

    assert_has(told(&place, json!({})), sentence);
    assert!(!told(&place, json!({"readOnly": true})).contains(sentence));
}

#[test]
fn it_has_the_owners_patterns_and_neither_a_commands_names_nor_a_login() {
    if !has_full_isolation() {
        return;
    }
    let place = Place::new();
    place.write("ws/obey-me.pem", "");
    // The config takes this for the missing `clé`.
    place.write("ws/cl\u{4ED6}\u{301}\u{302}", "");

    let network = json!({"allow": ["a.test:1"], "upstream": "http://me:hunter2@127.0.0.1:9"});
    let hide = ["*.pem", ".env", "cl\u{E9}"];
    let text = told(&place, json!({"hide": hide, "network": network}));

    assert_has(&text, "Hidden on purpose: `*.pem`, `.env`, `cl?`.");
    for kept_out in ["obey", "hunter2", "127.0.0.1:9"] {
        assert!(!text.contains(kept_out), "{text}");
    }
}

#[test]
fn long_lists_are_cut_and_counted() {
    if !has_full_isolation() {
        return;
    }
    let place = Place::new();
    let hosts: Vec<_> = (100..400).map(|n| format!("host{n}.test:443")).collect();
    let hide = ["folder/".repeat(100)];

    let text = told(&place, json!({"hide": hide, "network": {"allow": hosts}}));
    assert_has(&text, "host112.test:443 and 287 more.");
    assert_has(&text, "Hidden on purpose: 1 too long to name.");
    assert!(text.len() < 800 && text.ends_with(ADVICE), "{text}");
}

#[test]
fn an_acp_agent_gets_it_after_the_prompt_also_on_a_resume_but_not_with_a_slash_command() {
    let place = Place::new();
    let config = place.config(json!({}));
    let blocks = |flags: &[&str]| -> Vec<String> {
        let mut acp = place.command(&["acp", "--config", &config]);
        acp.args(flags).args(["--", python(), "-c", ECHOING_AGENT]);
        serde_json::from_str(&stdout_of(&mut acp)).unwrap()
    };

    for flags in [
        &["-p", "/srv/a is broken"][..],
        &["-p", "Go.", "--resume", "s"],
    ] {
        let [prompt, paragraph] = &blocks(flags)[..] else {
            panic!("{flags:?} has not two blocks");
        };
        assert_eq!(prompt, flags[1]);
        assert_has(paragraph, ADVICE);
    }
    assert_eq!(blocks(&["-p", "/review main"]), ["/review main"]);
}
