//! Runs an agent from its start to its end, on the caller's thread.

use super::agent::{Agent, Protocol};
use super::agent_run::AgentRun;
#[cfg(feature = "agents")]
use super::converse::{self, Length};
use super::report::Report;
use super::vibe;
use crate::error::Result;
use crate::host::Host;
use crate::outcome::AgentEnd;

impl Host {
    /// Runs an agent until it ends, and reports how that went. The host stays open, for your own
    /// commands or for another agent.
    ///
    /// The agent ends with all its processes at an [abort](Self::abort), a spent budget, an
    /// [interrupt](Self::interrupt), a shutdown, or the death of this process.
    ///
    /// An error means that the agent never started. Any end after that is a [`Report`]. The journal
    /// has a `result` record in both cases.
    ///
    /// ```no_run
    /// use agent_socket::{Agent, Host, LocalSandbox, Program};
    ///
    /// let host = Host::builder().sandbox(LocalSandbox::builder(".").start()?).build()?;
    /// let vibe = Program::new("vibe").args(["--auto-approve"]);
    ///
    /// let report = host.run(Agent::vibe(vibe).prompt("Fix the tests."))?;
    /// println!("{:?}: {}", report.outcome(), report.answer());
    /// # Ok::<(), agent_socket::Error>(())
    /// ```
    pub fn run(&self, agent: Agent) -> Result<Report> {
        let run = AgentRun::begin(self.gate())?;
        let ended = launch(&run, agent).inspect_err(|error| run.record_never_started(error))?;
        Ok(run.record_end(ended))
    }
}

fn launch(run: &AgentRun, agent: Agent) -> Result<AgentEnd> {
    match agent.protocol {
        Protocol::Vibe => {
            let ended = vibe::run(&run.gate, &run.running, run.program_of(&agent)?, agent)?;
            run.gate.add_tokens(ended.tokens);
            Ok(ended)
        }
        #[cfg(feature = "agents")]
        Protocol::Codex | Protocol::Acp => {
            Ok(converse::start(run, &agent, Length::OneTurn)?.converse())
        }
    }
}
