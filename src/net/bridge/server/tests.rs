//! The bridge with a shell script in the place of `curl`, so that nothing is connected to.

use super::*;
use crate::net::loopback::{connect, listen, read_all};
use crate::process::Program;
use std::net::Shutdown;

const GET: &str = "GET /a HTTP/1.1\r\n\r\n";
const PRINT_HEAD: &str = r"printf 'HTTP/1.1 200 OK\r\n\r\n'";
const SENT_HEAD: &str = "HTTP/1.1 200 \r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n";

/// Sends one request through a bridge that runs `script`, and returns the whole answer.
fn ask(loopback: Loopback, script: &str, request: &str) -> String {
    let (listener, address) = listen();
    let bridge = Bridge {
        port: address.port(),
        upstream: "https://api.example.org".into(),
        key: "REAL-KEY".into(),
        placeholder: "placeholder".into(),
        curl: Program::new("/bin/sh").args(["-c", script, "curl"]),
        route: String::new(),
        warn: Arc::new(|_| {}),
    };
    let _acceptor = bridge.start(listener, loopback, || true).unwrap();

    let mut agent = connect(address);
    agent.write_all(request.as_bytes()).unwrap();
    let answer = read_all(&agent);
    let _ = agent.shutdown(Shutdown::Write);
    answer
}

fn status_line(answer: &str) -> &str {
    answer.lines().next().unwrap()
}

#[test]
fn curl_gets_the_body_on_stdin_and_the_agent_gets_its_output() {
    let request = "POST /a HTTP/1.1\r\nContent-Length: 4\r\n\r\nbody and more";
    assert_eq!(
        ask(Loopback::Private, &format!("{PRINT_HEAD}; cat"), request),
        format!("{SENT_HEAD}4\r\nbody\r\n0\r\n\r\n")
    );
}

#[test]
fn curl_gets_the_key_in_its_settings_and_the_agent_never_sees_it() {
    let script = format!(r#"{PRINT_HEAD}; until [ "$1" = --config ]; do shift; done; cat "$2""#);
    let answer = ask(Loopback::Private, &script, GET);

    assert!(answer.contains("Bearer [secret]"), "{answer}");
    assert!(
        answer.contains(r#"url = "https://api.example.org/a""#),
        "{answer}"
    );
    assert!(!answer.contains("REAL-KEY"), "{answer}");
}

#[test]
fn on_the_hosts_loopback_the_placeholder_is_a_password() {
    assert_eq!(
        status_line(&ask(Loopback::Shared, PRINT_HEAD, GET)),
        "HTTP/1.1 401 agent-socket: send the placeholder in the key's variable as the key"
    );

    let with_password = "GET /a HTTP/1.1\r\nx-api-key: placeholder\r\n\r\n";
    assert_eq!(
        ask(Loopback::Shared, PRINT_HEAD, with_password),
        format!("{SENT_HEAD}0\r\n\r\n")
    );
}

#[test]
fn an_agent_that_expects_leave_to_send_gets_it() {
    let request = "POST /a HTTP/1.1\r\nExpect: 100-continue\r\n\r\n";
    assert_eq!(
        ask(Loopback::Private, PRINT_HEAD, request),
        format!("HTTP/1.1 100 Continue\r\n\r\n{SENT_HEAD}0\r\n\r\n")
    );
}

#[test]
fn an_end_before_the_head_is_a_bad_gateway_without_the_key() {
    let start = "HTTP/1.1 502 agent-socket: cannot reach the model: curl: it exited with";

    let failed = ask(Loopback::Private, "echo bad REAL-KEY >&2; exit 7", GET);
    assert_eq!(status_line(&failed), format!("{start} 7: bad [secret]"));

    let silent = ask(Loopback::Private, "exit 0", GET);
    assert!(status_line(&silent).ends_with("it ended before its reply's head did"));
}

#[test]
fn a_failure_after_the_head_leaves_out_the_last_chunk() {
    let script = format!("{PRINT_HEAD}; printf part; exit 18");
    assert_eq!(
        ask(Loopback::Private, &script, GET),
        format!("{SENT_HEAD}4\r\npart\r\n")
    );
}

#[test]
fn a_body_that_stops_short_is_a_bad_request() {
    let read = |length| read_body(&b"abc"[..], length, &mut memory_file(&[]).unwrap());

    let refusal = Refusal::bad_request("the request's body is incomplete");
    assert_eq!(read(4), Err(refusal));
    assert_eq!(read(3), Ok(()));
}
