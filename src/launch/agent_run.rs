//! What every agent's run has, whatever its protocol: its place on the host, and its record.

use super::agent::Agent;
use super::report::Report;
use crate::error::{Error, ErrorKind, Result};
use crate::host::{Gate, RunningAgent};
use crate::outcome::{AgentEnd, FailureKind, Outcome, RunEnd};
use crate::process::Program;
use crate::sandbox::secrets_among;
use crate::usage::Usage;

pub(super) struct AgentRun {
    pub(super) gate: Gate,
    pub(super) running: RunningAgent,
    used_before: Usage,
}

impl AgentRun {
    /// From here on an interrupt is kept for the agent, and a shutdown waits for its result.
    pub(super) fn begin(gate: &Gate) -> Result<Self> {
        Ok(Self {
            gate: gate.clone(),
            running: gate.begin_agent()?,
            used_before: gate.status().usage(),
        })
    }

    /// The agent's program, if it may be started as it is described.
    pub(super) fn program_of(&self, agent: &Agent) -> Result<Program> {
        if let Some(message) = self.gate.end_message() {
            return Err(Error::new(ErrorKind::Aborted, message));
        }

        let program = agent.program.clone()?;
        agent.check_settings()?;
        self.gate.add_secrets(secrets_among(&program.env));
        Ok(program)
    }

    pub(super) fn record_never_started(&self, error: &Error) {
        let mut end = RunEnd::cancelled(&error.to_string());
        if error.kind() != ErrorKind::Aborted {
            end.outcome = Outcome::Failed;
            end.kind = Some(FailureKind::Setup);
        }
        self.gate.record_result(end);
    }

    /// The tokens must have been added to the run's already.
    pub(super) fn record_end(&self, ended: AgentEnd) -> Report {
        let AgentEnd {
            mut end,
            answer,
            tokens,
        } = ended;
        let usage = self.gate.status().usage().processes_since(self.used_before);

        if let Some(answer) = &answer {
            end.bytes_out = Some(answer.len());
            end.output = self.gate.journals_contents().then(|| answer.clone());
        }
        self.gate.record_result(end.clone());

        Report {
            end,
            answer: answer.unwrap_or_default(),
            usage: usage.plus(tokens),
        }
    }
}
