//! Keeps Markdown's images out of the agent's text. An editor may fetch one unasked, and its
//! address would carry the agent's words past the sandbox's network.
//!
//! Every image begins with `![`, so a space goes between the two. Nothing here parses Markdown,
//! so code gets the space too. What is code depends on the editor: it draws a span before its end
//! has come, and may begin a new text in the middle of a block.

use serde_json::{Map, Value, json};

pub(super) fn without_images(text: &str) -> String {
    text.replace("![", "! [")
}

/// The same, for every string in a value.
pub(super) fn all_without_images(value: &Value) -> Value {
    match value {
        Value::String(text) => json!(without_images(text)),
        Value::Array(items) => items.iter().map(all_without_images).collect(),
        Value::Object(fields) => {
            let mut kept = Map::new();
            for (name, field) in fields {
                kept.insert(without_images(name), all_without_images(field));
            }
            Value::Object(kept)
        }
        _ => value.clone(),
    }
}

/// An editor joins the chunks of a message, so the two characters may come apart.
#[derive(Default)]
pub(super) struct Seam {
    /// The message of the last update, if that has ended it with something other than `!`.
    safe_to_continue: Option<Value>,
}

impl Seam {
    /// Takes each update that is sent, in that order.
    pub(super) fn guard(&mut self, session: &str, update: &mut Value) {
        let message = json!([session, update["sessionUpdate"], update["messageId"]]);
        let is_safe = self.safe_to_continue.take().as_ref() == Some(&message);

        let Some(Value::String(text)) = update.pointer_mut("/content/text") else {
            return;
        };
        if text.starts_with('[') && !is_safe {
            text.insert(0, ' ');
        }
        if !text.is_empty() && !text.ends_with('!') {
            self.safe_to_continue = Some(message);
        }
    }
}
