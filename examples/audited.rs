//! A run that an auditor can check: it has a name, a keyed journal, an approval and a note, and it
//! ends by verifying its own journal.
//!
//! `cargo run --example audited` plays the agent itself, so it needs no Vibe and no model.
//! `cargo run --example audited -- "PROMPT"` gives that task to the real Vibe.

use agent_socket::{
    ActionKind, Agent, Client, Decision, Event, Host, Isolation, LocalSandbox, Outcome, Program,
    Records,
};
use serde_json::json;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::{env, thread};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let words: Vec<String> = env::args().skip(1).collect();
    let agent = match words.as_slice() {
        [option, socket] if option == "--agent-socket" => return play_the_agent(socket),
        [prompt] => Agent::vibe(Program::new("vibe").args(["--auto-approve"])).prompt(prompt),
        _ => Agent::vibe(Program::new(env::current_exe()?)),
    };

    let workspace = tempfile::tempdir()?;
    let archive = tempfile::tempdir()?;
    let journal = archive.path().join("journal.jsonl");

    // A real key lasts, and is kept where the agent and its operator cannot read it.
    let mut key = vec![0; 32];
    File::open("/dev/urandom")?.read_exact(&mut key)?;

    // Keep the head elsewhere too. Only such an anchor shows that the journal's end is whole.
    let anchor = run(agent, workspace.path(), &journal, &key)?;

    let written = fs::read_to_string(&journal)?;
    let verify = |text: &str| Records::new(text.as_bytes()).verify(Some(&key), Some(&anchor));

    let edited = written.replace("ticket-4711", "ticket-4712");
    match verify(&edited) {
        Err(error) => println!("an edited copy is refused: {error}"),
        Ok(_) => return Err("an edited copy was accepted".into()),
    }
    println!("the journal is whole, up to {}", verify(&written)?);
    Ok(())
}

/// Returns the journal's head.
fn run(agent: Agent, workspace: &Path, journal: &Path, key: &[u8]) -> Result<String> {
    let sandbox = LocalSandbox::builder(workspace).isolation(Isolation::Auto);
    let host = Host::builder()
        .sandbox(sandbox.start()?)
        .rule(ActionKind::Shell, "rm *", Decision::ask())
        .run_id("ticket-4711")
        .journal(journal)
        .journal_key(key.to_vec())
        .on_event(|record| match record.event() {
            Event::Call { action, .. } => println!("call: {}", action.target()),
            Event::Approval { allowed, who, .. } => println!("allowed: {allowed}, by {who:?}"),
            _ => {}
        })
        .build()?;
    for warning in host.warnings() {
        eprintln!("warning: {warning}");
    }

    // A person would answer here. The journal has the name with each answer.
    let approver = host.approver().name("the cleanup policy");
    thread::spawn(move || {
        while let Some((id, action)) = approver.wait() {
            let _ = match action.target() {
                "rm draft.txt" => approver.approve(id),
                _ => approver.deny(id, "Only the draft may be removed."),
            };
        }
    });

    let report = host.run(agent)?;
    println!("{:?}: {}", report.outcome(), report.answer());

    let has_result = host.inspect("test -s result.txt").output()?.exit_code() == 0;
    host.note(format!("there is a result: {has_result}"))?;

    let outcome = if has_result {
        report.outcome()
    } else {
        Outcome::Failed
    };
    host.finish(outcome, None)?;

    let status = host.status();
    Ok(status.head().ok_or("the journal has no head")?.into())
}

/// Sends the host what Vibe might, and prints an answer.
fn play_the_agent(socket: &str) -> Result<()> {
    let host = Client::new(socket);
    for command in [
        "seq 3 >draft.txt",
        "cp draft.txt result.txt",
        "rm draft.txt",
    ] {
        host.call("sandbox/execute", json!({"command": command, "cwd": "."}))??;
    }

    println!("The result is in result.txt.");
    Ok(())
}
