//! Builds the command's host from its config and flags.

use super::args::Args;
use super::place::describing_by_default;
use super::printing::output::warn;
use crate::error::{Error, Result};
use crate::journal::run_id;
use crate::runs::DEFAULT_KEEP_RUNS;
use crate::sandbox::UNENFORCEABLE;
use crate::vibe::launch::denies_own_calls;
use crate::{Config, Host, HostBuilder, LocalSandboxBuilder};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

/// Starts the sandbox, and describes the host. `adjust` has the last word on a local sandbox.
pub(super) fn host_builder(
    args: &Args,
    config: &Config,
    adjust: impl FnOnce(LocalSandboxBuilder) -> LocalSandboxBuilder,
) -> Result<HostBuilder> {
    let is_kept = config.keys().is_local() && runs_to_keep(args, config) > 0;
    let built = config.builder(|sandbox| {
        adjust(if is_kept {
            sandbox.for_kept_run()
        } else {
            sandbox
        })
    });
    let mut host = built.map_err(|error| blaming_default_file(error, args, config))?;

    host = describing_by_default(host, args, config);
    if let Some(path) = journal_path(args, config) {
        host = host.journal(path);
    }
    if let Some(path) = control_path(args, config) {
        host = host.control(path);
    }
    Ok(host.run_id(this_runs_id(args)?))
}

/// It is the same each time, since a process has one run.
pub(super) fn this_runs_id(args: &Args) -> Result<String> {
    static ID: OnceLock<String> = OnceLock::new();
    let id = run_id(args.text("--run-id")?)?;
    Ok(ID.get_or_init(|| id).clone())
}

/// Names the default file, if a setting of its own is what the tier cannot enforce. Nothing on the
/// command line shows that the file was read.
pub(super) fn blaming_default_file(error: Error, args: &Args, config: &Config) -> Error {
    if args.has("--config") {
        return error;
    }

    for (key, source) in config.settings() {
        let outer_key = key.split('.').next().unwrap_or_default();
        let is_refused = |key| error.cause().contains(&format!("{key:?} {UNENFORCEABLE}"));

        if let Some(file) = &source.file
            && (is_refused(&*key) || is_refused(outer_key))
        {
            let file = file.display();
            return error.help(format!(
                "{file} sets it; use full isolation, or leave that file out with --no-config"
            ));
        }
    }
    error
}

/// Vibe then says nothing, and exits with 0.
pub(super) fn warn_if_vibe_denies(command_line: &[OsString]) {
    if denies_own_calls(command_line) {
        warn("without --auto-approve, Vibe denies most commands, and says nothing");
    }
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
