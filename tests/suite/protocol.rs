//! The wire, the reply table, the lanes and the socket's file.

use crate::common::*;
use agent_socket::*;
use proptest::prelude::*;
use serde_json::{Value, json};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Barrier};
use std::time::Duration;

fn echo() -> Tool {
    Tool::new("", "echo", |input: Value, _: &Call| Ok(input))
}

fn hello(agent: &Agent, version: i64) -> Answer {
    agent.call(
        "agent/initialize",
        json!({"protocolVersion": version, "vibeVersion": "3.0.3", "more": true}),
    )
}

#[test]
fn the_handshake_offers_a_sandbox_tools_or_both() {
    let place = Place::new();
    let both = place.embed(|host| {
        host.tool(echo())
            .instructions("Be brief.")
            .limits(Limits::default().tool_time(Duration::from_millis(1500)))
    });
    let tool = json!({"namespace": "client", "name": "echo", "description": "", "inputSchema": {"type": "object"}, "modelAccess": "programmatic"});
    let expected = json!({"protocolVersion": 2, "workspace": place.workspace(), "python": python(), "tools": [tool], "toolTimeoutSeconds": 1.5, "instructions": "Be brief."});
    assert_eq!(hello(&both, 2), Ok(expected));
    let refusal = hello(&both, 3).unwrap_err();
    assert_eq!(
        (refusal.code(), refusal.message()),
        (
            -32602,
            "protocol version 3 is not supported; this server speaks version 2"
        )
    );

    assert_eq!(
        hello(&Place::new().embed(|host| host), 2).unwrap()["tools"],
        json!([])
    );
    let tools_only = Place::new().embed_only(Host::builder().tool(echo()));
    let offer = hello(&tools_only, 2).unwrap();
    assert!(offer["workspace"].is_null() && offer["python"].is_null());
    assert_eq!(tools_only.execute("true", 5).unwrap_err().code(), -32601);
}

#[test]
fn a_malformed_request_gets_its_code_and_its_cause() {
    let server = Place::new().embed(|host| host);
    let execute = |params: &str| {
        format!(r#"{{"jsonrpc":"2.0","id":"a","method":"sandbox/execute","params":{params}}}"#)
    };
    for (line, code, id, cause) in [
        ("{nope".into(), -32700, json!(null), "not JSON"),
        ("[]".into(), -32600, json!(null), "one JSON object"),
        (
            r#"{"id":7,"method":"x"}"#.into(),
            -32600,
            json!(7),
            "jsonrpc",
        ),
        (
            r#"{"jsonrpc":"2.0","id":7,"method":3}"#.into(),
            -32600,
            json!(7),
            "method",
        ),
        (
            r#"{"jsonrpc":"2.0","id":{},"method":"x"}"#.into(),
            -32600,
            json!(null),
            "id",
        ),
        (
            r#"{"jsonrpc":"2.0","id":1.5,"method":"sandbox/dance"}"#.into(),
            -32601,
            json!(1.5),
            "sandbox/dance",
        ),
        (execute(r#"{"cwd":"/"}"#), -32602, json!("a"), "command"),
        (execute(r#"["true","/",1]"#), -32602, json!("a"), "object"),
        (
            execute(r#"{"command":"true","cwd":"/","timeout":-1}"#),
            -32602,
            json!("a"),
            "negative",
        ),
    ] {
        let reply = reply(&server.send(format!("{line}\n")));
        assert_eq!(
            (&reply["error"]["code"], &reply["id"]),
            (&json!(code), &id),
            "{line}"
        );
        assert_has(&reply["error"]["message"], cause);
    }
}

#[test]
fn any_request_line_gets_one_reply_under_its_id() {
    let server = Place::new().embed_only(Host::builder().tool(echo()));
    let sound = br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"client.echo","input":{"a":["\u00e9",1e3]}}}"#;
    let config = ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(2),
        failure_persistence: None,
        ..Default::default()
    };
    proptest!(config, |(changes in prop::collection::vec((23..sound.len(), 11..=255u8), 0..3))| {
        let mut line = sound.to_vec();
        changes.iter().for_each(|&(at, byte)| line[at] = byte);
        let reply = reply(&server.send([&line[..], b"\n"].concat()));
        let parsed = serde_json::from_slice::<Value>(&line);
        prop_assert!(reply.get("result").is_some() != reply.get("error").is_some());
        prop_assert!(parsed.iter().all(|request| reply["id"] == request["id"] || reply["error"]["code"] == -32600));
    });
}

#[test]
fn a_hang_up_cancels_and_a_half_close_does_not() {
    let (place, mark) = (Place::new(), mark());
    let server = place.embed(|host| host);
    let stream = server.start_command(&format!("setsid sleep {mark} & sleep {mark}"));
    until("both sleep", || sleeping(&mark) == 2);
    drop(stream);
    until("the call is cancelled", || {
        place.column("end", "outcome") == ["cancelled"]
    });
    assert_eq!(sleeping(&mark), 0);

    let stream = server.start_command("until [ -e go ]; do sleep 0.02; done; echo done");
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    until("it runs", || server.host.status().running() == 1);
    place.write("ws/go", "");
    assert_eq!(reply(&stream)["result"]["stdout"], "done\n");
}

#[test]
fn calls_past_a_full_lane_wait_while_a_file_is_read_at_once() {
    let place = Place::new();
    let server = place.embed(|host| host);
    place.outside("mkfifo gate; echo hi >file");
    let gate = std::fs::File::options()
        .read(true)
        .write(true)
        .open(place.path("ws/gate"))
        .unwrap();
    let calls: Vec<_> = (0..128)
        .map(|n| server.start_command(&format!("head -c 1 gate >/dev/null; echo {n}")))
        .collect();
    until("the lane is full", || {
        (
            server.host.status().running(),
            server.host.status().queued(),
        ) == (32, 96)
    });
    assert_eq!(server.read("file").unwrap(), b"hi\n");

    // Time in the queue counts, and a call that timed out there never starts.
    assert_eq!(
        server.execute("touch late", 0.05).unwrap_err().code(),
        -32001
    );
    (&gate).write_all(&[0; 128]).unwrap();
    calls
        .iter()
        .enumerate()
        .for_each(|(n, call)| assert_eq!(reply(call)["result"]["stdout"], format!("{n}\n")));
    server.sh("test ! -e late");
}

#[test]
fn with_no_room_to_wait_a_call_is_refused_and_short_calls_go_on() {
    let place = Place::new();
    let server = place.embed(|host| host.limits(Limits::default().long_workers(1).connections(8)));
    let _held: Vec<_> = (0..7).map(|_| server.start_command("sleep 600")).collect();
    until("all seven wait", || {
        server.host.status().queued() == 6 && server.host.status().running() == 1
    });
    assert_has(server.fails("true"), "no room to wait");
    assert_eq!(server.read(place.write("ws/file", "hi")).unwrap(), b"hi");
}

#[test]
fn our_own_shorter_limit_is_named_and_the_clients_is_not() {
    let server = Place::new()
        .embed(|host| host.limits(Limits::default().command_time(Duration::from_millis(250))));
    for (timeout, named) in [
        (json!(60), json!(0.25)),
        (json!(null), json!(0.25)),
        (json!(1e300), json!(0.25)),
        (json!(0.1), json!(null)),
        (json!(0), json!(null)),
    ] {
        let error = server
            .call(
                "sandbox/execute",
                json!({"command": "sleep 60", "cwd": "/", "timeout": timeout}),
            )
            .unwrap_err();
        assert_eq!(
            (error.code(), &error.data()["timeoutSeconds"]),
            (-32001, &named),
            "{timeout}"
        );
    }
}

#[test]
fn a_denial_is_a_result_for_each_method() {
    let place = Place::new();
    let server = place.embed(|host| host.tool(echo()).policy(|_| Decision::deny("Not today.")));
    let result = server.execute("touch ran", 60).unwrap();
    assert_eq!(
        result,
        json!({"exitCode": 1, "stdout": "", "stderr": "agent-socket: denied: Not today.\n"})
    );
    assert_eq!(server.read(place.write("ws/file", "hi")), None);
    assert_eq!(
        server.tool("client.echo", json!({})).unwrap()["error"]["message"],
        "denied: Not today."
    );
    assert!(!place.path("ws/ran").exists());
}

#[test]
fn an_abort_answers_the_running_call_and_every_later_request() {
    let (place, mark) = (Place::new(), mark());
    let server = place.embed(|host| host.tool(echo()));
    server.sh(&format!("sleep {mark} &"));
    let running = server.start_command(&format!("sleep {mark}"));
    until("both sleep", || sleeping(&mark) == 2);
    server.host.abort("enough");
    server.host.abort("again");
    assert_eq!(
        reply(&running)["error"],
        json!({"code": -32002, "message": "enough"})
    );
    let read = server.call("sandbox/readFile", json!({"path": "/x", "maxBytes": 1}));
    for answer in [
        hello(&server, 2),
        server.execute("true", 5),
        read,
        server.tool("client.echo", json!({})),
    ] {
        assert_eq!(
            answer.map_err(|error| error.to_string()),
            Err("enough (-32002)".into())
        );
    }
    until("the background job is gone too", || sleeping(&mark) == 0);
}

/// A back end that is broken, or else never answers until the test lets it.
struct Faulty(Option<Arc<Barrier>>);

impl Sandbox for Faulty {
    fn workspace(&self) -> &Path {
        Path::new("/w")
    }
    fn execute(
        &self,
        _: &str,
        _: &Path,
        _: &Call,
        _: &mut dyn Write,
        _: &mut dyn Write,
    ) -> Result<i32, Error> {
        Err(Error::new(ErrorKind::Sandbox, "the machine fell over"))
    }
    fn read_file(&self, _: &Path, _: u64, _: &Call) -> Result<FileContent, Error> {
        self.0.as_ref().map(|gate| gate.wait());
        Err(Error::new(ErrorKind::Sandbox, "the machine fell over"))
    }
}

#[test]
fn a_broken_sandbox_is_an_internal_error_and_a_stuck_read_times_out() {
    let read = |server: &Agent| {
        server
            .call("sandbox/readFile", json!({"path": "/x", "maxBytes": 1}))
            .unwrap_err()
    };
    let broken = Place::new().embed_only(Host::builder().sandbox(Faulty(None)));
    for error in [broken.execute("true", 5).unwrap_err(), read(&broken)] {
        assert_eq!(error.to_string(), "the machine fell over (-32603)");
    }
    let gate = Arc::new(Barrier::new(2));
    let stuck = Place::new().embed_only(
        Host::builder()
            .sandbox(Faulty(Some(gate.clone())))
            .limits(Limits::default().command_time(Duration::from_secs(1))),
    );
    assert_eq!(read(&stuck).code(), -32001);
    std::thread::spawn(move || gate.wait());
}

#[test]
fn the_socket_is_private_and_only_its_own_dead_one_is_replaced() {
    let place = Place::new();
    let bind = |path: &Path| Server::bind(&Host::builder().tool(echo()).build().unwrap(), path);
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let path = place.path("new/deep/socket");
    let server = bind(&path).unwrap();
    assert_eq!((mode(&path), mode(path.parent().unwrap())), (0o600, 0o700));
    assert_has(bind(&path).unwrap_err(), "another server is listening");
    assert!(UnixStream::connect(&path).is_ok());
    drop(server);
    assert_eq!(
        std::fs::read_dir(path.parent().unwrap()).unwrap().count(),
        0
    );

    drop(UnixListener::bind(&path).unwrap());
    until("no other test's fork holds it", || {
        UnixStream::connect(&path).is_err()
    });
    let server = bind(&path).unwrap();
    std::fs::remove_file(&path).unwrap();
    std::fs::write(&path, "mine").unwrap();
    drop(server);
    symlink("nowhere", place.path("link")).unwrap();
    for taken in [&path, &place.path("link"), &place.workspace()] {
        assert_has(bind(taken).unwrap_err(), "not a socket");
    }
    assert_eq!(place.read("new/deep/socket"), "mine");
    assert_has(
        bind(Path::new(&format!("/tmp/{}", "x".repeat(126)))).unwrap_err(),
        "131 bytes and Linux allows 107",
    );
}

#[test]
fn another_user_is_turned_away() {
    if machine_has("root, to be another user", is_root()) {
        let mut place = Place::new();
        let server = place.serve(json!({}));
        place.outside("chmod 777 .. ../run/socket; chmod 755 ../run");
        place.user = Some(USER);
        let output = place.run(&[
            "call",
            "--socket",
            server.socket.to_str().unwrap(),
            "agent/initialize",
        ]);
        assert_has(stderr(&output), "serves only its owner");
    }
}

#[test]
fn shutdown_gives_running_calls_their_grace() {
    let place = Place::new();
    let Embedded {
        host,
        server,
        agent,
    } = place.embed(|host| host);
    let running = agent.start_command("until [ -e go ]; do sleep 0.02; done; echo done");
    until("it runs", || host.status().running() == 1);
    let shutdown = std::thread::spawn(|| server.shutdown(LONG));
    until("new work is refused", || {
        agent.execute("true", 60).unwrap()["exitCode"] == 1
    });
    place.write("ws/go", "");
    assert_eq!(reply(&running)["result"]["stdout"], "done\n");
    assert_eq!(shutdown.join().unwrap(), Ok(()));
    assert!(!agent.socket.parent().unwrap().exists());
}
