//! The proxy between a client and a server, both on loopback.

use super::*;
use crate::net::AllowList;
use crate::net::judge::LOOPBACK_HINT;
use crate::net::loopback::{ClosedPort, accept, connect, listen, read_all, try_accept};
use crate::net::proxy::carry::TUNNEL_IS_OPEN;
use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr};
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

/// The real patience, with its shorter waits cut down.
const QUICK: Patience = Patience {
    when_crowded: Duration::from_millis(50),
    check_interval: Duration::from_millis(50),
    ..PATIENCE
};

struct Running {
    proxy: Proxy,
    address: SocketAddr,
    reports: mpsc::Receiver<String>,
}

impl Running {
    fn allowing(entries: &[String]) -> Self {
        Self::with_patience(entries, PATIENCE)
    }

    fn with_patience(entries: &[String], patience: Patience) -> Self {
        let (listener, address) = listen();
        let judge = Arc::new(Judge::new(AllowList::parse(entries).unwrap()));
        let proxy = Proxy::start_with(listener, judge.clone(), patience).unwrap();

        let (report, reports) = mpsc::channel();
        judge.on_refusal(Box::new(move |target, reason| {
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

    /// Returns the client's end and the server's.
    fn open_tunnel(&self, listener: &TcpListener) -> (TcpStream, TcpStream) {
        let address = listener.local_addr().unwrap();
        let mut client = self.send(&format!("CONNECT {address} HTTP/1.1\r\n\r\n"));
        client.read_exact(&mut [0; TUNNEL_IS_OPEN.len()]).unwrap();
        (client, accept(listener))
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
fn a_tunnel_that_breaks_on_one_side_is_reset_on_the_other() {
    let (listener, address) = listen();
    let running = Running::allowing(&[address.to_string()]);

    let upgraded = || {
        let mut client = running.send(&format!("GET http://{address}/ HTTP/1.1\r\n{OFFER}\r\n"));
        let mut server = accept(&listener);
        write!(server, "HTTP/1.1 101 Switching\r\n{OFFER}\r\n").unwrap();
        for end in [&mut server, &mut client] {
            let mut lines = BufReader::new(end).lines();
            lines.find(|line| line.as_ref().unwrap().is_empty());
        }
        (client, server)
    };
    let connected = || running.open_tunnel(&listener);

    for open in [&connected as &dyn Fn() -> _, &upgraded] {
        let (client, server) = open();
        let (other_client, other_server) = open();
        for (broken, mut other) in [(server, client), (other_client, other_server)] {
            crate::sys::socket::reset(&broken);
            assert_is_reset(&mut other);
        }
    }
}

#[track_caller]
fn assert_is_reset(stream: &mut TcpStream) {
    let end = stream.read_exact(&mut [0]).map_err(|error| error.kind());
    assert_eq!(end, Err(io::ErrorKind::ConnectionReset));
}

/// Sends a request, and at once a second one for another host. The server gives `reply` and never
/// closes. Returns what the server got after the first head, and all that the client got.
fn exchange(method: &str, headers_and_body: &str, reply: &str) -> (String, String) {
    let (listener, address) = listen();
    let running = Running::allowing(&[address.to_string()]);

    let client = running.send(&format!(
        "{method} http://{address}/a HTTP/1.1\r\n{headers_and_body}\
         GET http://other.example.org/ HTTP/1.1\r\n\r\n"
    ));
    let mut server = accept(&listener);
    server.write_all(reply.as_bytes()).unwrap();

    let answer = read_all(&client);
    drop(client);

    let received = read_all(&server);
    let start = format!("{method} /a HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n");
    (received.strip_prefix(&start).unwrap().into(), answer)
}

#[test]
fn a_server_gets_one_request_with_its_body_and_nothing_that_follows() {
    for rest in [
        "\r\n",
        "Content-Length: 4\r\n\r\nbody",
        "Transfer-Encoding: chunked\r\n\r\n4\r\nbody\r\n0\r\n\r\n",
    ] {
        let (received, _) = exchange("POST", rest, "HTTP/1.1 204 \r\n\r\n");
        assert_eq!(received, rest);
    }
}

#[test]
fn a_client_gets_one_reply_and_a_close_though_the_server_stays() {
    let interim = "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 304 Same\r\n";
    let with_length = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n";
    let with_chunks = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n";

    for (method, head, body) in [
        ("GET", interim, ""),
        ("GET", with_length, "ab"),
        ("HEAD", with_length, ""),
        ("GET", with_chunks, "2\r\nab\r\n0\r\n\r\n"),
    ] {
        let hop = "Connection: keep-alive, a\r\nA: b\r\n";
        let reply = format!("{head}{hop}\r\n{body}HTTP/1.1 200 Second\r\n\r\n");

        let (_, answer) = exchange(method, "\r\n", &reply);
        assert_eq!(answer, format!("{head}Connection: close\r\n\r\n{body}"));
    }
}

#[test]
fn trailers_pass_in_both_directions_but_none_that_could_steer_a_message() {
    let announced = "Trailer: Sum\r\nTransfer-Encoding: chunked\r\n";
    let steering = "Content-Length: 9\r\nHost: other.example.org\r\nA: b\rc\r\nno field\r\n";
    let body = |more| format!("\r\n2\r\nab\r\n0\r\n{more}Sum: \u{e9}1\r\n\r\n");

    let sent = format!("{announced}{}", body(steering));
    let (received, answer) = exchange("POST", &sent, &format!("HTTP/1.1 200 OK\r\n{sent}"));

    assert_eq!(received, format!("{announced}{}", body("")));
    assert_eq!(
        answer,
        format!(
            "HTTP/1.1 200 OK\r\n{announced}Connection: close\r\n{}",
            body("")
        )
    );
}

const OFFER: &str = "Connection: Upgrade\r\nUpgrade: websocket\r\n";

/// Offers an upgrade, and sends more at once. Returns all that the server and the client got.
fn offer_upgrade(reply: &str) -> (String, String) {
    let (listener, address) = listen();
    let running = Running::allowing(&[address.to_string()]);

    let request = format!("GET http://{address}/ HTTP/1.1\r\n{OFFER}TE: trailers\r\n\r\nping");
    let client = running.send(&request);
    client.shutdown(Shutdown::Write).unwrap();
    let mut server = accept(&listener);
    server.write_all(reply.as_bytes()).unwrap();

    let received = read_all(&server);
    drop(server);
    let head = format!(
        "GET / HTTP/1.1\r\nHost: {address}\r\nConnection: Upgrade, TE\r\n\
         Upgrade: websocket\r\nTE: trailers\r\n\r\n"
    );
    let after_head = received.strip_prefix(&head).expect(&received);
    (after_head.into(), read_all(&client))
}

#[test]
fn an_upgrade_that_the_server_takes_becomes_a_tunnel() {
    let reply = format!("HTTP/1.1 101 Switching\r\nSec-WebSocket-Accept: a\r\n{OFFER}\r\npong");

    assert_eq!(offer_upgrade(&reply), ("ping".into(), reply));
}

#[test]
fn after_an_upgrade_that_the_server_declines_nothing_more_passes() {
    let (received, answer) = offer_upgrade("HTTP/1.1 204 No\r\n\r\n");

    assert_eq!(received, "");
    assert_eq!(answer, "HTTP/1.1 204 No\r\nConnection: close\r\n\r\n");
}

#[test]
fn a_server_cannot_open_a_tunnel_that_was_not_offered() {
    let (received, answer) = exchange("GET", "\r\n", &format!("HTTP/1.1 101 \r\n{OFFER}\r\n"));

    assert_eq!(received, "\r\n");
    assert_eq!(
        answer.lines().next().unwrap(),
        "HTTP/1.1 502 agent-socket: the server failed: it switched to another protocol"
    );
}

#[test]
fn a_large_reply_comes_whole_and_alone_through_either_buffer() {
    let body: String = (0..1_000_000).map(|number| format!("{number} ")).collect();
    let with_length = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n", body.len());
    let replies = [
        (with_length.as_str(), "HTTP/1.1 200 Second\r\n\r\n"),
        ("HTTP/1.1 200 OK\r\n", ""),
    ];

    // Among many relays, one gets a small buffer.
    for other_relays in [0, 10] {
        let (listener, address) = listen();
        let running = Running::allowing(&[address.to_string()]);
        let mut tunnels = Vec::new();
        tunnels.resize_with(other_relays, || running.open_tunnel(&listener));

        for (head, surplus) in replies {
            let client = running.send(&format!("GET http://{address}/ HTTP/1.1\r\n\r\n"));
            let mut server = accept(&listener);
            let reply = format!("{head}\r\n{body}{surplus}");

            let answer = thread::scope(|scope| {
                scope.spawn(|| {
                    server.write_all(reply.as_bytes()).unwrap();
                    // The proxy may have closed already, for it has all that it wants.
                    let _ = server.shutdown(Shutdown::Write);
                });
                read_all(&client)
            });
            let is_whole = answer == format!("{head}Connection: close\r\n\r\n{body}");
            assert!(is_whole, "{head} with {other_relays} other relays");
        }
    }
}

#[test]
fn a_reply_that_is_not_http_is_a_bad_gateway() {
    let (_, answer) = exchange("GET", "\r\n", "nonsense\r\n");
    assert_eq!(
        answer.lines().next().unwrap(),
        "HTTP/1.1 502 agent-socket: the server failed: its reply is not HTTP/1"
    );
}

#[test]
fn clients_that_left_a_silent_upstream_make_room_and_one_that_stays_is_kept() {
    let (listener, address) = listen();
    let running = Running::with_patience(&[address.to_string()], QUICK);
    let (staying_client, mut its_server) = running.open_tunnel(&listener);

    let mut silent_servers = Vec::new();
    for _ in 0..2 * MAX_CONNECTIONS {
        let (_client, server) = running.open_tunnel(&listener);
        silent_servers.push(server);
    }

    its_server.write_all(b"late").unwrap();
    drop(its_server);
    assert_eq!(read_all(&staying_client), "late");
}

#[test]
fn clients_that_left_a_silent_http_server_make_room_and_one_that_stays_is_kept() {
    let (listener, address) = listen();
    let running = Running::with_patience(&[address.to_string()], QUICK);
    let request = format!("GET http://{address}/ HTTP/1.1\r\n\r\n");
    let staying_client = running.send(&request);
    let mut its_server = accept(&listener);

    let mut silent_servers = Vec::new();
    for _ in 0..2 * MAX_CONNECTIONS {
        let _client = running.send(&request);
        silent_servers.push(accept(&listener));
    }

    its_server.write_all(b"HTTP/1.1 204 Late\r\n\r\n").unwrap();
    assert!(read_all(&staying_client).starts_with("HTTP/1.1 204"));
}

#[test]
fn the_real_patience_makes_room_within_ten_seconds() {
    // One check may pass before a wait sees the crowd, and one after its time is up.
    let longest = PATIENCE.when_crowded + 2 * PATIENCE.check_interval;

    assert!(longest <= Duration::from_secs(10), "{longest:?}");
}

#[test]
fn a_client_that_has_sent_all_is_waited_for_while_there_is_room() {
    let (listener, address) = listen();
    let running = Running::with_patience(&[address.to_string()], QUICK);
    let (client, mut server) = running.open_tunnel(&listener);

    client.shutdown(Shutdown::Write).unwrap();
    thread::sleep(5 * QUICK.when_crowded);

    server.write_all(b"late").unwrap();
    drop(server);
    assert_eq!(read_all(&client), "late");
}

#[test]
fn a_tunnel_lasts_while_either_direction_carries_something() {
    let patience = Patience {
        usual: Duration::from_secs(1),
        ..QUICK
    };
    let (listener, address) = listen();
    let running = Running::with_patience(&[address.to_string()], patience);
    let (mut client, mut server) = running.open_tunnel(&listener);

    let start = Instant::now();
    while start.elapsed() < 2 * patience.usual {
        server.write_all(b"a").unwrap();
        client.read_exact(&mut [0]).unwrap();
        thread::sleep(Duration::from_millis(10));
    }

    // Once both are silent, it is cut off.
    assert_is_reset(&mut client);
}

#[test]
fn an_unlisted_endpoint_is_refused_and_reported_and_never_connected_to() {
    let (_listed_listener, listed) = listen();
    let (unlisted_listener, unlisted) = listen();
    let running = Running::allowing(&[listed.to_string()]);

    let reason = "it is not on the sandbox's network allow list";
    assert_eq!(
        running.status_of_tunnel(&unlisted.to_string()),
        format!(
            "HTTP/1.1 403 agent-socket: {unlisted} is refused: {reason}; \
             --allow {unlisted} would allow it{LOOPBACK_HINT}"
        )
    );
    assert_eq!(running.reports(), [format!("{unlisted} | {reason}")]);
    assert!(try_accept(&unlisted_listener).is_none());

    assert_eq!(
        running.status_of_tunnel(&listed.to_string()),
        "HTTP/1.1 200 Connection established"
    );
}

#[test]
fn the_refusal_of_the_longest_name_still_names_the_whole_option() {
    let target = format!("{}.invalid:65535", "a".repeat(245));
    let status = Running::allowing(&[]).status_of_tunnel(&target);
    assert!(status.ends_with(&format!("--allow {target} would allow it")));
}

#[test]
fn a_name_that_leads_to_loopback_is_reached_only_if_that_address_is_listed_too() {
    let (listener, address) = listen();
    // To us this is a name, and the C library resolves it without asking anybody.
    let name = format!("127.1:{}", address.port());
    let running = Running::allowing(&[name.clone(), "127.0.0.1:1".into()]);

    let reason = format!(
        "it resolves to a loopback, private or link-local address, \
         which the allow list must give literally; --allow {address} would allow it"
    );
    assert_eq!(
        running.status_of_tunnel(&name),
        format!("HTTP/1.1 403 agent-socket: {name} is refused: {reason}")
    );
    assert_eq!(running.reports(), [format!("{name} | {reason}")]);
    assert!(try_accept(&listener).is_none());

    let running = Running::allowing(&[name.clone(), address.to_string()]);
    assert_eq!(
        running.status_of_tunnel(&name),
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
fn stopping_the_proxy_resets_both_ends_of_a_tunnel() {
    let (listener, address) = listen();
    let running = Running::allowing(&[address.to_string()]);
    let mut client = running.send(&format!("CONNECT {address} HTTP/1.1\r\n\r\n"));
    let mut server = accept(&listener);
    client.read_exact(&mut [0; TUNNEL_IS_OPEN.len()]).unwrap();

    running.proxy.stop();
    assert_is_reset(&mut client);
    assert_is_reset(&mut server);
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
fn a_listed_loopback_address_goes_through_the_proxy() {
    for (entry, direct_hosts) in [
        ("localhost:80", "localhost,127.0.0.1,::1"),
        ("127.0.0.1:80", "localhost,::1"),
        ("[::1]:80", "localhost,127.0.0.1"),
    ] {
        let running = Running::allowing(&["example.org:443".into(), entry.into()]);
        let mut variables = running.proxy.variables();
        let (_, value) = variables.find(|(name, _)| name == "no_proxy").unwrap();
        assert_eq!(value, direct_hosts);
    }
}
