//! Makes an agent's text safe to print.

pub(in crate::cli) use crate::inert::inert;
use crate::inert::is_active;
use serde::Serialize;
use serde_json::Value;

/// As [`inert`], with each byte that is not UTF-8 spelt out too.
pub(in crate::cli) fn inert_bytes(bytes: &[u8]) -> String {
    let mut safe = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        safe.push_str(&inert(chunk.valid()));
        safe.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    safe
}

/// A line of JSON with the same meaning, and no active character.
pub(in crate::cli) fn inert_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for character in json.trim_end().chars() {
        if matches!(character, '\t' | '\r') {
            // In valid JSON these stand only between values, where an escape is not allowed.
            safe.push(' ');
        } else if is_active(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                safe.push_str(&format!("\\u{unit:04x}"));
            }
        } else {
            safe.push(character);
        }
    }
    safe
}

/// The text, inert, and cut after `max_chars` characters.
pub(in crate::cli) fn shortened(text: &str, max_chars: usize) -> String {
    let Some((cut, _)) = text.char_indices().nth(max_chars) else {
        return inert(text);
    };
    let (kept, left_out) = text.split_at(cut);
    format!("{}… (+{} bytes)", inert(kept), left_out.len())
}

/// A field of a record, inert, and cut after `max_chars` characters. A missing one is empty.
pub(in crate::cli) fn field(value: &Value, max_chars: usize) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => shortened(text, max_chars),
        other => shortened(&other.to_string(), max_chars),
    }
}

/// The word that the config and the journal have for a variant, such as `landlock`.
pub(in crate::cli) fn name_of(variant: impl Serialize) -> String {
    let word = serde_json::to_value(variant).unwrap_or_default();
    field(&word, usize::MAX)
}
