//! The command's side of the config: it lays the flags over the file.

use super::args::Args;
use crate::Config;
use crate::config::Additions;
use crate::error::Result;
use serde_json::json;

/// The file that `--config` names, or the defaults, with the flags laid over it.
pub(super) fn load_config(args: &Args) -> Result<Config> {
    let mut config = match args.path("--config") {
        Some(file) => Config::load(file)?,
        None => Config::default(),
    };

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
