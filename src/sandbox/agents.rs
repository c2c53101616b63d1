//! What a local sandbox provides for Codex and ACP agents. It is settled before the sandbox starts.

use super::forwards::refuse_to_stand_in;
use super::secrets::MIN_SECRET_BYTES;
use crate::error::{Context, Error, Result};
use crate::net::CompanyProxy;
use crate::net::bridge::Bridge;
use crate::view::Options;
use std::path::PathBuf;

/// What one agent needs of a sandbox.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct AgentNeeds {
    /// Programs that run inside, whose installations must be visible.
    pub(crate) shown: Vec<PathBuf>,
    /// The program that it starts as its shim. An embedder's secrets may lie beside that.
    pub(crate) shim: Option<PathBuf>,
    /// Folders that commands must not see.
    pub(crate) hidden: Vec<PathBuf>,
    /// A lasting folder to use as the home.
    pub(crate) home: Option<PathBuf>,
}

/// What a builder has been told of the agents that will run.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct ExpectedAgents {
    /// A builder's setter cannot fail, so a failure waits here for the start.
    pub(crate) others: Vec<Result<AgentNeeds>>,
    pub(crate) has_vibe: bool,
    pub(crate) has_acp: bool,
    pub(crate) bridge: Option<BridgeRequest>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct BridgeRequest {
    pub(super) port: u16,
    pub(super) upstream: String,
    pub(super) key_env: String,
}

/// What a running sandbox was built with.
#[derive(Default)]
pub(crate) struct Provisions {
    agents: Vec<AgentNeeds>,
    /// It serves only while an ACP agent runs.
    pub(crate) bridge: Option<Bridge>,
}

impl ExpectedAgents {
    /// Whether no other kind of sandbox could do what has been asked.
    #[cfg(feature = "config")]
    pub(crate) fn need_a_local_sandbox(&self) -> bool {
        !self.others.is_empty() || self.bridge.is_some()
    }

    /// Adds all that the agents need to the options.
    pub(super) fn provide(&self, options: &mut Options) -> Result<Provisions> {
        let mut provisions = Provisions::default();
        for needs in &self.others {
            let needs = needs.clone()?;
            add_needs(&needs, options)?;
            provisions.agents.push(needs);
        }

        // Only Vibe runs a helper.
        options.needs_no_python |= !self.others.is_empty() && !self.has_vibe;

        if let Some(asked) = &self.bridge {
            let mut bridge = self.make_bridge(asked).context("modelBridge")?;
            if let Some(url) = &options.upstream {
                bridge.go_through(&CompanyProxy::parse(url)?);
            }
            refuse_to_stand_in(options, bridge.loopback_port(), "the model")?;

            let placeholder = bridge.placeholder.clone().into();
            options.env.insert((&asked.key_env).into(), placeholder);
            options.bridge_port = Some(asked.port);
            provisions.bridge = Some(bridge);
        }
        Ok(provisions)
    }

    fn make_bridge(&self, asked: &BridgeRequest) -> Result<Bridge> {
        if !self.has_acp {
            return Err(Error::invalid("it serves only an ACP agent")
                .help("give the sandbox's builder one, with .agent(&agent)"));
        }
        if asked.port == 0 {
            return Err(Error::invalid("the port must not be 0"));
        }
        Bridge::new(asked.port, &asked.upstream, &asked.key_env)
    }
}

fn add_needs(needs: &AgentNeeds, options: &mut Options) -> Result<()> {
    options.programs.extend(needs.shown.clone());
    options.lone_programs.extend(needs.shim.clone());
    options.private.extend(needs.hidden.clone());

    let Some(home) = &needs.home else {
        return Ok(());
    };
    if options.home.get_or_insert_with(|| home.clone()) != home {
        return Err(
            Error::invalid("two agents each need a home, and a sandbox has one")
                .help("give them the same state folder, or a sandbox each"),
        );
    }
    Ok(())
}

impl Provisions {
    pub(crate) fn meets(&self, needs: &AgentNeeds) -> bool {
        self.agents.contains(needs)
    }

    pub(crate) fn has_agents(&self) -> bool {
        !self.agents.is_empty()
    }

    /// The bridge's key, for the journal to blank.
    pub(super) fn secret(&self) -> Option<String> {
        let key = &self.bridge.as_ref()?.key;
        (key.len() >= MIN_SECRET_BYTES).then(|| key.clone())
    }
}
