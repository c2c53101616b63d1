//! Several tasks at once. Each has a Vibe, a sandbox and a budget of its own, and is graded
//! afterwards.
//!
//! It needs Vibe on the path, set up with a model: `cargo run --example fleet`

use agent_socket::{Agent, Error, Host, Limits, LocalSandbox, Outcome, Program};
use std::thread;
use std::time::Duration;

struct Task {
    name: &'static str,
    prompt: &'static str,
    /// A command that succeeds if the work was done.
    check: &'static str,
}

const TASKS: [Task; 3] = [
    Task {
        name: "greet",
        prompt: "Write the word hello into greeting.txt.",
        check: "grep -qx hello greeting.txt",
    },
    Task {
        name: "sum",
        prompt: "Write add.sh, which prints the sum of its two arguments.",
        check: r#"test "$(sh add.sh 2 3)" = 5"#,
    },
    Task {
        name: "count",
        prompt: "Write the numbers from 1 to 10 into numbers.txt, one on each line.",
        check: "seq 10 | cmp - numbers.txt",
    },
];

fn attempt(task: &Task, vibe: &Agent) -> Result<(), Error> {
    let workspace = tempfile::tempdir()?;
    let sandbox = LocalSandbox::builder(&workspace).warm_helper(true);
    let limits = Limits::default()
        .call_budget(100)
        .time_budget(Duration::from_secs(600));
    let host = Host::builder()
        .sandbox(sandbox.start()?)
        .limits(limits)
        .build()?;

    let report = host.run(vibe.clone().prompt(task.prompt))?;

    // The check runs in the sandbox too, since it may run what the agent wrote. It works even if
    // the agent has spent its budget.
    let check = host.inspect(task.check).timeout(Duration::from_secs(60));
    let (grade, outcome) = match check.output() {
        Ok(output) if output.exit_code() == 0 => ("passed", report.outcome()),
        _ => ("failed", Outcome::Failed),
    };

    let tokens = report.usage().output_tokens().unwrap_or(0);
    let ending = report.outcome();
    println!("{}: {grade} ({ending:?}, {tokens} tokens)", task.name);
    host.finish(outcome, None)
}

fn main() -> Result<(), Error> {
    let vibe = Agent::vibe(Program::new("vibe").args(["--auto-approve"]));

    thread::scope(|scope| {
        let attempts = TASKS
            .each_ref()
            .map(|task| scope.spawn(|| attempt(task, &vibe)));
        attempts
            .into_iter()
            .try_for_each(|attempt| attempt.join().expect("a task panicked"))
    })
}
