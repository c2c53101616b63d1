//! `export.json`, in which Vibe says how its run went, and the private folder that it goes to.

use crate::error::{Context, Result};
use crate::host::Gate;
use crate::outcome::FailureKind;
use crate::private_folder;
use crate::stream::from_json;
use crate::sys::remove_tree;
use crate::usage::Usage;
use serde_json::Value;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const EXPORT: &str = "export.json";
/// The copy of the conversation, beside that file.
const SESSION: &str = "session";
const MAX_EXPORT_BYTES: u64 = 4 << 20;
const HOW_TO_MAKE_ROOM: &str = "set TMPDIR to a folder that the sandbox does not show";

/// Vibe's `--output-dir`. Dropping it removes it, with the copy of the conversation in it.
pub(super) struct OutputFolder(PathBuf);

/// Each part is missing if Vibe has not said it, or not in a form that we know.
#[derive(Default)]
pub(super) struct Export {
    summary: Value,
    pub(super) answer: Option<String>,
}

impl OutputFolder {
    /// We and Vibe write there with the owner's rights, and the report believes what is there.
    /// Hiding a new folder would come too late, since a background job could be in it first. So it
    /// is made where commands never see it.
    pub(super) fn new(gate: &Gate) -> Result<Self> {
        let mut places = private_folder::usual_places(gate.workspace());
        places.retain(|place| !gate.shows(place));

        private_folder::in_first_of(&places, private_folder::make_new_in)
            .map(Self)
            .context("cannot keep Vibe's output from commands")
            .map_err(|error| error.help(HOW_TO_MAKE_ROOM))
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn export(&self) -> Export {
        Export::read_in(&self.0)
    }
}

impl Drop for OutputFolder {
    fn drop(&mut self) {
        let _ = remove_tree(&self.0);
    }
}

impl Export {
    /// What Vibe has left in a folder of the owner's since `start`, unless commands could reach it.
    pub(super) fn in_owners_folder(gate: &Gate, folder: &Path, start: SystemTime) -> Self {
        let written = folder
            .join(EXPORT)
            .metadata()
            .and_then(|file| file.modified());
        if gate.shows(folder) || !written.is_ok_and(|time| time >= start) {
            return Self::default();
        }
        Self::read_in(folder)
    }

    /// A Vibe that was killed leaves none.
    fn read_in(folder: &Path) -> Self {
        let summary = read_json(&folder.join(EXPORT));

        // After any other end, the last turn may be that of an earlier run.
        let has_finished = summary["outcome"] == "finished";
        let answer = has_finished.then(|| last_answer(&folder.join(SESSION)));
        Self {
            summary,
            answer: answer.flatten(),
        }
    }

    pub(super) fn conversation(&self) -> Option<String> {
        self.summary["session_id"].as_str().map(str::to_owned)
    }

    pub(super) fn tokens(&self) -> Usage {
        let usage = &self.summary["usage"];
        Usage::of_tokens(
            usage["input_tokens"].as_u64(),
            usage["output_tokens"].as_u64(),
        )
    }

    pub(super) fn failure_kind(&self) -> Option<FailureKind> {
        match self.summary["outcome"].as_str()? {
            "usage_error" | "config_error" => Some(FailureKind::Setup),
            // Vibe has one word for its model's failures and its own runtime's.
            "infrastructure_failure" => Some(FailureKind::Provider),
            "turn_limit" | "token_limit" | "price_limit" | "deadline" | "length" | "refusal" => {
                Some(FailureKind::Limit)
            }
            _ => None,
        }
    }

    pub(super) fn cause(&self) -> Option<String> {
        let outcome = self.summary["outcome"].as_str()?;
        match self.summary["error"]["message"].as_str() {
            Some(message) => Some(format!("Vibe stopped with {outcome}: {message}")),
            None => Some(format!("Vibe stopped with {outcome}")),
        }
    }
}

/// The conversation's newest checkpoint has how its last turn ended.
fn last_answer(session: &Path) -> Option<String> {
    let current = read_json(&session.join("CURRENT"));
    let generation = current["generation"].as_str()?;
    let checkpoint = read_json(&session.join(format!("generations/{generation}/checkpoint.json")));

    let parts = checkpoint["turn"]["outcome"]["output"].as_array()?;
    let texts = parts.iter().filter(|part| part["type"] == "text");
    Some(texts.filter_map(|part| part["text"].as_str()).collect())
}

/// It is `null` if there is none.
fn read_json(path: &Path) -> Value {
    let mut bytes = Vec::new();

    // Opening a named pipe would wait.
    if path.is_file()
        && let Ok(file) = File::open(path)
    {
        // What is cut short is no JSON.
        let _ = file.take(MAX_EXPORT_BYTES).read_to_end(&mut bytes);
    }
    from_json(&bytes).unwrap_or_default()
}
