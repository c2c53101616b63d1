//! While a thread's goal is active, Codex starts one turn after another by itself. A prompt can set
//! a goal, and so can the model.

use crate::agents::turn_end::TurnEnd;
use crate::outcome::FailureKind;
use serde_json::Value;

#[derive(PartialEq)]
pub(super) enum Goal {
    Active,
    Over(TurnEnd),
}

impl Goal {
    /// Takes the `goal` of `thread/goal/updated`.
    pub(super) fn of(goal: &Value) -> Self {
        let status = &goal["status"];

        Self::Over(match status.as_str() {
            Some("active") => return Self::Active,
            Some("complete") => TurnEnd::Completed,
            Some("budgetLimited") => {
                let cause = format!("the goal's {} tokens are spent", goal["tokenBudget"]);
                TurnEnd::failed(FailureKind::Limit, cause)
            }
            Some("usageLimited") => TurnEnd::failed(
                FailureKind::ProviderLimit,
                "the provider's limit stopped the goal",
            ),
            _ => TurnEnd::Unknown(format!("the goal ended as {status}")),
        })
    }

    /// How our turn has ended, given the end of the last of Codex's.
    pub(super) fn end(&self, last: TurnEnd) -> TurnEnd {
        match (self, last) {
            // It has the provider's own words.
            (_, failure @ TurnEnd::Failed(..)) => failure,
            (Self::Over(end), _) => end.clone(),
            (Self::Active, _) => abandoned(),
        }
    }
}

pub(super) fn abandoned() -> TurnEnd {
    TurnEnd::Unknown("Codex has stopped working on the goal".into())
}
