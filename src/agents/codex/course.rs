//! The course of one of our turns. It is one of Codex's, or with a goal many.

use super::answer::LatestMessage;
use super::goal::{self, Goal};
use super::turn_status::turn_end;
use crate::agents::turn_end::TurnEnd;
use serde_json::Value;
use std::time::{Duration, Instant};

/// Codex begins a goal's next turn at once, if at all. It does not if another Codex has cleared the
/// goal, which nobody tells us.
const NEXT_TURN_TIMEOUT: Duration = Duration::from_secs(60);
/// This leaves Codex most of the time that it has to obey a stop.
const NEXT_TURN_TIMEOUT_WHEN_CANCELLED: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Course {
    /// That of Codex's latest turn.
    pub(super) id: Option<Value>,
    /// The `turn` of that one's `turn/completed`.
    pub(super) completed: Option<Value>,
    /// Since when a goal's next turn is due.
    paused_at: Option<Instant>,
    is_goal: bool,
    pub(super) goal: Option<Goal>,
    pub(super) latest: LatestMessage,
    /// Steers and an interrupt must name a turn, so they wait here until one runs.
    pub(super) steers: Vec<String>,
    pub(super) is_cancelled: bool,
    has_echoed_prompt: bool,
}

pub(super) enum Progress {
    Running,
    /// Codex should begin a goal's next turn by this time.
    PausedUntil(Instant),
    Over(TurnEnd),
}

impl Course {
    pub(super) fn note_goal_set(&mut self) {
        self.is_goal = true;
        if self.id.is_none() {
            self.paused_at = Some(Instant::now());
        }
    }

    pub(super) fn note_start(&mut self, turn: &Value) {
        self.id = Some(turn["id"].clone());
        self.completed = None;
        self.paused_at = None;
    }

    pub(super) fn note_completion(&mut self, turn: &Value) {
        self.completed = Some(turn.clone());
        self.paused_at = Some(Instant::now());
    }

    /// Codex reports a user's message when it puts it before the model. The first is the prompt,
    /// which a goal does not have. Returns the text of any other, which is a steer.
    pub(super) fn note_user_message<'a>(&mut self, item: &'a Value) -> Option<&'a str> {
        let is_steer = self.is_goal || self.has_echoed_prompt;
        self.has_echoed_prompt = true;
        item["content"][0]["text"].as_str().filter(|_| is_steer)
    }

    pub(super) fn running_id(&self) -> Option<Value> {
        self.id.clone().filter(|_| self.completed.is_none())
    }

    pub(super) fn progress(&self) -> Progress {
        let Some(paused_at) = self.paused_at else {
            return Progress::Running;
        };
        if let Some(end) = self.end() {
            return Progress::Over(end);
        }

        // Even a stop waits for the next turn, and interrupts that. If it cleared the goal now, a
        // turn that Codex has begun and not yet reported would run into our next one.
        let timeout = if self.is_cancelled {
            NEXT_TURN_TIMEOUT_WHEN_CANCELLED
        } else {
            NEXT_TURN_TIMEOUT
        };
        if paused_at.elapsed() < timeout {
            return Progress::PausedUntil(paused_at + timeout);
        }
        Progress::Over(goal::abandoned())
    }

    /// `None` if Codex will go on. A goal's status changes before its last turn completes.
    fn end(&self) -> Option<TurnEnd> {
        let last = turn_end(self.completed.as_ref()?);

        match &self.goal {
            Some(Goal::Active) if last == TurnEnd::Completed => None,
            Some(goal) => Some(goal.end(last)),
            None if self.is_goal => Some(Goal::Active.end(last)),
            None => Some(last),
        }
    }
}
