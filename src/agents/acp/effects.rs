//! What an agent says that a tool call will do, for whoever is to approve it.

use super::details::{self, COMMAND_KEYS, Detail, MAX_FIELD_BYTES, PATH_KEYS};
use crate::action::{Action, ActionKind, FileAccess, Via};
use crate::effect::Effect;
use crate::sha256;
use serde_json::{Map, Value};
use std::path::Path;

/// The names that agents give to a command's folder.
const FOLDER_KEYS: [&str; 2] = ["cwd", "workdir"];
/// The most that all the actions of one tool call get of its input, together.
const MAX_COPIED_BYTES: usize = 4 * MAX_FIELD_BYTES;

#[derive(Default)]
pub(super) struct Effects {
    /// As JSON, which takes far less memory than its values.
    input: Detail<String>,
    /// Each with the path that the agent gave.
    diffs: Detail<Vec<(String, Effect)>>,
}

impl Effects {
    pub(super) fn merge(&mut self, update: &Value) {
        self.input
            .update(match details::input(&update["rawInput"]) {
                Detail::Said(input) => details::text(&input.to_string().into()),
                Detail::Unsaid => Detail::Unsaid,
                Detail::Unreadable => Detail::Unreadable,
            });
        self.diffs.update(diffs(&update["content"]));
    }

    pub(super) fn add_to(&self, actions: &mut [Action], workspace: &Path) {
        let json = self.input.said().map_or("{}", String::as_str);
        let is_too_much = json.len() * actions.len() > MAX_COPIED_BYTES;
        let is_untold = is_too_much || self.input.is_unreadable() || self.diffs.is_unreadable();

        let input = match serde_json::from_str(json) {
            Ok(Value::Object(input)) if !is_too_much => input,
            _ => Map::new(),
        };
        let diffs = self.diffs_by_target(workspace);

        for action in actions {
            if action.is_write() {
                let own = diffs.iter().filter(|(target, _)| *target == action.target);
                action.effects = own.map(|(_, diff)| (*diff).clone()).collect();
            }
            add_input(action, input.clone(), workspace);

            if is_untold || (action.is_write() && action.effects.is_empty()) {
                action.effects.push(Effect::Untold);
            }
        }
    }

    fn diffs_by_target(&self, workspace: &Path) -> Vec<(String, &Effect)> {
        let mut by_target = Vec::new();
        for (path, diff) in self.diffs.said().into_iter().flatten() {
            let write = Action::on_file(FileAccess::Write, Via::Permission, &workspace.join(path));
            by_target.push((write.target, diff));
        }
        by_target
    }
}

/// Adds what the input says beyond the action's target and diffs.
fn add_input(action: &mut Action, mut input: Map<String, Value>, workspace: &Path) {
    if action.kind == ActionKind::Shell {
        // The model words this anew each time, and nothing runs it.
        input.remove("description");

        let spelt = COMMAND_KEYS.iter().chain(&["args"]);
        let spelt = Value::from_iter(spelt.filter_map(|key| input.remove(*key)));
        action.wrapping = sha256::hex(spelt.to_string().as_bytes());

        if let Some(key) = FOLDER_KEYS.iter().find(|key| input.contains_key(**key))
            && let Some(folder) = input[*key].as_str()
        {
            action.folder = Some(workspace.join(folder).to_string_lossy().into());
            input.remove(*key);
        }
    } else if matches!(action.kind, ActionKind::Read | ActionKind::Write) {
        let is_target = |path: &str| workspace.join(path) == Path::new(&action.target);
        input.retain(|key, value| match value.as_str() {
            Some(path) if PATH_KEYS.contains(&key.as_str()) => !is_target(path),
            Some(text) => !action.effects.iter().any(|diff| repeats(diff, key, text)),
            None => true,
        });
    }

    if !input.is_empty() {
        let json = Value::Object(input).to_string();
        action.effects.push(Effect::Input { json });
    }
}

/// Whether a field of the input only says again what a diff does.
fn repeats(diff: &Effect, key: &str, text: &str) -> bool {
    match diff {
        // OpenCode's own rendering of it.
        _ if key == "diff" => true,
        Effect::Replace { old, new, .. } => text == old || text == new,
        Effect::Write { content } => text == content,
        _ => false,
    }
}

fn diffs(content: &Value) -> Detail<Vec<(String, Effect)>> {
    let mut diffs = Vec::new();
    let mut total_bytes = 0;

    let parts = content.as_array().into_iter().flatten();
    for part in parts.filter(|part| part["type"] == "diff") {
        let Some((path, diff)) = part["path"].as_str().zip(effect_of(part)) else {
            return Detail::Unreadable;
        };

        total_bytes += path.len() + diff.bytes();
        if total_bytes > MAX_FIELD_BYTES || diffs.len() == details::MAX_PATHS {
            return Detail::Unreadable;
        }
        diffs.push((path.to_owned(), diff));
    }

    if diffs.is_empty() {
        return Detail::Unsaid;
    }
    Detail::Said(diffs)
}

fn effect_of(diff: &Value) -> Option<Effect> {
    let new = diff["newText"].as_str()?.into();
    Some(match diff["oldText"].as_str() {
        None | Some("") => Effect::Write { content: new },
        Some(old) => Effect::Replace {
            old: old.into(),
            new,
            everywhere: false,
        },
    })
}
