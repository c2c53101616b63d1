//! What must be settled for an ACP agent before its sandbox starts.

use crate::agents::{scripts, state_folder};
use crate::error::{Context, Result};
use crate::private_folder;
use crate::process::{Program, shim_file};
use crate::sandbox::AgentNeeds;
use std::path::{Path, PathBuf};

pub(crate) struct Setup {
    /// Resolved already.
    pub(super) program: Program,
    /// The program that the agent starts as its MCP server.
    pub(super) shim: PathBuf,
    home: PathBuf,
}

impl Setup {
    /// Makes the agent's home. Unless `state` names it, there is one for each agent and workspace.
    pub(crate) fn new(program: Program, state: Option<&Path>, workspace: &Path) -> Result<Self> {
        let step = format!("cannot use the workspace {}", workspace.display());
        let workspace = workspace.canonicalize().context(step)?;

        let home = match state {
            Some(folder) => folder.to_owned(),
            None => {
                let name = Path::new(&program.argv[0]).file_name().unwrap_or_default();
                let label = format!("acp-{}", name.to_string_lossy());
                state_folder::default_parent()?.join(state_folder::name(&label, &workspace))
            }
        };
        private_folder::make(&home)?;

        Ok(Self {
            program,
            shim: shim_file()?,
            home,
        })
    }

    pub(crate) fn needs(&self) -> AgentNeeds {
        AgentNeeds {
            shown: scripts::program_and_scripts(&self.program),
            shim: Some(self.shim.clone()),
            hidden: Vec::new(),
            home: Some(self.home.clone()),
        }
    }
}
