//! Several tasks at once through one `vibe run-server`, each in a sandbox of its own, graded afterwards.
//!
//! It needs Vibe 3 on the path, set up with a model: `cargo run --example fleet`

use agent_socket::{Host, Limits, LocalSandbox, Server};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

/// A name, a prompt, and a command that succeeds if the work was done.
const TASKS: [(&str, &str, &str); 3] = [
    (
        "greet",
        "Write the word hello into greeting.txt.",
        "grep -qx hello greeting.txt",
    ),
    (
        "sum",
        "Write add.sh, which prints the sum of its two arguments.",
        r#"test "$(sh add.sh 2 3)" = 5"#,
    ),
    (
        "count",
        "Write the numbers from 1 to 10 into numbers.txt, one on each line.",
        "seq 10 | cmp - numbers.txt",
    ),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let vibe = Command::new("vibe")
        .arg("run-server")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn();
    let mut vibe = vibe.map_err(|error| format!("cannot start vibe: {error}"))?;
    let (mut requests, replies) = (
        vibe.stdin.take().ok_or("no stdin")?,
        vibe.stdout.take().ok_or("no stdout")?,
    );
    let mut send = |id: &str, method: &str, params| {
        writeln!(
            requests,
            "{}",
            json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        )
    };
    send(
        "hello",
        "initialize",
        json!({"protocolVersion": 1, "clientInfo": {"name": "fleet", "version": "1"}}),
    )?;

    // The socket's path is all that tells one run from another, so each run has its own host.
    let mut runs = HashMap::new();
    for (name, prompt, check) in TASKS {
        let workspace = tempfile::tempdir()?;
        let sandbox = LocalSandbox::builder(&workspace)
            .warm_helper(true)
            .start()?;
        let host = Host::builder()
            .sandbox(sandbox)
            .limits(Limits::default().call_budget(100))
            .build()?;
        let server = Server::bind_private(&host)?;
        send(
            name,
            "run/start",
            json!({"runId": name, "prompt": prompt, "agentSocket": server.path(), "autoApprove": true, "timeLimit": 600}),
        )?;
        runs.insert(name, (server, host, workspace, check));
    }

    let mut lines = BufReader::new(replies).lines();
    while !runs.is_empty() {
        let message: Value = serde_json::from_str(&lines.next().ok_or("vibe has ended")??)?;
        if let Some(error) = message.get("error") {
            return Err(format!("vibe refused {}: {error}", message["id"]).into());
        }
        let ended = Some(&message["params"]).filter(|_| message["method"] == "run/ended");
        if let Some((name, (server, host, _workspace, check))) =
            ended.and_then(|ended| runs.remove_entry(ended["runId"].as_str()?))
        {
            let passed = host
                .execute(check, Duration::from_secs(60))
                .is_ok_and(|output| output.exit_code() == 0);
            println!(
                "{name}: {} (the run ended as {})",
                if passed { "passed" } else { "failed" },
                message["params"]["outcome"]
            );
            server.shutdown(Duration::ZERO)?;
        }
    }
    drop(requests);
    Ok(vibe.wait().map(drop)?)
}
