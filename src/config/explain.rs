//! Says what is wrong with a config file, in the words of someone who writes JSON.

use super::nearest::nearest;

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

/// serde's message, with the nearest valid word for one that is not known.
fn reword(message: &str) -> String {
    // serde puts backticks around the wrong word, and then around each valid one.
    let mut quoted = message.split('`').skip(1).step_by(2);
    let wrong = quoted.next().unwrap_or_default();
    let valid: Vec<&str> = quoted.collect();

    if message.starts_with("unknown field")
        && let Some(nearest) = nearest(wrong, &valid)
    {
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
