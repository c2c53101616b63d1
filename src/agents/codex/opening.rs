//! Greets Codex, opens its thread, and checks that it can run nothing outside the sandbox.

use super::driver::CodexDriver;
use super::effort::LastingMode;
use super::home::ENVIRONMENT;
use super::instructions::{instructions, renew_paragraph};
use super::{distrust, history};
use crate::agents::exchange::{Exchange, OPENING_TIMEOUT, SHORT_REQUEST_TIMEOUT};
use crate::agents::turn_end::TurnEnd;
use crate::agents::wiring::Opening;
use crate::outcome::FailureKind;
use crate::protocol::identity;
use serde_json::{Value, json};

impl CodexDriver {
    pub(super) fn open_conversation(&mut self, exchange: &mut Exchange) -> Result<(), TurnEnd> {
        self.initialize(exchange)?;
        self.check_distrust(exchange)?;
        self.open_thread(exchange)
    }

    fn initialize(&mut self, exchange: &mut Exchange) -> Result<(), TurnEnd> {
        // Codex takes a host's tools only through its experimental API.
        let params = json!({"clientInfo": identity(), "capabilities": {"experimentalApi": true}});
        self.require(exchange, "initialize", params, SHORT_REQUEST_TIMEOUT)?;

        exchange.peer().notify("initialized", json!({}));
        Ok(())
    }

    fn check_distrust(&mut self, exchange: &mut Exchange) -> Result<(), TurnEnd> {
        let params = json!({"cwd": self.sandbox.workspace(), "includeLayers": true});
        let in_effect = self.require(exchange, "config/read", params, SHORT_REQUEST_TIMEOUT)?;

        distrust::check(&in_effect, self.sandbox.workspace())
    }

    fn open_thread(&mut self, exchange: &mut Exchange) -> Result<(), TurnEnd> {
        let opening = exchange.wiring.settings.opening.clone();
        let mut params = json!({
            "cwd": self.sandbox.workspace(),
            "model": self.model,
            "approvalPolicy": "on-request",
            "approvalsReviewer": "user",
            "developerInstructions": instructions(exchange.wiring.gate(), &self.sandbox),
        });
        let tools = self.responder.declare_tools()?;

        // A thread keeps the tools that it was started with.
        match opening.earlier() {
            Some(earlier) => {
                params["threadId"] = json!(earlier);
                params["excludeTurns"] = json!(true);
            }
            None => params["dynamicTools"] = tools,
        }

        let method = match &opening {
            Opening::New | Opening::LeftToEditor(_) => "thread/start",
            // A fork does not inherit the goal, and the original must keep its own.
            Opening::Fork(_) => "thread/fork",
            Opening::Resume(id) => {
                self.clear_goal(exchange, id)?;
                "thread/resume"
            }
        };
        let opened = self.require(exchange, method, params, OPENING_TIMEOUT)?;
        let thread = &opened["thread"];

        let id = thread_id(thread, &opening)?;
        self.thread_id = Some(id.to_owned());
        self.mode = LastingMode::of_thread(&opened);
        self.queue.offer_history(history::read);
        exchange.wiring.set_id(id)?;
        if opening.earlier().is_some() {
            renew_paragraph(exchange.wiring.gate(), exchange.peer(), id);
        }

        check_environments(&thread["environments"])
    }
}

/// The id of the thread that Codex has opened. A resume must keep the id, and a fork must not.
fn thread_id<'a>(thread: &'a Value, opening: &Opening) -> Result<&'a str, TurnEnd> {
    let wanted = opening.resumed();
    match thread["id"].as_str() {
        Some(id) if wanted.unwrap_or(id) == id && opening.forked() != Some(id) => Ok(id),
        _ => {
            let cause = "Codex did not open the conversation that was asked for";
            Err(TurnEnd::failed(FailureKind::Protocol, cause))
        }
    }
}

/// An environment is a place where Codex can run commands. Ours must be the only one.
fn check_environments(environments: &Value) -> Result<(), TurnEnd> {
    let has_only_ours = match environments.as_array().map(Vec::as_slice) {
        Some([only]) => only["environmentId"] == ENVIRONMENT,
        _ => false,
    };
    if has_only_ours {
        return Ok(());
    }

    let cause = format!(
        "Codex could run commands outside the sandbox: its environments are {environments}"
    );
    Err(TurnEnd::failed(FailureKind::Setup, cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_may_have_our_environment_and_no_other() {
        let ours = json!({"environmentId": "agent-socket"});
        let local = json!({"environmentId": "local"});

        for environments in [json!([local]), json!([ours, local]), json!([]), Value::Null] {
            let Err(TurnEnd::Failed(kind, cause)) = check_environments(&environments) else {
                panic!("{environments} was accepted");
            };
            assert_eq!(kind, FailureKind::Setup);
            assert!(cause.contains("outside the sandbox"), "{cause}");
        }

        assert_eq!(check_environments(&json!([ours])), Ok(()));
    }
}
