//! Builds the command's host from its config and flags.

use super::args::Args;
use super::output::warn;
use crate::error::Result;
use crate::runs::DEFAULT_KEEP_RUNS;
use crate::{Config, Host, HostBuilder, LocalSandboxBuilder};
use std::path::PathBuf;

/// Starts the sandbox, and describes the host. `adjust` has the last word on a local sandbox.
pub(super) fn host_builder(
    args: &Args,
    config: &Config,
    adjust: impl FnOnce(LocalSandboxBuilder) -> LocalSandboxBuilder,
) -> Result<HostBuilder> {
    let is_kept = config.keys().is_local() && runs_to_keep(args, config) > 0;
    let mut host = config.builder(|sandbox| {
        adjust(if is_kept {
            sandbox.for_kept_run()
        } else {
            sandbox
        })
    })?;

    host = super::place::describing_by_default(host, args, config);
    if let Some(path) = journal_path(args, config) {
        host = host.journal(path);
    }
    if let Some(path) = control_path(args, config) {
        host = host.control(path);
    }
    if let Some(id) = args.text("--run-id")? {
        host = host.run_id(id);
    }
    Ok(host)
}

/// Builds the host, and prints its warnings.
pub(super) fn build_and_warn(builder: HostBuilder) -> Result<Host> {
    // Those that are known come first, because a weaker tier is often why the rest fails.
    builder.warnings().iter().for_each(warn);
    let printed = builder.warnings().len();

    let host = builder.build()?;
    host.warnings().iter().skip(printed).for_each(warn);
    Ok(host)
}

/// This flag and the next do not go through the config, whose JSON cannot hold every file's name.
pub(super) fn journal_path(args: &Args, config: &Config) -> Option<PathBuf> {
    args.path("--journal").or(config.keys().journal.clone())
}

pub(super) fn control_path(args: &Args, config: &Config) -> Option<PathBuf> {
    args.path("--control").or(config.keys().control.clone())
}

/// How many ended runs are to stay. With 0, this one is not kept either.
pub(super) fn runs_to_keep(args: &Args, config: &Config) -> usize {
    let keep_runs = config.keys().keep_runs;
    match args.subcommand() {
        "run" | "codex" | "acp" => keep_runs.unwrap_or(DEFAULT_KEEP_RUNS),
        "serve" => keep_runs.unwrap_or(0),
        _ => 0,
    }
}
