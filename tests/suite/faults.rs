//! Each fault gets a clear answer, loses no journal record and leaves no process.

use crate::common::*;
use agent_socket::{Client, Isolation, Limits, RpcError};
use serde_json::{Value, json};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;
use std::{process, thread};

const ABORTED: i64 = -32002;
const INTERNAL_ERROR: i64 = -32603;

#[track_caller]
fn assert_every_call_has_its_end(place: &Place) {
    let mut calls = place.column("call", "call");
    let mut ends = place.column("end", "call");
    calls.sort();
    ends.sort();

    assert!(!calls.is_empty(), "the journal holds no call");
    assert_eq!(calls, ends);
}

fn warden_of(server: &Served) -> u32 {
    only_child(server.child.id())
}

fn supervisor_of(server: &Served) -> u32 {
    only_child(warden_of(server))
}

#[test]
fn descriptors_run_out_and_come_back() {
    let mut place = Place::new();
    place.wrapper = Some(r#"ulimit -n 48; exec "$@""#.into());
    let mut server = place.serve(json!({"journal": "journal"}));

    // While the lock is held, a command that starts keeps its descriptors and cannot end.
    let lock = File::open(place.write("ws/lock", "")).unwrap();
    lock.lock().unwrap();
    let mut calls = Vec::new();
    for _ in 0..100 {
        calls.push(server.start_command("flock --shared lock echo fine"));
    }
    until("a call is refused", || !place.records("end").is_empty());
    lock.unlock().unwrap();

    let mut refused = 0;
    for call in &calls {
        let result = &reply(call)["result"];
        if result["exitCode"] == 0 {
            assert_eq!(result["stdout"], "fine\n");
        } else {
            // The words depend on the step at which they ran out.
            let complaint = result["stderr"].as_str().unwrap();
            let says_why = complaint.contains("descriptors have run out")
                || complaint.contains("Too many open files");
            assert!(says_why, "{result}");
            assert_has(complaint, "denied: no room to");
            refused += 1;
        }
    }
    assert_ne!(refused, 0);

    assert_eq!(server.sh("echo fine"), "fine\n");
    assert_eq!(server.stop(), Some(0));
    assert_every_call_has_its_end(&place);
}

/// Makes 100 calls at once, and then one alone. Prints their results, as a JSON array.
const CROWD_THEN_ONE: &str = r#"
import json, socket, sys

def start(command):
    params = {"command": command, "cwd": "/"}
    request = {"jsonrpc": "2.0", "id": 1, "method": "sandbox/execute", "params": params}
    stream = socket.socket(socket.AF_UNIX)
    stream.connect(sys.argv[1])
    stream.send(json.dumps(request).encode() + b"\n")
    return stream

def result_of(stream):
    return json.load(stream.makefile())["result"]

crowd = [start("sleep 0.05 && echo fine") for _ in range(100)]
results = [result_of(stream) for stream in crowd]

# The crowd's threads take a moment to end.
for _ in range(10_000):
    last = result_of(start("echo fine"))
    if last["exitCode"] == 0:
        break
print(json.dumps(results + [last]))
"#;

#[test]
fn threads_and_pids_run_out_and_come_back() {
    let can_run = is_root() && program("prlimit").is_some();
    if !machine_has("root, to be a user without other processes", can_run) {
        return;
    }

    let mut place = Place::new();
    place.user = Some(USER + 1 + process::id() % 1000);
    place.wrapper = Some(r#"exec prlimit --nproc=30 "$@""#.into());
    let config = place.config(json!({"journal": "journal"}));

    // The server admits only its own user, so it starts the client itself.
    let mut run = place.command(&["run", "--quiet", "--config", &config, "--"]);
    run.args([python(), "-c", CROWD_THEN_ONE, "{socket}"]);
    let mut results: Vec<Value> = serde_json::from_str(&stdout_of(&mut run)).unwrap();

    let last = results.pop().unwrap();
    assert_eq!(last["stdout"], "fine\n", "{last}");

    results.retain(|result| result["stdout"] != "fine\n");
    assert!(!results.is_empty(), "nothing ran out");
    for result in results {
        // Either the host or the command's own shell could not fork.
        let complaint = result["stderr"].as_str().unwrap();
        let says_why =
            complaint.contains("Resource temporarily unavailable") || complaint.contains("fork");
        assert!(says_why, "{result}");
    }
    assert_every_call_has_its_end(&place);
}

/// Gives the run a tiny disk of its own, at `disk` in the place.
const WITH_TINY_DISK: &str = r#"
mkdir ../disk
exec unshare -Urm sh -c 'mount -t tmpfs -o size=32k none ../disk && exec "$@"' sh "$@"
"#;

/// Repeats a command that adds one byte to the file `ran`, until the server refuses it.
fn run_until_refused(server: &Served) -> RpcError {
    for _ in 0..1000 {
        if let Err(refusal) = server.execute("echo >>ran", 60) {
            return refusal;
        }
    }
    panic!("the disk never filled");
}

#[test]
fn a_full_disk_aborts_the_run_before_a_call_goes_unrecorded() {
    let can_run = works(Isolation::Full) && program("unshare").is_some();
    if !machine_has("user namespaces and unshare", can_run) {
        return;
    }

    for tier in available(&EVERY_TIER) {
        let mut place = Place::new();
        place.wrapper = Some(WITH_TINY_DISK.into());
        let mut server = place.serve(json!({"isolation": tier, "journal": "disk/journal"}));

        let refusal = run_until_refused(&server);
        assert_eq!(refusal.code(), ABORTED);
        assert_has(refusal.message(), "journal cannot be written: No space");

        // The disk is mounted only in the server's namespace.
        let servers_root = format!("/proc/{}/root", server.child.id());
        let journal = format!("{servers_root}{}", place.path("disk/journal").display());
        place.write("journal", fs::read(journal).unwrap());

        assert_every_call_has_its_end(&place);
        assert_eq!(place.records("call").len(), place.read("ws/ran").len());
        assert_eq!(place.column("abort", "by"), ["journal"]);
        place.assert_verifies("journal", None);
        assert_eq!(server.stop(), Some(2));
    }
}

#[test]
fn when_the_supervisor_is_killed_nothing_is_left() {
    assert_nothing_is_left_after(|server| kill(supervisor_of(server), "KILL"));
}

#[test]
fn a_run_goes_on_after_its_processes_are_stopped_and_continued_in_any_order() {
    const ORDERS: [[usize; 3]; 6] = [
        [0, 1, 2],
        [0, 2, 1],
        [1, 0, 2],
        [1, 2, 0],
        [2, 0, 1],
        [2, 1, 0],
    ];

    for tier in available(&EVERY_TIER) {
        let place = Place::new();
        let server = place.serve(json!({"isolation": tier}));
        let ours = [
            server.child.id(),
            warden_of(&server),
            supervisor_of(&server),
        ];
        let call = server.start_command("mkfifo fifo; cat fifo");
        until("the call runs", || place.path("ws/fifo").exists());

        for stops in ORDERS {
            for continues in ORDERS {
                let jobs = children(ours[2]);
                let mut line = String::new();
                for (signal, order) in [("STOP", stops), ("CONT", continues)] {
                    for pid in order.map(|index| ours[index]) {
                        line += &format!("kill -{signal} {pid}\n");
                    }
                    for job in &jobs {
                        // One of a finished call may have gone since.
                        line += &format!("kill -{signal} {job} || true\n");
                    }
                }
                place.outside(&line);
                assert_eq!(server.sh("echo on"), "on\n");
            }
        }

        server.sh("echo done >fifo");
        assert_eq!(reply(&call)["result"]["stdout"], "done\n");
    }
}

#[test]
fn a_command_that_stops_the_supervisor_does_not_outlive_its_timeout() {
    const TIMED_OUT: i64 = -32001;

    for tier in available(&EVERY_TIER) {
        let place = Place::new();
        let server = place.serve(json!({"isolation": tier}));
        let mark = mark();

        let once = format!("kill -STOP $PPID; setsid sleep {mark} & sleep {mark}");
        assert_eq!(server.execute(&once, 0.3).unwrap_err().code(), TIMED_OUT);
        assert_eq!(sleeping(&mark), 0);
        assert_eq!(server.sh("echo on"), "on\n");

        // This one may cost the sandbox its life.
        let for_ever = format!("setsid sleep {mark} & while kill -STOP $PPID; do :; done");
        let code = server.execute(&for_ever, 0.3).unwrap_err().code();
        assert!([TIMED_OUT, INTERNAL_ERROR].contains(&code), "{code}");
        assert_eq!(sleeping(&mark), 0);
    }
}

#[test]
fn when_the_warden_is_killed_nothing_is_left() {
    assert_nothing_is_left_after(|server| kill(warden_of(server), "KILL"));
}

fn assert_nothing_is_left_after(fault: impl Fn(&Served)) {
    for tier in available(&EVERY_TIER) {
        let place = Place::new();
        let mut server = place.serve(json!({"isolation": tier, "journal": "journal"}));
        let temporary = PathBuf::from(server.sh("printf %s $TMPDIR"));
        assert!(temporary.exists());

        let mark = mark();
        let call = server.start_command(&format!("setsid sleep {mark} & sleep {mark}"));
        until("both sleep", || sleeping(&mark) == 2);

        fault(&server);
        assert_eq!(reply(&call)["error"]["code"], INTERNAL_ERROR);
        let later = server.execute("true", 60).unwrap_err();
        assert_eq!(later.code(), INTERNAL_ERROR);
        assert_has(later, "the sandbox has ended");
        until("both are gone", || sleeping(&mark) == 0);

        server.stop();
        assert_eq!(place.column("end", "outcome"), ["ok", "broken", "broken"]);
        // Under full isolation it is the sandbox's own /tmp, and never on the host's disk.
        if tier != Isolation::Full {
            assert!(!temporary.exists(), "{tier:?}: {temporary:?} is left");
        }
    }
}

#[test]
fn a_stopped_warden_does_not_hold_up_shutdown() {
    let place = Place::new();
    let mut server = place.serve(json!({}));
    let mark = mark();
    server.sh(&format!("sleep {mark} &"));
    until("it sleeps", || sleeping(&mark) == 1);

    let warden = warden_of(&server);
    kill(warden, "STOP");

    // This takes the five seconds that the host gives a warden to answer.
    assert_eq!(server.stop(), Some(0));
    assert_eq!(sleeping(&mark), 0);
    assert!(!is_alive(warden));
}

#[test]
fn a_deleted_workspace_is_the_commands_failure_and_not_the_servers() {
    let place = Place::new();
    let server = place.embed(|host| host);
    server.sh("touch file");
    assert_eq!(server.read("file"), Some(Vec::new()));

    fs::remove_dir_all(place.workspace()).unwrap();
    assert_has(server.fails("touch file"), "No such file");
    assert_eq!(server.read("file"), None);

    let elsewhere = json!({"command": "echo hi", "cwd": "/"});
    let result = server.call("sandbox/execute", elsewhere).unwrap();
    assert_eq!(result["stdout"], "hi\n");
    assert_every_call_has_its_end(&place);
}

/// A write fails once the server has closed its end.
fn is_cut_off(mut stream: &UnixStream) -> bool {
    stream.write_all(b" ").is_err()
}

#[test]
fn clients_that_say_nothing_drip_or_never_read_are_cut_off() {
    const FILE_BYTES: usize = 8 << 20;
    let place = Place::new();
    let file = place.write("ws/large", vec![0; FILE_BYTES]);
    let limits = Limits::default()
        .connections(8)
        .transfer_time(Duration::from_secs(1));
    let server = place.embed(|host| host.limits(limits));

    // There are more of them than connections, so some must wait for the others to be cut off.
    let read_all = json!({"path": file, "maxBytes": FILE_BYTES});
    let mut deaf = server.start("sandbox/readFile", read_all);
    let dripping = server.send("{");
    let silent: Vec<_> = (0..12).map(|_| server.send("")).collect();

    // Each look sends another drip, which must not buy more time.
    until("the dripping one is cut off", || is_cut_off(&dripping));
    for stream in silent.iter().chain([&dripping]) {
        assert_has(reply(stream), "no whole request line came within 1 s");
    }

    until("the deaf one is cut off", || is_cut_off(&deaf));
    let mut received = Vec::new();
    if let Err(error) = deaf.read_to_end(&mut received) {
        // The server closed its end with our probes unread.
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
    assert!((1..FILE_BYTES).contains(&received.len()));

    assert_eq!(server.sh("echo fine"), "fine\n");
    assert_every_call_has_its_end(&place);
}

fn send_an_endless_line(server: &Agent) -> Value {
    let mut stream = server.send("");
    // This ends when the server hangs up.
    io::copy(&mut io::repeat(b' '), &mut stream).unwrap_err();
    reply(&stream)
}

#[test]
fn endless_and_deeply_nested_lines_are_refused_in_bounded_memory() {
    let place = Place::new();
    let server = place.serve(json!({}));

    // If the server held them all at once, they would take 192 MiB.
    thread::scope(|scope| {
        for _ in 0..12 {
            scope.spawn(|| {
                let refusal = send_an_endless_line(&server);
                assert_has(refusal, "longer than the limit of 16777216 bytes");
            });
        }
    });

    let nested = server.send("[".repeat(1 << 20) + "\n");
    assert_has(reply(&nested), "nested more than 128 deep");

    // A long line within the limit is served. Parsed into a tree, this one would take 64 MiB.
    let zeros = format!("[{}0]", "0,".repeat(2_000_000));
    let params = format!(r#"{{"callbackId":"c","toolCallId":"t","name":"a.b","input":{zeros}}}"#);
    let request = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#);
    let wide = server.send(request + "\n");
    assert_has(&reply(&wide)["result"], "no tool named");

    let peak_kib = server.status("VmHWM");
    assert!(peak_kib < 80 << 10, "{peak_kib} KiB");
}

/// Calls until the server is gone or says that the run is over.
fn start_daemons_until_shutdown(client: &Client, mark: &str) {
    let params = json!({"command": format!("sleep {mark} &"), "cwd": "/"});
    while let Ok(answer) = client.call("sandbox/execute", params.clone()) {
        if let Err(refusal) = answer {
            assert_eq!(refusal.code(), ABORTED, "{refusal}");
            return;
        }
    }
}

#[test]
fn shutdown_racing_with_new_calls_leaves_each_call_whole() {
    for _ in 0..5 {
        let place = Place::new();
        let Embedded {
            host,
            server,
            agent,
        } = place.embed(|host| host);
        let client = Client::new(&agent.socket);
        let mark = mark();

        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| start_daemons_until_shutdown(&client, &mark));
            }
            until("calls are under way", || host.status().calls() > 20);
            until("a daemon sleeps", || sleeping(&mark) > 0);

            assert_eq!(server.shutdown(Duration::ZERO), Ok(()));
            assert_eq!(sleeping(&mark), 0);
        });

        assert_every_call_has_its_end(&place);
        assert_eq!(place.column("", "type").last().unwrap(), "stop");
    }
}
