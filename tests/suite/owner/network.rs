//! Hosts that are not on the allow list, and about which the owner is asked.

use crate::common::*;
use agent_socket::{ActionKind, Decision, Host, HostBuilder, Isolation, Limits, LocalSandbox};
use serde_json::json;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::time::Duration;

/// Asks the proxy for so many tunnels at once, and prints each answer's first line.
const TUNNELS: &str = r#"
import socket, sys
target, count = sys.argv[1:]
clients = [socket.create_connection(("127.0.0.1", 23128)) for _ in range(int(count))]
for client in clients:
    client.sendall(f"CONNECT {target} HTTP/1.1\r\n\r\n".encode())
open("sent", "w").close()
for client in clients:
    print(client.makefile().readline().strip())
"#;

const OPEN: &str = "HTTP/1.1 200 Connection established";

struct Case {
    place: Place,
    server: Embedded,
    listener: TcpListener,
    target: String,
}

impl Case {
    fn start(adjust: impl FnOnce(HostBuilder) -> HostBuilder) -> Option<Self> {
        if !machine_has("full isolation", works(Isolation::Full)) {
            return None;
        }

        let place = Place::new();
        let sandbox = LocalSandbox::builder(place.workspace()).ask_network(true);
        let host = Host::builder().sandbox(sandbox.python(python()).start().unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        Some(Self {
            server: place.embed_only(adjust(host)),
            place,
            target: listener.local_addr().unwrap().to_string(),
            listener,
        })
    }

    fn tunnels(&self, count: usize) -> String {
        format!("{} -c '{TUNNELS}' {} {count}", python(), self.target)
    }

    /// Has five requests wait, and then answers the question. Returns what they were told.
    fn answer(&self, answer: impl FnOnce(&agent_socket::Approver, u64)) -> Vec<String> {
        let approver = self.server.host.approver();
        std::thread::scope(|scope| {
            let command = scope.spawn(|| self.server.sh(&self.tunnels(5)));
            let (id, action) = approver.wait().unwrap();
            assert_eq!(action.kind(), ActionKind::Network);
            assert_eq!(action.target(), self.target);

            until("all have asked", || self.place.path("ws/sent").exists());
            self.assert_unreached();
            answer(&approver, id);
            command.join().unwrap().lines().map(String::from).collect()
        })
    }

    #[track_caller]
    fn assert_unreached(&self) {
        self.listener.set_nonblocking(true).unwrap();
        let error = self.listener.accept().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::WouldBlock);
    }
}

#[test]
fn one_approval_serves_every_waiting_request_and_lasts_for_the_run() {
    let Some(case) = Case::start(|host| host) else {
        return;
    };

    let answers = case.answer(|approver, id| approver.approve(id).unwrap());
    assert_eq!(answers, [OPEN; 5]);
    // Nobody can be asked any longer.
    assert_eq!(case.server.sh(&case.tunnels(1)).trim(), OPEN);

    assert_eq!(case.place.column("approval", "decision"), ["allow"]);
    let calls = case.place.records("call");
    let asked: Vec<_> = calls
        .iter()
        .filter(|call| call["op"] == "network")
        .collect();
    assert_eq!(asked.len(), 1);
    assert_eq!(asked[0]["target"], json!(case.target));
    assert_eq!(asked[0]["decision"], "ask");
}

#[test]
fn a_denial_gives_its_reason_and_lasts_too() {
    let Some(case) = Case::start(|host| host) else {
        return;
    };

    let mut answers = case.answer(|approver, id| approver.deny(id, "Not that one.").unwrap());
    let _would_be_asked = case.server.host.approver();
    answers.push(case.server.sh(&case.tunnels(1)));

    assert_eq!(answers.len(), 6);
    for answer in answers {
        assert_has(&answer, "HTTP/1.1 403");
        assert_has(
            &answer,
            &format!("(Not that one.); --allow {}", case.target),
        );
    }
    assert_eq!(case.place.column("approval", "decision"), ["deny"]);
    case.assert_unreached();
}

#[test]
fn with_nobody_to_ask_a_host_is_refused_whatever_the_policy_allows() {
    let Some(case) = Case::start(|host| host.policy(|_| Decision::allow())) else {
        return;
    };

    for _ in 0..3 {
        assert_has(case.server.sh(&case.tunnels(1)), "nobody can be asked");
    }
    assert_eq!(case.place.column("approval", "by"), ["nobody"]);
    case.assert_unreached();

    // That was no answer, so someone who comes later is asked.
    let answers = case.answer(|approver, id| approver.approve(id).unwrap());
    assert_eq!(answers, [OPEN; 5]);
}

#[test]
fn a_question_that_times_out_is_a_refusal() {
    let limits = Limits::default().approval_time(Duration::from_millis(50));
    let Some(case) = Case::start(|host| host.limits(limits)) else {
        return;
    };

    let _silent = case.server.host.approver();
    assert_has(case.server.sh(&case.tunnels(1)), "none came in time");
    assert_eq!(case.place.column("approval", "by"), ["timeout"]);
    case.assert_unreached();
}

#[test]
fn a_question_that_outlives_its_command_does_not_hold_up_the_shutdown() {
    let Some(case) = Case::start(|host| host) else {
        return;
    };

    let approver = case.server.host.approver();
    case.server
        .sh(&format!("{} >/dev/null 2>&1 &", case.tunnels(1)));
    approver.wait().unwrap();

    case.server.host.shutdown(Duration::MAX).unwrap();
    assert_eq!(case.place.column("end", "outcome"), ["ok", "aborted"]);
}

#[test]
fn asking_and_an_upstream_proxy_need_a_network_of_the_sandboxs_own() {
    let place = Place::new();

    for (key, option) in [
        ("network.ask", "--ask-network"),
        ("network.upstream", "--upstream=http://127.0.0.1:9"),
    ] {
        let run_with = |config| {
            let config = place.config(config);
            place.run(&["exec", "--config", &config, option, "--", "true"])
        };

        let refusal = stderr(&run_with(json!({"network": "host"})));
        assert_has(
            refusal,
            &format!(r#""{key}" cannot be used with the network "host""#),
        );
        assert_has(stderr(&run_with(json!({"isolation": "none"}))), key);

        if machine_has("full isolation", works(Isolation::Full)) {
            assert!(run_with(json!({"network": "off"})).status.success());
        }
    }
}
