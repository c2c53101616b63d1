//! The journal's hash chain: what it adds to a call, and what verifying it takes.

use crate::memory;
use crate::race::{Entrant, Race, median_millis};
use crate::servers::{Kind, Server};
use crate::setup::Bench;
use agent_socket::{Call, Host, Tool};
use serde_json::{Value, json};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

const VERIFY_ROUNDS: usize = 5;

pub fn chain(bench: &Bench) {
    journalled_calls(bench);

    println!("\n`log --verify`: median time, and peak memory");
    for calls in [10_000, 100_000] {
        let journal = write_journal(bench, calls);
        let mib = journal.metadata().unwrap().len() as f64 / f64::from(1 << 20);
        let millis = median_millis(VERIFY_ROUNDS, || {
            assert!(verify_command(bench, &journal).status().unwrap().success());
        });
        let peak_mib = peak_of_verifying(bench, &journal);
        println!("  {calls:7} calls, {mib:5.1} MiB: {millis:7.1} ms {peak_mib:5.1} MiB");
    }
}

/// The chain cannot be switched off. So its own cost shows only beside a baseline that has none,
/// and is otherwise a part of the whole journal's.
fn journalled_calls(bench: &Bench) {
    let key = bench.scratch().join("chain.key");
    fs::write(&key, [7; 32]).unwrap();

    let mut servers = Vec::new();
    let mut start = |name, binary: &Path, keys: Value| {
        let config = bench
            .scratch()
            .join(format!("chain-{}.json", servers.len()));
        fs::write(&config, keys.to_string()).unwrap();
        let kind = Kind::BuildWithConfig(binary, &config);
        servers.push((name, Server::start(bench, kind)));
    };

    if let Some(baseline) = &bench.baseline {
        let keys = json!({"journal": "baseline.jsonl"});
        start("baseline, journalled", baseline, keys);
    }
    start("no journal", &bench.binary, json!({}));
    start("chained", &bench.binary, json!({"journal": "plain.jsonl"}));
    let keys = json!({"journal": "keyed.jsonl", "journalKey": key});
    start("chained, with a key", &bench.binary, keys);

    let mut entrants = Vec::new();
    for (name, server) in &servers {
        entrants.push(Entrant::new(name, move || {
            server.client.execute("true");
        }));
    }

    let race = Race {
        title: "`true`, with a journal",
        rounds: 3001,
        rest: Duration::from_millis(2),
    };
    race.run(entrants);
}

/// A real run's, with a tool that does nothing.
fn write_journal(bench: &Bench, calls: usize) -> PathBuf {
    let path = bench.scratch().join(format!("calls-{calls}.jsonl"));
    let idle = Tool::new("bench", "idle", |_: Value, _: &Call| Ok(()));
    let host = Host::builder().tool(idle).journal(&path).build().unwrap();
    let server = agent_socket::Server::bind_private(&host).unwrap();

    let client = agent_socket::Client::new(server.path());
    for _ in 0..calls {
        let params = json!({"name": "bench.idle", "input": {}});
        client.call("tools/call", params).unwrap().unwrap();
    }

    host.shutdown(Duration::ZERO).unwrap();
    path
}

fn verify_command(bench: &Bench, journal: &Path) -> Command {
    let mut command = bench.command(&bench.binary);
    command.args(["log", "--verify"]).arg(journal);
    command.stdout(Stdio::null());
    command
}

/// It reads from a pipe, and stays until that is closed, so that its peak can be read. By then it
/// has had all but what the pipe holds.
fn peak_of_verifying(bench: &Bench, journal: &Path) -> f64 {
    let mut command = verify_command(bench, Path::new("/dev/stdin"));
    let mut verifier = command.stdin(Stdio::piped()).spawn().unwrap();

    let mut bytes = File::open(journal).unwrap();
    io::copy(&mut bytes, verifier.stdin.as_mut().unwrap()).unwrap();
    let peak_mib = memory::peak_mib(verifier.id());

    assert!(verifier.wait().unwrap().success());
    peak_mib
}
