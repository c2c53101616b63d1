//! Follows what Codex tells of our thread.

use super::driver::CodexDriver;
use super::goal::Goal;
use crate::agents::turn_end::TurnEnd;
use crate::outcome::FailureKind;
use crate::protocol::peer::{Message, Peer};
use serde_json::Value;

/// The notifications that matter to us.
enum Notification {
    TurnStarted,
    TextDelta,
    ItemCompleted,
    TokensUpdated,
    GoalUpdated,
    GoalCleared,
    ExecutorDisconnected,
    TurnCompleted,
}

impl Notification {
    fn named(method: &str) -> Option<Self> {
        match method {
            "turn/started" => Some(Self::TurnStarted),
            "item/agentMessage/delta" => Some(Self::TextDelta),
            "item/completed" => Some(Self::ItemCompleted),
            "thread/tokenUsage/updated" => Some(Self::TokensUpdated),
            "thread/environment/disconnected" => Some(Self::ExecutorDisconnected),
            "thread/goal/updated" => Some(Self::GoalUpdated),
            "thread/goal/cleared" => Some(Self::GoalCleared),
            "turn/completed" => Some(Self::TurnCompleted),
            _ => None,
        }
    }
}

impl CodexDriver {
    pub(super) fn hear_notification(
        &mut self,
        peer: &Peer,
        message: &Message,
        answer: &mut String,
    ) -> Result<(), TurnEnd> {
        // Subagents speak on the same connection.
        if !self.is_about_our_thread(&message.params) {
            return Ok(());
        }

        match Notification::named(&message.method) {
            Some(notification) => self.follow(peer, notification, &message.params, answer),
            None => Ok(()),
        }
    }

    fn is_about_our_thread(&self, params: &Value) -> bool {
        match &self.thread_id {
            Some(ours) => params["threadId"] == *ours,
            None => false,
        }
    }

    fn follow(
        &mut self,
        peer: &Peer,
        notification: Notification,
        params: &Value,
        answer: &mut String,
    ) -> Result<(), TurnEnd> {
        match notification {
            Notification::TurnStarted => {
                self.turn.note_start(&params["turn"]);
                self.send_wishes(peer);
            }
            Notification::TextDelta => {
                let delta = params["delta"].as_str().unwrap_or_default();
                self.turn.latest.extend(answer, &params["itemId"], delta);
            }
            Notification::ItemCompleted => {
                let item = &params["item"];
                if item["type"] == "agentMessage" {
                    let whole = item["text"].as_str().unwrap_or_default();
                    self.turn.latest.complete(answer, &item["id"], whole);
                }
                if item["type"] == "userMessage"
                    && let Some(steer) = self.turn.note_user_message(item)
                {
                    self.queue.note_steer_read(steer);
                }
            }
            Notification::TokensUpdated => {
                self.tokens.update(params, self.turn.id.as_ref());
                self.queue.report_tokens(self.tokens.so_far());
            }
            Notification::GoalUpdated => self.turn.goal = Some(Goal::of(&params["goal"])),
            Notification::GoalCleared => self.turn.goal = None,
            Notification::ExecutorDisconnected => {
                let cause = "Codex has lost its executor";
                return Err(TurnEnd::failed(FailureKind::Transport, cause));
            }
            Notification::TurnCompleted => self.turn.note_completion(&params["turn"]),
        }
        Ok(())
    }
}
