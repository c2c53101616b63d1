//! The owner's description of a remote sandbox, and the checks that need no connection.

use super::sandbox::RemoteSandbox;
use crate::error::{Context, Error, Result};
use crate::process::Program;
use crate::shell::is_variable_name;
use crate::view::check_variable;
use std::collections::BTreeMap;
use std::fmt;

/// Describes a [`RemoteSandbox`].
#[must_use]
pub struct RemoteSandboxBuilder {
    via: Program,
    workspace: String,
    python: Option<String>,
    env: BTreeMap<String, String>,
}

impl RemoteSandbox {
    /// Starts describing a sandbox whose commands run through `via`, in the far folder `workspace`.
    pub fn builder(via: Program, workspace: impl Into<String>) -> RemoteSandboxBuilder {
        RemoteSandboxBuilder {
            via,
            workspace: workspace.into(),
            python: None,
            env: BTreeMap::new(),
        }
    }
}

impl RemoteSandboxBuilder {
    /// The far interpreter for Vibe's helper. The default is the first Python 3.11+ there.
    pub fn python(mut self, python: impl Into<String>) -> Self {
        self.python = Some(python.into());
        self
    }

    /// Adds a variable to the far side's own. The journal treats its value as a secret.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Connects, and checks that the workspace exists and that far processes can be killed.
    pub fn start(mut self) -> Result<RemoteSandbox> {
        for (name, value) in &self.env {
            check_variable(name.as_ref(), value.as_ref())?;
        }
        // Names go into the far shell's text unquoted.
        if let Some(name) = self.env.keys().find(|name| !is_variable_name(name)) {
            let cause = format!("the variable {name:?} cannot be set by a far shell");
            return Err(Error::invalid(cause));
        }

        self.via.resolve().context("cannot use the transport")?;
        RemoteSandbox::connect(self.via, &self.workspace, self.python, self.env)
    }
}

// Without the variables, which may hold keys.
impl fmt::Debug for RemoteSandboxBuilder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("RemoteSandboxBuilder")
            .field("via", &self.via)
            .finish_non_exhaustive()
    }
}
