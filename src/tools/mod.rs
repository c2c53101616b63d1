//! The owner's tools: closures, commands and MCP servers, behind one list.

mod command;
mod error;
#[cfg(feature = "mcp")]
mod mcp;
pub(crate) mod names;
mod result_size;
mod tool;
mod toolbox;

pub use error::ToolError;
pub(crate) use result_size::within_limit;
pub use tool::{ModelAccess, Tool};
pub(crate) use toolbox::{Declared, Toolbox};
