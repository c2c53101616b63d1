//! Several tasks at once through one `vibe run-server`. Each has a sandbox of its own, and is
//! graded afterwards.
//!
//! It needs Vibe 3 on the path, set up with a model: `cargo run --example fleet`

use agent_socket::{Host, Limits, LocalSandbox, Server};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;
use tempfile::TempDir;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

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

/// `vibe run-server`, which speaks JSON-RPC on its stdin and stdout.
struct Vibe {
    process: Child,
    requests: ChildStdin,
    messages: Lines<BufReader<ChildStdout>>,
}

impl Vibe {
    fn start() -> Result<Self> {
        let mut process = Command::new("vibe")
            .arg("run-server")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| format!("cannot start vibe: {error}"))?;

        let requests = process.stdin.take().ok_or("no stdin")?;
        let stdout = process.stdout.take().ok_or("no stdout")?;
        Ok(Self {
            process,
            requests,
            messages: BufReader::new(stdout).lines(),
        })
    }

    fn send(&mut self, id: &str, method: &str, params: Value) -> Result<()> {
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        writeln!(self.requests, "{request}")?;
        Ok(())
    }

    /// Returns the params of the next `run/ended`.
    fn wait_for_an_end(&mut self) -> Result<Value> {
        for line in &mut self.messages {
            let mut message: Value = serde_json::from_str(&line?)?;
            if let Some(error) = message.get("error") {
                return Err(format!("vibe refused {}: {error}", message["id"]).into());
            }
            if message["method"] == "run/ended" {
                return Ok(message["params"].take());
            }
        }
        Err("vibe has ended".into())
    }

    fn finish(mut self) -> Result<()> {
        // It exits at the end of its input.
        drop(self.requests);
        self.process.wait()?;
        Ok(())
    }
}

/// The socket's path is all that tells one run from another, so each run has its own host.
struct Run {
    task: Task,
    server: Server,
    host: Host,
    /// Last, so that it is removed after the sandbox has ended.
    _workspace: TempDir,
}

impl Run {
    fn start(task: Task, vibe: &mut Vibe) -> Result<Self> {
        let workspace = tempfile::tempdir()?;
        let sandbox = LocalSandbox::builder(&workspace)
            .warm_helper(true)
            .start()?;
        let limits = Limits::default().call_budget(100);
        let host = Host::builder().sandbox(sandbox).limits(limits).build()?;
        let server = Server::bind_private(&host)?;

        let params = json!({
            "runId": task.name,
            "prompt": task.prompt,
            "agentSocket": server.path(),
            "autoApprove": true,
            "timeLimit": 600,
        });
        vibe.send(task.name, "run/start", params)?;

        Ok(Self {
            task,
            server,
            host,
            _workspace: workspace,
        })
    }

    /// The check runs in the sandbox too, since it may run what the agent wrote.
    fn grade(&self) -> &'static str {
        match self.host.execute(self.task.check, Duration::from_secs(60)) {
            Ok(output) if output.exit_code() == 0 => "passed",
            _ => "failed",
        }
    }
}

fn main() -> Result<()> {
    let mut vibe = Vibe::start()?;
    let hello = json!({"protocolVersion": 1, "clientInfo": {"name": "fleet", "version": "1"}});
    vibe.send("hello", "initialize", hello)?;

    let mut runs = HashMap::new();
    for task in TASKS {
        runs.insert(task.name, Run::start(task, &mut vibe)?);
    }

    while !runs.is_empty() {
        let end = vibe.wait_for_an_end()?;
        let name = end["runId"].as_str().unwrap_or_default();
        let Some(run) = runs.remove(name) else {
            continue;
        };

        let grade = run.grade();
        println!("{name}: {grade} (the run ended as {})", end["outcome"]);
        run.server.shutdown(Duration::ZERO)?;
    }
    vibe.finish()
}
