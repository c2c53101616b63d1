//! Runs that are refused things.

use crate::common::*;
use crate::runs::support::{calling, run_line};
use agent_socket::Isolation;
use serde_json::{Value, json};
use std::net::TcpListener;
use std::process::Output;

const TUNNEL: &str = r#"
import socket, sys
client = socket.create_connection(("127.0.0.1", 23128))
client.sendall(f"CONNECT {sys.argv[1]} HTTP/1.1\r\n\r\n".encode())
print(client.makefile().readline())
"#;

pub fn has_full_isolation() -> bool {
    machine_has("full isolation", works(Isolation::Full))
}

pub fn no_pushes() -> Value {
    json!([{"on": "shell", "match": "push*", "then": "deny", "reason": "Only I push."}])
}

/// A `run` whose agent sends these commands.
pub fn run(place: &Place, config: Value, flags: &[&str], commands: &[&str]) -> Output {
    let calls: Vec<_> = commands.iter().map(|command| calling(command)).collect();
    let line = format!("{}\ntrue", calls.join("\n"));
    run_line(place, config, flags, &line).output().unwrap()
}

/// A server of the test's own, its address, and a command that asks the proxy for it.
pub fn server_to_ask_for(place: &Place) -> (TcpListener, String, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();

    place.write("ws/tunnel.py", TUNNEL);
    let command = format!("{} tunnel.py {address}", python());
    (listener, address, command)
}
