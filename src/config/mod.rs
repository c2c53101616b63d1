//! From a config file to a host's builder. `docs/config.md` is the reference.
//!
//! Nothing here reads a flag or prints. A step that can warn adds to its caller's list of warnings,
//! so that the caller has them even if the step then fails.

mod build;
mod encoding;
mod explain;
pub(crate) mod jsonc;
mod keys;
mod load;
mod mcp_entry;
#[cfg(feature = "mcp")]
mod mcp_servers;
mod nearest;
mod paths;
mod rules;
mod sandbox;

pub(crate) use build::{host_builder, with_journal};
pub(crate) use keys::{Config, Workspace};
pub(crate) use load::{load, resolve_hidden_paths};
pub(crate) use nearest::nearest;
pub(crate) use rules::unmatched_tool_rules;
