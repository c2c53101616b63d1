//! What a conversation adds to each turn, and what it keeps of many.

use crate::probe;
use crate::race::{median, millis};
use crate::setup::{Bench, PYTHON, source_file};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

const TIMED_TURNS: usize = 1000;
/// By the third, even the shortest turns have filled the ring and the table of results.
const CHECKPOINTS: [usize; 4] = [1000, 10_000, 20_000, 30_000];
const SHORT_ANSWER_BYTES: usize = 20;
/// A thousand of these fill both the ring and the 16 MiB of texts.
const LONG_ANSWER_BYTES: usize = 20 << 10;

pub fn turns(bench: &Bench) {
    added_time(bench);

    println!("\nThe host's resident memory in MiB, after so many turns");
    growth(bench, SHORT_ANSWER_BYTES, &CHECKPOINTS);
    growth(bench, LONG_ANSWER_BYTES, &CHECKPOINTS[..2]);
}

fn added_time(bench: &Bench) {
    let mut bare = BareAgent::start(bench);
    let kept = KeptAgent::start(bench);
    // The first turn waits for the agent's start.
    bare.turn();
    kept.turn(SHORT_ANSWER_BYTES);

    let mut alone = Vec::new();
    let mut through_us = Vec::new();
    for _ in 0..TIMED_TURNS {
        alone.push(millis(|| bare.turn()));
        through_us.push(millis(|| kept.turn(SHORT_ANSWER_BYTES)));
    }

    through_us.sort_by(f64::total_cmp);
    let slowest_percent = through_us[TIMED_TURNS * 99 / 100];
    let added = median(&through_us) - median(&alone);
    println!("\nA turn of an agent that answers at once, median of {TIMED_TURNS}");
    println!("  the agent alone  {:.2} ms", median(&alone));
    println!(
        "  prompt and wait  {:.2} ms, 99th percentile {slowest_percent:.2} ms",
        median(&through_us)
    );
    println!("  added            {added:.2} ms");
}

fn growth(bench: &Bench, answer_bytes: usize, checkpoints: &[usize]) {
    let kept = KeptAgent::start(bench);
    let mut figures = Vec::new();

    for turn in 1..=*checkpoints.last().unwrap() {
        kept.turn(answer_bytes);
        if turn == 1 || checkpoints.contains(&turn) {
            let resident = probe::figure(kept.host.id(), "status", "VmRSS") / 1024.0;
            figures.push(format!("{turn}: {resident:.1}"));
        }
    }
    println!(
        "  answers of {answer_bytes:5} bytes  {}",
        figures.join(", ")
    );
}

/// The mock agent with no host around it.
struct BareAgent(Child);

impl BareAgent {
    fn start(bench: &Bench) -> Self {
        let mut command = bench.command(PYTHON);
        command.arg(source_file("echo_agent.py"));
        Self(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }

    fn turn(&mut self) {
        let prompt = json!([{"text": SHORT_ANSWER_BYTES.to_string()}]);
        let request = json!({"id": 1, "method": "session/prompt", "params": {"prompt": prompt}});
        let input = self.0.stdin.as_mut().unwrap();
        input.write_all(format!("{request}\n").as_bytes()).unwrap();

        let mut lines = BufReader::new(self.0.stdout.as_mut().unwrap()).lines();
        assert!(lines.nth(1).unwrap().unwrap().contains("end_turn"));
    }
}

impl Drop for BareAgent {
    fn drop(&mut self) {
        // This closes its stdin, on which it ends.
        self.0.wait().unwrap();
    }
}

/// The same agent under `acp --keep`, with a journal.
struct KeptAgent {
    host: Child,
    control: PathBuf,
}

impl KeptAgent {
    fn start(bench: &Bench) -> Self {
        let control = bench.scratch().join("turns-control");
        let mut command = bench.command(&bench.binary);
        command.current_dir(bench.workspace());
        command.args([
            "acp",
            "--keep",
            "--quiet",
            "--journal",
            "../turns-journal",
            "--control",
        ]);
        command
            .arg(&control)
            .args(["--", PYTHON])
            .arg(source_file("echo_agent.py"));

        let mut host = command.stderr(Stdio::null()).spawn().unwrap();
        while !control.exists() {
            assert!(host.try_wait().unwrap().is_none(), "{command:?} has failed");
            sleep(Duration::from_millis(10));
        }
        Self { host, control }
    }

    fn ask(&self, request: Value) -> Value {
        let mut stream = UnixStream::connect(&self.control).unwrap();
        stream.write_all(format!("{request}\n").as_bytes()).unwrap();

        let line = BufReader::new(stream).lines().next().unwrap().unwrap();
        let mut reply: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(reply["ok"], true, "{reply}");
        reply["result"].take()
    }

    fn turn(&self, answer_bytes: usize) {
        let accepted = self.ask(json!({"command": "prompt", "text": answer_bytes.to_string()}));
        let done = self.ask(json!({"command": "wait", "turn": accepted["turn"], "seconds": 60}));
        assert_eq!(done["outcome"], "completed");
        assert_eq!(done["text"].as_str().unwrap().len(), answer_bytes);
    }
}

impl Drop for KeptAgent {
    fn drop(&mut self) {
        self.ask(json!({"command": "close"}));
        self.host.wait().unwrap();
    }
}
