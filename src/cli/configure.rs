//! The command's side of the config: it lays the flags over the file, and prints the warnings.

use super::args::Args;
use super::output::warn;
use crate::config::{self, Config, Workspace};
use crate::error::Result;
use crate::{HostBuilder, Isolation, LocalSandboxBuilder};
use serde_json::Value;

/// The file that `--config` names, or the defaults, with the flags laid over it.
pub(super) fn load_config(args: &Args) -> Result<Config> {
    let mut config = match args.path("--config") {
        Some(file) => printing_warnings(|warnings| config::load(&file, warnings))?,
        None => Config::default(),
    };

    apply_flags(&mut config, args)?;
    printing_warnings(|warnings| config::resolve_hidden_paths(&mut config, warnings));
    Ok(config)
}

/// Starts the sandbox, and describes all of the host but its journal. `adjust` has the last word on
/// a local sandbox.
pub(super) fn host_builder(
    config: &Config,
    adjust: impl FnOnce(&mut LocalSandboxBuilder),
) -> Result<HostBuilder> {
    printing_warnings(|warnings| config::host_builder(config, adjust, warnings))
}

/// Runs a step and prints its warnings, whether or not it has failed.
fn printing_warnings<T>(step: impl FnOnce(&mut Vec<String>) -> T) -> T {
    let mut warnings = Vec::new();
    let result = step(&mut warnings);

    for warning in warnings {
        warn(warning);
    }
    result
}

fn apply_flags(config: &mut Config, args: &Args) -> Result<()> {
    if let Some(tier) = args.text("--isolation")? {
        config.isolation = Some(parse_isolation(args, &tier)?);
    }
    if let Some(folder) = args.path("--workspace") {
        config.workspace = Workspace::Folder(folder);
    }
    if args.has("--read-only") {
        config.read_only = true;
    }
    if let Some(python) = args.text("--python")? {
        config.python = Some(python);
    }
    if let Some(journal) = args.path("--journal") {
        config.journal = Some(journal);
    }
    if let Some(control) = args.path("--control") {
        config.control = Some(control);
    }
    Ok(())
}

fn parse_isolation(args: &Args, tier: &str) -> Result<Isolation> {
    serde_json::from_value(Value::from(tier)).map_err(|_| {
        args.mistake(format!(
            "--isolation is auto, full, landlock or none, not {tier:?}"
        ))
    })
}
