//! 100,000 mixed calls from 128 clients, a quarter of them timing out or hanging up. Every reply is
//! checked, and descriptors, threads, processes and memory must end where they began.
//!
//! `cargo run --release --example soak [-- CALLS]`

#[path = "bench/probe.rs"]
mod probe;

use agent_socket::{Call, Client, Host, LocalSandbox, Program, RpcError, Server, Tool};
use serde_json::{Value, json};
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

const CLIENTS: usize = 128;
const DEFAULT_CALLS: usize = 100_000;
/// Made before the first count, so that what is set up on first use is not taken for a leak.
const WARM_UP_CALLS: usize = 2048;
/// Idle workers leave after a second.
const SETTLING_TIME: Duration = Duration::from_secs(3);
/// The allocator keeps a little for each thread that has been.
const SLACK_MIB: f64 = 4.0;
/// For commands that are meant to finish.
const AMPLE_TIME: Duration = Duration::from_secs(100);
const TIMED_OUT: i64 = -32001;

/// One call. Its number decides its kind, its timing and the reply that it must get.
struct Trial<'a> {
    socket: &'a Path,
    number: usize,
}

impl Trial<'_> {
    fn run(&self) {
        match self.number % 16 {
            0 | 1 => self.time_out(),
            2 | 3 => self.hang_up(),
            4..=6 => self.read_a_file(),
            7..=9 => self.call_a_tool("t.closure"),
            10 => self.call_a_tool("t.command"),
            11 => self.print_much(),
            _ => self.print_and_exit(),
        }
    }

    fn call(&self, method: &str, params: Value) -> Result<Value, RpcError> {
        let client = Client::new(self.socket).timeout(Duration::from_secs(120));
        client.call(method, params).unwrap()
    }

    fn execute(&self, command: &str, timeout: Duration) -> Result<Value, RpcError> {
        let params = json!({"command": command, "cwd": "/", "timeout": timeout.as_secs_f64()});
        self.call("sandbox/execute", params)
    }

    /// It varies, so that calls are cut off at every stage: queued, starting and running.
    fn time_until_cut_off(&self) -> Duration {
        Duration::from_millis(self.number as u64 % 200)
    }

    fn time_out(&self) {
        let answer = self.execute("setsid sleep 600 & sleep 600", self.time_until_cut_off());
        assert_eq!(answer.unwrap_err().code(), TIMED_OUT);
    }

    fn hang_up(&self) {
        let request = json!({
            "jsonrpc": "2.0",
            "id": 1,
            "method": "sandbox/execute",
            "params": {"command": "(sleep 600 &); sleep 600", "cwd": "/"},
        });
        let mut stream = UnixStream::connect(self.socket).unwrap();
        stream.write_all(format!("{request}\n").as_bytes()).unwrap();

        thread::sleep(self.time_until_cut_off());
    }

    fn read_a_file(&self) {
        const ABC_IN_BASE64: &str = "YWJj";
        let answer = self.call("sandbox/readFile", json!({"path": "file", "maxBytes": 3}));
        assert_eq!(answer.unwrap()["contentBase64"], ABC_IN_BASE64);
    }

    fn call_a_tool(&self, name: &str) {
        let params = json!({"name": name, "input": {"n": self.number}});
        let result = self.call("tools/call", params).unwrap();
        assert_eq!(result["output"]["n"], self.number);
    }

    fn print_much(&self) {
        let result = self.execute("yes | head -c 100000", AMPLE_TIME).unwrap();
        assert_eq!(result["stdout"], "y\n".repeat(50_000));
    }

    fn print_and_exit(&self) {
        let number = self.number;
        let exit_code = number % 100;
        let command = format!("echo {number}; echo e >&2; exit {exit_code}");

        let result = self.execute(&command, AMPLE_TIME).unwrap();

        let stdout = format!("{number}\n");
        let expected = json!({"exitCode": exit_code, "stdout": stdout, "stderr": "e\n"});
        assert_eq!(result, expected);
    }
}

/// What the host holds, together with all its processes.
struct Footprint {
    descriptors: usize,
    /// Of the host's own process.
    threads: usize,
    processes: usize,
    resident_mib: f64,
}

impl Footprint {
    fn of(pid: u32) -> Self {
        let family = probe::family(pid);
        Self {
            descriptors: family.iter().copied().map(probe::descriptors).sum(),
            threads: probe::threads(pid).len(),
            processes: family.len(),
            resident_mib: probe::resident_mib(pid),
        }
    }
}

fn make_calls(socket: &Path, calls: usize) {
    thread::scope(|scope| {
        for client in 0..CLIENTS {
            scope.spawn(move || {
                for index in (client..calls).step_by(CLIENTS) {
                    // With the index alone, a client would make only one kind of call.
                    let number = index + index / CLIENTS;
                    Trial { socket, number }.run();
                }
            });
        }
    });
}

/// Makes the calls, lets the host settle, and prints what it then holds.
fn round(host: &Child, socket: &Path, calls: usize) -> Footprint {
    let start = Instant::now();
    make_calls(socket, calls);
    let took = start.elapsed();

    thread::sleep(SETTLING_TIME);
    let held = Footprint::of(host.id());
    println!(
        "after {calls} calls in {took:.0?}: \
         descriptors, threads and processes ({}, {}, {}), {:.1} MiB",
        held.descriptors, held.threads, held.processes, held.resident_mib
    );
    held
}

/// Serves until stdin is closed.
fn serve(folder: &Path) {
    let sandbox = LocalSandbox::builder(folder).start().unwrap();
    let echo = |input: Value, _: &Call| Ok(input);
    let host = Host::builder()
        .sandbox(sandbox)
        .journal(folder.join("journal"))
        .tool(Tool::new("t", "closure", echo))
        .tool(Tool::command("t", "command", Program::new("cat")))
        .build()
        .unwrap();
    let _server = Server::bind(&host, folder.join("socket")).unwrap();

    io::stdin().read_line(&mut String::new()).unwrap();
}

/// The host has a process of its own, so that the clients are not counted with it.
fn start_host(folder: &Path) -> Child {
    Command::new(env::current_exe().unwrap())
        .arg("--host")
        .arg(folder)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap()
}

fn soak(calls: usize) {
    let scratch = tempfile::tempdir_in("/tmp").unwrap();
    let folder = scratch.path();
    fs::write(folder.join("file"), "abcdef").unwrap();

    let mut host = start_host(folder);
    let socket = folder.join("socket");
    while !socket.exists() {
        assert!(host.try_wait().unwrap().is_none(), "the host has ended");
        thread::sleep(Duration::from_millis(10));
    }

    let before = round(&host, &socket, WARM_UP_CALLS);
    let after = round(&host, &socket, calls);
    // Waiting closes its stdin first.
    assert!(host.wait().unwrap().success());

    assert_eq!(after.descriptors, before.descriptors);
    assert_eq!(after.threads, before.threads);
    assert_eq!(after.processes, before.processes);
    assert!(after.resident_mib < before.resident_mib + SLACK_MIB);

    let journal = fs::read_to_string(folder.join("journal")).unwrap();
    for record in [r#""type":"call""#, r#""type":"end""#] {
        assert_eq!(journal.matches(record).count(), WARM_UP_CALLS + calls);
    }
    println!("every reply was right, and every call is in the journal");
}

fn main() {
    let args: Vec<String> = env::args().skip(1).collect();
    match args.as_slice() {
        [flag, folder] if flag == "--host" => serve(Path::new(folder)),
        [calls, ..] => soak(calls.parse().unwrap()),
        [] => soak(DEFAULT_CALLS),
    }
}
