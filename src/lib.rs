//! The host side of a coding agent: a sandbox and your tools for the agent, and limits, a journal
//! and a stop button for you. It is synchronous, and brings no async runtime.
//!
//! # Run an agent
//!
//! A [`Host`] is one run. It has a [`Sandbox`], [`Tool`]s, or both, and every call of the agent's
//! passes its rules, budgets and journal. [`Host::run`] starts an [`Agent`] and returns a
//! [`Report`]. The agent cannot outlive its budget, an abort, or your process.
//!
//! ```no_run
//! use agent_socket::{Agent, Host, Limits, LocalSandbox, Outcome, Program};
//!
//! let host = Host::builder()
//!     .sandbox(LocalSandbox::builder("project").start()?)
//!     .limits(Limits::default().call_budget(200))
//!     .journal("run.jsonl")
//!     .build()?;
//!
//! let vibe = Program::new("vibe").args(["--auto-approve"]);
//! let report = host.run(Agent::vibe(vibe).prompt("Fix the tests."))?;
//! println!("{}", report.answer());
//!
//! // Check the work inside the sandbox, and record your own verdict.
//! let passed = host.inspect("cargo test").output()?.exit_code() == 0;
//! host.finish(if passed { report.outcome() } else { Outcome::Failed }, None)?;
//! # Ok::<(), agent_socket::Error>(())
//! ```
//!
//! # Give it tools and rules
//!
//! A [`Tool`] is a closure or a program. A rule or a [policy](HostBuilder::policy) allows a call,
//! denies it, or leaves it to an [`Approver`]. Rules catch mistakes. The boundary is the sandbox,
//! which [`LocalSandboxBuilder`] describes.
//!
//! ```
//! use agent_socket::{ActionKind, Call, Decision, ErrorKind, Host, LocalSandbox, Tool};
//! use serde_json::{Value, json};
//!
//! # let project = tempfile::tempdir()?;
//! # if LocalSandbox::builder(&project).start().is_err() && std::env::var("CI").is_err() {
//! #     return Ok(eprintln!("SKIPPED: it needs full isolation"));
//! # }
//! let host = Host::builder()
//!     .sandbox(LocalSandbox::builder(&project).hide(".env").start()?)
//!     .tool(Tool::new("shop", "stock", |_: Value, _: &Call| Ok(json!({"apples": 3}))))
//!     .rule(ActionKind::Shell, "git push*", Decision::deny("Only the owner pushes."))
//!     .build()?;
//!
//! // `shell` meets the rules as the agent would.
//! let refusal = host.shell("git push").output().unwrap_err();
//! assert_eq!(refusal.kind(), ErrorKind::Denied);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Watch it, and check the journal
//!
//! [`HostBuilder::on_event`] hears each [`Record`] as it is written. From any thread,
//! [`Host::status`] says what is running, and [`Host::abort`] stops it all. Each record has a hash
//! of those before it. Keep the [head](Status::head) elsewhere, and [`Records::verify`] will show
//! whether the journal was changed.
//!
//! ```
//! use agent_socket::{Host, LocalSandbox, Outcome, Records};
//!
//! # let project = tempfile::tempdir()?;
//! # if LocalSandbox::builder(&project).start().is_err() && std::env::var("CI").is_err() {
//! #     return Ok(eprintln!("SKIPPED: it needs full isolation"));
//! # }
//! # let sandbox = LocalSandbox::builder(&project).start()?;
//! # let path = project.path().join("run.jsonl");
//! let host = Host::builder().sandbox(sandbox).journal(&path).build()?;
//! host.note("reviewed")?;
//! host.finish(Outcome::Completed, None)?;
//! let status = host.status();
//!
//! let journal = std::fs::read(&path)?;
//! Records::new(journal.as_slice()).verify(None, status.head())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Review its changes before they land
//!
//! With [`LocalSandboxBuilder::stage`], commands write a copy-on-write view of the workspace. A
//! [`Stage`] lists those changes, writes them as a patch, applies them all or none, and undoes
//! that. `docs/stages.md` has the rules.
//!
//! # Other ways in
//!
//! | To | Use |
//! |---|---|
//! | Serve a Vibe that something else starts | [`Server`] |
//! | Run commands through `ssh` or `docker exec` | [`RemoteSandbox`] |
//! | Run them anywhere else | The trait [`Sandbox`] |
//! | Play the agent in a test | [`Client`] |
//!
//! # Features
//!
//! With `default-features = false` you get all of the above. These add more:
//!
//! | Feature | It adds |
//! |---|---|
//! | `agents` | `Agent::codex`, `Agent::acp`, `Conversation` and the model bridge |
//! | `config` | `Config`, which reads the command's config file |
//! | `mcp` | `HostBuilder::mcp_server` |
//! | `cli`, `codex`, `acp` | The command, and two of its subcommands |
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
mod effect;
mod error;
mod host;
#[cfg(any(feature = "cli", feature = "agents"))]
mod inert;
mod inquiry;
mod jail;
mod journal;
mod launch;
mod net;
mod outcome;
mod output;
mod percent;
mod plan;
mod private_folder;
mod process;
mod protocol;
#[cfg(feature = "cli")]
mod runs;
mod sandbox;
mod sha256;
mod shell;
mod stage;
mod state_home;
mod stream;
#[allow(unsafe_code)]
mod sys;
mod tools;
mod usage;
mod vibe;
mod view;
mod wildcard;

pub use action::{Action, ActionKind, Decision};
pub use call::{Call, Caller};
#[cfg(feature = "config")]
pub use config::Config;
pub use error::{Error, ErrorKind};
pub use host::{Approver, Host, HostBuilder, Limits, Shell, Status};
#[cfg(feature = "agents")]
pub use host::{History, PastTurn};
#[cfg(feature = "agents")]
pub use journal::Events;
pub use journal::{Event, Record, Records};
pub use launch::{Agent, Report};
#[cfg(feature = "agents")]
pub use launch::{Conversation, Prompt, Turn};
pub use outcome::{CallOutcome, Outcome};
pub use output::Output;
pub use process::{Program, set_helper};
pub use protocol::{Client, RpcError};
pub use sandbox::{
    FileContent, Isolation, LocalSandbox, LocalSandboxBuilder, Network, RemoteSandbox,
    RemoteSandboxBuilder, Sandbox,
};
pub use stage::{Change, ChangeKind, Selection, Stage, StageState, Withheld};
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
