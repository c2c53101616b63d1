//! Starts `codex app-server` on the host, runs a turn, and ends it.

use super::driver::CodexDriver;
use super::executor::ExecutorSocket;
use super::home::{CodexHome, SHIM_VARIABLE, SOCKET_VARIABLE};
use crate::agents::conversation::Conversation;
use crate::agents::exchange::Exchange;
use crate::agents::process::AgentProcess;
use crate::agents::turn::Turn;
use crate::agents::turn_end::TurnEnd;
use crate::error::{Error, Result};
use crate::process::{Program, Runner};
use serde_json::json;
use std::ffi::OsString;
use std::path::Path;

pub(crate) struct Options {
    /// Resolved already.
    pub(crate) program: Program,
    pub(crate) home: CodexHome,
    pub(crate) model: Option<String>,
    /// The owner's settings for Codex, each as `key=value`.
    pub(crate) overrides: Vec<OsString>,
}

/// An error means that Codex never started, or that a process of it may be left.
pub(crate) fn run(
    conversation: &mut Conversation,
    turn: &mut Turn,
    mut options: Options,
) -> Result<TurnEnd> {
    let Some(sandbox) = conversation.gate().local().cloned() else {
        return Err(Error::invalid("codex needs a local sandbox"));
    };

    // Codex runs on the host, so commands must not be able to change its program.
    sandbox.secure(&mut options.program)?;

    let codex = &options.program.argv[0];
    let executor = ExecutorSocket::listen(conversation, turn, &sandbox, codex)?;
    let program = app_server(&options, sandbox.workspace(), executor.path());

    let runner = Runner::unconfined()?;
    let agent = AgentProcess::start(&runner, &program.job()?, conversation.trace("agent"))?;
    let mut exchange = Exchange::new(agent, turn);

    let mut driver = CodexDriver::new(conversation.gateway.clone(), sandbox, options.model);
    let reported = driver.run_turn(&mut exchange, conversation);
    let end = exchange.finish(reported);

    runner.close()?;
    Ok(end)
}

fn app_server(options: &Options, workspace: &Path, executor_socket: &Path) -> Program {
    let mut program = options.program.clone().args(["app-server"]);
    for setting in &options.overrides {
        program = program.args(["-c"]).args([setting]);
    }

    // A trusted project's `.codex/config.toml` can name commands that Codex would run on the host.
    // This comes last, so that it overrides the owner's settings.
    let project = json!(workspace);
    let distrust = format!(r#"projects={{{project}={{trust_level="untrusted"}}}}"#);

    // This names the very file that we run from, even if its path has since been replaced.
    let shim = format!("/proc/{}/exe", std::process::id());

    program
        .args(["-c", &distrust])
        .current_dir("/")
        .env("CODEX_HOME", &options.home.ours)
        .env("CODEX_SQLITE_HOME", options.home.databases())
        .env(SHIM_VARIABLE, shim)
        .env(SOCKET_VARIABLE, executor_socket)
}
