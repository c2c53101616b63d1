//! The network modes and the proxy, against listeners of the test's own on loopback.

use crate::common::*;
use agent_socket::Isolation;
use serde_json::json;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

/// Fetches a URL, with a body of so many bytes, through the proxy that the variables name.
const FETCH: &str = r#"
import sys, urllib.request
url, length = sys.argv[1:]
body = b"x" * int(length) or None
sys.stdout.buffer.write(urllib.request.urlopen(url, body).read())
"#;

/// Asks the proxy for a tunnel to a host and port, and sends a request through it.
const TUNNEL: &str = r#"
import http.client, os, sys
host, port = sys.argv[1:]
proxy = http.client.HTTPConnection(os.environ["HTTPS_PROXY"][len("http://"):])
proxy.set_tunnel(host, int(port))
proxy.request("GET", "/tunnelled")
sys.stdout.buffer.write(proxy.getresponse().read())
"#;

fn get(url: &str) -> String {
    post(url, 0)
}

fn post(url: &str, body_bytes: usize) -> String {
    format!("{} -c '{FETCH}' '{url}' {body_bytes}", python())
}

fn tunnel(host: &str, port: u16) -> String {
    format!("{} -c '{TUNNEL}' {host} {port}", python())
}

/// Starts a server that answers every request with that request. Returns its port.
fn start_mirror() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();

    thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = stream.unwrap();
            let request = read_request(&stream);
            let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}", request.len());
            write!(stream, "{head}\r\n\r\n{request}").unwrap();
        }
    });
    port
}

fn read_request(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let mut request = String::new();
    let mut body_bytes = 0;

    loop {
        let mut line = String::new();
        reader.read_line(&mut line).unwrap();
        request.push_str(&line);

        if let Some(length) = line.strip_prefix("Content-Length: ") {
            body_bytes = length.trim().parse().unwrap();
        }
        if line.trim().is_empty() {
            break;
        }
    }

    let mut body = reader.take(body_bytes);
    body.read_to_string(&mut request).unwrap();
    request
}

#[test]
fn the_proxy_leads_only_to_the_list_and_says_why_it_refuses() {
    const BODY_BYTES: usize = 2_000_000;
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }

    // One is listed by its address, and the other only by a name that leads to loopback.
    let open_port = start_mirror();
    let closed_port = start_mirror();
    let open = format!("127.0.0.1:{open_port}");
    let closed = format!("127.0.0.1:{closed_port}");
    // The C library reads this name as 127.0.0.1.
    let closed_by_name = format!("127.1:{closed_port}");

    let place = Place::new();
    let mut server = place.serve(json!({
        "journal": "journal",
        "network": {"allow": [open, closed_by_name]},
    }));

    let mirrored = server.sh(&post(&format!("http://{open}/a?b"), BODY_BYTES));
    let (head, body) = mirrored.split_once("\r\n\r\n").unwrap();
    let first_lines: Vec<_> = head.lines().take(2).collect();
    assert_eq!(
        first_lines,
        ["POST /a?b HTTP/1.1", &format!("Host: {open}")]
    );
    // Not `assert_eq`, which would print megabytes.
    assert!(body == "x".repeat(BODY_BYTES));

    let mirrored = server.sh(&tunnel("127.0.0.1", open_port));
    assert_eq!(mirrored.lines().next(), Some("GET /tunnelled HTTP/1.1"));

    let around_the_proxy = format!("no_proxy='*' {}", get(&format!("http://{open}")));
    assert_has(place.outside(&around_the_proxy), "GET / ");
    assert_has(server.fails(&around_the_proxy), "Connection refused");

    let get_closed = get(&format!("http://{closed}"));
    let unlisted = format!("{closed} is refused: it is not on the sandbox's network allow list");
    assert_has(place.outside(&get_closed), "GET / ");
    assert_has(
        server.fails(&get_closed),
        &format!("403: agent-socket: {unlisted}"),
    );
    let complaint = server.fails(&tunnel("127.0.0.1", closed_port));
    assert_has(complaint, &format!("403 agent-socket: {unlisted}"));

    let complaint = server.fails(&tunnel("127.1", closed_port));
    assert_has(&complaint, &format!("{closed_by_name} is refused"));
    assert_has(&complaint, "a loopback, private or link-local address");

    let journalled = place.column("network", "target");
    assert_eq!(journalled, [closed.as_str(), &closed, &closed_by_name]);

    // The owner is told of each target once. The same option would allow both.
    server.stop();
    let told = place.read("stderr");
    assert_eq!(
        told.matches(&format!("refused {closed}:")).count(),
        1,
        "{told}"
    );
    assert_eq!(
        told.matches(&format!("--allow {closed} ")).count(),
        2,
        "{told}"
    );
}

#[test]
fn the_network_is_off_unless_the_config_asks_for_the_hosts() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }

    let place = Place::new();
    let get_mirror = get(&format!("http://127.0.0.1:{}/x", start_mirror()));

    let complaint = place.serve(json!({})).fails(&get_mirror);
    assert_has(complaint, "Connection refused");

    let mirrored = place.serve(json!({"network": "host"})).sh(&get_mirror);
    assert_eq!(mirrored.lines().next(), Some("GET /x HTTP/1.1"));
}

#[test]
fn the_hosts_network_comes_with_its_resolver_even_through_a_link() {
    let can_run = works(Isolation::Full) && program("unshare").is_some();
    if !machine_has("full isolation and unshare", can_run) {
        return;
    }

    // As with systemd-resolved, the file is a link that leads out of /etc.
    let mut place = Place::new();
    let target = place.write("resolve/stub", "search example.org");
    let link = format!(
        "mkdir ../etc; ln -s {} ../etc/resolv.conf",
        target.display()
    );
    place.outside(&link);
    let with_own_etc = r#"exec unshare -Urm sh -c 'mount --bind ../etc /etc && exec "$@"' sh "$@""#;
    place.wrapper = Some(with_own_etc.into());

    let read = "cat /etc/resolv.conf";
    let settings = place.serve(json!({"network": "host"})).sh(read);
    assert_eq!(settings, "search example.org");

    let complaint = place.serve(json!({"network": "off"})).fails(read);
    assert_has(complaint, "No such file");
}

#[test]
fn the_option_adds_to_the_configs_list_and_is_refused_where_nothing_enforces_it() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }

    let place = Place::new();
    let [first, second] = [(); 2].map(|()| format!("127.0.0.1:{}", start_mirror()));
    let exec = |config: serde_json::Value, target: &str| {
        place.write("config.json", config.to_string());
        let options = ["exec", "--config", "../config.json", "--allow", &second];
        let line = ["--", "sh", "-c", &get(&format!("http://{target}"))];
        let output = place.command(&options).args(line).output().unwrap();
        stdout(&output) + &stderr(&output)
    };

    let listed = json!({"network": {"allow": [first]}});
    assert_has(exec(listed.clone(), &first), "GET / ");
    assert_has(exec(listed, &second), "GET / ");
    for network in [json!(null), json!("off"), json!({})] {
        assert_has(exec(json!({"network": network}), &second), "GET / ");
        assert_has(exec(json!({"network": network}), &first), "is refused");
    }

    assert_has(
        exec(json!({"network": "host"}), &second),
        r#""network.allow" cannot be used with the network "host""#,
    );
    assert_has(
        exec(json!({"isolation": "none"}), &second),
        r#""network" cannot be enforced with isolation none"#,
    );
}

#[test]
fn a_loopback_address_that_only_the_proxy_reaches_is_warned_of() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let warnings = |list: &[&str]| {
        let place = Place::new();
        let config = place.config(json!({"network": {"allow": list}}));
        stderr(&place.run(&["exec", "--config", &config, "true"]))
    };

    assert_has(warnings(&["127.0.0.1:8000"]), "--allow localhost:8000");
    assert_has(
        warnings(&["[::1]:80", "localhost:81"]),
        "--allow localhost:80 ",
    );
    assert_eq!(warnings(&["127.0.0.1:8000", "localhost:8000"]), "");
}
