//! The gate. Every call of every agent is counted, decided and journalled here before it has any
//! effect.
//!
//! The calling thread owns the call's clock. The work, and the embedder's policy, run on workers.

use super::admitted::{AdmittedCall, Listed, Work};
use super::approval::{self, DRAINING, NO_DESCRIPTORS};
use super::approver::Approver;
use super::calls::{self, Execution, Stopped, ToolReply};
use super::interrupt::OnInterrupt;
use super::lane::Lane;
use super::limits::Limits;
use super::request::CallRequest;
use super::rules::{AskingRule, Rules};
use super::run::Run;
use super::running_agent::RunningAgent;
use super::state::Phase;
use super::status::Status;
#[cfg(feature = "agents")]
use super::turns::QueueSlot;
use crate::action::{Action, ActionKind, Decision, Verdict};
use crate::call::Call;
use crate::error::Result;
use crate::journal::{AbortedBy, AnsweredBy, NewRecord};
use crate::net::SocketFile;
use crate::outcome::{CallError, Finish, RunEnd};
use crate::output::Output;
use crate::private_folder;
use crate::sandbox::{FileContent, LocalHandle};
use crate::tools::Tool;
use crate::usage::Usage;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub(super) type Policy = Arc<dyn Fn(&Action) -> Decision + Send + Sync>;

/// What an agent is told at its start. The first two are `None` without a sandbox.
pub(super) struct Offer {
    pub(super) workspace: Option<PathBuf>,
    pub(super) python: Option<String>,
    pub(super) instructions: Option<String>,
    /// It says what kind of place the sandbox is.
    pub(super) paragraph: Option<String>,
}

/// All that a front end can do with a run. Clones share it.
#[derive(Clone)]
pub(crate) struct Gate(Arc<Core>);

struct Core {
    run: Arc<Run>,
    rules: Rules,
    policy: Option<Policy>,
    local: Option<LocalHandle>,
    offer: Offer,
    #[cfg(feature = "agents")]
    conversation: QueueSlot,
}

/// Calls.
impl Gate {
    /// Runs a shell line in the sandbox, if it is admitted.
    pub(crate) fn execute(
        &self,
        request: CallRequest,
        execution: Execution,
    ) -> Result<Output, Stopped> {
        let hangup = request.hangup;
        let call = self.admit(request)?;
        calls::execute(call, hangup, execution)
    }

    /// Opens a file in the sandbox, if that is admitted. `None` stands for anything that cannot be
    /// read, and the journal has the cause.
    pub(crate) fn read_file(
        &self,
        request: CallRequest,
        path: PathBuf,
        max_bytes: u64,
    ) -> Result<Option<FileContent>, CallError> {
        let hangup = request.hangup;
        let call = self.admit(request)?;
        calls::read_file(call, hangup, path, max_bytes)
    }

    /// Calls the tool that the request's action names, if that is admitted.
    pub(crate) fn call_tool(&self, request: CallRequest) -> Result<ToolReply, CallError> {
        let hangup = request.hangup;
        let call = self.admit(request)?;
        calls::call_tool(call, hangup)
    }

    /// Lets a call in, or refuses it. Either way the journal has it before anything else happens.
    pub(crate) fn admit(&self, request: CallRequest) -> Result<AdmittedCall, CallError> {
        let hangup = request.hangup;
        let routine = request.routine;
        let refusal = request.refusal;
        let is_inspection = request.is_inspection;
        let (mut call, listed) = AdmittedCall::list(self.run(), request)?;

        // A call that is stopped while the policy thinks is recorded too.
        let mut asking = Vec::new();
        let decided = match refusal {
            Some(reason) if listed.spent_budget.is_none() => Ok(Decision::deny(reason)),
            _ if is_inspection => Ok(Decision::allow()),
            _ => self.decide(&mut call, &listed, &mut asking, hangup),
        };
        let decision = match &decided {
            Ok(decision) => decision.clone(),
            Err(error) => Decision::deny(format!("no decision: {error}")),
        };
        call.record_decision(&decision, routine, self.workspace());

        if listed.spent_budget.is_some() {
            let message = decision.reason.unwrap_or_default();
            self.run().abort(message, AbortedBy::Budget);
        }

        // A record that could not be written has aborted the run, so the call stops here.
        let admitted = match call.abort_message() {
            Some(message) => Err(CallError::Aborted(message)),
            None => decided.and_then(|decision| obey(decision, asking, &mut call, hangup)),
        };
        match admitted {
            Ok(()) => Ok(call),
            Err(error) => Err(call.fail(error)),
        }
    }

    /// For work of the agent's own program that needs no call to be admitted.
    #[cfg(feature = "agents")]
    pub(crate) fn renew_guards(&self) -> Result<(), CallError> {
        self.run().renew_guards()
    }

    /// `asking` gets the rules that ask about the call.
    fn decide(
        &self,
        call: &mut AdmittedCall,
        listed: &Listed,
        asking: &mut Vec<AskingRule>,
        hangup: Option<BorrowedFd>,
    ) -> Result<Decision, CallError> {
        let is_housekeeping = call.action.kind == ActionKind::Housekeeping;
        if let Some(budget) = listed.spent_budget {
            let plural = if budget == 1 { "" } else { "s" };
            return Ok(Decision::deny(format!(
                "the budget of {budget} call{plural} is spent"
            )));
        }
        // Housekeeping goes on, since the calls that are still running need their polls.
        if listed.draining && !is_housekeeping {
            return Ok(Decision::deny(DRAINING));
        }
        if !call.can_wait() {
            return Ok(Decision::deny(NO_DESCRIPTORS));
        }

        if call.action.prepares_command && (listed.draining || self.may_refuse_commands()) {
            return Ok(Decision::deny("it is left to a command that is allowed"));
        }

        let rules = &self.0.rules;
        let Ok(ruling) = rules.decide(&call.action, self.workspace(), &call.clock()) else {
            return Err(call.out_of_time());
        };
        let ruled = ruling.decision;
        *asking = ruling.asking;

        let Some(policy) = &self.0.policy else {
            return Ok(ruled);
        };
        if ruled.verdict == Verdict::Deny || is_housekeeping {
            return Ok(ruled);
        }

        let said = consult(policy.clone(), call, hangup)?;
        Ok(ruled.or_stricter(said))
    }

    fn may_refuse_commands(&self) -> bool {
        self.0.rules.restrict_shell()
            || self.0.policy.is_some()
            || self.limits().call_budget.is_some()
    }
}

/// Asks the embedder's policy, on a worker, so that one that hangs costs only the call's timeout.
fn consult(
    policy: Policy,
    call: &mut AdmittedCall,
    hangup: Option<BorrowedFd>,
) -> Result<Decision, CallError> {
    // The policy would see only the wrapping, and might take that for harmless.
    if call.action.kind == ActionKind::Unknown {
        return Ok(Decision::deny(
            "the call could not be decoded for the policy",
        ));
    }

    let action = call.action.clone();
    let decide = move |_: &Run, _: &Call| match action.added_cd {
        Some(_) => policy(&action.without_added_cd()),
        None => policy(&action),
    };
    let answered = call.run_on_worker(Work::on(Lane::Short), hangup, decide);
    let decision = match answered.map_err(|unfinished| unfinished.error) {
        Ok(decision) => decision,
        Err(CallError::Broken(cause)) => Decision::deny(format!("the policy failed: {cause}")),
        Err(error) => return Err(error),
    };

    // It was the policy that ran. The call's own work still waits.
    call.set_phase(Phase::Queued);
    Ok(decision)
}

fn obey(
    decision: Decision,
    asking: Vec<AskingRule>,
    call: &mut AdmittedCall,
    hangup: Option<BorrowedFd>,
) -> Result<(), CallError> {
    let decision = match decision.verdict {
        Verdict::Ask => approval::ask(call, asking, hangup)?.decision,
        Verdict::Allow | Verdict::Deny => decision,
    };

    if decision.verdict == Verdict::Allow {
        Ok(())
    } else {
        Err(CallError::Denied(decision.reason.unwrap_or_default()))
    }
}

/// The run as a whole.
impl Gate {
    pub(super) fn new(
        run: Run,
        rules: Rules,
        policy: Option<Policy>,
        local: Option<LocalHandle>,
        offer: Offer,
    ) -> Self {
        Self(Arc::new(Core {
            run: Arc::new(run),
            rules,
            policy,
            local,
            offer,
            #[cfg(feature = "agents")]
            conversation: QueueSlot::default(),
        }))
    }

    pub(super) fn run(&self) -> &Arc<Run> {
        &self.0.run
    }

    /// Records something that is not a call. If that fails, the run is aborted.
    pub(crate) fn record(&self, record: &NewRecord) {
        self.run().record(record);
    }

    /// Why the run is over, if it is.
    pub(crate) fn end_message(&self) -> Option<String> {
        self.run().end_message()
    }

    /// Readable once the run is over.
    pub(crate) fn ended(&self) -> &crate::sys::fd::Event {
        &self.run().ended
    }

    /// Adds the tokens that an agent has reported to the run's usage.
    pub(crate) fn add_tokens(&self, tokens: Usage) {
        let mut state = self.run().state();
        state.tokens = state.tokens.plus(tokens);
    }

    /// Has `hear` called with each signal of `Host::interrupt`, on that caller's thread. It must
    /// not wait.
    pub(crate) fn on_interrupt(&self, hear: impl FnMut(i32) + Send + 'static) -> OnInterrupt {
        self.run().interrupts.listen(hear)
    }

    pub(crate) fn abort_for_owner(&self, message: String) {
        self.run().abort(message, AbortedBy::Owner);
    }

    pub(crate) fn drain(&self) {
        self.run().drain();
    }

    /// `by` is what the journal says of its answers.
    pub(crate) fn approver(&self, by: AnsweredBy) -> Approver {
        Approver::new(self.run().clone(), by)
    }

    pub(crate) fn note(&self, text: &str, who: Option<&str>) -> Result<()> {
        self.run().note(text, who)
    }

    pub(crate) fn status(&self) -> Status {
        let status = Status::of(self.run());
        #[cfg(feature = "agents")]
        let status = self.with_conversation(status);
        status
    }

    #[cfg(feature = "agents")]
    pub(super) fn queue_slot(&self) -> &QueueSlot {
        &self.0.conversation
    }

    /// Counts an agent as running, until the result is dropped.
    pub(crate) fn begin_agent(&self) -> Result<RunningAgent> {
        RunningAgent::begin(self.run())
    }

    /// Has later records blank these values too.
    pub(crate) fn add_secrets(&self, secrets: Vec<String>) {
        self.run().journal.add_secrets(secrets);
    }

    /// Records how an agent has ended. The `stop` record repeats the last such end, and adds its
    /// `bytes_out` and `output`. Tokens go to [`Self::add_tokens`].
    pub(crate) fn record_result(&self, end: RunEnd) {
        self.run().record_result(end);
    }

    /// Shuts the run down.
    pub(crate) fn close(&self, grace: Duration, finish: Option<Finish>) -> Result<()> {
        self.run().close(grace, finish)
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.run().limits
    }

    pub(crate) fn tools(&self) -> &[Tool] {
        self.run().tools.all()
    }

    pub(crate) fn journals_contents(&self) -> bool {
        self.run().journal.keeps_contents()
    }

    pub(crate) fn workspace(&self) -> Option<&Path> {
        self.0.offer.workspace.as_deref()
    }

    pub(crate) fn python(&self) -> Option<&str> {
        self.0.offer.python.as_deref()
    }

    /// The owner's instructions, and then the paragraph about the sandbox.
    pub(crate) fn instructions(&self) -> Option<String> {
        match (self.owners_instructions(), self.paragraph()) {
            (Some(owners), Some(paragraph)) => Some(format!("{owners}\n\n{paragraph}")),
            (owners, paragraph) => owners.or(paragraph).map(str::to_owned),
        }
    }

    pub(crate) fn owners_instructions(&self) -> Option<&str> {
        self.0.offer.instructions.as_deref()
    }

    pub(crate) fn paragraph(&self) -> Option<&str> {
        self.0.offer.paragraph.as_deref()
    }

    /// The local sandbox, if the back end is one or wraps one.
    pub(crate) fn local(&self) -> Option<&LocalHandle> {
        self.0.local.as_ref()
    }

    /// Keeps a file of ours from commands, or fails. Other back ends do not share our files.
    pub(crate) fn hide(&self, path: &Path) -> Result<()> {
        match self.local() {
            Some(local) => local.hide(path),
            None => Ok(()),
        }
    }

    /// Makes a socket at `path` that commands cannot reach.
    pub(crate) fn listen_at(&self, path: &Path) -> Result<(SocketFile, UnixListener)> {
        SocketFile::at(path, &|path| self.hide(path))
    }

    /// Makes such a socket in a new private folder.
    pub(crate) fn listen_privately(&self) -> Result<(SocketFile, UnixListener)> {
        // Where commands can look, a background job could swap the socket before it is hidden.
        // So those places come last.
        let places = private_folder::usual_places(self.workspace()).into_iter();
        let (shown, mut places): (Vec<_>, Vec<_>) = places.partition(|place| self.shows(place));
        places.extend(shown);

        SocketFile::private(&places, &|path| self.hide(path))
    }

    /// Whether commands can see this folder of ours, or choose where its path leads.
    pub(crate) fn shows(&self, folder: &Path) -> bool {
        self.local().is_some_and(|local| local.shows(folder))
    }
}

#[cfg(test)]
mod tests;
