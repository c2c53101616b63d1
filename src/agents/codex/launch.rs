//! Starts `codex app-server` on the host, runs a turn, and ends it.

use super::driver::CodexDriver;
use super::executor::ExecutorSocket;
use super::home::SOCKET_VARIABLE;
use super::setup::Setup;
use crate::agents::conversation::Conversation;
use crate::agents::exchange::Exchange;
use crate::agents::process::AgentProcess;
use crate::agents::turn::Turn;
use crate::agents::turn_end::TurnEnd;
use crate::error::Result;
use crate::process::{Program, Runner, SHIM_VARIABLE, shim_on_host};
use crate::sandbox::LocalHandle;
use serde_json::json;
use std::path::Path;

/// An error means that Codex never started.
pub(crate) fn run(
    conversation: &mut Conversation,
    turn: &mut Turn,
    sandbox: &LocalHandle,
    mut setup: Setup,
    model: Option<String>,
) -> Result<TurnEnd> {
    // Codex runs on the host, so commands must not be able to change its program.
    sandbox.secure(&mut setup.program)?;

    let executor = ExecutorSocket::listen(conversation, turn, sandbox, &setup.program.argv)?;
    let program = app_server(setup, sandbox.workspace(), executor.path())?;

    let runner = Runner::unconfined()?;
    let agent = AgentProcess::start(&runner, &program.job()?, conversation.trace("agent"))?;
    let mut exchange = Exchange::new(agent, turn);

    let mut driver = CodexDriver::new(conversation, sandbox.clone(), model);
    let reported = driver.run_turn(&mut exchange, conversation);
    let end = exchange.finish(reported);

    // However the turn went, the owner must learn that a process may be left.
    match runner.close() {
        Ok(()) => Ok(end),
        Err(error) => Ok(TurnEnd::from(error)),
    }
}

fn app_server(setup: Setup, workspace: &Path, executor_socket: &Path) -> Result<Program> {
    // A trusted project's `.codex/config.toml` can name commands that Codex would run on the host.
    // This comes last, so that it overrides the owner's settings.
    let project = json!(workspace);
    let distrust = format!(r#"projects={{{project}={{trust_level="untrusted"}}}}"#);

    let program = setup.program.args(["app-server"]).args(setup.options);
    Ok(program
        .args(["-c", &distrust])
        .current_dir("/")
        .env("CODEX_HOME", setup.home.ours)
        .env("CODEX_SQLITE_HOME", setup.home.databases)
        .env(SHIM_VARIABLE, shim_on_host()?)
        .env(SOCKET_VARIABLE, executor_socket))
}
