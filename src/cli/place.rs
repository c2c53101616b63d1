//! What the command does so that the model, and the owner, know where commands run.

use super::args::Args;
use super::printing::output::{warn, warn_without_hanging};
use crate::sandbox::repository_top;
use crate::{Config, Host, HostBuilder};
use std::env;
use std::path::PathBuf;

/// These describe the sandbox unless the config says otherwise.
const AGENT_SUBCOMMANDS: [&str; 3] = ["run", "codex", "acp"];

pub(super) fn describing_by_default(
    host: HostBuilder,
    args: &Args,
    config: &Config,
) -> HostBuilder {
    let runs_agent = AGENT_SUBCOMMANDS.contains(&args.subcommand());
    host.describe_sandbox(config.keys().describe_sandbox.unwrap_or(runs_agent))
}

/// Our current folder, if `--workspace` names a repository's top and holds it. With any other
/// workspace, scripts count on a start at the top.
pub(super) fn folder_to_keep(host: &Host, args: &Args) -> Option<PathBuf> {
    args.path("--workspace")?;
    let current = env::current_dir().ok()?;

    // A `.git` further down has no say, since a command may have made it.
    let workspace = &host.place()?.workspace;
    if repository_top(workspace) != Some(workspace) || !current.starts_with(workspace) {
        return None;
    }

    let setup = host.setup();
    let hidden = &setup.local()?.hidden;
    if hidden.iter().any(|above| current.starts_with(above)) {
        warn("the current folder is hidden, so the command starts at the workspace's top");
        return None;
    }
    Some(current)
}

/// For a host that is closed.
pub(super) fn warn_of_strays(host: &Host) {
    if let Some(warning) = host.strays() {
        warn_without_hanging(warning.into());
    }
}
