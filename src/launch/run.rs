//! What every agent's run has, whatever its protocol: its place on the host, and its record.

use super::agent::{Agent, Protocol};
#[cfg(feature = "agents")]
use super::converse;
use super::report::Report;
use super::vibe;
use crate::error::{Error, ErrorKind, Result};
use crate::host::{Gate, Host, RunningAgent};
use crate::outcome::{AgentEnd, FailureKind, Outcome, RunEnd};
use crate::sandbox::secrets_among;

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
        let gate = self.gate();
        // From here on an interrupt is kept for the agent, and a shutdown waits for its result.
        let running = gate.begin_agent()?;
        let used_before = gate.status().usage();

        let ended = match launch(gate, &running, agent) {
            Ok(ended) => ended,
            Err(error) => {
                gate.record_result(never_started(&error));
                return Err(error);
            }
        };
        let usage = gate.status().usage().processes_since(used_before);

        let AgentEnd {
            mut end,
            answer,
            tokens,
        } = ended;
        if let Some(answer) = &answer {
            end.bytes_out = Some(answer.len());
            end.output = gate.journals_contents().then(|| answer.clone());
        }
        gate.add_tokens(tokens);
        gate.record_result(end.clone());

        Ok(Report {
            end,
            answer: answer.unwrap_or_default(),
            usage: usage.plus(tokens),
        })
    }
}

fn launch(gate: &Gate, running: &RunningAgent, agent: Agent) -> Result<AgentEnd> {
    if let Some(message) = gate.end_message() {
        return Err(Error::new(ErrorKind::Aborted, message));
    }

    let program = agent.program.clone()?;
    agent.check_settings()?;
    gate.add_secrets(secrets_among(&program.env));

    match agent.protocol {
        Protocol::Vibe => vibe::run(gate, running, program, agent),
        #[cfg(feature = "agents")]
        Protocol::Codex => converse::run_codex(gate, running, program, &agent),
        #[cfg(feature = "agents")]
        Protocol::Acp => converse::run_acp(gate, running, program, &agent),
    }
}

fn never_started(error: &Error) -> RunEnd {
    let mut end = RunEnd::new(Outcome::Cancelled);
    end.cause = Some(error.to_string());

    if error.kind() != ErrorKind::Aborted {
        end.outcome = Outcome::Failed;
        end.kind = Some(FailureKind::Setup);
    }
    end
}
