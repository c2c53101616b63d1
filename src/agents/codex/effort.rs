//! Codex keeps a turn's effort for later turns. This knows what to put back.

use serde_json::{Map, Value, json};

/// Codex's `collaborationMode`, which holds the thread's model and effort. It is the only way back
/// to a model's default effort, because an `effort` of null changes nothing.
#[derive(Default)]
pub(super) struct LastingMode {
    mode: Option<Value>,
    model: Value,
    effort: Value,
    instructions: Value,
}

impl LastingMode {
    /// Takes Codex's answer to the opening of a thread.
    pub(super) fn of_thread(opened: &Value) -> Self {
        Self {
            model: opened["model"].clone(),
            effort: opened["reasoningEffort"].clone(),
            ..Self::default()
        }
    }

    /// What a client of Codex's own protocol chooses with its prompt is meant to last.
    pub(super) fn note_choices(&mut self, params: &Map<String, Value>) {
        let chosen = |name| params.get(name).filter(|value| !value.is_null());

        if let Some(model) = chosen("model") {
            self.model = model.clone();
        }
        if let Some(effort) = chosen("effort") {
            self.effort = effort.clone();
        }
        if let Some(whole) = chosen("collaborationMode") {
            let settings = &whole["settings"];
            *self = Self {
                mode: Some(whole["mode"].clone()),
                model: settings["model"].clone(),
                effort: settings["reasoning_effort"].clone(),
                instructions: settings["developer_instructions"].clone(),
            };
        }
    }

    pub(super) fn to_json(&self) -> Value {
        json!({
            "mode": self.mode.clone().unwrap_or(json!("default")),
            "settings": {
                "model": self.model,
                "reasoning_effort": self.effort,
                "developer_instructions": self.instructions,
            },
        })
    }
}
