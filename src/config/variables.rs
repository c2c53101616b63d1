//! Fills the owner's environment variables into a config's text.

use crate::error::{Error, Result};

/// Fills in `${NAME}`, `${env:NAME}` and `${NAME:-default}`, as other MCP clients do. `others`
/// knows further names, which count where no variable has them.
pub(super) fn fill_variables(
    text: &str,
    others: impl Fn(&str) -> Option<String>,
) -> Result<String> {
    let mut filled = String::new();
    let mut rest = text;

    while let Some((before, opened)) = rest.split_once("${")
        && let Some((reference, after)) = opened.split_once('}')
    {
        filled.push_str(before);
        filled.push_str(&look_up(reference, &others)?);
        rest = after;
    }

    filled.push_str(rest);
    Ok(filled)
}

/// The value of what stands between `${` and `}`.
fn look_up(reference: &str, others: impl Fn(&str) -> Option<String>) -> Result<String> {
    let (name, default) = match reference.split_once(":-") {
        Some((name, default)) => (name, Some(default)),
        None => (reference, None),
    };
    let name = name.strip_prefix("env:").unwrap_or(name);

    let value = std::env::var(name).ok();
    if let Some(value) = value.or_else(|| others(reference)) {
        return Ok(value);
    }
    match default {
        Some(default) => Ok(default.to_owned()),
        None if name.starts_with("input:") => Err(Error::invalid(format!(
            "only an editor can ask you for ${{{name}}}"
        ))
        .help("use ${env:NAME}, there or in an entry of the same name in the config")),
        None => Err(Error::invalid(format!("the variable {name} is not set"))),
    }
}
