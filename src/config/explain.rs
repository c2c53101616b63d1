//! Says what is wrong with a config file, in the words of someone who writes JSON.

use super::keys::Keys;
use super::nearest::nearest;
use crate::error::Error;

/// The keys at the top whose own keys people write beside them.
const OBJECTS: [&str; 3] = ["network", "limits", "budget"];
/// A key that is further than this from one of those was not meant to be it.
const MAX_NESTED_EDITS: usize = 2;

/// Rust's words in serde's messages, and what takes their place. They are replaced in this order.
const PLAIN_WORDS: [(&str, &str); 7] = [
    ("field", "key"),
    ("struct ", ""),
    ("a sequence", "a list"),
    ("usize", "a whole number"),
    ("u64", "a whole number"),
    ("f64", "a number"),
    ("`", "\""),
];

#[derive(Debug, PartialEq)]
pub(crate) struct Mistake {
    /// The first line is 1.
    pub(crate) line: usize,
    pub(crate) cause: String,
}

impl Mistake {
    pub(super) fn new(line: usize, cause: impl Into<String>) -> Self {
        Self {
            line,
            cause: cause.into(),
        }
    }

    /// A mistake that comes right after this much of the file.
    pub(super) fn after(before: &[u8], cause: &str) -> Self {
        let line_breaks = before.iter().filter(|&&byte| byte == b'\n').count();
        Self::new(line_breaks + 1, cause)
    }
}

impl From<serde_json::Error> for Mistake {
    fn from(error: serde_json::Error) -> Self {
        let message = error.to_string();
        let cause = match message.rsplit_once(" at line ") {
            Some((cause, _position)) => cause,
            None => &message,
        };
        Self::new(error.line(), reword(cause))
    }
}

/// Without a line, since nobody has seen the text that it would count in.
pub(super) fn cause_of(error: serde_json::Error) -> Error {
    Error::invalid(Mistake::from(error).cause)
}

/// serde's message, with the nearest valid word for one that is not known.
fn reword(message: &str) -> String {
    let (wrong, valid) = quoted_words(message);

    if message.starts_with("unknown field")
        && let Some(nearest) = nearest(wrong, &valid)
    {
        let is_at_top = OBJECTS.iter().all(|object| valid.contains(object));
        if is_at_top && let Some(example) = nested_key(wrong, nearest.edits) {
            return format!("unknown key {wrong:?}; did you mean {example}?");
        }

        let key = nearest.word;
        return format!("unknown key {wrong:?}; the nearest valid key is {key:?}");
    }
    if message.starts_with("unknown variant") {
        return format!("{wrong:?} is not one of {}", valid.join(", "));
    }
    if message.starts_with("invalid escape") {
        return "a backslash in a string must be doubled".into();
    }

    if message == "expected value" || message == "expected ident" {
        return "expected a value: text needs double quotes, a number needs digits (so no NaN or \
                Infinity), and true, false and null are in lower case"
            .into();
    }

    let mut reworded = message.to_owned();
    for (rust_word, plain_word) in PLAIN_WORDS {
        reworded = reworded.replace(rust_word, plain_word);
    }
    reworded
}

/// serde puts backticks around the wrong word, and then around each valid one.
fn quoted_words(message: &str) -> (&str, Vec<&str>) {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let wrong = quoted.next().unwrap_or_default();
    (wrong, quoted.collect())
}

/// The nearest key of an object, shown in its place, if it is nearer than any at the top.
fn nested_key(wrong: &str, edits_at_top: usize) -> Option<String> {
    // The manual names such a key as in `network.allow`.
    let wrong = wrong.rsplit('.').next()?;

    let nearest_in = |object: &str| {
        // serde lists an object's keys only when it refuses one.
        let probe = format!(r#"{{"{object}": {{"": 0}}}}"#);
        let refusal = serde_json::from_str::<Keys>(&probe).err()?.to_string();
        let found = nearest(wrong, &quoted_words(&refusal).1)?;

        let example = format!(r#"{{"{object}": {{"{}": ...}}}}"#, found.word);
        Some((found.edits, example))
    };

    let (edits, example) = OBJECTS.into_iter().filter_map(nearest_in).min()?;
    (edits < edits_at_top && edits <= MAX_NESTED_EDITS).then_some(example)
}
