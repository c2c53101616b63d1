//! From a config file to a host's builder. `docs/config.md` is the reference.
//!
//! Nothing here reads a flag or prints. Warnings travel with the builder, to `Host::warnings`.

mod additions;
mod build;
#[cfg(feature = "cli")]
mod default_file;
mod document;
mod encoding;
mod entries;
mod env;
mod explain;
mod file;
mod handle;
pub(crate) mod jsonc;
mod keys;
mod layer;
mod lenient;
mod mcp_entry;
#[cfg(feature = "mcp")]
mod mcp_files;
#[cfg(feature = "mcp")]
mod mcp_servers;
mod nearest;
mod network;
mod paths;
mod project_keys;
mod projects;
mod resolve;
mod rules;
mod sandbox;
mod source;
mod variables;

#[cfg(feature = "cli")]
pub(crate) use additions::Additions;
#[cfg(feature = "cli")]
pub(crate) use default_file::{default_file_path, refuse_default_file_of_checkout};
pub use handle::Config;
#[cfg(fuzzing)]
pub(crate) use keys::Keys;
#[cfg(feature = "cli")]
pub(crate) use nearest::nearest;
#[cfg(feature = "cli")]
pub(crate) use source::Source;
