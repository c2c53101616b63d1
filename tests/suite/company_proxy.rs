//! `network.upstream`. Each test has a small network of its own, with a company's proxy in it.

use crate::common::*;
use agent_socket::Isolation;
use serde_json::json;

const URL: &str = "http://ann:p%40ss-w0rd@127.0.0.1:3128";
/// The password in each form, and a part of the login in base64.
const SECRETS: [&str; 3] = ["p%40ss-w0rd", "p@ss-w0rd", "YW5uOnBAc3MtdzByZA"];

/// What each test's script starts with.
const PRELUDE: &str = r#"
import os, socket

def show(place, sent=""):
    with socket.create_connection(place) as server:
        server.sendall(sent.encode())
        server.shutdown(socket.SHUT_WR)
        print(server.makefile(encoding="latin-1").read())

def ask(start, headers=""):
    show(("127.0.0.1", 23128), f"{start} HTTP/1.1\r\n{headers}\r\n")
"#;

const ALLOWED: [&str; 5] = [
    "*.example.org:80",
    "*.example.org:22",
    "*.invalid:80",
    "127.0.0.1:22",
    "localhost:5432",
];

struct Run {
    place: Place,
    shown: String,
    told: String,
}

impl Run {
    /// The first line of each request that the company's proxy got.
    fn proxied(&self) -> Vec<String> {
        let heads = self.place.read("proxied");
        let starts = heads
            .lines()
            .filter_map(|line| line.strip_suffix(" HTTP/1.1"));
        starts.map(String::from).collect()
    }

    #[track_caller]
    fn assert_no_secret_got_out(&self) {
        let all = [&self.shown, &self.told, &self.place.read("journal")];
        for (text, secret) in all.iter().flat_map(|text| SECRETS.map(|each| (text, each))) {
            assert!(!text.contains(secret), "{secret} is in {text}");
        }
    }
}

/// Runs Python in a sandbox, unless the machine cannot. The owner has these variables.
fn run(upstream: &str, variables: &[(&'static str, &str)], script: &str) -> Option<Run> {
    let can_run = works(Isolation::Full) && program("unshare").is_some();
    if !machine_has("full isolation and unshare", can_run) {
        return None;
    }

    let mut place = Place::new();
    let [network, proxy] = ["small_network.py", "company_proxy.py"]
        .map(|name| format!("{} '{}'", python(), fixture(name).display()));
    place.wrapper = Some(format!(r#"exec unshare -Urnm {network} {proxy} "$@""#));
    for &(name, value) in variables {
        place.env.push((name, value.into()));
    }

    let network = json!({"allow": ALLOWED, "upstream": upstream});
    let config = place.config(json!({"journal": "journal", "network": network}));
    let script = format!("{PRELUDE}\n{script}");
    let output = place.run(&["exec", "--config", &config, "--", python(), "-c", &script]);
    assert!(output.status.success(), "{}", stderr(&output));

    Some(Run {
        place,
        shown: stdout(&output),
        told: stderr(&output),
    })
}

#[test]
fn allowed_requests_go_through_the_upstream_proxy_whose_login_stays_outside() {
    let script = r#"
ask("GET http://SITE.example.org/a?b", "Proxy-Authorization: Basic mine\r\n")
ask("GET http://only-it-knows.invalid/")
ask("CONNECT site.example.org:22")
show(("git.example.org", 22))
ask("GET http://chat.example.org/", "Connection: Upgrade\r\nUpgrade: websocket\r\n")
print(os.environ)
os.system("cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null")
"#;
    let Some(run) = run("${HTTPS_PROXY}", &[("HTTPS_PROXY", URL)], script) else {
        return;
    };

    let expected = [
        "GET http://site.example.org/a?b",
        "GET http://only-it-knows.invalid/",
        "CONNECT site.example.org:22",
        "CONNECT git.example.org:22",
        "CONNECT chat.example.org:80",
    ];
    assert_eq!(run.proxied(), expected);
    assert!(!run.place.read("proxied").contains("mine"));

    assert_has(&run.shown, "fetched http://site.example.org/a?b");
    assert_has(&run.shown, "established\n\ntunnel to site.example.org:22\n");
    assert_has(&run.shown, "\ntunnel to git.example.org:22\n");
    run.assert_no_secret_got_out();

    let start = &run.place.records("start")[0];
    assert_eq!(start["policy"]["sandbox"]["upstream"], "127.0.0.1:3128");
}

#[test]
fn the_upstream_proxy_gets_nothing_that_is_forbidden_or_near() {
    let script = r#"
ask("GET http://other.example.com/")
ask("CONNECT db.corp.example.org:22")
ask("CONNECT 127.0.0.1:22")
ask("CONNECT localhost:5432")
ask("CONNECT a.near.example.org:22")
ask("CONNECT far.example.org:22")
"#;
    let Some(run) = run(URL, &[("NO_PROXY", "x,.near.example.org")], script) else {
        return;
    };

    assert_eq!(run.proxied(), ["CONNECT far.example.org:22"]);
    assert_has(&run.shown, "other.example.com:80 is refused");
    assert_has(&run.shown, "db.corp.example.org:22 is refused");
    for greeting in ["127.0.0.1:22", "127.0.0.1:5432", "192.0.2.7:22"] {
        assert_has(&run.shown, &format!("{greeting}\nread 0"));
    }
}

#[test]
fn the_upstream_proxy_cannot_be_made_to_quote_its_login() {
    let script = r#"
ask("GET http://banned.example.org/")
ask("CONNECT banned.example.org:22")
ask("TRACE http://site.example.org/", "Max-Forwards: 0\r\n")
"#;
    let Some(run) = run(URL, &[], script) else {
        return;
    };

    assert_has(&run.shown, "HTTP/1.1 403 Basic [secret]");
    assert_has(&run.shown, "Proxy-Authorization: Basic [secret]");
    assert_has(&run.shown, "the upstream proxy 127.0.0.1:3128 answered 403");
    assert_has(&run.shown, "TRACE is not passed to the upstream proxy");
    assert_eq!(run.proxied().len(), 2);
    run.assert_no_secret_got_out();
}

#[test]
fn a_page_that_could_quote_the_login_is_searched_or_withheld() {
    let script = r#"
ask("GET http://moved.example.org/")
ask("GET http://banned.example.org/", "Accept-Encoding: gzip\r\n")
ask("GET http://banned.example.org/zipped")
ask("GET http://banned.example.org/huge")
"#;
    let Some(run) = run(URL, &[], script) else {
        return;
    };

    let pages: Vec<&str> = run.shown.split("HTTP/1.1 ").skip(1).collect();
    assert_has(pages[0], "302 Elsewhere");
    assert_has(pages[0], "Proxy-Authorization: Basic [secret]");
    assert_has(pages[1], "Proxy-Authorization: Basic [secret]");
    assert_has(pages[2], "is withheld: it is encoded");
    assert_has(pages[3], "is withheld: it is over 256 KiB");

    assert!(pages[1..].iter().all(|page| page.starts_with("403")));
    assert!(!run.shown.contains("gzip"), "{}", run.shown);
    run.assert_no_secret_got_out();
}

#[test]
fn a_page_that_stops_short_does_not_tell_whether_it_began_like_the_login() {
    let [right, wrong] = [&SECRETS[2][..4], "ZZZZ"];
    let shown_for = |guess| {
        let script = format!(r#"ask("GET http://cut.example.org/{guess}")"#);
        run(URL, &[], &script).map(|run| run.shown.replace(guess, "GUESS"))
    };
    let Some(shown) = shown_for(right) else {
        return;
    };

    assert_eq!(shown, shown_for(wrong).unwrap());
    assert_has(shown, "the server failed: the body is incomplete");
}

#[test]
fn the_upstream_proxys_port_is_not_published_since_a_command_would_get_the_login() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }

    for host in ["127.0.0.1", "localhost"] {
        let network = json!({"upstream": format!("http://{host}:3128"), "publish": ["3128:80"]});
        let refusal = Place::new().refusal(json!({"network": network}));
        assert_has(
            refusal,
            "cannot publish 3128:80: your port 3128 is the upstream proxy's",
        );
    }
}

#[test]
fn a_refused_login_and_an_absent_proxy_are_told_to_the_client_and_the_owner() {
    let script = r#"
ask("GET http://a.example.org/")
ask("CONNECT b.example.org:22")
"#;
    for (url, cause) in [
        (
            "http://bob:p%40ss-w0rd@127.0.0.1:3128",
            "407: it does not take the name and password",
        ),
        (
            "127.0.0.1:3128",
            "407: it wants a name and password in --upstream",
        ),
        (
            "127.0.0.1:3129",
            "127.0.0.1:3129 cannot be reached: Connection refused",
        ),
    ] {
        let Some(run) = run(url, &[], script) else {
            return;
        };

        let is_reported = |line: &&str| line.starts_with("HTTP/1.1 502") && line.contains(cause);
        assert_eq!(
            run.shown.lines().filter(is_reported).count(),
            2,
            "{}",
            run.shown
        );
        assert_has(&run.told, cause);

        let targets = run.place.column("network", "target");
        assert_eq!(targets, ["a.example.org:80", "b.example.org:22"]);
        run.assert_no_secret_got_out();
    }
}

#[test]
fn a_failed_connection_names_the_option_if_the_owner_has_a_proxy() {
    let script = r#"ask("GET http://nowhere.invalid/")"#;
    let has_proxy = ("HTTPS_PROXY", URL);

    for (variables, would_help) in [
        (&[has_proxy][..], true),
        (&[has_proxy, ("no_proxy", ".invalid")], false),
        (&[], false),
    ] {
        let Some(run) = run("${NOT_SET:-}", variables, script) else {
            return;
        };

        assert_has(
            &run.shown,
            "502 agent-socket: cannot reach nowhere.invalid:80",
        );
        for text in [&run.shown, &run.told] {
            let has_hint = text.contains("--upstream '${HTTPS_PROXY}'");
            assert_eq!(has_hint, would_help, "{text}");
        }
        assert!(run.proxied().is_empty());
        run.assert_no_secret_got_out();
    }
}

#[test]
fn a_faulty_upstream_is_refused_with_its_line_and_without_its_password() {
    let place = Place::new();

    for (url, cause) in [
        ("${NOT_SET}", "the variable NOT_SET is not set"),
        ("https://ann:p%40ss-w0rd@proxy", "TLS to a proxy"),
    ] {
        let refusal = place.refusal(json!({"network": {"upstream": url}}));
        assert_has(&refusal, cause);
        assert_has(&refusal, "config.json, line 1");
        assert!(!refusal.contains("w0rd"), "{refusal}");
    }
}
