//! Starts `codex app-server` on the host.

use super::distrust;
use super::driver::CodexDriver;
use super::executor::ExecutorSocket;
use super::home::SOCKET_VARIABLE;
use super::setup::Setup;
use super::tui::TuiServer;
use crate::agents::live::LiveAgent;
use crate::agents::process::AgentProcess;
use crate::agents::wiring::Wiring;
use crate::error::Result;
use crate::process::{Program, Runner, SHIM_VARIABLE, shim_on_host};
use crate::sandbox::LocalHandle;
use std::path::Path;

pub(crate) fn start(
    wiring: Wiring,
    sandbox: &LocalHandle,
    mut setup: Setup,
    model: Option<String>,
) -> Result<LiveAgent> {
    // Codex runs on the host, so commands must not be able to change its program.
    sandbox.secure(&mut setup.program)?;

    let executor = ExecutorSocket::listen(&wiring, sandbox, &setup.program.argv)?;
    let tui = TuiServer::offer(&wiring, setup.program.clone(), sandbox.workspace());
    let program = app_server(setup, sandbox.workspace(), executor.path())?;

    let runner = Runner::unconfined()?;
    let process = AgentProcess::start(&runner, &program.job()?, wiring.trace("agent"))?;
    let driver = CodexDriver::new(&wiring, sandbox.clone(), model);

    let clean_up = move || {
        let closed = runner.close();
        drop(executor);
        drop(tui);
        closed
    };
    Ok(LiveAgent::new(
        process,
        wiring,
        Box::new(driver),
        Box::new(clean_up),
    ))
}

fn app_server(setup: Setup, workspace: &Path, executor_socket: &Path) -> Result<Program> {
    // This comes last, so that it overrides the owner's settings.
    let distrust = distrust::setting(workspace);

    let program = setup.program.args(["app-server"]).args(setup.options);
    Ok(program
        .args(["-c", &distrust])
        .current_dir("/")
        .env("CODEX_HOME", setup.home.ours)
        .env("CODEX_SQLITE_HOME", setup.home.databases)
        .env(SHIM_VARIABLE, shim_on_host()?)
        .env(SOCKET_VARIABLE, executor_socket))
}
