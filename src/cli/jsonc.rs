//! JSON as people save it: with comments, trailing commas, any line ending, and UTF-8 or UTF-16.

use super::text;
use serde::de::DeserializeOwned;

/// A failure is a line number and a cause.
pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, (usize, String)> {
    let json = plain(&decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n"))?;
    match json.trim_start().chars().next() {
        Some('{') => serde_json::from_str(&json).map_err(|error| (error.line(), explain(&error))),
        Some(_) => Err((
            json.lines()
                .take_while(|line| line.trim().is_empty())
                .count()
                + 1,
            "a config is one JSON object, in { }".into(),
        )),
        None => Err((1, "the file is empty; the smallest config is {}".into())),
    }
}

fn decode(bytes: &[u8]) -> Result<String, (usize, String)> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks();
        let units: Vec<_> = pairs.iter().copied().map(unit).collect();
        String::from_utf16(&units)
            .ok()
            .filter(|_| odd.is_empty())
            .ok_or((1, "the file is not valid UTF-16; save it as UTF-8".into()))
    };
    match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => utf16(u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => utf16(u16::from_be_bytes),
        // An old code page cannot be told from another, and a wrong guess would hide the wrong path.
        _ => String::from_utf8(bytes.into()).map_err(|error| {
            let line = bytes[..error.utf8_error().valid_up_to()]
                .split(|&byte| byte == b'\n')
                .count();
            (
                line,
                "this line is not UTF-8; save the file as UTF-8".into(),
            )
        }),
    }
}

/// Strict JSON with the same line numbers.
fn plain(text: &str) -> Result<String, (usize, String)> {
    let (mut json, mut rest) = (String::with_capacity(text.len()), text);
    // Where the last comma is, while only blanks have followed it, and whether a value came before.
    let (mut comma, mut after_value) = (None, false);
    while let Some(first) = rest.chars().next() {
        let fault = |cause: &str| {
            (
                text[..text.len() - rest.len()].split('\n').count(),
                cause.to_owned(),
            )
        };
        let length = match first {
            '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            '/' if rest.starts_with("/*") => {
                4 + rest[2..]
                    .find("*/")
                    .ok_or_else(|| fault("this comment is never closed"))?
            }
            '"' => {
                let mut escaped = false;
                let end = rest[1..].find(|it| {
                    let closes = it == '"' && !escaped;
                    escaped = it == '\\' && !escaped;
                    closes || it == '\n'
                });
                2 + end
                    .filter(|&end| rest[1 + end..].starts_with('"'))
                    .ok_or_else(|| {
                        fault("this string is not closed on its line; write \\n for a line break")
                    })?
            }
            '“' | '”' | '„' | '‘' | '’' | '\'' => {
                return Err(fault("JSON needs straight double quotes (\")"));
            }
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        if first == '/' && length > 1
            || first.is_whitespace()
            || matches!(first, '\u{FEFF}' | '\u{200B}' | '\u{1A}')
        {
            json.push(' ');
            json.extend(token.matches('\n'));
        } else {
            if let Some(at) = comma.take().filter(|_| matches!(first, '}' | ']')) {
                json.replace_range(at..=at, " ");
            }
            comma = (first == ',' && after_value).then_some(json.len());
            after_value = !matches!(first, '{' | '[' | ',' | ':');
            json.push_str(token);
        }
        rest = after;
    }
    Ok(json)
}

/// serde's message, with the nearest valid word for one that is not known.
fn explain(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let message = message
        .rsplit_once(" at line ")
        .map_or(&*message, |(cause, _)| cause);
    let mut words = message.split('`').skip(1).step_by(2);
    let (wrong, valid) = (words.next().unwrap_or_default(), words.collect::<Vec<_>>());
    match text::nearest(wrong, valid.iter().copied()) {
        Some((_, nearest)) if message.starts_with("unknown field") => {
            format!("unknown key {wrong:?}; the nearest valid key is {nearest:?}")
        }
        _ if message.starts_with("unknown variant") => {
            format!("{wrong:?} is not one of {}", valid.join(", "))
        }
        _ if message.starts_with("invalid escape") => {
            "a backslash in a string must be doubled".into()
        }
        _ => message
            .replace("field", "key")
            .replace("struct ", "")
            .replace("a sequence", "a list")
            .replace("usize", "u64")
            .replace("u64", "a whole number")
            .replace("f64", "a number")
            .replace('`', "\""),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::{Value, json};

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn decoration_changes_nothing(text in r#"[a-cé"\\/*,}\] ]{0,12}"#, gap in r#"( |\r\n|\r|\t|\u{A0}|/\* "x, \*/|// "\]\n){0,3}"#, wide: bool) {
            let quoted = json!(text);
            let file = format!("\u{FEFF}{gap}{{{gap}{quoted}{gap}:{gap}[{quoted},{gap}]{gap},{gap}}}{gap}");
            let bytes = if wide { file.encode_utf16().flat_map(u16::to_le_bytes).collect() } else { file.into_bytes() };
            prop_assert_eq!(parse::<Value>(&bytes), Ok(json!({&text: [&text]})));
        }

        #[test]
        fn a_failure_names_a_line_of_the_file(file in r#"\{[a"\\/*,:{}\[\]1é\n]{0,20}"#) {
            prop_assert!(parse::<Value>(file.as_bytes()).err().is_none_or(|(line, _)| (1..=file.split('\n').count()).contains(&line)));
        }
    }
}
