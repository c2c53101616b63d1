//! Turns the config's rules into the host's.

use super::keys::{Keys, On, Rule, Then};
use crate::action::{ActionKind, Decision};
use crate::host::HostBuilder;

const MATCH_ALL: &str = "*";

pub(super) fn add_rules(mut host: HostBuilder, config: &Keys) -> HostBuilder {
    for rule in &config.rules {
        host = host.rule(action_kind(rule.on), pattern(rule), decision(rule));
    }
    host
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
