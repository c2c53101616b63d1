//! The owner's tools: closures, commands and MCP servers, behind one list.

mod command;
#[cfg(feature = "mcp")]
mod mcp;
pub(crate) mod names;
mod tool;

pub use tool::{ModelAccess, Tool, ToolError};

use crate::call::Call;
use crate::error::{Context, Error, Result};
use crate::process::{Program, Runner};
use serde_json::{Map, Value};
use std::sync::Arc;
use tool::Body;

/// Half of the line that Vibe reads.
const MAX_RESULT: u64 = 32 << 20;

/// What the owner asked for, not yet checked or started.
#[derive(Default)]
pub(crate) struct Declared {
    pub(crate) tools: Vec<Tool>,
    pub(crate) servers: Vec<(String, Program, ModelAccess)>,
}

impl Declared {
    pub(crate) fn programs(&self) -> impl Iterator<Item = &Program> {
        let commands = self.tools.iter().filter_map(|tool| {
            if let Body::Command(program) = &tool.body {
                Some(program)
            } else {
                None
            }
        });
        commands.chain(self.servers.iter().map(|(_, program, _)| program))
    }
}

pub(crate) struct Toolbox {
    tools: Vec<Tool>,
    /// Contains the tools' processes and isolates nothing. There is none if all tools are closures.
    runner: Option<Arc<Runner>>,
    output_limits: [usize; 2],
    #[cfg(feature = "mcp")]
    servers: Vec<Arc<mcp::Server>>,
}

impl Toolbox {
    /// `secure` puts a program out of the sandbox's reach, or refuses it.
    pub(crate) fn start(
        declared: Declared,
        output_limits: [usize; 2],
        secure: &dyn Fn(&mut Program) -> Result<()>,
    ) -> Result<Self> {
        let runner = declared
            .programs()
            .next()
            .map(|_| Runner::unconfined())
            .transpose()?;
        let prepare = |program: &mut Program| program.resolve().and_then(|_| secure(program));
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
                prepare(program).context(format_args!("tool {name}"))?;
            }
            toolbox.add(tool)?;
        }
        #[cfg(feature = "mcp")]
        for (name, mut program, access) in declared.servers {
            let started = prepare(&mut program).and_then(|()| {
                let server = mcp::Server::new(&name, program, toolbox.runner()?.clone());
                toolbox.servers.push(server.clone());
                server
                    .list(access)?
                    .into_iter()
                    .try_for_each(|tool| toolbox.add(tool))
            });
            started.context(format_args!("MCP server {name:?}"))?;
        }
        Ok(toolbox)
    }

    fn runner(&self) -> Result<&Arc<Runner>> {
        self.runner
            .as_ref()
            .ok_or_else(|| Error::invalid("no program was declared"))
    }

    fn add(&mut self, tool: Tool) -> Result<()> {
        let rival = self
            .tools
            .iter()
            .filter(|other| other.name == tool.name)
            .find_map(|other| match other {
                _ if other.namespace == tool.namespace => Some("it is declared twice".into()),
                _ if other.is_direct() && tool.is_direct() => Some(format!(
                    "the model would know it by the same name as {}",
                    other.full_name()
                )),
                _ => None,
            });
        match tool.fault().or(rival) {
            Some(fault) => {
                return Err(Error::invalid(format!(
                    "tool {}: {fault}",
                    tool.full_name()
                )));
            }
            None => self.tools.push(tool),
        }
        Ok(())
    }

    pub(crate) fn all(&self) -> &[Tool] {
        &self.tools
    }

    /// The index of `namespace.name`, and whether a call of it has a process to clean up.
    pub(crate) fn find(&self, full_name: &str) -> Result<(usize, bool), ToolError> {
        let names = full_name.split_once('.');
        match self
            .tools
            .iter()
            .position(|tool| names == Some((&tool.namespace, &tool.name)))
        {
            Some(index) => Ok((index, matches!(self.tools[index].body, Body::Command(_)))),
            None => Err(
                ToolError::new(format!("there is no tool named {full_name:.200}"))
                    .code("unknown_tool"),
            ),
        }
    }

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
        self.runner.iter().for_each(|runner| runner.sweep());
    }

    pub(crate) fn close(&self) -> Result<()> {
        #[cfg(feature = "mcp")]
        mcp::close_all(&self.servers);
        self.runner.as_ref().map_or(Ok(()), |runner| runner.close())
    }
}

impl Drop for Toolbox {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

/// A result and its size as JSON. One that the agent could not read becomes an error.
pub(crate) fn within_limit(
    result: Result<Value, ToolError>,
    annotations: &Map<String, Value>,
) -> (Result<Value, ToolError>, u64) {
    struct Count(u64);
    impl std::io::Write for Count {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len() as u64;
            Ok(bytes.len())
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut size = Count(0);
    let _ = match &result {
        Ok(output) => serde_json::to_writer(&mut size, output),
        Err(error) => serde_json::to_writer(&mut size, &error.to_json()),
    };
    let bytes = size.0;
    let _ = serde_json::to_writer(&mut size, annotations);
    let too_large = || {
        ToolError::new(format!(
            "the tool's result has {} bytes, and the limit is {MAX_RESULT}",
            size.0
        ))
        .code("too_large")
    };
    (
        if size.0 > MAX_RESULT {
            Err(too_large())
        } else {
            result
        },
        bytes,
    )
}
