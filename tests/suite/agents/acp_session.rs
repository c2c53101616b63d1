//! An ACP session: its login, its mode, its text, its patience and its way to the model.

use super::mock::{answer_of, scripted};
use crate::common::{
    Place, assert_has, fixture, machine_has, program, python, stderr, stdout, works,
};
use agent_socket::Isolation;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

/// The requests that the agent gets after `initialize`.
#[track_caller]
fn heard(script: Value, flags: &[&str]) -> Vec<String> {
    let place = Place::new();
    let output = scripted(&place, json!({}), script, flags).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));

    let heard = place.read("ws/heard");
    heard.lines().skip(1).map(str::to_owned).collect()
}

#[test]
fn the_one_login_is_used_only_when_the_agent_demands_it() {
    let logins = json!([{"id": "tui", "type": "terminal"}, {"id": "key"}]);

    assert_eq!(
        heard(json!({"logins": logins, "needsLogin": true}), &[]),
        [
            "session/new",
            "authenticate key",
            "session/new",
            "session/prompt"
        ]
    );
    assert_eq!(
        heard(json!({"logins": logins}), &[]),
        ["session/new", "session/prompt"]
    );
}

#[test]
fn none_of_several_logins_is_picked() {
    let place = Place::new();
    let script = json!({"logins": [{"id": "a"}, {"id": "b"}], "needsLogin": true});

    let output = scripted(&place, json!({}), script, &[]).output().unwrap();

    assert_has(stderr(&output), "needs a login, and offers 2 ways");
    assert_eq!(place.read("ws/heard"), "initialize\nsession/new\n");
}

#[test]
fn a_mode_that_does_not_ask_is_left_at_a_start_and_at_a_resume() {
    let is_switched = |mode: &str, flags: &[&str]| {
        let available = json!([{"id": mode}, {"id": "ask"}]);
        let modes = json!({"currentModeId": mode, "availableModes": available});
        heard(json!({"modes": modes}), flags)[1] == "session/set_mode ask"
    };

    for mode in ["accept-edits", "smart-approve", "auto-approve"] {
        assert!(is_switched(mode, &[]), "{mode}");
    }
    assert!(is_switched("auto-approve", &["--resume", "s"]));
    assert!(!is_switched("plan", &[]));
}

#[test]
fn each_message_is_a_paragraph() {
    let script = json!({"steps": [
        ["chunk", {"text": "Fir", "messageId": "1"}],
        ["chunk", {"text": "st", "messageId": "1"}],
        ["chunk", {"text": "."}],
        ["chunk", {"text": "Second.", "messageId": "2"}],
    ]});

    assert_eq!(
        answer_of(&Place::new(), json!({}), script),
        "First.\n\nSecond."
    );
}

#[test]
fn the_wait_for_a_tool_is_no_stall_but_silence_after_it_is() {
    let place = Place::new();
    let config = json!({
        "tools": [{"name": "slow", "command": ["sh", "-c", "sleep 7; printf done"]}],
        "limits": {"commandSeconds": 1, "toolSeconds": 60},
    });
    let script = json!({"steps": [["call_tool", "client_slow"], ["wait_for_file", "never"]]});

    // The mock must also start within this time, on a busy machine.
    let mut command = scripted(&place, config, script, &["--stall", "3"]);
    let output = command.output().unwrap();

    assert_eq!(stdout(&output), "done\n", "{}", stderr(&output));
    assert_eq!(place.column("stop", "kind"), ["stall"]);
}

/// The status with which the bridge answers a request.
fn bridge_status(network: &str, with_key: bool) -> String {
    let upstream = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", upstream.local_addr().unwrap());
    thread::spawn(move || {
        let (mut stream, _) = upstream.accept().unwrap();
        let mut head = BufReader::new(&stream).lines();
        while !head.next().unwrap().unwrap().is_empty() {}
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").unwrap();
    });

    let free = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = free.local_addr().unwrap().port();
    drop(free);

    let mut place = Place::new();
    place.env = vec![("MODEL_KEY", "the-real-key".into())];
    let bridge = json!({"port": port, "upstream": url, "keyEnv": "MODEL_KEY"});
    let config = json!({"network": network, "modelBridge": bridge});
    let script = json!({"steps": [["ask_bridge", {"port": port, "withKey": with_key}]]});
    answer_of(&place, config, script)
}

#[test]
fn the_bridge_needs_its_password_only_on_the_hosts_network() {
    if !works(Isolation::Full) || !machine_has("curl", program("curl").is_some()) {
        return;
    }

    assert_eq!(bridge_status("host", false), "401");
    assert_eq!(bridge_status("host", true), "200");
    assert_eq!(bridge_status("off", false), "200");
}

#[test]
fn the_bridge_reaches_the_model_through_the_upstream_proxy() {
    let can_run =
        works(Isolation::Full) && ["curl", "unshare"].map(program).iter().all(Option::is_some);
    if !machine_has("full isolation, curl and unshare", can_run) {
        return;
    }
    let proxied_for = |model: &str| {
        let mut place = Place::new();
        let [network, proxy] = ["small_network.py", "company_proxy.py"]
            .map(|name| format!("{} '{}'", python(), fixture(name).display()));
        place.wrapper = Some(format!(r#"exec unshare -Urnm {network} {proxy} "$@""#));
        place.env = vec![
            ("MODEL_KEY", "the-real-key".into()),
            ("no_proxy", "near.example.org".into()),
        ];

        let config = json!({
            "network": {"upstream": "http://ann:p%40ss-w0rd@127.0.0.1:3128"},
            "modelBridge": {"port": 8400, "upstream": model, "keyEnv": "MODEL_KEY"},
        });
        let script = json!({"steps": [["ask_bridge", {"port": 8400, "withKey": true}]]});
        // Nobody in this network answers as a model would, and the proxy's own pages must not pass.
        assert_eq!(answer_of(&place, config, script), "502");
        place.read("proxied")
    };

    let head = proxied_for("http://banned.example.org/v1");
    assert_has(&head, "CONNECT banned.example.org:80 ");
    assert_has(&head, "Proxy-Authorization: Basic YW5uOnBAc3MtdzByZA==");
    assert!(!head.contains("the-real-key"), "{head}");
    assert_has(
        proxied_for("https://api.example.org"),
        "CONNECT api.example.org:443 ",
    );

    for near in ["https://near.example.org:81/v1", "http://127.0.0.1:81"] {
        assert_eq!(proxied_for(near), "");
    }
}

#[test]
fn the_models_port_is_not_published_since_a_command_would_get_the_key() {
    if !works(Isolation::Full) || !machine_has("curl", program("curl").is_some()) {
        return;
    }
    let mut place = Place::new();
    place.env = vec![("MODEL_KEY", "the-real-key".into())];
    let config = json!({
        "network": {"publish": ["18401:80"]},
        "modelBridge": {"port": 8400, "upstream": "http://localhost:18401/v1", "keyEnv": "MODEL_KEY"},
    });

    let output = scripted(&place, config, json!({}), &[]).output().unwrap();
    assert_has(stderr(&output), "your port 18401 is the model's");
}

#[test]
fn a_refused_login_points_to_the_private_home() {
    let place = Place::new();
    let script = json!({"logins": [{"id": "refused"}], "needsLogin": true});

    let output = scripted(&place, json!({}), script, &[]).output().unwrap();

    assert_has(stderr(&output), "refused authenticate: log in");
    assert_has(stderr(&output), "private home");
}

#[test]
fn a_model_that_fails_or_answers_404_is_warned_of_once_and_without_secrets() {
    if !machine_has("curl", program("curl").is_some()) {
        return;
    }

    for (reply, fault) in [
        ("HTTP/1.1 200 OK\r\n\r\n", None),
        ("HTTP/1.1 404 No\r\n\r\n", Some("got 404")),
        ("", Some("failed")),
    ] {
        let upstream = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = upstream.local_addr().unwrap();
        thread::spawn(move || {
            for mut stream in upstream.incoming().flatten().take(2) {
                let mut head = BufReader::new(&stream).lines();
                while !head.next().unwrap().unwrap().is_empty() {}
                stream.write_all(reply.as_bytes()).unwrap();
            }
        });
        let free = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = free.local_addr().unwrap().port();
        drop(free);

        let mut place = Place::new();
        place.env = vec![
            ("MODEL_KEY", "the-real-key".into()),
            ("no_proxy", "*".into()),
        ];
        let url = format!("http://ann:hunter2@{address}/v1");
        let bridge = json!({"port": port, "upstream": url, "keyEnv": "MODEL_KEY"});
        let step = json!(["ask_bridge", {"port": port, "withKey": true, "path": "/v1/a?hunter2"}]);
        let script = json!({"steps": [step, step]});
        let mut command = scripted(&place, json!({"modelBridge": bridge}), script, &[]);
        let told = stderr(&command.output().unwrap());

        let warnings = told.matches("the model bridge's request").count();
        assert_eq!(warnings, usize::from(fault.is_some()), "{told}");
        assert!(!told.contains("hunter2"), "{told}");
        if let Some(fault) = fault {
            assert_has(told, &format!("http://{address}/v1/v1/a {fault}"));
        }
    }
}
