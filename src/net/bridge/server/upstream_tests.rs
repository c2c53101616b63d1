//! The bridge with the real `curl`, and an upstream on loopback.

use super::*;
use crate::net::loopback::{accept, connect, listen, read_all};

const GET: &str = "GET /a HTTP/1.1\r\nx-api-key: placeholder\r\n\r\n";
const NO_CONTENT: &str = "HTTP/1.1 204 No Content\r\n\r\n";
const OUR_HEADERS: &str = "Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n";

struct Exchange {
    /// What the upstream got.
    request: Head,
    /// What the agent got.
    answer: String,
}

fn exchange(request: &str, reply: &str) -> Exchange {
    let (upstream_listener, upstream_address) = listen();
    let (listener, address) = listen();

    let mut bridge = Bridge::new(1, &format!("http://{upstream_address}"), "PATH").unwrap();
    bridge.key = "REAL-KEY".into();
    bridge.placeholder = "placeholder".into();
    // The machine's own proxy must not come between.
    bridge.curl = bridge.curl.env("no_proxy", "*");
    let _acceptor = bridge.start(listener, Loopback::Shared, || true).unwrap();

    let mut agent = connect(address);
    agent.write_all(request.as_bytes()).unwrap();

    let mut upstream = accept(&upstream_listener);
    let request = Head::read(&mut BufReader::new(&upstream)).unwrap();
    upstream.write_all(reply.as_bytes()).unwrap();
    drop(upstream);

    Exchange {
        request,
        answer: read_all(&agent),
    }
}

#[test]
fn the_upstream_is_asked_for_a_whole_plain_reply_and_for_no_upgrade() {
    let request = "GET /a HTTP/1.1\r\nx-api-key: placeholder\r\nAccept-Encoding: gzip\r\n\
                   Range: bytes=0-3\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n\
                   HTTP2-Settings: a\r\nOther: b\r\n\r\n";
    let request = exchange(request, NO_CONTENT).request;

    assert_eq!(request.header("accept-encoding"), Some("identity"));
    assert_eq!(request.header("other"), Some("b"));
    for name in ["range", "connection", "upgrade", "http2-settings"] {
        assert_eq!(request.header(name), None, "{name}");
    }
}

#[test]
fn a_reply_that_cannot_be_searched_for_the_key_is_withheld() {
    let answer_to = |start: &str| exchange(GET, &format!("HTTP/1.1 {start}\r\n\r\nbody")).answer;

    let plain = "200 OK\r\nContent-Encoding: Identity\r\nContent-Type: a/b; charset=\"UTF-8\"";
    assert!(answer_to(plain).contains("body"));
    assert!(answer_to("200 OK\r\nContent-Encoding:").contains("body"));

    for (start, form) in [
        ("200 OK\r\nContent-Encoding: gzip", "encoded"),
        ("401 No\r\ncontent-encoding: identity, br", "encoded"),
        ("200 OK\r\nContent-Encoding:\r\n gzip", "encoded"),
        ("200 OK\r\nContent-Encoding: , gzip", "encoded"),
        ("200 OK\r\nTransfer-Encoding: gzip", "encoded"),
        ("206 Part", "a range"),
        ("200 OK\r\nContent-Range: bytes 0-3/9", "a range"),
        ("200 OK\r\nContent-Type: a/b;charset=UTF-16", "in a char"),
    ] {
        let answer = answer_to(start);
        assert!(answer.starts_with("HTTP/1.1 502"), "{answer}");
        assert!(answer.contains(&format!("its reply is {form}")), "{answer}");
        assert!(!answer.contains("body"), "{answer}");
    }
}

#[test]
fn a_chunked_reply_comes_without_its_trailer_and_without_the_key() {
    let reply = "HTTP/1.1 103 Hints\r\n\r\n\
                 HTTP/1.1 401 REAL-KEY\r\nSeen: REAL-KEY\r\nTransfer-Encoding: chunked\r\n\
                 Connection: a\r\nA: b\r\n\r\n4\r\nREAL\r\n4\r\n-KEY\r\n0\r\nSum: 1\r\n\r\n";
    assert_eq!(
        exchange(GET, reply).answer,
        format!("HTTP/1.1 401 \r\nSeen: [secret]\r\n{OUR_HEADERS}8\r\n[secret]\r\n0\r\n\r\n")
    );
}

#[test]
fn a_placeholder_in_the_query_becomes_the_key_in_a_header() {
    for (target, onward) in [
        ("/a?key=placeholder", "/a"),
        ("/a?b=placeholder&key=placeholder&c", "/a?b=placeholder&c"),
    ] {
        let request = exchange(&format!("GET {target} HTTP/1.1\r\n\r\n"), NO_CONTENT).request;

        assert_eq!(request.target, onward);
        assert_eq!(request.header("x-goog-api-key"), Some("REAL-KEY"));
        assert_eq!(request.header("authorization"), None);
    }
}

#[test]
fn chunks_are_sent_only_where_http_allows_them() {
    let reply = "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\na";
    assert_eq!(
        exchange(GET, reply).answer,
        format!("HTTP/1.1 200 \r\n{OUR_HEADERS}1\r\na\r\n0\r\n\r\n")
    );

    assert_eq!(
        exchange(&GET.replace("HTTP/1.1", "HTTP/1.0"), reply).answer,
        "HTTP/1.1 200 \r\nConnection: close\r\n\r\na"
    );
    assert_eq!(
        exchange(GET, NO_CONTENT).answer,
        "HTTP/1.1 204 \r\nConnection: close\r\n\r\n"
    );
}

#[test]
fn curls_complaint_about_a_proxy_variable_does_not_bring_its_password() {
    let (listener, address) = listen();
    let mut bridge = Bridge::new(1, &format!("http://{address}"), "PATH").unwrap();
    let unreadable = "http://ann:hunter2#@127.0.0.1:port";
    let variables = [
        ("http_proxy", unreadable),
        ("no_proxy", ""),
        ("NO_PROXY", ""),
    ];
    for (name, value) in variables {
        bridge.curl = bridge.curl.env(name, value);
    }
    let _acceptor = bridge.start(listener, Loopback::Private, || true).unwrap();

    let mut agent = connect(address);
    agent.write_all(GET.as_bytes()).unwrap();

    let answer = read_all(&agent);
    assert!(!answer.contains("hunter2"), "{answer}");
    assert!(answer.contains("check the proxy variables"), "{answer}");
}
