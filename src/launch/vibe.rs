//! From an `Agent` to a run of Vibe.

use super::agent::Agent;
use crate::error::{Context, Error, Result};
use crate::host::{Gate, RunningAgent};
use crate::outcome::AgentEnd;
use crate::private_folder;
use crate::process::Program;
use crate::vibe::launch::{self, Task};
use std::path::{self, Path, PathBuf};

pub(super) fn run(
    gate: &Gate,
    running: &RunningAgent,
    program: Program,
    agent: Agent,
) -> Result<AgentEnd> {
    // A sandbox that was built for other agents alone has not looked for a Python.
    if gate.local().is_some() && gate.python() == Some("") {
        let cause = "the sandbox was built for another kind of agent";
        return Err(
            Error::invalid(cause).help("give its builder this one too, with .agent(&agent)")
        );
    }

    let home = match &agent.state {
        Some(folder) => Some(hidden_home(gate, folder).context("cannot use the state folder")?),
        None => None,
    };
    let task = Task {
        program,
        prompt: agent.prompt,
        resume: agent.resume,
        model: agent.model,
        home,
        wants_export: agent.wants_export,
        inherits_stdio: agent.inherit_stdio,
    };
    launch::run(gate, running, task)
}

/// It holds Vibe's credentials, and settings that Vibe obeys on the host.
fn hidden_home(gate: &Gate, folder: &Path) -> Result<PathBuf> {
    let folder = path::absolute(folder)?;
    private_folder::make(&folder)?;
    gate.hide(&folder)?;
    Ok(folder)
}
