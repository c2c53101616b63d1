//! Ports of the host's loopback that lead to servers in the sandbox.

use crate::common::*;
use agent_socket::{ErrorKind, Isolation, LocalSandbox, Network};
use serde_json::json;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

/// Listens, and then serves one client in the background. It speaks first, and also last.
const SERVER: &str = r#"
import os, socket, sys
address, port = sys.argv[1:]
family = socket.AF_INET6 if ":" in address else socket.AF_INET
listener = socket.create_server((address, int(port)), family=family)
if os.fork() == 0:
    client, _ = listener.accept()
    listener.close()
    client.sendall(address.encode() + b"\n")
    client.sendall(b"read %d" % len(client.makefile("rb").read()))
"#;

fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}

fn visit(address: &str, port: u16) -> io::Result<String> {
    let mut server = TcpStream::connect((address, port))?;
    server.set_read_timeout(Some(LONG))?;
    let mut from_server = BufReader::new(server.try_clone()?);

    let mut greeting = String::new();
    from_server.read_line(&mut greeting)?;
    server.write_all(&vec![0; 1_000_000])?;
    server.shutdown(Shutdown::Write)?;
    Ok(greeting + &io::read_to_string(from_server)?)
}

#[test]
fn a_published_server_is_reached_at_the_hosts_loopback_and_at_no_other_address() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    let [same, other] = [free_port(), free_port()];
    let config = place.config(json!({"journal": "journal", "network": {"publish": [same]}}));
    let option = format!("{other}:80");
    let server = place.serve_with(&["--config", &config, "--publish", &option], "run/socket");

    let failure = |address, port| visit(address, port).unwrap_err().kind();
    assert_eq!(failure("127.0.0.1", same), io::ErrorKind::ConnectionReset);
    assert_eq!(failure("127.0.0.2", same), io::ErrorKind::ConnectionRefused);

    for (address, inside, on_host) in [
        ("127.0.0.1", same, same),
        ("::1", same, same),
        ("0.0.0.0", 80, other),
    ] {
        server.sh(&format!("{} -c '{SERVER}' {address} {inside}", python()));
        let answer = visit("127.0.0.1", on_host).unwrap();
        assert_eq!(answer, format!("{address}\nread 1000000"));
    }

    // Nothing leads out.
    assert_eq!(server.sh("env | grep -ci proxy; true"), "0\n");
    let published = &place.records("start")[0]["policy"]["sandbox"]["publish"];
    assert_eq!(*published, json!([format!("{same}:{same}"), option]));
}

#[test]
fn a_port_in_use_refuses_the_start_and_is_free_again_after_the_end() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    let port = free_port();
    let builder = LocalSandbox::builder(place.workspace()).publish(port, 3000);
    let first = builder.clone().start().unwrap();

    let error = builder.clone().start().err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    let cause = format!("cannot publish on 127.0.0.1:{port}: Address already in use");
    assert_has(error.to_string(), &cause);
    assert_has(error.to_string(), "--publish HOSTPORT:3000");

    drop(first);
    builder.start().unwrap();
}

#[test]
fn a_port_that_leads_out_of_the_sandbox_is_not_published() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    let port = free_port();
    let start = |inside| {
        LocalSandbox::builder(place.workspace())
            .network(Network::Allow(vec![format!("localhost:{port}")]))
            .publish(port, inside)
            .start()
    };
    let refusal = |inside| start(inside).err().unwrap().to_string();

    assert_has(refusal(port), "could loop");
    assert_has(refusal(23128), "is the proxy's");
    assert_has(refusal(0), "a port is from 1 to 65535");
    start(3000).unwrap();
}

#[test]
fn publishing_needs_a_network_of_the_sandboxs_own() {
    let place = Place::new();
    let config = json!({"isolation": "none", "network": {"publish": ["3000"]}});
    assert_has(place.refusal(config), "cannot be enforced with isolation");

    let config = place.config(json!({"network": "host"}));
    let output = place.run(&["exec", "--config", &config, "--publish", "3000", "true"]);
    assert_has(stderr(&output), "\"host\"");
    assert!(!output.status.success());
}

#[test]
fn doctor_prints_the_ways_out_and_in() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let port = free_port();
    let publish = format!("--publish={port}:3000");
    let output = Place::new().run(&["doctor", "--allow=example.org:443", &publish]);

    let finding = format!("only to example.org:443; your 127.0.0.1:{port} leads to port 3000");
    assert_has(stdout(&output), &finding);
}

#[test]
fn an_option_moves_a_port_of_the_configs_that_is_in_use_and_doctor_only_warns_of_it() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let busy = holder.local_addr().unwrap().port();
    let [stays, moved] = [
        format!("{}:80", free_port()),
        format!("{}:{busy}", free_port()),
    ];
    let network = json!({"publish": [busy, stays]});
    let config = place.config(json!({"journal": "journal", "network": network}));

    let refused = place.run(&["exec", "--config", &config, "true"]);
    assert_has(stderr(&refused), "Address already in use");

    stdout_of(&mut place.command(&["exec", "--config", &config, "--publish", &moved, "true"]));
    let published = &place.records("start")[0]["policy"]["sandbox"]["publish"];
    assert_eq!(*published, json!([stays, moved]));

    let doctor = place.run(&["doctor", "--config", &config]);
    assert_has(
        stderr(&doctor),
        &format!("warning: your port {busy} is in use"),
    );
    assert!(doctor.status.success());
}
