//! Prepares a sandbox for an agent.

use super::agent::{Agent, Protocol};
#[cfg(feature = "agents")]
use crate::agents::{acp, codex};
use crate::sandbox::LocalSandboxBuilder;

impl LocalSandboxBuilder {
    /// Prepares the sandbox for an agent that [`Host::run`](crate::Host::run) will start, and makes
    /// that agent's [state folder](Agent::state). Its prompt may change afterwards.
    ///
    /// Codex and ACP agents need this. It shows their installations, hides Codex's credentials, and
    /// gives an ACP agent its lasting home. Vibe needs it in a sandbox that it shares with one of
    /// those, and to hide its state folder from the commands that come before its run.
    ///
    /// Call it once for each agent. A sandbox has one home, so ACP agents that share a sandbox must
    /// share their state folder.
    pub fn agent(mut self, agent: &Agent) -> Self {
        if agent.protocol == Protocol::Vibe {
            self.vibe_homes.extend(agent.state.clone());
        }
        prepare(self, agent)
    }
}

#[cfg(not(feature = "agents"))]
fn prepare(builder: LocalSandboxBuilder, _vibe: &Agent) -> LocalSandboxBuilder {
    builder
}

#[cfg(feature = "agents")]
fn prepare(mut builder: LocalSandboxBuilder, agent: &Agent) -> LocalSandboxBuilder {
    let state = agent.state.as_deref();

    let needs = match (agent.protocol, &agent.program) {
        (Protocol::Vibe, _) => {
            builder.agents.has_vibe = true;
            return builder;
        }
        // It is the run that reports a missing program, so that the journal has that too.
        (_, Err(_)) => Ok(Default::default()),
        (Protocol::Codex, Ok(program)) => {
            codex::Setup::new(program.clone(), state).map(|setup| setup.needs())
        }
        (Protocol::Acp, Ok(program)) => {
            let workspace = &builder.options.workspace;
            acp::Setup::new(program.clone(), state, workspace).map(|setup| setup.needs())
        }
    };

    builder.agents.others.push(needs);
    builder.agents.has_acp |= agent.protocol == Protocol::Acp;
    builder
}
