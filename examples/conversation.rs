//! Keeps Codex or an ACP agent alive, and queues several prompts for it. Each gets SECONDS to run,
//! and each turn's end is printed as a line of JSON. It needs only the feature `agents`.
//!
//! ```text
//! cargo run --example conversation -- project codex 600 "Fix the tests." "Explain." -- codex
//! cargo run --example conversation -- project acp 600 "Fix the tests." -- opencode acp
//! ```

use agent_socket::{Agent, Conversation, Host, LocalSandbox, Program, Prompt};
use serde_json::json;
use std::time::Duration;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: conversation WORKSPACE codex|acp SECONDS PROMPT... -- PROGRAM [ARG...]";

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let mut parts = words.splitn(2, |word| word == "--");
    let (Some([workspace, kind, seconds, prompts @ ..]), Some([name, arguments @ ..])) =
        (parts.next(), parts.next())
    else {
        return Err(USAGE.into());
    };

    let time = Duration::from_secs(seconds.parse()?);
    let program = Program::new(name).args(arguments);
    let agent = match kind.as_str() {
        "codex" => Agent::codex(program),
        "acp" => Agent::acp(program),
        _ => return Err(USAGE.into()),
    };

    let sandbox = LocalSandbox::builder(workspace).agent(&agent).start()?;
    let host = Host::builder().sandbox(sandbox).build()?;
    let talk = Conversation::start(&host, agent)?;

    // They wait in the queue while the agent starts, and then run in order.
    let mut turns = Vec::new();
    for text in prompts {
        turns.push(talk.prompt(Prompt::new(text).timeout(time))?);
    }

    for turn in turns {
        let report = turn.wait(Duration::MAX).ok_or("the turn has no end")?;
        let line = json!({
            "turn": turn.number(),
            "outcome": report.outcome(),
            "kind": report.kind(),
            "cause": report.cause(),
            "answer": report.answer(),
            "usage": report.usage(),
        });
        println!("{line}");
    }

    let end = talk.close()?;
    host.finish(end.outcome(), None)?;
    Ok(())
}
