//! Allowed places, for programs that know of no proxy. Each test has a small network of its own.

use crate::common::*;
use agent_socket::Isolation;
use serde_json::{Value, json};

/// What each test's script starts with.
const PRELUDE: &str = r#"
import socket

def visit(host, port):
    "Waits for the server to speak, sends a megabyte, finishes, and prints the two answers."
    try:
        with socket.create_connection((host, port), timeout=60) as server:
            stream = server.makefile()
            greeting = stream.readline().strip()
            server.sendall(b"x" * 1_000_000)
            server.shutdown(socket.SHUT_WR)
            print(greeting, stream.read())
    except OSError as error:
        print(error.strerror)
"#;

const NO_SUCH_NAME: &str = "Name or service not known";
const REFUSED: &str = "Connection refused";
const RESET: &str = "Connection reset by peer";

struct Run {
    place: Place,
    lines: Vec<String>,
    told: String,
}

/// Runs Python in a sandbox with this allow list, unless the machine cannot.
fn run(allow: &[&str], script: &str) -> Option<Run> {
    run_with(json!({"allow": allow}), script)
}

fn run_with(keys: Value, script: &str) -> Option<Run> {
    let can_run = works(Isolation::Full) && program("unshare").is_some();
    if !machine_has("full isolation and unshare", can_run) {
        return None;
    }

    let mut place = Place::new();
    let network = fixture("small_network.py");
    let network = format!("{} '{}'", python(), network.display());
    place.wrapper = Some(format!(r#"exec unshare -Urnm {network} "$@""#));

    let config = place.config(json!({"journal": "journal", "network": keys}));
    let script = format!("{PRELUDE}\n{script}");
    let output = place.run(&["exec", "--config", &config, "--", python(), "-c", &script]);
    assert!(output.status.success(), "{}", stderr(&output));

    Some(Run {
        place,
        lines: stdout(&output).lines().map(String::from).collect(),
        told: stderr(&output),
    })
}

/// What `visit` prints when it has reached the server at this address.
fn reached(address: &str) -> String {
    format!("{address} read 1000000")
}

#[test]
fn a_plain_socket_reaches_the_allowed_names_and_ports_and_no_others() {
    let allow = [
        "site.example.org:22",
        "site.example.org:5432",
        "*.cdn.example.org:80",
        "pinned.example.org:80",
    ];
    let script = r#"
visit("site.example.org", 22)
visit("SITE.example.org.", 5432)
visit("a.b.cdn.example.org", 80)
visit("pinned.example.org", 80)
visit("site.example.org", 80)
visit("a.b.cdn.example.org", 22)
visit("cdn.example.org", 80)
"#;
    let Some(run) = run(&allow, script) else {
        return;
    };

    let allowed = [22, 5432, 80, 80].map(|port| reached(&format!("192.0.2.7:{port}")));
    assert_eq!(run.lines[..4], allowed);
    assert_eq!(run.lines[4..], [REFUSED, REFUSED, NO_SUCH_NAME]);
}

#[test]
fn no_look_up_leaves_the_sandbox_and_a_refused_one_is_told_once() {
    let script = r#"
for host in ["secret.example.org", "other.example.org", "secret.example.org"]:
    visit(host, 80)
print(socket.gethostbyname("secret.cdn.example.org"))
socket.getfqdn("192.0.2.7")
socket.gethostbyname(socket.gethostname())

with socket.socket(type=socket.SOCK_DGRAM) as client:
    client.connect(("127.0.0.1", 53))
    client.send(b"")
    client.send(b"nonsense" * 1000)
    client.send(b"\0\1\1\0\0\1\0\0\0\0\0\0\4\x1b[2J\7example\3org\0\0\x10\0\1")
    print("code", client.recv(512)[3] & 15)

visit("site.example.org", 80)
"#;
    let Some(run) = run(&["site.example.org:80", "*.cdn.example.org:80"], script) else {
        return;
    };
    assert_eq!(run.lines[..3], [NO_SUCH_NAME; 3]);
    assert_eq!(run.lines[3..5], ["127.64.0.1", "code 3"]);

    // The control: the name server does hear of a name to which we connect.
    let mut queries: Vec<_> = run
        .place
        .read("queries")
        .lines()
        .map(String::from)
        .collect();
    queries.dedup();
    assert_eq!(queries, ["site.example.org"]);

    let escaped = r"\027\0912j.example.org";
    let [secret, other] = ["secret.example.org", "other.example.org"];
    let journalled = run.place.column("network", "target");
    assert_eq!(journalled, [secret, other, secret, escaped]);
    let advice = "--allow secret.example.org:PORT";
    assert_eq!(run.told.matches(advice).count(), 1, "{}", run.told);
    assert_has(&run.told, &format!("{escaped}: no host can have this name"));
}

#[test]
fn a_private_address_is_reached_only_if_it_is_listed_itself() {
    let script = r#"
visit("db.corp.example.org", 5432)
visit("10.9.8.7", 5432)
visit("10.9.8.7", 22)
visit("10.9.8.8", 5432)
"#;
    let unreachable = "Network is unreachable";
    let Some(by_name) = run(&["db.corp.example.org:5432"], script) else {
        return;
    };
    assert_eq!(
        by_name.lines,
        [RESET, unreachable, unreachable, unreachable]
    );
    assert_has(by_name.told, "--allow 10.9.8.7:5432");
    let journalled = by_name.place.column("network", "target");
    assert_eq!(journalled, ["db.corp.example.org:5432"]);

    let both = run(&["db.corp.example.org:5432", "10.9.8.7:5432"], script).unwrap();
    let database = reached("10.9.8.7:5432");
    assert_eq!(both.lines, [&database, &database, REFUSED, unreachable]);
}

#[test]
fn localhost_shows_one_port_of_the_hosts_and_its_address_shows_none() {
    let script = r#"
import http.server, threading, urllib.request
for host in ["localhost", "127.0.0.1", "::1"]:
    visit(host, 5432)
visit("localhost", 22)
visit("127.0.0.1", 80)

own = http.server.HTTPServer(("0.0.0.0", 8000), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=own.serve_forever, daemon=True).start()
print(urllib.request.urlopen("http://localhost:8000").status)
"#;
    let Some(run) = run(&["localhost:5432", "127.0.0.1:80"], script) else {
        return;
    };

    assert_eq!(run.lines[..3], vec![reached("127.0.0.1:5432"); 3]);
    assert_eq!(run.lines[3..], [REFUSED, REFUSED, "200"]);
}

#[test]
fn a_commands_server_can_have_an_allowed_port_until_the_name_is_looked_up() {
    let script = r#"
with socket.create_server(("0.0.0.0", 80)):
    visit("site.example.org", 80)
visit("site.example.org", 80)
"#;
    let Some(run) = run(&["site.example.org:80"], script) else {
        return;
    };

    // The client is not led to the command's own server.
    let failure = "Temporary failure in name resolution";
    assert_eq!(run.lines, [failure, &reached("192.0.2.7:80")]);
    assert_has(run.told, "Address already in use");
}

#[test]
fn a_flood_of_names_under_a_wildcard_keeps_a_bounded_number_of_listeners() {
    let script = r#"
site = socket.gethostbyname("site.example.org")
first = socket.gethostbyname("first.cdn.example.org")
for number in range(300):
    socket.gethostbyname(f"{number}.cdn.example.org")
print(sum(":0050 00000000:0000 0A" in line for line in open("/proc/net/tcp")))

visit(first, 80)
visit(site, 80)
visit("first.cdn.example.org", 80)
"#;
    let Some(run) = run(&["site.example.org:80", "*.cdn.example.org:80"], script) else {
        return;
    };

    let server = reached("192.0.2.7:80");
    assert_eq!(run.lines, ["257", REFUSED, &server, &server]);
}

#[test]
fn names_resolve_for_programs_that_ask_only_in_the_machines_families() {
    let script = r#"
for family in [socket.AF_UNSPEC, socket.AF_INET]:
    found = socket.getaddrinfo("site.example.org", 80, family, flags=socket.AI_ADDRCONFIG)
    print(found[0][4][0])
print(socket.getaddrinfo("localhost", 80, socket.AF_INET6, flags=socket.AI_ADDRCONFIG)[0][4][0])
"#;
    let Some(run) = run(&["site.example.org:80", "[2001:db8::7]:80"], script) else {
        return;
    };

    assert_eq!(run.lines, ["127.64.0.1", "127.64.0.1", "::1"]);
    assert!(!run.told.contains("only through the proxy"), "{}", run.told);
}

#[test]
fn low_ports_cost_no_capability_and_stay_closed_in_the_hosts_network() {
    let script = r#"
for process in ["1", "self"]:
    print(*[line.split()[1] for line in open(f"/proc/{process}/status") if "CapPrm" in line])
print(open("/proc/sys/net/ipv4/ip_unprivileged_port_start").read().strip())
"#;
    let Some(run) = run(&["site.example.org:80"], script) else {
        return;
    };

    assert_eq!(run.lines, ["0000000000000000", "0000000000000000", "0"]);
    assert_eq!(run.place.read("first-free-port"), "1024\n");
}

#[test]
fn the_resolver_is_still_asked_after_the_host_has_replaced_its_files() {
    let can_run = works(Isolation::Full) && program("unshare").is_some();
    if !machine_has("full isolation and unshare", can_run) {
        return;
    }

    let mut place = Place::new();
    place.write("etc/resolv.conf", "nameserver 127.0.0.53");
    let with_own_etc =
        r#"exec unshare -Urnm sh -c 'mount --bind ../etc /etc && exec "$@"' sh "$@""#;
    place.wrapper = Some(with_own_etc.into());
    let server = place.serve(json!({"network": {"allow": ["site.example.org:80"]}}));

    // As a laptop does on each new network.
    for replace in ["echo nameserver 127.0.0.54 >new", "ln -s /run/missing new"] {
        place.outside(&format!("{replace}; mv new ../etc/resolv.conf"));
        let found = server.sh("getent ahostsv4 site.example.org");
        assert_has(found, "127.64.0.1");
    }
}

#[test]
fn a_flood_of_refused_names_gets_a_bounded_number_of_warnings() {
    let script = r#"
import contextlib
for number in range(500):
    with contextlib.suppress(OSError):
        socket.gethostbyname(f"{number}.example.org")
"#;
    let Some(run) = run(&[], script) else {
        return;
    };

    assert_eq!(run.told.matches("--allow").count(), 100);
    assert_eq!(run.told.matches("too many places").count(), 1);
}

#[test]
fn nobody_is_asked_about_a_look_up() {
    let script = r#"visit("other.example.org", 22)"#;
    let Some(run) = run_with(json!({"ask": true}), script) else {
        return;
    };

    assert_eq!(run.lines, [NO_SUCH_NAME]);
    assert_eq!(run.place.column("call", "op"), ["shell"]);
}
