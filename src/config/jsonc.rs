//! JSON as people save it: with comments, trailing commas, any line ending, and UTF-8 or UTF-16.

use super::encoding::decode;
use super::explain::Mistake;
use serde::de::DeserializeOwned;

/// What editors leave in a file unseen: a byte order mark, a zero-width space, DOS's end of file.
const INVISIBLE: [char; 3] = ['\u{FEFF}', '\u{200B}', '\u{1A}'];
const WRONG_QUOTES: [char; 6] = ['“', '”', '„', '‘', '’', '\''];

/// Parses a file that holds one object.
pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Mistake> {
    let text = decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n");
    let json = to_strict_json(&text)?;

    let content = json.trim_start();
    if content.is_empty() {
        return Err(Mistake::new(
            1,
            "the file is empty; the smallest config is {}",
        ));
    }
    let blanks = &json.as_bytes()[..json.len() - content.len()];
    if content.starts_with("```") {
        return Err(Mistake::after(blanks, "remove Markdown's ``` lines"));
    }
    // serde would also fill a struct from a list.
    if !content.starts_with('{') {
        return Err(Mistake::after(
            blanks,
            "a config is one JSON object, in { }",
        ));
    }

    Ok(serde_json::from_str(&json)?)
}

/// Blanks out comments and trailing commas. Every line keeps its number.
fn to_strict_json(text: &str) -> Result<String, Mistake> {
    let mut json = StrictJson::default();
    let mut done = 0;

    while done < text.len() {
        let (before, rest) = text.split_at(done);
        let token = first_token(rest).map_err(|cause| Mistake::after(before.as_bytes(), cause))?;

        if is_blank(token) {
            json.push_blank(token);
        } else {
            json.push_token(token);
        }
        done += token.len();
    }
    Ok(json.text)
}

#[derive(Default)]
struct StrictJson {
    text: String,
    /// Where a comma after a value is, while only blanks have followed it.
    last_comma: Option<usize>,
    is_after_value: bool,
}

impl StrictJson {
    fn push_blank(&mut self, blank: &str) {
        self.text.push(' ');
        self.text.extend(blank.matches('\n'));
    }

    fn push_token(&mut self, token: &str) {
        let closes = matches!(token, "}" | "]");
        if closes && let Some(comma) = self.last_comma {
            self.text.replace_range(comma..=comma, " ");
        }

        // A comma that follows no value, as in `[,]`, stays for serde to refuse.
        self.last_comma = None;
        if token == "," && self.is_after_value {
            self.last_comma = Some(self.text.len());
        }

        self.is_after_value = !matches!(token, "{" | "[" | "," | ":");
        self.text.push_str(token);
    }
}

/// The comment, the string or else the one character that the text starts with.
fn first_token(text: &str) -> Result<&str, &'static str> {
    if text.starts_with(WRONG_QUOTES) {
        return Err("JSON needs straight double quotes (\")");
    }

    let length = if text.starts_with("//") {
        text.find('\n').unwrap_or(text.len())
    } else if let Some(comment) = text.strip_prefix("/*") {
        let inside = comment.find("*/").ok_or("this comment is never closed")?;
        "/*".len() + inside + "*/".len()
    } else if text.starts_with('"') {
        string_length(text)
            .ok_or("this string is not closed on its line; write \\n for a line break")?
    } else {
        text.chars().next().map_or(0, char::len_utf8)
    };
    Ok(&text[..length])
}

/// The length of the string that the text starts with, with both quotes, if it ends on its line.
fn string_length(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    for (at, character) in text.char_indices().skip(1) {
        match character {
            '\n' => return None,
            '"' if !is_escaped => return Some(at + 1),
            '\\' => is_escaped = !is_escaped,
            _ => is_escaped = false,
        }
    }
    None
}

fn is_blank(token: &str) -> bool {
    let is_comment = token.starts_with("//") || token.starts_with("/*");
    is_comment || token.starts_with(char::is_whitespace) || token.starts_with(INVISIBLE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::{Value, json};

    const TRICKY_TEXT: &str = r#"[a-cé"\\/*,}\] ]{0,12}"#;
    const BLANKS_AND_COMMENTS: &str = r#"( |\r\n|\r|\t|\u{A0}|/\* "x, \*/|// "\]\n){0,3}"#;
    const BROKEN_FILE: &str = r#"\{[a"\\/*,:{}\[\]1é\n]{0,20}"#;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn decoration_changes_nothing(
            text in TRICKY_TEXT,
            gap in BLANKS_AND_COMMENTS,
            is_utf16: bool,
        ) {
            let quoted = json!(text).to_string();
            let tokens = ["\u{FEFF}", "{", &quoted, ":", "[", &quoted, ",", "]", ",", "}", ""];
            let file = tokens.join(&gap);
            let bytes = if is_utf16 {
                file.encode_utf16().flat_map(u16::to_le_bytes).collect()
            } else {
                file.into_bytes()
            };

            prop_assert_eq!(parse::<Value>(&bytes), Ok(json!({&text: [&text]})));
        }

        #[test]
        fn a_failure_names_a_line_of_the_file(file in BROKEN_FILE) {
            let lines = 1..=file.split('\n').count();
            if let Err(mistake) = parse::<Value>(file.as_bytes()) {
                prop_assert!(lines.contains(&mistake.line));
            }
        }
    }
}
