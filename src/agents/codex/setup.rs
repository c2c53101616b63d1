//! What must be settled for Codex before its sandbox starts.

use super::home::CodexHome;
use crate::agents::scripts;
use crate::error::Result;
use crate::process::Program;
use crate::sandbox::AgentNeeds;
use std::ffi::OsString;
use std::path::Path;

pub(crate) struct Setup {
    /// The words that start Codex, to which a subcommand is added. It is resolved already.
    pub(super) program: Program,
    /// The owner's options, such as `-c key=value`, which belong after the subcommand.
    pub(super) options: Vec<OsString>,
    pub(super) home: CodexHome,
}

impl Setup {
    /// Makes Codex's home, in `state` if that is given.
    pub(crate) fn new(mut program: Program, state: Option<&Path>) -> Result<Self> {
        let is_option = |word: &OsString| word.as_encoded_bytes().starts_with(b"-");
        let first_option = program.argv.iter().position(is_option);
        let options = first_option.map_or(Vec::new(), |at| program.argv.split_off(at));

        let home = CodexHome::prepare(&program, state)?;
        Ok(Self {
            program,
            options,
            home,
        })
    }

    pub(crate) fn needs(&self) -> AgentNeeds {
        AgentNeeds {
            // The executor is the same program, run inside.
            shown: scripts::program_and_scripts(&self.program),
            shim: None,
            // They hold Codex's credentials, and settings that it obeys on the host.
            hidden: vec![self.home.users.clone(), self.home.ours.clone()],
            home: None,
        }
    }
}
