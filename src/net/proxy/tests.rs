//! The proxy between a client and a server, both on loopback.

use super::*;
use crate::net::loopback::{ClosedPort, accept, connect, listen, read_all, try_accept};
use std::io::Read;
use std::net::{Shutdown, SocketAddr};
use std::sync::mpsc;

struct Running {
    proxy: Proxy,
    address: SocketAddr,
    reports: mpsc::Receiver<String>,
}

impl Running {
    fn allowing(entries: &[String]) -> Self {
        let (listener, address) = listen();
        let proxy = Proxy::start(listener, AllowList::parse(entries).unwrap()).unwrap();

        let (report, reports) = mpsc::channel();
        proxy.on_refusal(Box::new(move |target, reason| {
            report.send(format!("{target} | {reason}")).unwrap();
        }));

        Self {
            proxy,
            address,
            reports,
        }
    }

    fn send(&self, request: &str) -> TcpStream {
        let mut client = connect(self.address);
        client.write_all(request.as_bytes()).unwrap();
        client
    }

    /// The first line of the answer to `CONNECT`.
    fn status_of_tunnel(&self, target: &str) -> String {
        let client = self.send(&format!("CONNECT {target} HTTP/1.1\r\n\r\n"));
        BufReader::new(client).lines().next().unwrap().unwrap()
    }

    fn reports(&self) -> Vec<String> {
        self.reports.try_iter().collect()
    }
}

#[test]
fn a_tunnel_carries_bytes_both_ways_and_passes_each_end_on() {
    let (listener, address) = listen();
    let running = Running::allowing(&[address.to_string()]);

    let mut client = running.send(&format!("CONNECT {address} HTTP/1.1\r\n\r\nearly "));
    let mut server = accept(&listener);
    client.write_all(b"late").unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    assert_eq!(read_all(&server), "early late");

    server.write_all(b"answer").unwrap();
    drop(server);
    assert_eq!(
        read_all(&client),
        "HTTP/1.1 200 Connection established\r\n\r\nanswer"
    );
    assert!(running.reports().is_empty());
}

#[test]
fn a_plain_request_is_sent_on_with_its_body_and_answered_by_the_server_alone() {
    let (listener, address) = listen();
    let running = Running::allowing(&[address.to_string()]);

    let client = running.send(&format!("POST http://{address}/a HTTP/1.1\r\n\r\nbody"));
    client.shutdown(Shutdown::Write).unwrap();
    let mut server = accept(&listener);
    assert_eq!(
        read_all(&server),
        format!("POST /a HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\nbody")
    );

    server.write_all(b"answer").unwrap();
    drop(server);
    assert_eq!(read_all(&client), "answer");
}

#[test]
fn an_unlisted_endpoint_is_refused_and_reported_and_never_connected_to() {
    let (_listed_listener, listed) = listen();
    let (unlisted_listener, unlisted) = listen();
    let running = Running::allowing(&[listed.to_string()]);

    let reason = "it is not on the sandbox's network allow list";
    assert_eq!(
        running.status_of_tunnel(&unlisted.to_string()),
        format!("HTTP/1.1 403 agent-socket: {unlisted} is refused: {reason}")
    );
    assert_eq!(running.reports(), [format!("{unlisted} | {reason}")]);
    assert!(try_accept(&unlisted_listener).is_none());

    assert_eq!(
        running.status_of_tunnel(&listed.to_string()),
        "HTTP/1.1 200 Connection established"
    );
}

#[test]
fn a_listed_name_that_leads_to_loopback_is_refused_and_reported() {
    let (_listener, address) = listen();
    let name = format!("localhost:{}", address.port());
    let running = Running::allowing(&[name.clone(), address.to_string()]);

    let reason = "it resolves to a loopback, private or link-local address, \
                  which the allow list must give literally";
    assert_eq!(
        running.status_of_tunnel(&name),
        format!("HTTP/1.1 403 agent-socket: {name} is refused: {reason}")
    );
    assert_eq!(running.reports(), [format!("{name} | {reason}")]);

    assert_eq!(
        running.status_of_tunnel(&address.to_string()),
        "HTTP/1.1 200 Connection established"
    );
}

#[test]
fn a_closed_port_and_a_bad_request_are_answered_and_not_reported() {
    let closed = ClosedPort::new();
    let target = closed.address.to_string();
    let running = Running::allowing(std::slice::from_ref(&target));

    let cause = "Connection refused (os error 111)";
    assert_eq!(
        running.status_of_tunnel(&target),
        format!("HTTP/1.1 502 agent-socket: cannot reach {target}: {cause}")
    );
    assert_eq!(
        running.status_of_tunnel("two words"),
        "HTTP/1.1 400 agent-socket: this is not an HTTP/1 request"
    );
    assert!(running.reports().is_empty());
}

#[test]
fn stopping_the_proxy_closes_both_ends_of_a_tunnel() {
    let (listener, address) = listen();
    let running = Running::allowing(&[address.to_string()]);
    let mut client = running.send(&format!("CONNECT {address} HTTP/1.1\r\n\r\n"));
    let server = accept(&listener);
    client.read_exact(&mut [0; TUNNEL_IS_OPEN.len()]).unwrap();

    running.proxy.stop();
    assert_eq!(read_all(&client), "");
    assert_eq!(read_all(&server), "");
}

#[test]
fn the_variables_name_the_proxy_in_both_cases() {
    let running = Running::allowing(&["example.org:443".into()]);
    let variables = running.proxy.variables();
    let lines: Vec<_> = variables
        .map(|(name, value)| format!("{name}={value}"))
        .collect();

    assert_eq!(
        lines,
        [
            "HTTP_PROXY=http://127.0.0.1:23128",
            "http_proxy=http://127.0.0.1:23128",
            "HTTPS_PROXY=http://127.0.0.1:23128",
            "https_proxy=http://127.0.0.1:23128",
            "ALL_PROXY=http://127.0.0.1:23128",
            "all_proxy=http://127.0.0.1:23128",
            "NO_PROXY=localhost,127.0.0.1,::1",
            "no_proxy=localhost,127.0.0.1,::1",
            "NODE_USE_ENV_PROXY=1",
        ]
    );
}

#[test]
fn a_listed_loopback_host_goes_through_the_proxy() {
    for (entry, direct_hosts) in [
        ("localhost:80", "127.0.0.1,::1"),
        ("127.0.0.1:80", "localhost,::1"),
        ("[::1]:80", "localhost,127.0.0.1"),
    ] {
        let running = Running::allowing(&["example.org:443".into(), entry.into()]);
        let mut variables = running.proxy.variables();
        let (_, value) = variables.find(|(name, _)| name == "no_proxy").unwrap();
        assert_eq!(value, direct_hosts);
    }
}
