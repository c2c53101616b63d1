//! Chooses how to log in, for an agent that refuses to open a session without that.

use crate::agents::turn_end::TurnEnd;
use crate::outcome::FailureKind;
use serde_json::Value;
use std::fmt::Display;

/// ACP's code for "authentication required".
pub(super) const LOGIN_REQUIRED: i64 = -32000;

/// The id of the one method among the agent's `authMethods` that we can use. Which of several
/// accounts pays is the owner's choice, so we pick none of several.
pub(super) fn only_method(offered: &Value) -> Result<&str, TurnEnd> {
    let mut usable = Vec::new();
    for method in offered.as_array().into_iter().flatten() {
        // ACP forbids `authenticate` for a method that needs a terminal.
        if method["type"] != "terminal" {
            usable.extend(method["id"].as_str());
        }
    }

    if let [only] = usable[..] {
        return Ok(only);
    }

    let cause = format!(
        "the agent needs a login, and offers {} ways that need no terminal, not one: \
         put its credentials in its home or in \"env\"",
        usable.len()
    );
    Err(TurnEnd::failed(FailureKind::Setup, cause))
}

pub(super) fn refused(error: impl Display) -> TurnEnd {
    let cause = format!("the agent refused authenticate: {error}");
    TurnEnd::failed(FailureKind::Protocol, cause)
}

/// Adds to a failure to log in what the agent had said that it lacks.
pub(super) fn after_demand(end: TurnEnd, demand: impl Display) -> TurnEnd {
    match end {
        TurnEnd::Failed(kind, cause) => {
            TurnEnd::Failed(kind, with_advice(&format!("{demand}; {cause}")))
        }
        other => other,
    }
}

/// The usual cause is a login that lies in the owner's own home.
pub(super) fn with_advice(cause: &str) -> String {
    format!(
        "{cause}\n\
         help: the agent has a private home, without your own login or settings;\n      \
         see \"Setting an agent up\" in the manual's docs/agents.md"
    )
}
