//! Many hosts in one process, and the cost of ten times the work.

use crate::client::{Client, EXITED_WITH_0};
use crate::race::{median, median_millis, millis};
use crate::servers::{Kind, Server};
use crate::setup::Bench;
use crate::{embedded, memory, probe};
use serde_json::json;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{self, Stdio};
use std::thread::sleep;
use std::time::Duration;

const HOSTS: usize = 200;
const GROWTH_ROUNDS: usize = 5;

pub fn hosts(bench: &Bench) {
    let pid = process::id();
    let counts_before = resource_counts(pid);
    let resident_before = probe::resident_mib(pid);
    let proportional_before = memory::proportional_mib(pid);

    let mut servers = Vec::new();
    for number in 0..HOSTS {
        let workspace = bench.scratch().join(format!("host-{number}"));
        fs::create_dir(&workspace).unwrap();
        let host = embedded::host(&workspace);
        servers.push(agent_socket::Server::bind_private(&host).unwrap());
    }
    for (number, server) in servers.iter().enumerate() {
        assert_it_sees_no_other_host(bench, number, server.path());
    }
    // The calls' workers leave in this time.
    sleep(Duration::from_secs(2));

    let resident = (probe::resident_mib(pid) - resident_before) / HOSTS as f64;
    let proportional = (memory::proportional_mib(pid) - proportional_before) / HOSTS as f64;
    println!(
        "\n{HOSTS} idle hosts in one process: {resident:.2} MiB resident apiece, \
         {proportional:.2} MiB with shared pages counted once"
    );

    drop(servers);
    let counts_after = resource_counts(pid);
    println!("  threads, descriptors and processes: {counts_before} before, {counts_after} after");
}

fn resource_counts(pid: u32) -> String {
    let threads = probe::threads(pid).len();
    let descriptors = probe::descriptors(pid);
    let processes = probe::family(pid).len();
    format!("({threads}, {descriptors}, {processes})")
}

/// Each host must see two names: its own mark and its own workspace.
fn assert_it_sees_no_other_host(bench: &Bench, number: usize, socket: &Path) {
    let scratch = bench.scratch().display();
    let command = format!("touch /tmp/mark-{number}; ls -d /tmp/mark-* {scratch}/host-* | wc -l");

    let params = json!({"command": command, "cwd": "/"});
    let answer = agent_socket::Client::new(socket).call("sandbox/execute", params);

    assert_eq!(answer.unwrap().unwrap()["stdout"], "2\n");
}

struct Cost {
    millis: f64,
    peak_mib: f64,
}

pub fn growth(bench: &Bench) {
    println!("\nTen times the work: median time, and the server's peak memory");
    print_growth(bench, "calls at once", 128, cost_of_calls_at_once);
    print_growth(bench, "MiB of output", 8, cost_of_output);
    print_growth(bench, "MiB of file", 32, cost_of_a_file);
    print_growth(bench, "calls for `log`", 10_000, cost_of_log);
}

fn print_growth(bench: &Bench, unit: &str, usual: usize, measure: fn(&Bench, usize) -> Cost) {
    let tenfold = 10 * usual;
    let small = measure(bench, usual);
    let large = measure(bench, tenfold);

    println!(
        "  {unit:18}{usual:8}: {:7.1} ms {:5.1} MiB {tenfold:9}: {:7.1} ms {:5.1} MiB",
        small.millis, small.peak_mib, large.millis, large.peak_mib
    );
}

/// Each measurement has a new server, because a peak never comes down.
fn cost_for_a_server(bench: &Bench, work: impl Fn(&Client)) -> Cost {
    let config = bench.scratch().join("wide.json");
    fs::write(&config, r#"{"limits": {"connections": 2048}}"#).unwrap();
    let server = Server::start(bench, Kind::Configured(&config));

    Cost {
        millis: median_millis(GROWTH_ROUNDS, || work(&server.client)),
        peak_mib: memory::peak_mib(server.pid()),
    }
}

fn cost_of_calls_at_once(bench: &Bench, count: usize) -> Cost {
    cost_for_a_server(bench, |client| {
        let mut calls = Vec::new();
        for _ in 0..count {
            calls.push(client.send("sandbox/execute", json!({"command": "true", "cwd": "/"})));
        }
        for call in calls {
            client.receive(call, EXITED_WITH_0);
        }
    })
}

fn cost_of_output(bench: &Bench, mib: usize) -> Cost {
    let command = format!("yes 0123456789abcde | head -c {}", mib << 20);

    cost_for_a_server(bench, |client| {
        client.execute(&command);
    })
}

fn cost_of_a_file(bench: &Bench, mib: usize) -> Cost {
    let file = bench.workspace().join("sized");
    fs::write(&file, vec![7; mib << 20]).unwrap();

    cost_for_a_server(bench, |client| {
        client.read(&file);
    })
}

fn cost_of_log(bench: &Bench, calls: usize) -> Cost {
    let journal = bench.scratch().join("journal");
    fs::write(&journal, journal_text(calls)).unwrap();

    let mut times = Vec::new();
    let mut peak_mib = 0.0;
    for _ in 0..GROWTH_ROUNDS {
        // With --follow it stays, so that its peak can be read.
        let mut command = bench.command(&bench.binary);
        command.arg("log").arg(&journal).arg("--follow");
        let mut log = command.stdout(Stdio::piped()).spawn().unwrap();

        let lines = BufReader::new(log.stdout.as_mut().unwrap()).lines();
        times.push(millis(|| assert_eq!(lines.take(calls).count(), calls)));
        peak_mib = memory::peak_mib(log.id());

        log.kill().unwrap();
        log.wait().unwrap();
    }

    Cost {
        millis: median(&times),
        peak_mib,
    }
}

fn journal_text(calls: usize) -> String {
    let mut text = String::new();
    for call in 1..=calls {
        let start = json!({
            "v": 1, "seq": 2 * call - 1, "type": "call",
            "call": call, "op": "shell", "target": "cargo test",
        });
        let end = json!({
            "v": 1, "seq": 2 * call, "type": "end",
            "call": call, "outcome": "ok", "exitCode": 0,
        });
        text += &format!("{start}\n{end}\n");
    }
    text
}
