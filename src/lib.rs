//! The host side of a coding agent: a sandbox and your tools for the agent, and limits, a journal and
//! a stop button for you. It is synchronous, and brings no async runtime.
//!
//! A [`Host`] is one run. It has a [`Sandbox`], [`Tool`]s, or both, and every call passes its rules,
//! budgets and journal. A [`Server`] offers it on a Unix socket, for `vibe -p --agent-socket PATH`.
//!
//! ```
//! use agent_socket::{Call, Client, Host, LocalSandbox, Server, Tool};
//! use serde_json::{Value, json};
//!
//! # let project = tempfile::tempdir()?;
//! # if LocalSandbox::builder(&project).start().is_err() && std::env::var("CI").is_err() {
//! #     return Ok(eprintln!("SKIPPED: it needs full isolation"));
//! # }
//! let host = Host::builder()
//!     .sandbox(LocalSandbox::builder(&project).start()?)
//!     .tool(Tool::new("shop", "stock", |_: Value, _: &Call| Ok(json!({"apples": 3}))))
//!     .build()?;
//! let server = Server::bind_private(&host)?;
//!
//! // An agent would now be started with `server.path()`. This is what it would send.
//! let agent = Client::new(server.path());
//! let reply = agent.call("sandbox/execute", json!({"command": "echo hi", "cwd": "/", "timeout": 30}))??;
//! assert_eq!(reply["stdout"], "hi\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # A guest in your process
//!
//! The library installs no signal handler, reaps no child but its own, prints nothing, and never
//! forks your process. To run commands it starts your executable a second time, and takes that copy
//! over before `main`. Where that cannot work, as in a shared library, name the `agent-socket`
//! command with [`set_helper`]. The feature `external-helper` leaves out all code before `main`.

// Elsewhere the crate is empty, so that this is the only error.
#![cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    doc = compile_error!("agent-socket runs only on Linux, on x86_64 or aarch64")
)]
#![cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
#![deny(
    unsafe_code,
    missing_docs,
    missing_debug_implementations,
    clippy::undocumented_unsafe_blocks
)]
#![cfg_attr(
    not(test),
    deny(
        clippy::unwrap_used,
        clippy::expect_used,
        clippy::panic,
        clippy::print_stdout,
        clippy::print_stderr
    )
)]

mod action;
#[cfg(feature = "agents")]
mod agents;
mod call;
#[cfg(feature = "cli")]
mod cli;
#[cfg(any(feature = "cli", feature = "agents"))]
mod command_words;
#[cfg(feature = "config")]
mod config;
mod control;
mod error;
mod host;
mod jail;
mod journal;
mod launch;
mod net;
mod outcome;
mod output;
mod plan;
mod private_folder;
mod process;
mod protocol;
mod sandbox;
mod sha256;
mod shell;
mod stream;
#[allow(unsafe_code)]
mod sys;
mod tools;
mod usage;
mod vibe;
mod view;

pub use action::{Action, ActionKind, Decision};
pub use call::{Call, Caller};
#[cfg(feature = "config")]
pub use config::Config;
pub use error::{Error, ErrorKind};
pub use host::{Approver, Host, HostBuilder, Limits, Shell, Status};
pub use journal::{Event, Record, Records};
pub use launch::{Agent, Report};
pub use outcome::{CallOutcome, Outcome};
pub use output::Output;
pub use process::{Program, set_helper};
pub use protocol::{Client, RpcError};
pub use sandbox::{
    FileContent, Isolation, LocalSandbox, LocalSandboxBuilder, Network, RemoteSandbox,
    RemoteSandboxBuilder, Sandbox,
};
pub use tools::{ModelAccess, Tool, ToolError};
pub use usage::Usage;
pub use vibe::Server;

/// The command's `main`. It is not part of the library's interface.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as __command;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

/// The bodies of the fuzz targets, which need the private parsers.
#[cfg(fuzzing)]
#[allow(missing_docs)]
#[path = "../tests/fuzz/checks.rs"]
pub mod fuzz;

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(2),
        failure_persistence: None,
        ..Default::default()
    }
}
