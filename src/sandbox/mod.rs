//! Runs commands: the trait for back ends, the local sandbox, and the remote one.

#[cfg(feature = "agents")]
mod agents;
mod back_end;
mod builder;
mod commands;
mod facts;
mod file_content;
mod fork_server;
mod forwards;
mod handle;
mod ignore;
mod live_guards;
mod local;
mod paragraph;
mod place;
mod python;
mod remote;
mod secrets;
mod server_slot;
mod stage_hold;
mod stage_view;
mod stand_ins;
#[cfg(feature = "cli")]
mod strays;
mod tracked;
mod ungated;
mod warnings;

#[cfg(feature = "config")]
pub(crate) use crate::view::PublishedPort;
pub use crate::view::{Isolation, Network};
#[cfg(feature = "cli")]
pub(crate) use crate::view::{
    Machine, UNENFORCEABLE, default_config, default_config_to_read, refuse_config_of_checkout,
    unguarded_warning,
};
#[cfg(feature = "config")]
pub(crate) use crate::view::{ProjectFolder, is_pattern, without_exception_mark};
#[cfg(feature = "agents")]
pub(crate) use agents::AgentNeeds;
pub use back_end::Sandbox;
pub use builder::LocalSandboxBuilder;
#[cfg(feature = "cli")]
pub(crate) use facts::SandboxFacts;
pub use file_content::FileContent;
pub(crate) use handle::LocalHandle;
pub use local::LocalSandbox;
pub(crate) use paragraph::paragraph;
#[cfg(feature = "cli")]
pub(crate) use place::Place;
pub use remote::{RemoteSandbox, RemoteSandboxBuilder};
pub(crate) use secrets::{MIN_SECRET_BYTES, secrets_among};
#[cfg(feature = "cli")]
pub(crate) use warnings::repository_top;
