//! Each fault gets a clear answer, loses no journal record and leaves no process.

use crate::common::*;
use agent_socket::*;
use serde_json::{Value, json};
use std::io::{Read, Write};
use std::time::Duration;

fn assert_every_call_has_its_end(place: &Place) {
    let [mut calls, mut ends] = ["call", "end"].map(|kind| place.column(kind, "call"));
    calls.sort();
    ends.sort();
    assert_eq!(calls, ends);
}

/// Each reply is the command's own, or a refusal that says why.
fn crowd(server: &Agent, count: usize) {
    for call in (0..count)
        .map(|_| server.start_command("sleep 0.05; echo fine"))
        .collect::<Vec<_>>()
    {
        let result = reply(&call)["result"].take();
        assert!(
            result["stdout"] == "fine\n" || result["stderr"].as_str().unwrap().len() > 10,
            "{result}"
        );
    }
}

#[test]
fn descriptors_run_out_and_come_back() {
    let mut place = Place::new();
    place.wrapper = Some(r#"ulimit -n 48; exec "$@""#.into());
    let mut server = place.serve(json!({"journal": "journal"}));
    crowd(&server, 100);
    assert_eq!(
        (server.sh("echo fine"), server.stop()),
        ("fine\n".into(), Some(0))
    );
    assert_every_call_has_its_end(&place);
}

#[test]
fn threads_and_pids_run_out_and_come_back() {
    if !machine_has(
        "root, to be a user without other processes",
        is_root() && program("prlimit").is_some(),
    ) {
        return;
    }
    let mut place = Place::new();
    (place.user, place.wrapper) = (
        Some(USER + 1 + std::process::id() % 1000),
        Some(r#"exec prlimit --nproc=30 "$@""#.into()),
    );
    let client = "import json, socket, sys\ndef start():\n s = socket.socket(1); s.connect(sys.argv[1])\n \
        s.send(json.dumps(dict(jsonrpc=\"2.0\", id=1, method=\"sandbox/execute\", params=dict(command=\"sleep 0.05; echo fine\", cwd=\"/\"))).encode() + b\"\\n\"); return s\n\
        results = [json.load(s.makefile())[\"result\"] for s in [start() for _ in range(100)]]\n\
        assert all(r[\"stdout\"] == \"fine\\n\" or r[\"stderr\"] for r in results) and any(r[\"stderr\"] for r in results)\n\
        while json.load(start().makefile())[\"result\"][\"exitCode\"]: pass";
    let output = place.run(&[
        "run",
        "--quiet",
        "--config",
        &place.config(json!({"journal": "journal"})),
        "--",
        python(),
        "-c",
        client,
        "{socket}",
    ]);
    assert!(output.status.success(), "{}", stderr(&output));
    assert_every_call_has_its_end(&place);
}

#[test]
fn a_full_disk_aborts_the_run_before_a_call_goes_unrecorded() {
    if !machine_has(
        "user namespaces and unshare",
        works(Isolation::Full) && program("unshare").is_some(),
    ) {
        return;
    }
    let mut place = Place::new();
    place.wrapper = Some(
        r#"mkdir ../disk; exec unshare -Urm sh -c 'mount -t tmpfs -o size=32k none ../disk && exec "$@"' sh "$@""#
            .into(),
    );
    let mut server = place.serve(json!({"journal": "disk/journal"}));
    let refusal = std::iter::repeat_with(|| server.execute("echo >>ran", 60))
        .find_map(Result::err)
        .unwrap();
    assert!(
        refusal.code() == -32002
            && refusal
                .message()
                .contains("journal cannot be written: No space"),
        "{refusal}"
    );
    place.write(
        "journal",
        std::fs::read(format!(
            "/proc/{}/root{}",
            server.child.id(),
            place.path("disk/journal").display()
        ))
        .unwrap(),
    );
    assert_every_call_has_its_end(&place);
    assert_eq!(
        (place.records("call").len(), place.column("abort", "by")),
        (place.read("ws/ran").len(), vec!["journal".into()])
    );
    assert_eq!(server.stop(), Some(2));
}

#[test]
fn when_the_supervisor_or_the_warden_is_killed_or_stopped_nothing_is_left() {
    for tier in [Isolation::Full, Isolation::Landlock, Isolation::None]
        .into_iter()
        .filter(|&tier| machine_has("that tier", works(tier)))
    {
        for (depth, signal) in [(2, "KILL"), (2, "STOP"), (1, "KILL")] {
            let (place, mark) = (Place::new(), mark());
            let mut server = place.serve(json!({"isolation": tier, "journal": "journal"}));
            let scratch = std::path::PathBuf::from(server.sh("printf %s $TMPDIR"));
            let call = server.start_command(&format!("setsid sleep {mark} & sleep {mark}"));
            until("both sleep", || sleeping(&mark) == 2);
            kill(
                (0..depth).fold(server.child.id(), |pid, _| children(pid)[0]),
                signal,
            );
            assert_has(&reply(&call)["error"], "-32603");
            assert_has(
                server.execute("true", 60).unwrap_err(),
                "the sandbox has ended",
            );
            until("they are gone", || sleeping(&mark) == 0);
            server.stop();
            assert_eq!(place.column("end", "outcome"), ["ok", "broken", "broken"]);
            assert!(tier == Isolation::Full || !scratch.exists());
        }
    }
}

#[test]
fn a_stopped_warden_does_not_hold_up_shutdown() {
    let (place, mark) = (Place::new(), mark());
    let mut server = place.serve(json!({}));
    server.sh(&format!("sleep {mark} &"));
    kill(children(server.child.id())[0], "STOP");
    assert_eq!((server.stop(), sleeping(&mark)), (Some(0), 0));
}

#[test]
fn a_deleted_workspace_is_the_commands_failure_and_not_the_servers() {
    let place = Place::new();
    let server = place.embed(|host| host);
    std::fs::remove_dir(place.workspace()).unwrap();
    assert_has(server.fails("touch file"), "No such file");
    assert_eq!(
        (
            server.read("file"),
            &server
                .call("sandbox/execute", json!({"command": "echo hi", "cwd": "/"}))
                .unwrap()["stdout"]
        ),
        (None, &json!("hi\n"))
    );
    assert_every_call_has_its_end(&place);
}

#[test]
fn clients_that_say_nothing_drip_or_never_read_are_cut_off() {
    let place = Place::new();
    let server = place.embed(|host| {
        host.limits(
            Limits::default()
                .connections(8)
                .transfer_time(Duration::from_secs(1)),
        )
    });
    let file = place.write("ws/large", vec![0; 8 << 20]);
    let mut deaf = server.start(
        "sandbox/readFile",
        json!({"path": file, "maxBytes": 1 << 30}),
    );
    let mut dripping = server.send("{");
    let silent: Vec<_> = (0..12).map(|_| server.send("")).collect();
    until("the dripper is cut off", || {
        dripping.write_all(b" ").is_err()
    });
    silent
        .iter()
        .chain([&dripping])
        .for_each(|stream| assert_has(reply(stream), "no whole request line came within 1 s"));
    until("the deaf one is cut off", || deaf.write_all(b" ").is_err());
    assert!(
        std::io::copy(
            &mut Read::by_ref(&mut deaf).take(1 << 30),
            &mut std::io::sink()
        )
        .unwrap_or(0)
            < 8 << 20
    );
    assert_eq!(server.sh("echo fine"), "fine\n");
    assert_every_call_has_its_end(&place);
}

#[test]
fn endless_and_deeply_nested_lines_are_refused_in_bounded_memory() {
    let place = Place::new();
    let server = place.serve(json!({}));
    std::thread::scope(|scope| {
        for _ in 0..12 {
            scope.spawn(|| {
                let mut stream = server.send("");
                let _ = std::io::copy(&mut std::io::repeat(b' '), &mut stream);
                assert_has(reply(&stream), "longer than the limit of 16777216 bytes");
            });
        }
    });
    assert_has(
        reply(&server.send("[".repeat(1 << 20) + "\n")),
        "nested more than 128 deep",
    );
    assert_has(
        server.tool("a.b", Value::from(vec![0; 2_000_000])).unwrap(),
        "no tool named",
    );
    assert!(
        server.status("VmHWM") < 80 << 10,
        "{} KiB",
        server.status("VmHWM")
    );
}

#[test]
fn shutdown_racing_with_new_calls_leaves_each_call_whole() {
    for _ in 0..5 {
        let (place, mark) = (Place::new(), mark());
        let Embedded {
            server,
            agent,
            host,
        } = place.embed(|host| host);
        let (client, params) = (
            Client::new(&agent.socket),
            json!({"command": format!("sleep {mark} &"), "cwd": "/"}),
        );
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    let last =
                        std::iter::repeat_with(|| client.call("sandbox/execute", params.clone()))
                            .find(|answer| !matches!(answer, Ok(Ok(_))));
                    assert!(
                        last.unwrap()
                            .map_or(true, |answer| answer.unwrap_err().code() == -32002)
                    );
                });
            }
            until("calls are under way", || host.status().calls() > 20);
            assert_eq!(
                (server.shutdown(Duration::ZERO), sleeping(&mark)),
                (Ok(()), 0)
            );
        });
        assert_every_call_has_its_end(&place);
        assert_eq!(place.column("", "type").last().unwrap(), "stop");
    }
}
