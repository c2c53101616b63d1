//! Keeps the owner's secrets out of records.

use serde_json::{Map, Value};
use std::cmp::Reverse;

/// Shorter values are too common to be secrets, and blanking them would garble the text.
const MIN_SECRET: usize = 8;
/// These hold only words of our own, which stay whole whatever a secret happens to spell.
const OUR_FIELDS: [&str; 7] = ["type", "op", "via", "decision", "outcome", "by", "kind"];

pub(super) struct Secrets(Vec<String>);

impl Secrets {
    pub(super) fn new(mut secrets: Vec<String>) -> Self {
        secrets.retain(|secret| secret.len() >= MIN_SECRET);

        // The longest first, since one may be part of another.
        secrets.sort_unstable_by_key(|secret| Reverse(secret.len()));
        Self(secrets)
    }

    pub(super) fn blank_in_record(&self, fields: &mut Map<String, Value>) {
        for (key, value) in fields {
            if !OUR_FIELDS.contains(&key.as_str()) {
                self.blank_in(value);
            }
        }
    }

    fn blank_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.blank_in_text(text),
            Value::Array(items) => {
                for item in items {
                    self.blank_in(item);
                }
            }
            Value::Object(fields) => {
                for field in fields.values_mut() {
                    self.blank_in(field);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn blank_in_text(&self, text: &mut String) {
        for secret in &self.0 {
            // Looked for first, because `replace` would copy even a text that does not hold it.
            if text.contains(secret) {
                *text = text.replace(secret, "[secret]");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn blanked(secrets: &[&str], mut record: Value) -> Value {
        let secrets = Secrets::new(secrets.iter().map(|&secret| secret.into()).collect());
        secrets.blank_in_record(record.as_object_mut().unwrap());
        record
    }

    #[test]
    fn a_secret_of_eight_bytes_is_blanked_at_any_depth_and_a_shorter_one_is_not() {
        let record = json!({"output": {"lines": ["a 12345678 b abcdefg"]}});
        let expected = json!({"output": {"lines": ["a [secret] b abcdefg"]}});
        assert_eq!(blanked(&["12345678", "abcdefg"], record), expected);
    }

    #[test]
    fn a_secret_that_holds_another_is_blanked_whole() {
        let record = blanked(
            &["12345678", "12345678-tail"],
            json!({"target": "12345678-tail"}),
        );
        assert_eq!(record["target"], "[secret]");
    }

    #[test]
    fn our_own_words_are_never_blanked() {
        let record = blanked(
            &["approval"],
            json!({"type": "approval", "target": "approval"}),
        );
        assert_eq!(record, json!({"type": "approval", "target": "[secret]"}));
    }
}
