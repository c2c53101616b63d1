//! The command's side of the config: it chooses the files, and lays the flags over them.

use super::args::Args;
use super::printing::output::warn;
use super::syntax::Flag;
use super::telling::begin_result;
use crate::config::{Additions, default_file_path, refuse_default_file_of_checkout};
use crate::error::Result;
use crate::sandbox::unguarded_warning;
use crate::{Config, Isolation};
use serde_json::{Value, json};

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
    let config = with_flags(args, config)?;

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
    for (flag, key) in args.settings() {
        let Some(value) = replacement(args, flag)? else {
            continue;
        };
        config = match config.set(key, value.clone()) {
            Err(_) if flag.name == "--isolation" => {
                let cause = format!("--isolation is auto, full, landlock or none, not {value}");
                return Err(args.mistake(cause));
            }
            set => set?,
        };
    }

    // A `~` that the shell has left is a folder's name. The config would take it for the home.
    if let Some(folder) = args.text("--workspace")?
        && folder.starts_with('~')
        && config.keys().is_local()
    {
        config = config.set("workspace", json!(format!("./{folder}")))?;
    }
    config.with_additions(additions(args)?)
}

/// What a given flag puts in the place of its key's value, unless it goes another way.
fn replacement(args: &Args, flag: &Flag) -> Result<Option<Value>> {
    let name = flag.name;
    let value = match name {
        // The host's builder gets these.
        "--journal" | "--control" => return Ok(None),
        // These are among the additions.
        "--upstream" | "--ask-network" => return Ok(None),
        _ if flag.repeats => return Ok(None),

        "--budget-calls" => json!(args.number(name)?),
        "--budget-seconds" => json!(args.time_above_zero(name)?.map(|time| time.as_secs_f64())),
        _ if flag.value_name.is_none() => json!(true),
        _ => json!(args.text(name)?),
    };
    Ok(Some(value))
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
