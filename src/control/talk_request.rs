//! What can be asked of a conversation on the control socket, and how it is written there.

use crate::error::{Error, Result};
use crate::stream::from_json;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "command", rename_all = "lowercase")]
pub(crate) enum TalkRequest {
    Prompt(PromptParams),
    Steer(SteerParams),
    Interrupt(InterruptParams),
    Wait(WaitParams),
    Events(EventsParams),
    History(HistoryParams),
    Lease(LeaseParams),
    Tui,
    Close,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PromptParams {
    pub(crate) text: String,
    pub(crate) key: Option<String>,
    /// The most that the turn may run.
    pub(crate) seconds: Option<f64>,
    pub(crate) images: Option<Vec<PathBuf>>,
    pub(crate) goal_tokens: Option<u64>,
    pub(crate) effort: Option<String>,
    pub(crate) output_schema: Option<Value>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SteerParams {
    pub(crate) text: String,
    pub(crate) key: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct InterruptParams {
    pub(crate) turn: Option<u64>,
    pub(crate) key: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WaitParams {
    pub(crate) turn: u64,
    pub(crate) seconds: Option<f64>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct EventsParams {
    pub(crate) after: u64,
    pub(crate) seconds: Option<f64>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HistoryParams {
    pub(crate) cursor: Option<String>,
    pub(crate) limit: Option<usize>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LeaseParams {
    pub(crate) seconds: f64,
    pub(crate) force: Option<bool>,
}

impl TalkRequest {
    /// The most that one `wait` or `events` may be asked to take.
    pub(crate) const MAX_WAIT_SECONDS: f64 = 60.0;

    /// For the message about a command that there is not.
    pub(super) const NAMES: &str =
        "prompt, steer, interrupt, wait, events, history, lease, tui and close";

    /// `None` if the command is not one of these.
    pub(super) fn decode(command: &str, line: &[u8]) -> Result<Option<Self>> {
        let request = match command {
            "prompt" => Self::Prompt(params(line)?),
            "steer" => Self::Steer(params(line)?),
            "interrupt" => Self::Interrupt(params(line)?),
            "wait" => Self::Wait(params(line)?),
            "events" => Self::Events(params(line)?),
            "history" => Self::History(params(line)?),
            "lease" => Self::Lease(params(line)?),
            "tui" => Self::Tui,
            "close" => Self::Close,
            _ => return Ok(None),
        };
        request.check_names(command, line)?;
        Ok(Some(request))
    }

    /// A misspelt param would pass for an optional one that was left out.
    fn check_names(&self, command: &str, line: &[u8]) -> Result<()> {
        // A request is written with all of its params, set or not. Any may name a lease.
        let written = serde_json::to_value(self).unwrap_or_default();
        let is_known = |name: &str| name == "lease" || written.get(name).is_some();

        let given: BTreeMap<String, Value> = params(line)?;
        match given.keys().find(|name| !is_known(name)) {
            Some(name) => Err(Error::invalid(format!(
                "{command} has no param \"{name:.40}\""
            ))),
            None => Ok(()),
        }
    }
}

/// Reads those fields of a request's line that `T` has.
pub(super) fn params<T: DeserializeOwned>(line: &[u8]) -> Result<T> {
    from_json(line).map_err(|error| Error::invalid(format!("bad request: {error}")))
}
