//! Turns the config's rules into the host's.

use super::keys::{Config, On, Rule, Then};
use super::paths::expand_home;
use crate::action::{ActionKind, Decision};
use crate::host::{HostBuilder, glob};
use crate::tools::Tool;
use std::path::{Path, PathBuf};

const MATCH_ALL: &str = "*";
/// The agent's own tools have this prefix, and are not among the host's.
const AGENT_TOOL_PREFIX: &str = "agent.";

pub(super) fn add_rules(mut host: HostBuilder, config: &Config) -> HostBuilder {
    for rule in &config.rules {
        let spellings = match rule.on {
            On::Read | On::Write => path_spellings(config, pattern(rule)),
            On::Shell | On::Tool => vec![pattern(rule).to_owned()],
        };
        for spelling in spellings {
            host = host.rule(action_kind(rule.on), spelling, decision(rule));
        }
    }
    host
}

/// A warning for each rule about tools that matches none of these, and so is probably mistyped.
pub(crate) fn unmatched_tool_rules(config: &Config, tools: &[Tool]) -> Vec<String> {
    let mut warnings = Vec::new();
    for rule in &config.rules {
        let pattern = pattern(rule);
        let may_mean_agents_tool = pattern == MATCH_ALL || pattern.starts_with(AGENT_TOOL_PREFIX);
        if rule.on != On::Tool || may_mean_agents_tool {
            continue;
        }

        if !tools.iter().any(|tool| glob(pattern, &tool.full_name())) {
            warnings.push(format!(
                "the rule for the tool {pattern:?} matches none; a tool's name is namespace.name"
            ));
        }
    }
    warnings
}

fn pattern(rule: &Rule) -> &str {
    rule.pattern.as_deref().unwrap_or(MATCH_ALL)
}

fn action_kind(on: On) -> ActionKind {
    match on {
        On::Shell => ActionKind::Shell,
        On::Read => ActionKind::Read,
        On::Write => ActionKind::Write,
        On::Tool => ActionKind::Tool,
    }
}

fn decision(rule: &Rule) -> Decision {
    match (rule.then, &rule.reason) {
        (Then::Allow, _) => Decision::allow(),
        (Then::Ask, _) => Decision::ask(),
        (Then::Deny, Some(reason)) => Decision::deny(reason),
        (Then::Deny, None) => {
            Decision::deny(format!("the owner's rule {:?} forbids it", pattern(rule)))
        }
    }
}

/// A path pattern as it is meant: `~` is the home, `src/` is all below it, and the agent knows a
/// folder that is named through a link by its real path.
fn path_spellings(config: &Config, pattern: &str) -> Vec<String> {
    let mut pattern = pattern.to_owned();
    if pattern.ends_with('/') {
        pattern.push('*');
    }
    let as_written = expand_home(Path::new(&pattern));
    let mut spellings = vec![as_written.to_string_lossy().into_owned()];

    // The links of this machine say nothing about a far side.
    if config.is_local()
        && let Some(real) = with_links_followed(&as_written)
        && real != as_written
    {
        spellings.push(real.to_string_lossy().into_owned());
    }
    spellings
}

/// Follows the links in as much of an absolute pattern as exists.
fn with_links_followed(pattern: &Path) -> Option<PathBuf> {
    if !pattern.is_absolute() {
        return None;
    }

    for folder in pattern.ancestors() {
        if let Ok(real_folder) = folder.canonicalize()
            && let Ok(rest) = pattern.strip_prefix(folder)
        {
            // Joining an empty rest leaves a slash at the end, which the components do not have.
            return Some(real_folder.join(rest).components().collect());
        }
    }
    None
}
