//! What `doctor` has found: a line for each as it comes, or one JSON object at the end.

use super::lines::{list, print_to_fit};
use crate::cli::printing::output::print;
use crate::error::{Error, Result};
use serde_json::{Value, json};
use std::path::PathBuf;

/// That of the JSON.
const VERSION: u32 = 1;
const TOPIC_COLUMNS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    /// It is enforced, or it works.
    Ok,
    NotEnforced,
    Failed,
    /// A fact that is neither good nor bad.
    Info,
}

impl State {
    fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::NotEnforced => "notEnforced",
            Self::Failed => "failed",
            Self::Info => "info",
        }
    }
}

#[derive(Default)]
pub(super) struct Findings {
    pub(super) is_json: bool,
    pub(super) has_failure: bool,
    /// They are on stderr already.
    pub(super) warnings: Vec<String>,
    all: Vec<Value>,
}

impl Findings {
    pub(super) fn new(is_json: bool) -> Self {
        Self {
            is_json,
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, topic: &str, state: State, text: &str) -> Result<()> {
        self.add_with(topic, state, text, json!({}))
    }

    pub(super) fn add_paths(&mut self, topic: &str, paths: &[PathBuf]) -> Result<()> {
        let texts = paths.iter().map(|path| path.to_string_lossy().into());
        self.add_list(topic, texts.collect())
    }

    /// The JSON has each item whole.
    pub(super) fn add_list(&mut self, topic: &str, items: Vec<String>) -> Result<()> {
        self.add_with(topic, State::Info, &list(&items), json!({"items": items}))
    }

    /// `details` is an object, which says for a program what the text says for people.
    pub(super) fn add_with(
        &mut self,
        topic: &str,
        state: State,
        text: &str,
        mut details: Value,
    ) -> Result<()> {
        self.has_failure |= state == State::Failed;
        if !self.is_json {
            return print_to_fit(&format!("{topic:TOPIC_COLUMNS$}{text}"), TOPIC_COLUMNS);
        }

        details["topic"] = topic.into();
        details["state"] = state.name().into();
        details["text"] = text.into();
        self.all.push(details);
        Ok(())
    }

    /// `error` is what has ended the examination early.
    pub(super) fn finish(self, error: Option<&Error>) -> Result<()> {
        if !self.is_json {
            return Ok(());
        }

        print(json!({
            "v": VERSION,
            "ok": !self.has_failure && error.is_none(),
            "error": error.map(Error::to_string),
            "warnings": self.warnings,
            "findings": self.all,
        }))
    }
}
