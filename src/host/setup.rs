//! What a host was built with, as plain data for the command to print.

use super::handle::Host;
use super::limits::Limits;
use crate::error::Result;
use crate::sandbox::{LocalHandle, Place, SandboxFacts};
use crate::tools::Tool;
use serde_json::Value;
use std::path::{Path, PathBuf};

pub(crate) struct Setup {
    /// `None` for a host that has only tools.
    pub(crate) sandbox: Option<SandboxSetup>,
    /// Each as `namespace.name`.
    pub(crate) tools: Vec<String>,
    pub(crate) limits: Limits,
}

pub(crate) struct SandboxSetup {
    pub(crate) workspace: PathBuf,
    pub(crate) python: String,
    /// As the journal's `start` record has it.
    pub(crate) description: Value,
    /// `None` unless it is a local sandbox.
    pub(crate) local: Option<SandboxFacts>,
}

impl Setup {
    pub(crate) fn local(&self) -> Option<&SandboxFacts> {
        self.sandbox.as_ref()?.local.as_ref()
    }
}

impl Host {
    /// What the owner asked for, unless there is no local sandbox.
    pub(crate) fn place(&self) -> Option<&Place> {
        self.gate().local().map(LocalHandle::place)
    }

    pub(crate) fn setup(&self) -> Setup {
        let gate = self.gate();
        let sandbox = gate.run().sandbox().ok().map(|sandbox| SandboxSetup {
            workspace: sandbox.workspace().into(),
            python: sandbox.python().into(),
            description: sandbox.describe(),
            local: gate.local().map(LocalHandle::facts),
        });

        Setup {
            sandbox,
            tools: gate.tools().iter().map(Tool::full_name).collect(),
            limits: gate.limits().clone(),
        }
    }

    /// Once the host is closed: the warning of what commands have left beside the workspace.
    pub(crate) fn strays(&self) -> Option<&str> {
        self.gate().local()?.strays()
    }

    /// Whether a file of ours at this path could be kept from commands. It changes nothing.
    pub(crate) fn can_hide(&self, path: &Path) -> Result<()> {
        match self.gate().local() {
            Some(local) => local.can_hide(path),
            None => Ok(()),
        }
    }
}
