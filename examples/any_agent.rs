//! Gives prompts to Vibe, Codex or an ACP agent, one after another, on a host that a config file
//! describes. Each prompt continues the conversation, and each report is printed as a line of JSON.
//!
//! ```text
//! cargo run --example any_agent -- agent.json vibe "Fix the tests." -- vibe --auto-approve
//! cargo run --example any_agent -- agent.json codex "Fix the tests." "Explain." -- codex
//! cargo run --example any_agent -- agent.json acp "Fix the tests." -- opencode acp
//! ```
//!
//! An ACP agent's home is the folder `state`, beside the config file.

use agent_socket::{Agent, Config, Outcome, Program, Report};
use serde_json::json;
use std::path::Path;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: any_agent CONFIG vibe|codex|acp PROMPT... -- PROGRAM [ARG...]";

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let mut parts = words.splitn(2, |word| word == "--");
    let (Some([config, kind, prompts @ ..]), Some([name, arguments @ ..])) =
        (parts.next(), parts.next())
    else {
        return Err(USAGE.into());
    };

    let program = Program::new(name).args(arguments);
    let mut agent = match kind.as_str() {
        "vibe" => Agent::vibe(program),
        "codex" => Agent::codex(program),
        "acp" => Agent::acp(program).state(Path::new(config).with_file_name("state")),
        _ => return Err(USAGE.into()),
    };

    let host = Config::load(config)?
        .builder(|sandbox| sandbox.agent(&agent))?
        .build()?;
    for warning in host.warnings() {
        eprintln!("warning: {warning}");
    }

    let mut outcome = Outcome::Completed;
    for prompt in prompts {
        let report = host.run(agent.clone().prompt(prompt))?;
        print(&report);

        outcome = report.outcome();
        if outcome != Outcome::Completed {
            break;
        }
        if let Some(id) = report.conversation() {
            agent = agent.resume(id);
        }
    }

    host.finish(outcome, None)?;
    Ok(())
}

fn print(report: &Report) {
    let line = json!({
        "outcome": report.outcome(),
        "kind": report.kind(),
        "cause": report.cause(),
        "answer": report.answer(),
        "conversation": report.conversation(),
        "exitCode": report.exit_code(),
        "usage": report.usage(),
    });
    println!("{line}");
}
