//! Answers an agent's request for permission with the gate's decision.

use super::open_calls::OpenCalls;
use crate::agents::gateway::{Gateway, OpenRequest};
use crate::agents::scope::end_unrun;
use crate::agents::turn_end::TurnEnd;
use crate::outcome::CallError;
use crate::protocol::peer::Peer;
use serde_json::{Value, json};
use std::sync::Arc;

/// The kinds of option that we choose. "Always" would let later calls past the rules.
#[derive(Clone, Copy)]
enum Choice {
    AllowOnce,
    RejectOnce,
}

impl Choice {
    fn kind(self) -> &'static str {
        match self {
            Self::AllowOnce => "allow_once",
            Self::RejectOnce => "reject_once",
        }
    }
}

/// The answer is sent from another thread, since the gate may wait for the owner.
pub(super) fn answer(
    gateway: &Arc<Gateway>,
    calls: &Arc<OpenCalls>,
    peer: &Arc<Peer>,
    request: OpenRequest,
    params: Value,
) -> Result<(), TurnEnd> {
    let question = calls.take_question(&params["toolCall"])?;
    let calls = calls.clone();
    let scope = gateway.scope();

    gateway.serve(peer, request, move || {
        let outcome = match scope.admit_all(question.actions) {
            // What was allowed before does not meet the gate again, which would now refuse it.
            Ok(admitted) if admitted.is_empty() && scope.is_over() => cancelled(),
            Ok(admitted) => {
                let outcome = select(&params["options"], Choice::AllowOnce);
                if outcome == cancelled() {
                    let cause = "the agent offers no way to allow it only once";
                    end_unrun(admitted, &CallError::Denied(cause.into()));
                } else {
                    calls.add_admitted(&question.call_id, admitted, question.share);
                }
                outcome
            }
            Err(CallError::Denied(_)) => select(&params["options"], Choice::RejectOnce),
            Err(_) => cancelled(),
        };
        Some(Ok(json!({"outcome": outcome})))
    });
    Ok(())
}

/// Agents name their options as they like, so one is found by its kind.
fn select(options: &Value, choice: Choice) -> Value {
    let Some(options) = options.as_array() else {
        return cancelled();
    };

    for option in options {
        if option["kind"] == choice.kind() {
            return json!({"outcome": "selected", "optionId": option["optionId"]});
        }
    }
    cancelled()
}

fn cancelled() -> Value {
    json!({"outcome": "cancelled"})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_that_lasts_is_never_chosen() {
        let always = json!({"kind": "allow_always", "optionId": "a"});
        let once = json!({"kind": "allow_once", "optionId": "b"});
        let reject = json!({"kind": "reject_once", "optionId": "c"});

        let without_once = json!([always, reject]);
        assert_eq!(select(&without_once, Choice::AllowOnce), cancelled());

        let all = json!([always, once, reject]);
        assert_eq!(select(&all, Choice::AllowOnce)["optionId"], "b");
        assert_eq!(select(&all, Choice::RejectOnce)["optionId"], "c");
    }
}
