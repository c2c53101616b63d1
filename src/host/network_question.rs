//! Turns the proxy's question about an endpoint into a call that waits for the owner's approval.
//!
//! Neither a rule nor the policy sees it. Only the owner can widen the allow list, and a policy
//! that allows whatever it does not know must not do so by chance.

use super::admitted::AdmittedCall;
use super::approval::{self, NOBODY};
use super::lane::Lane;
use super::request::CallRequest;
use super::run::{Run, SHUT_DOWN};
use crate::action::{Action, ActionKind, Decision, Verdict, Via};
use crate::journal::AnsweredBy;
use crate::net::questions::{Outcome, Question};
use crate::outcome::CallError;
use crate::sandbox::LocalHandle;
use std::sync::Arc;
use std::time::Duration;

pub(super) fn answer_questions(run: &Arc<Run>, local: &LocalHandle) {
    // The run owns the sandbox, so a strong reference from there would keep both for ever.
    let run = Arc::downgrade(run);
    local.on_question(move |question| match run.upgrade() {
        Some(run) => ask(&run, question),
        None => Outcome::Unanswered(SHUT_DOWN.into()),
    });
}

fn ask(run: &Arc<Run>, question: &Question) -> Outcome {
    // Such a question ends at once, so a command could fill the journal with it.
    let can_be_answered = {
        let state = run.state();
        state.approvers > 0 && !state.draining
    };
    if question.is_repeat && !can_be_answered {
        return Outcome::Unanswered(NOBODY.into());
    }

    match approval_of(run, question.target) {
        Ok(outcome) => outcome,
        Err(error) => Outcome::Unanswered(error.to_string()),
    }
}

fn approval_of(run: &Arc<Run>, target: &str) -> Result<Outcome, CallError> {
    // The command that wants it has been counted already.
    let mut action = Action::by_route(ActionKind::Network, Via::Proxy, target);
    action.counted = false;

    // The limit on approvals bounds the wait.
    let request = CallRequest::new(action, Lane::Short, Duration::MAX);
    let (mut call, _listed) = AdmittedCall::list(run, request)?;
    if !call.can_wait() {
        return Err(CallError::Denied(approval::NO_DESCRIPTORS.into()));
    }
    call.record_decision(&Decision::ask(), false, None);

    let answer = approval::ask(&mut call, Vec::new(), None).map_err(|error| call.fail(error))?;
    if answer.decision.verdict == Verdict::Allow {
        return Ok(Outcome::Allowed);
    }

    let reason = answer.decision.reason.unwrap_or_default();
    call.fail(CallError::Denied(reason.clone()));
    Ok(match answer.by {
        AnsweredBy::Nobody | AnsweredBy::Timeout | AnsweredBy::Drain => Outcome::Unanswered(reason),
        _ => Outcome::Denied(reason),
    })
}
