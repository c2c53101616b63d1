//! A call's side of an approval: it waits for an answer, and no answer is a denial.

use super::admitted::AdmittedCall;
use super::rules::AskingRule;
use super::standing::Fingerprint;
use super::state::{Answer, Phase, Question, RunState};
use crate::action::Decision;
use crate::call::after;
use crate::journal::{AnsweredBy, NewRecord};
use crate::outcome::CallError;
use std::os::fd::BorrowedFd;

pub(super) const DRAINING: &str = "the run is ending, and takes no new work";
pub(super) const NO_DESCRIPTORS: &str = "no room to wait: descriptors have run out";
pub(super) const NOBODY: &str = "it needs the owner's approval, and nobody can be asked";
const TOO_LATE: &str = "it needs the owner's approval, and none came in time";

/// Puts the call to the approvers, and records what comes of that.
pub(super) fn ask(
    call: &mut AdmittedCall,
    rules: Vec<AskingRule>,
    hangup: Option<BorrowedFd>,
) -> Result<Answer, CallError> {
    let run = call.run().clone();
    let id = call.id();

    let fingerprint = Fingerprint::of(&call.action);
    put(&mut run.state(), id, Question { rules, fingerprint });
    run.announce_change();

    let deadline = after(run.limits.approval);
    let waited = call.wait(hangup, deadline, || take_answer(&mut run.state(), id));
    call.set_phase(Phase::Queued);

    let answer = match waited {
        Ok(answer) => answer,
        Err(CallError::TimedOut(_)) => denial(TOO_LATE, AnsweredBy::Timeout),
        Err(error) => return Err(error),
    };
    run.record(&NewRecord::Approval {
        call: id,
        decision: answer.decision.verdict,
        by: answer.by,
        always: answer.always,
        who: answer.who.as_deref(),
    });

    // A record that could not be written has aborted the run. An agent that does the work itself
    // would not notice that in time, so it must get no leave.
    match run.end_message() {
        Some(message) => Err(CallError::Aborted(message)),
        None => Ok(answer),
    }
}

/// Nobody hears a question that the owner has answered for good.
fn put(state: &mut RunState, id: u64, question: Question) {
    if let Some(open) = state.open.get_mut(&id) {
        open.question = question;
    }
    if earlier_answer(state, id).is_none() {
        state.set_phase(id, Phase::Asking);
    }
}

fn earlier_answer(state: &RunState, id: u64) -> Option<Answer> {
    let fingerprint = state.open.get(&id)?.question.fingerprint.as_ref()?;
    Some(Answer {
        decision: Decision::allow(),
        by: AnsweredBy::Earlier,
        who: None,
        always: Some(state.standing.given_at(fingerprint)?),
    })
}

/// An approver's answer, or ours if none can come any longer.
fn take_answer(state: &mut RunState, id: u64) -> Option<Answer> {
    let given = state.open.get_mut(&id).and_then(|open| open.answer.take());
    if given.is_some() {
        given
    } else if state.draining {
        Some(denial(DRAINING, AnsweredBy::Drain))
    } else if let Some(earlier) = earlier_answer(state, id) {
        Some(earlier)
    } else if state.approvers == 0 {
        Some(denial(NOBODY, AnsweredBy::Nobody))
    } else {
        None
    }
}

fn denial(reason: &str, by: AnsweredBy) -> Answer {
    Answer {
        decision: Decision::deny(reason),
        by,
        who: None,
        always: None,
    }
}
