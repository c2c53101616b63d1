//! What the store of runs adds to a start, when it is full.

use crate::race::{Entrant, Race, millis};
use crate::setup::Bench;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

const KEPT: usize = 100;
const STORE: &str = "home/.local/state/agent-socket/runs";

pub fn start(bench: &Bench) {
    let bench = &bench.with_new_scratch();
    for _ in 0..KEPT {
        finish(begin(bench, KEPT));
    }

    let race = |title: &str, sample: fn(&Bench, usize) -> f64| {
        let race = Race {
            title,
            rounds: 41,
            rest: Duration::from_millis(50),
        };
        race.run(vec![
            Entrant::self_timed("keepRuns 0", || sample(bench, 0)),
            Entrant::self_timed("100 runs kept", || sample(bench, KEPT)),
        ]);
    };
    race("`run`, until its agent prints", until_agent_prints);
    race("`run`, until its exit, with the pruning", until_exit);

    let kept = fs::read_dir(bench.scratch().join(STORE)).unwrap().count();
    assert_eq!(kept, KEPT);
}

fn until_agent_prints(bench: &Bench, keep_runs: usize) -> f64 {
    let mut host = None;
    let time = millis(|| host = Some(begin(bench, keep_runs)));
    finish(host.unwrap());
    time
}

fn until_exit(bench: &Bench, keep_runs: usize) -> f64 {
    millis(|| finish(begin(bench, keep_runs)))
}

/// Returns once the agent, which is `echo`, has printed.
fn begin(bench: &Bench, keep_runs: usize) -> Child {
    let config = bench.scratch().join(format!("keep-{keep_runs}.json"));
    if !config.exists() {
        fs::write(&config, format!(r#"{{"keepRuns": {keep_runs}}}"#)).unwrap();
    }

    let mut command = bench.command(&bench.binary);
    command.args(["run", "--quiet", "--config"]).arg(config);
    command.args(["--", "echo"]).current_dir(bench.workspace());
    let mut host = command.stdout(Stdio::piped()).spawn().unwrap();

    let mut agent = BufReader::new(host.stdout.take().unwrap());
    agent.read_line(&mut String::new()).unwrap();
    host
}

fn finish(mut host: Child) {
    assert!(host.wait().unwrap().success());
}
