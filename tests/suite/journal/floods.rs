//! What a command can cause without end must fill neither the disk nor the host's memory.

use super::support::log;
use crate::common::{Place, assert_has, available, python};
use agent_socket::Isolation;
use serde_json::json;

/// Asks the proxy 1,200 times for a host that is not listed.
const ASK_OFTEN: &str = r#"
import os, socket, urllib.parse
proxy = urllib.parse.urlsplit(os.environ["https_proxy"])
for _ in range(1200):
    with socket.create_connection((proxy.hostname, proxy.port)) as connection:
        connection.sendall(b"CONNECT unlisted.example.org:443 HTTP/1.1\r\n\r\n")
        assert b" 403 " in connection.recv(100)
"#;

/// The server itself holds the pipe's reading end, and never reads. Few more lines fit in it.
const UNREAD_STDERR: &str =
    r#"mkfifo ../unread; exec 2<>../unread; head -c 60000 /dev/zero >&2; exec "$@""#;

#[test]
fn the_first_refusals_of_the_proxy_are_recorded_and_the_rest_are_counted() {
    for tier in available(&[Isolation::Full]) {
        let place = Place::new();
        place.write("ws/ask.py", ASK_OFTEN);
        let mut server = place.serve(json!({
            "journal": "journal",
            "isolation": tier,
            "network": {"allow": ["listed.example.org:443"]},
        }));

        server.sh(&format!("{} ask.py", python()));
        server.stop();

        let counts = place.column("network", "count");
        assert_eq!(counts[..5], ["null"; 5]);
        assert_eq!(counts[5..], ["5", "90", "900", "200"]);
        assert_has(log(&place, &[]), "unlisted.example.org:443 900 more times");
        assert_has(log(&place, &["--report"]), "| network refusals | 1200 |");
        let advice = "--allow unlisted.example.org:443";
        // Once as it happens, and once in the summary.
        assert_eq!(place.read("stderr").matches(advice).count(), 2);
    }
}

#[test]
fn live_lines_that_nobody_reads_do_not_pile_up() {
    let mut place = Place::new();
    place.wrapper = Some(UNREAD_STDERR.into());
    let rules = json!([{"on": "shell", "then": "deny", "reason": "No."}]);
    let mut server = place.serve(json!({"rules": rules}));

    let command = format!("#{}", "a".repeat(1 << 20));
    for _ in 0..120 {
        assert_has(server.fails(&command), "No.");
    }

    let peak_mib = server.status("VmHWM") / 1024;
    server.child.kill().unwrap();
    assert!(peak_mib < 64, "{peak_mib} MiB");
}

#[test]
fn live_lines_that_nobody_reads_neither_hold_up_the_exit_nor_change_its_code() {
    let mut place = Place::new();
    place.wrapper = Some(UNREAD_STDERR.into());
    let rules = json!([{"on": "shell", "then": "deny", "reason": "No."}]);
    let mut server = place.serve(json!({"rules": rules, "journal": "journal"}));

    // Their records are more than the pipe and the queue hold together.
    let command = format!("#{}", "a".repeat(2000));
    for _ in 0..200 {
        server.fails(&command);
    }

    assert_eq!(server.stop(), Some(0));
    assert_eq!(place.records("call").len(), 200);
}
