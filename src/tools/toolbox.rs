//! The tools of one run: checked, started, found by name and called.

use super::command;
use super::error::ToolError;
#[cfg(feature = "mcp")]
use super::mcp;
use super::tool::{Body, ModelAccess, Tool};
use crate::call::Call;
use crate::error::{Context, Error, Result};
use crate::process::{Program, Runner};
use serde_json::Value;
use std::sync::Arc;

/// Puts a program out of the sandbox's reach, or refuses it.
type Secure<'a> = &'a dyn Fn(&mut Program) -> Result<()>;

/// What the owner asked for, not yet checked or started.
#[derive(Default)]
pub(crate) struct Declared {
    pub(crate) tools: Vec<Tool>,
    /// Each MCP server's name, its program, and how the model may call its tools.
    pub(crate) servers: Vec<(String, Program, ModelAccess)>,
}

impl Declared {
    /// All that would run on the host.
    pub(crate) fn programs(&self) -> impl Iterator<Item = &Program> {
        let commands = self.tools.iter().filter_map(Tool::program);
        let servers = self.servers.iter().map(|(_, program, _)| program);
        commands.chain(servers)
    }
}

pub(crate) struct Toolbox {
    tools: Vec<Tool>,
    /// Contains the tools' processes and isolates nothing. There is none if all tools are closures.
    runner: Option<Arc<Runner>>,
    /// The bytes to keep of a command tool's stdout and of its stderr.
    output_limits: [usize; 2],
    #[cfg(feature = "mcp")]
    servers: Vec<Arc<mcp::Server>>,
}

impl Toolbox {
    pub(crate) fn start(
        declared: Declared,
        output_limits: [usize; 2],
        secure: Secure,
    ) -> Result<Self> {
        let has_programs = declared.programs().next().is_some();
        let runner = if has_programs {
            Some(Runner::unconfined()?)
        } else {
            None
        };

        // From here on a failure drops the toolbox, which ends what has been started.
        let mut toolbox = Self {
            tools: Vec::new(),
            runner,
            output_limits,
            #[cfg(feature = "mcp")]
            servers: Vec::new(),
        };

        for mut tool in declared.tools {
            let name = tool.full_name();
            if let Body::Command(program) = &mut tool.body {
                prepare(program, secure).context(format_args!("tool {name}"))?;
            }
            toolbox.add(tool)?;
        }

        #[cfg(feature = "mcp")]
        for (name, program, access) in declared.servers {
            toolbox
                .add_server(&name, program, access, secure)
                .context(format_args!("MCP server {name:?}"))?;
        }
        Ok(toolbox)
    }

    #[cfg(feature = "mcp")]
    fn add_server(
        &mut self,
        name: &str,
        mut program: Program,
        access: ModelAccess,
        secure: Secure,
    ) -> Result<()> {
        prepare(&mut program, secure)?;
        let server = mcp::Server::new(name, program, Arc::clone(self.runner()?));
        self.servers.push(Arc::clone(&server));

        for tool in mcp::list_tools(&server)? {
            self.add(tool.model_access(access))?;
        }
        Ok(())
    }

    fn add(&mut self, tool: Tool) -> Result<()> {
        if let Some(fault) = tool.fault().or_else(|| self.name_clash(&tool)) {
            let name = tool.full_name();
            return Err(Error::invalid(format!("tool {name}: {fault}")));
        }

        self.tools.push(tool);
        Ok(())
    }

    fn name_clash(&self, tool: &Tool) -> Option<String> {
        for other in self.tools.iter().filter(|other| other.name == tool.name) {
            if other.namespace == tool.namespace {
                return Some("it is declared twice".into());
            }
            if other.is_direct() && tool.is_direct() {
                let other = other.full_name();
                return Some(format!(
                    "the model would know it by the same name as {other}"
                ));
            }
        }
        None
    }

    fn runner(&self) -> Result<&Arc<Runner>> {
        self.runner
            .as_ref()
            .ok_or_else(|| Error::invalid("no program was declared"))
    }

    pub(crate) fn all(&self) -> &[Tool] {
        &self.tools
    }

    /// The index of `namespace.name`, and whether a call of it has a process to clean up.
    pub(crate) fn find(&self, full_name: &str) -> Result<(usize, bool), ToolError> {
        let wanted = full_name.split_once('.');
        for (index, tool) in self.tools.iter().enumerate() {
            if wanted == Some((&tool.namespace, &tool.name)) {
                let has_process = tool.program().is_some();
                return Ok((index, has_process));
            }
        }

        let message = format!("there is no tool named {full_name:.200}");
        Err(ToolError::new(message).code("unknown_tool"))
    }

    /// `index` comes from [`Self::find`].
    pub(crate) fn call(&self, index: usize, input: &str, call: &Call) -> Result<Value, ToolError> {
        match &self.tools[index].body {
            Body::Closure(closure) => closure(input, call),
            Body::Command(program) => {
                command::call(self.runner()?, program, input, self.output_limits, call)
            }
        }
    }

    /// Kills what finished command tools left running.
    pub(crate) fn abort(&self) {
        if let Some(runner) = &self.runner {
            runner.kill_leftovers();
        }
    }

    /// Asks the MCP servers to leave, and then kills every process that is left.
    pub(crate) fn close(&self) -> Result<()> {
        #[cfg(feature = "mcp")]
        mcp::close_all(&self.servers);

        match &self.runner {
            Some(runner) => runner.close(),
            None => Ok(()),
        }
    }
}

impl Drop for Toolbox {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

/// Settles which file will run, and keeps commands from changing it.
fn prepare(program: &mut Program, secure: Secure) -> Result<()> {
    program.resolve()?;
    secure(program)
}
