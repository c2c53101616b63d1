//! The command's side of the config: it chooses the files, and lays the flags over them.

use super::args::Args;
use super::printing::output::warn;
use super::telling::begin_result;
use crate::config::{Additions, default_file_path, refuse_default_file_of_checkout};
use crate::error::Result;
use crate::sandbox::unguarded_warning;
use crate::{Config, Isolation};
use serde_json::json;

/// The files that `--config` names, or else the default one, with the flags laid over them.
pub(super) fn load_config(args: &Args) -> Result<Config> {
    let (config, warnings) = load_config_quietly(args)?;
    warnings.iter().for_each(warn);
    begin_result(args, &config)?;
    Ok(config)
}

/// The same, with the warnings about the default file left to the caller.
pub(super) fn load_config_quietly(args: &Args) -> Result<(Config, Vec<String>)> {
    let mut warnings = Vec::new();
    let wants_default = args.wants_default_config();
    let config = if wants_default {
        Config::load_default(&mut warnings)?
    } else {
        Config::load_all(&args.paths("--config"))?
    };
    let config = with_budget(args, with_flags(args, config)?)?;

    if wants_default && config.files().next().is_some() {
        refuse_default_file_of_checkout(&config.keys().workspace())?;
    }

    // In the other tiers it depends on the view, and so the sandbox warns.
    if config.keys().isolation == Some(Isolation::None) && config.keys().is_local() {
        warnings.push(unguarded_warning(&default_file_path()));
    }
    Ok((config, warnings))
}

fn with_flags(args: &Args, mut config: Config) -> Result<Config> {
    if let Some(tier) = args.text("--isolation")? {
        config = config.set("isolation", json!(tier)).map_err(|_| {
            args.mistake(format!(
                "--isolation is auto, full, landlock or none, not {tier:?}"
            ))
        })?;
    }
    if let Some(folder) = args.text("--workspace")? {
        config = config.set("workspace", json!(folder))?;

        // A `~` that the shell has left is a folder's name. The config would take it for the home.
        if folder.starts_with('~') && config.keys().is_local() {
            config = config.set("workspace", json!(format!("./{folder}")))?;
        }
    }
    if args.has("--read-only") {
        config = config.set("readOnly", json!(true))?;
    }
    if args.has("--keep-home") {
        config = config.set("keepHome", json!(true))?;
    }
    if let Some(name) = args.text("--stage")? {
        config = config.set("stage", json!(name))?;
    }
    if let Some(python) = args.text("--python")? {
        config = config.set("python", json!(python))?;
    }
    config.with_additions(additions(args)?)
}

fn with_budget(args: &Args, mut config: Config) -> Result<Config> {
    if let Some(calls) = args.number("--budget-calls")? {
        config = config.set("budget.calls", json!(calls))?;
    }
    if let Some(time) = args.time("--budget-seconds")? {
        if time.is_zero() {
            return Err(args.mistake("--budget-seconds must be above zero"));
        }
        config = config.set("budget.seconds", json!(time.as_secs_f64()))?;
    }
    Ok(config)
}

/// The values of the options that repeat.
fn additions(args: &Args) -> Result<Additions> {
    Ok(Additions {
        read: args.paths("--read"),
        write: args.paths("--write"),
        hide: args.paths("--hide"),
        mcp_config: args.paths("--mcp-config"),
        allow: args.texts("--allow")?,
        publish: args.texts("--publish")?,
        upstream: args.text("--upstream")?,
        ask_network: args.has("--ask-network"),
    })
}
