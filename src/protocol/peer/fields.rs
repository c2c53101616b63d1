//! Parses a peer's line, so that a damaged message is mended or fails, and is never lost.

use super::outline::{Items, member};
use crate::protocol::codes::BROKEN;
use crate::protocol::measure::measure;
use crate::protocol::reply::RpcError;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};
use std::ops::Range;

/// The most memory that one message may take.
const MAX_WEIGHT: usize = 96 << 20;
const MAX_ID_BYTES: usize = 256;

const HIGH_SURROGATES: Range<u16> = 0xD800..0xDC00;
const LOW_SURROGATES: Range<u16> = 0xDC00..0xE000;
const UNICODE_ESCAPE_BYTES: usize = r"\uD800".len();

pub(super) type Fields = Map<String, Value>;

/// The fields of a line; none if it is no message. A message that is malformed, or too deep or too
/// heavy to hold, becomes one that fails, so that nobody is left waiting for it.
pub(crate) fn parse(line: &[u8], weight: usize) -> Fields {
    let line = String::from_utf8_lossy(line);

    if weight <= MAX_WEIGHT
        && let Some(fields) = parse_whole(&line)
    {
        return fields;
    }
    failure_in_place_of(&line).unwrap_or_default()
}

/// If the line is an array: the fields of each item, and that item's own weight.
pub(crate) fn parse_batch(
    line: &str,
    line_weight: usize,
) -> Option<impl Iterator<Item = (Fields, usize)>> {
    let objects = Items::of_array(line)?.filter(|item| item.starts_with('{'));

    Some(objects.map(move |object| {
        // All the items are held at once, so it is the whole line that must not be too heavy.
        let fields = parse(object.as_bytes(), line_weight);
        (fields, measure(object.as_bytes()).weight)
    }))
}

fn parse_whole(line: &str) -> Option<Fields> {
    if let Ok(fields) = serde_json::from_str(line) {
        return Some(fields);
    }
    serde_json::from_str(&mend_surrogates(line)).ok()
}

/// A small message with the line's id. An answer becomes an error, and a request gets a method
/// that nobody serves.
fn failure_in_place_of(line: &str) -> Option<Fields> {
    // The id itself may be what is too heavy.
    let id = member(line, "id").filter(|id| id.len() <= MAX_ID_BYTES)?;
    let id: Value = serde_json::from_str(id).ok()?;

    let is_request = member(line, "method").is_some_and(|method| method.starts_with('"'));
    let is_answer = member(line, "result").is_some() || member(line, "error").is_some();
    if !is_request && !is_answer {
        return None;
    }

    // Python, for one, writes `NaN`. This check builds nothing, so it takes any size.
    let fault = match serde_json::from_str::<IgnoredAny>(line) {
        Ok(_) => "too large or too deeply nested",
        Err(_) => "not valid JSON",
    };
    let method = is_request.then(|| format!("a request that is {fault}"));
    let error = RpcError::new(BROKEN, format!("its answer is {fault}"));

    let failure = json!({"id": id, "method": method, "error": error});
    failure.as_object().cloned()
}

/// JavaScript writes half of a pair when it cuts a string within an emoji, and serde refuses that.
/// Each such half becomes U+FFFD.
fn mend_surrogates(json: &str) -> String {
    let mut mended = String::with_capacity(json.len());
    let mut rest = json;

    while let Some(backslash) = rest.find('\\') {
        mended.push_str(&rest[..backslash]);
        rest = &rest[backslash..];

        if let Some(length) = length_to_keep(rest) {
            mended.push_str(&rest[..length]);
            rest = &rest[length..];
        } else {
            mended.push(char::REPLACEMENT_CHARACTER);
            rest = &rest[UNICODE_ESCAPE_BYTES..];
        }
    }

    mended.push_str(rest);
    mended
}

/// How many bytes to copy from a backslash on, or `None` if it starts a lone surrogate.
fn length_to_keep(escape: &str) -> Option<usize> {
    // The second of two backslashes starts no escape.
    if escape.starts_with(r"\\") {
        return Some(2);
    }

    if starts_with_unit(escape, HIGH_SURROGATES) {
        let is_paired = starts_with_unit(&escape[UNICODE_ESCAPE_BYTES..], LOW_SURROGATES);
        return is_paired.then_some(2 * UNICODE_ESCAPE_BYTES);
    }
    if starts_with_unit(escape, LOW_SURROGATES) {
        return None;
    }
    Some(1)
}

/// Whether the text starts with a whole `\uXXXX` whose number is in the range.
fn starts_with_unit(text: &str, range: Range<u16>) -> bool {
    let escape = text.get(..UNICODE_ESCAPE_BYTES).unwrap_or_default();
    let Some(digits) = escape.strip_prefix(r"\u") else {
        return false;
    };
    u16::from_str_radix(digits, 16).is_ok_and(|unit| range.contains(&unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lone_surrogates_and_broken_bytes_are_mended_and_nothing_else() {
        let line = b"{\"a\":\"\\ud83d \\ude00 \\ud83d\\ude00 \\\\ud83d \\u0041\\n \xff\"}";
        assert_eq!(
            parse(line, 0)["a"],
            "\u{FFFD} \u{FFFD} 😀 \\ud83d A\n \u{FFFD}"
        );
    }

    #[test]
    fn an_answer_that_is_too_deep_becomes_an_error_under_its_id() {
        let nested = format!("{}{}", "[".repeat(200), "]".repeat(200));
        let fields = parse(format!(r#"{{"id":7,"result":{nested}}}"#).as_bytes(), 0);

        assert_eq!(fields["id"], 7);
        assert_eq!(fields["method"], Value::Null);
        assert_eq!(fields["error"]["code"], BROKEN);
    }

    #[test]
    fn a_malformed_answer_becomes_an_error_and_a_malformed_log_line_does_not() {
        for rest in ["NaN}", "[-Infinity]}", "\"a\tb\"}", "{\"cut\":\"sho"] {
            let answer = parse(format!(r#"{{"id":7,"result":{rest}"#).as_bytes(), 0);
            assert_eq!(answer["id"], 7);
            assert_eq!(answer["error"]["message"], "its answer is not valid JSON");

            let log_line = parse(format!(r#"{{"id":7,"note":{rest}"#).as_bytes(), 0);
            assert_eq!(log_line, Fields::new());
        }
    }

    #[test]
    fn a_request_that_is_too_heavy_gets_a_method_that_nobody_serves() {
        let line = br#"{"id":7,"method":"m"}"#;
        assert_eq!(parse(line, MAX_WEIGHT)["method"], "m");

        let fields = parse(line, MAX_WEIGHT + 1);
        assert_eq!(fields["id"], 7);
        assert_eq!(
            fields["method"],
            "a request that is too large or too deeply nested"
        );
    }
}
