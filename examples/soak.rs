//! 100,000 mixed calls from 128 clients, a quarter of them timing out or hanging up. Every reply is
//! checked, and descriptors, threads, processes and memory must end where they began.
//!
//! `cargo run --release --example soak [-- CALLS]`

#[path = "bench/probe.rs"]
mod probe;

use agent_socket::{Call, Client, Host, LocalSandbox, Program, Server, Tool};
use serde_json::{Value, json};
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const CLIENTS: usize = 128;
/// The allocator keeps a little for each thread that has been.
const SLACK_MIB: f64 = 4.0;

fn call(socket: &Path, number: usize) {
    let client = Client::new(socket).timeout(Duration::from_secs(120));
    let execute = |command: &str, timeout: f64| {
        client
            .call(
                "sandbox/execute",
                json!({"command": command, "cwd": "/", "timeout": timeout}),
            )
            .unwrap()
    };
    let tool = |name: &str| {
        client
            .call("tools/call", json!({"name": name, "input": {"n": number}}))
            .unwrap()
            .unwrap()["output"]["n"]
            .take()
    };
    match number % 16 {
        0 | 1 => assert_eq!(
            execute(
                "setsid sleep 600 & sleep 600",
                (number % 200) as f64 / 1000.0
            )
            .unwrap_err()
            .code(),
            -32001
        ),
        2 | 3 => {
            let request = json!({"jsonrpc": "2.0", "id": 1, "method": "sandbox/execute", "params": {"command": "(sleep 600 &); sleep 600", "cwd": "/"}});
            let mut stream = UnixStream::connect(socket).unwrap();
            stream.write_all(format!("{request}\n").as_bytes()).unwrap();
            std::thread::sleep(Duration::from_millis(number as u64 % 200));
        }
        4..=6 => assert_eq!(
            client
                .call("sandbox/readFile", json!({"path": "file", "maxBytes": 3}))
                .unwrap()
                .unwrap()["contentBase64"],
            "YWJj"
        ),
        7..=9 => assert_eq!(tool("t.closure"), number),
        10 => assert_eq!(tool("t.command"), number),
        11 => assert_eq!(
            execute("yes | head -c 100000", 100.0).unwrap()["stdout"],
            "y\n".repeat(50_000)
        ),
        _ => {
            let expected =
                json!({"exitCode": number % 100, "stdout": format!("{number}\n"), "stderr": "e\n"});
            assert_eq!(
                execute(
                    &format!("echo {number}; echo e >&2; exit {}", number % 100),
                    100.0
                )
                .unwrap(),
                expected
            );
        }
    }
}

/// The host has a process of its own, so that the clients are not counted with it.
fn serve(folder: &Path) {
    let sandbox = LocalSandbox::builder(folder).start().unwrap();
    let host = Host::builder()
        .sandbox(sandbox)
        .journal(folder.join("journal"));
    let host = host
        .tool(Tool::new("t", "closure", |input: Value, _: &Call| {
            Ok(input)
        }))
        .tool(Tool::command("t", "command", Program::new("cat")));
    let _server = Server::bind(&host.build().unwrap(), folder.join("socket")).unwrap();
    let _ = std::io::stdin().read_line(&mut String::new());
}

fn main() {
    let calls = match &std::env::args().collect::<Vec<_>>()[1..] {
        [flag, folder] if flag == "--host" => return serve(folder.as_ref()),
        given => given
            .first()
            .map_or(100_000, |calls| calls.parse().unwrap()),
    };
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    std::fs::write(folder.path().join("file"), "abcdef").unwrap();
    let mut host = Command::new(std::env::current_exe().unwrap())
        .arg("--host")
        .arg(folder.path())
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let (socket, pid) = (folder.path().join("socket"), host.id());
    while !socket.exists() {
        assert!(host.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    let round = |calls: usize| {
        let (start, socket) = (Instant::now(), &socket);
        std::thread::scope(|scope| {
            (0..CLIENTS).for_each(|first| {
                _ = scope.spawn(move || {
                    (first..calls)
                        .step_by(CLIENTS)
                        .for_each(|n| call(socket, n / CLIENTS + n))
                })
            })
        });
        let took = start.elapsed();
        // Idle workers leave after a second.
        std::thread::sleep(Duration::from_secs(3));
        let family = probe::family(pid);
        let counts = (
            family
                .iter()
                .map(|&pid| probe::descriptors(pid))
                .sum::<usize>(),
            probe::tasks(pid).len(),
            family.len(),
        );
        let mib = probe::resident_mib(pid);
        println!(
            "after {calls} calls in {took:.0?}: descriptors, threads and processes {counts:?}, {mib:.1} MiB"
        );
        (counts, mib)
    };
    let (before, after) = (round(2048), round(calls));
    drop(host.stdin.take());
    assert!(
        host.wait().unwrap().success() && before.0 == after.0 && after.1 < before.1 + SLACK_MIB
    );
    let journal = std::fs::read_to_string(folder.path().join("journal")).unwrap();
    assert_eq!(
        ["call", "end"].map(|kind| journal.matches(&format!("\"type\":\"{kind}\"")).count()),
        [2048 + calls; 2]
    );
    println!("every reply was right, and every call is in the journal");
}
