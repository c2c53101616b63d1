//! A picture of a run at one moment.

use super::lane::{Lane, PerLane};
use super::pool::Workers;
use super::rules::AskingRule;
use super::run::Run;
use super::state::{OpenCall, Phase};
#[cfg(feature = "agents")]
use super::turns::ConversationStatus;
use crate::action::{ActionKind, Via};
use crate::effect::Effect;
use crate::outcome::CallOutcome;
use crate::usage::Usage;
use serde::Serialize;
use std::collections::BTreeMap;

/// How many characters of its target a call shows, unless it waits for approval.
const MAX_TARGET: usize = 500;

/// A run at one moment. It serialises to what `agent-socket ctl --json status` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    run: String,
    head: Option<String>,
    ended: Option<String>,
    draining: bool,
    seconds: u64,
    calls: u64,
    totals: BTreeMap<CallOutcome, u64>,
    usage: Usage,
    lanes: PerLane<LaneStatus>,
    running: Vec<CallStatus>,
    queued: Vec<CallStatus>,
    pending: Vec<CallStatus>,
    #[cfg(feature = "agents")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) conversation: Option<ConversationStatus>,
}

#[derive(Clone, Debug, Serialize)]
struct LaneStatus {
    busy: usize,
    workers: usize,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct CallStatus {
    id: u64,
    op: ActionKind,
    target: String,
    input: Option<String>,
    lane: Lane,
    seconds: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    question: Option<QuestionStatus>,
}

/// What else an approver is shown.
#[derive(Clone, Debug, Serialize)]
struct QuestionStatus {
    via: Via,
    rules: Vec<AskingRule>,
    folder: Option<String>,
    effects: Vec<Effect>,
    /// Whether the same action could be told when it comes again.
    repeatable: bool,
}

impl Status {
    pub(super) fn of(run: &Run) -> Self {
        let lanes = PerLane {
            long: LaneStatus::of(&run.lanes.long),
            short: LaneStatus::of(&run.lanes.short),
            tool: LaneStatus::of(&run.lanes.tool),
        };

        let usage = run.usage();
        let head = run.journal.head();
        let state = run.state();
        let mut status = Self {
            run: run.journal.run_id().into(),
            head,
            ended: state.ended.clone(),
            draining: state.draining,
            seconds: run.started.elapsed().as_secs(),
            calls: state.counted,
            totals: state.totals.clone(),
            usage,
            lanes,
            running: Vec::new(),
            queued: Vec::new(),
            pending: Vec::new(),
            #[cfg(feature = "agents")]
            conversation: None,
        };

        for (&id, open) in &state.open {
            let list = match open.phase {
                Phase::Running { .. } => &mut status.running,
                Phase::Queued => &mut status.queued,
                Phase::Asking => &mut status.pending,
            };
            list.push(CallStatus::of(id, open));
        }
        status
    }

    /// The id that each of the run's records has.
    pub fn run_id(&self) -> &str {
        &self.run
    }

    /// The journal's last link, as `SEQ:HEX`. Keep the one after the shutdown somewhere else, to
    /// [verify](crate::Records::verify) the journal against. There is none without a journal file,
    /// a sink or a listener.
    pub fn head(&self) -> Option<&str> {
        self.head.as_deref()
    }

    /// Why the run is over, if it is.
    pub fn ended(&self) -> Option<&str> {
        self.ended.as_deref()
    }

    /// How many operations the model has asked for.
    pub fn calls(&self) -> u64 {
        self.calls
    }

    /// What the run has used so far: the sandbox's processes that have ended, and the tokens that
    /// agents have reported. After the shutdown it is what the journal's `stop` says.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// How many calls are running.
    pub fn running(&self) -> usize {
        self.running.len()
    }

    /// How many calls wait for a worker.
    pub fn queued(&self) -> usize {
        self.queued.len()
    }

    /// How many calls wait for approval.
    pub fn pending(&self) -> usize {
        self.pending.len()
    }
}

impl LaneStatus {
    fn of(workers: &Workers) -> Self {
        Self {
            busy: workers.busy(),
            workers: workers.most(),
        }
    }
}

impl CallStatus {
    pub(super) fn of(id: u64, open: &OpenCall) -> Self {
        let action = &open.action;
        let mut status = Self {
            id,
            op: action.kind,
            target: action.target.chars().take(MAX_TARGET).collect(),
            input: None,
            lane: open.lane,
            seconds: open.since.elapsed().as_secs(),
            question: None,
        };

        // Whoever is to approve a call must see all of it.
        if open.phase == Phase::Asking {
            status.target = action.target.clone();
            status.input = action.input.clone();
            status.question = Some(QuestionStatus {
                via: action.via,
                rules: open.question.rules.clone(),
                folder: action.folder.clone(),
                effects: action.effects.clone(),
                repeatable: open.question.fingerprint.is_some(),
            });
        }
        status
    }
}
