//! The network modes and the proxy, against listeners of the test's own on loopback.

use crate::common::*;
use agent_socket::Isolation;
use serde_json::json;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

/// Answers every request with that request.
fn mirror() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (mut from, mut request) = (BufReader::new(&stream), String::new());
            while from.read_line(&mut request).unwrap() > 2 {}
            let length = request
                .lines()
                .find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok())
                .unwrap_or(0);
            from.take(length).read_to_string(&mut request).unwrap();
            let _ = write!(
                &stream,
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{request}",
                request.len()
            );
        }
    });
    port
}

fn fetch(url: &str, body: &str) -> String {
    let script = "import sys, urllib.request as r; sys.stdout.buffer.write(r.urlopen(sys.argv[1], b\"x\" * int(sys.argv[2]) or None).read())";
    format!("{} -c '{script}' '{url}' {body}", python())
}

fn tunnel(host: &str, port: u16) -> String {
    let script = "import http.client as h, os, sys; c = h.HTTPConnection(os.environ[\"HTTPS_PROXY\"][7:]); c.set_tunnel(sys.argv[1], int(sys.argv[2])); \
        c.request(\"GET\", \"/tunnelled\"); print(c.getresponse().read())";
    format!("{} -c '{script}' {host} {port}", python())
}

#[test]
fn the_proxy_is_the_only_way_out_and_says_why_it_refuses() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let (place, open, closed) = (Place::new(), mirror(), mirror());
    let server = place.serve(json!({"journal": "journal", "network": {"allow": [format!("127.0.0.1:{open}"), format!("localhost:{closed}")]}}));
    let seen = server.sh(&fetch(&format!("http://127.0.0.1:{open}/a?b"), "2000000"));
    assert!(
        seen.starts_with(&format!("POST /a?b HTTP/1.1\r\nHost: 127.0.0.1:{open}\r\n"))
            && seen.ends_with(&"x".repeat(2_000_000))
    );
    assert_has(server.sh(&tunnel("127.0.0.1", open)), "GET /tunnelled");

    assert_has(
        server.fails(&format!(
            "no_proxy='*' {}",
            fetch(&format!("http://127.0.0.1:{open}"), "0")
        )),
        "Connection refused",
    );
    assert_has(
        server.fails(&fetch(&format!("http://127.0.0.1:{closed}"), "0")),
        "not on the sandbox's network allow list",
    );
    assert_has(
        server.fails(&tunnel("localhost", closed)),
        "resolves to a loopback, private or link-local address",
    );
    assert_eq!(
        place.column("network", "target"),
        [format!("127.0.0.1:{closed}"), format!("localhost:{closed}")]
    );
}

#[test]
fn the_hosts_network_comes_with_its_resolver_even_through_a_link() {
    if machine_has(
        "full isolation and unshare",
        works(Isolation::Full) && program("unshare").is_some(),
    ) {
        let mut place = Place::new();
        assert_has(
            place
                .serve(json!({"network": "host"}))
                .sh(&fetch(&format!("http://127.0.0.1:{}/x", mirror()), "0")),
            "GET /x",
        );
        place.write("run/resolve/stub", "nameserver 127.0.0.53");
        place.outside("mkdir ../etc; ln -s \"$(cd ..; pwd)/run/resolve/stub\" ../etc/resolv.conf");
        place.wrapper = Some(
            "exec unshare -Urm sh -c 'mount --bind ../etc /etc && exec \"$@\"' sh \"$@\"".into(),
        );
        let output = place.run(&[
            "exec",
            "--config",
            &place.config(json!({"network": "host"})),
            "--",
            "cat",
            "/etc/resolv.conf",
        ]);
        assert_eq!(
            stdout(&output),
            "nameserver 127.0.0.53",
            "{}",
            stderr(&output)
        );
    }
}
