//! `run.json`, which says what a run was and how it has ended.

use crate::error::{Error, Result};
use crate::stream::from_json;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::Path;

/// A release that only adds fields keeps it.
const VERSION: u64 = 1;
/// How many ended runs stay, unless the owner says.
pub(crate) const DEFAULT_KEEP_RUNS: usize = 100;
/// A longer id is not noted, which bounds the file.
const MAX_CONVERSATION_BYTES: usize = 1024;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Description {
    v: u64,
    pub(crate) id: String,
    /// As the journal spells times, so that a later one sorts later.
    pub(crate) started: String,
    pub(crate) subcommand: String,
    pub(crate) agent: Option<String>,
    pub(crate) agent_home: Option<String>,
    pub(crate) workspace: Option<String>,
    /// Only for a run that has no workspace on this machine.
    pub(crate) started_in: Option<String>,
    pub(crate) stage: Option<String>,
    #[serde(default)]
    pub(crate) read_only: bool,
    /// `None` if its config had no such key.
    keep_runs: Option<usize>,
    /// The agent's own text.
    pub(crate) conversation: Option<String>,
    /// An agent need not store a conversation that has had no turn.
    #[serde(default)]
    pub(crate) prompted: bool,
    pub(crate) ended: Option<String>,
    /// A word, so that one which a later release adds can be shown.
    pub(crate) outcome: Option<String>,
    pub(crate) exit_code: Option<i32>,
}

/// Who works in a run, and on what. It is known before the run starts.
#[derive(Default)]
pub(crate) struct Subject {
    pub(crate) subcommand: &'static str,
    /// The file name of its program.
    pub(crate) agent: Option<String>,
    /// Where it keeps its conversations, if not in its usual place.
    pub(crate) agent_home: Option<String>,
    pub(crate) workspace: Option<String>,
    pub(crate) started_in: Option<String>,
    pub(crate) stage: Option<String>,
    pub(crate) read_only: bool,
    pub(crate) keep_runs: Option<usize>,
}

impl Description {
    pub(super) fn new(id: String, started: String, subject: Subject) -> Self {
        Self {
            v: VERSION,
            id,
            started,
            subcommand: subject.subcommand.into(),
            agent: subject.agent,
            agent_home: subject.agent_home,
            workspace: subject.workspace,
            started_in: subject.started_in,
            stage: subject.stage,
            read_only: subject.read_only,
            keep_runs: subject.keep_runs,
            ..Self::default()
        }
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let damage = match from_json::<Self>(bytes) {
            Ok(description) if description.v == VERSION => return Ok(description),
            parsed => parsed.err(),
        };

        // Every version has this field, whatever else it has.
        let fields: Value = from_json(bytes).unwrap_or_default();
        let version = &fields["v"];
        Err(Error::invalid(match damage {
            Some(error) if !version.is_u64() || *version == VERSION => {
                format!("it is damaged: {error}")
            }
            _ => format!("its format is version {version}, and this release knows {VERSION}"),
        }))
    }

    /// Returns whether that is news.
    pub(super) fn note_conversation(&mut self, id: &str) -> bool {
        let is_news = self.conversation.as_deref() != Some(id);
        if !is_news || id.len() > MAX_CONVERSATION_BYTES {
            return false;
        }

        self.conversation = Some(id.into());
        true
    }

    /// Whether someone in this folder, which is free of links, is where the run works.
    pub(crate) fn holds(&self, folder: &Path) -> bool {
        let place = self.started_in.as_ref().or(self.workspace.as_ref());
        let Some(place) = place.map(Path::new) else {
            return false;
        };

        // A run in `/` would pass for that of every project.
        let is_top = place.parent().is_none();
        folder == place || (!is_top && folder.starts_with(place))
    }

    /// With so many newer runs, the end of `ending` removes this one. One project's number says
    /// nothing of another's runs, and the default nothing of a number that the owner has chosen.
    pub(super) fn newer_runs_to_go(&self, ending: &Self) -> usize {
        let has_same_place =
            self.workspace == ending.workspace && self.started_in == ending.started_in;
        let chosen_now = ending.keep_runs.filter(|_| has_same_place);
        chosen_now.or(self.keep_runs).unwrap_or(DEFAULT_KEEP_RUNS)
    }

    /// Vibe tells of no turn, and names its conversation only at its end.
    pub(crate) fn is_vibes(&self) -> bool {
        self.subcommand == "run"
    }

    /// Whether its commands write the files of a workspace on this machine.
    pub(super) fn writes_in_place(&self) -> bool {
        self.started_in.is_none() && self.stage.is_none() && !self.read_only
    }

    /// Whether it has that agent in that workspace, whatever their stages and homes.
    pub(crate) fn has_agent_and_workspace_of(&self, subject: &Subject) -> bool {
        self.subcommand == subject.subcommand
            && self.agent == subject.agent
            && self.workspace == subject.workspace
            && self.started_in == subject.started_in
    }
}
