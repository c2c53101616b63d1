//! Printing, and making an agent's text safe to print.

use crate::error::Result;
use serde_json::Value;
use std::fmt::Display;
use std::io::Write;

/// A message. There is nobody to tell if stderr is closed.
pub(crate) fn say(message: impl Display) {
    let line: String = format!("{message}\n")
        .split('\n')
        .map(inert)
        .collect::<Vec<_>>()
        .join("\n");
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// A result.
pub(super) fn print(result: impl Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{result}")?)
}

/// Characters that command a terminal, reorder text or cannot be seen.
fn is_active(it: char) -> bool {
    it.is_control()
        || matches!(it, '\u{61C}' | '\u{200B}'..='\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2060}'..='\u{2069}' | '\u{FEFF}' | '\u{E0000}'..='\u{E007F}')
}

/// The text on one line, with every active character spelt out.
pub(crate) fn inert(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    text.chars().for_each(|it| {
        if is_active(it) {
            safe.extend(it.escape_default())
        } else {
            safe.push(it)
        }
    });
    safe
}

/// A line of JSON with the same meaning, and no active character.
pub(super) fn inert_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for it in json.trim_end().chars() {
        match it {
            '\t' | '\r' => safe.push(' '),
            _ if is_active(it) => safe.extend(
                it.encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("\\u{unit:04x}")),
            ),
            _ => safe.push(it),
        }
    }
    safe
}

/// A field of a record, inert, and cut after `most` characters. A missing one is empty.
pub(super) fn field(value: &Value, most: usize) -> String {
    let text = value.as_str().map_or_else(
        || {
            if value.is_null() {
                String::new()
            } else {
                value.to_string()
            }
        },
        str::to_owned,
    );
    match text.char_indices().nth(most) {
        Some((at, _)) => format!("{}… (+{} bytes)", inert(&text[..at]), text.len() - at),
        None => inert(&text),
    }
}

/// The nearest of the valid words, if one is near.
pub(super) fn nearest<'a>(
    wrong: &str,
    valid: impl Iterator<Item = &'a str>,
) -> Option<(usize, &'a str)> {
    let wrong: Vec<_> = wrong.to_lowercase().chars().take(64).collect();
    let distance = |word: &str| {
        let mut row: Vec<_> = (0..=wrong.len()).collect();
        for (done, letter) in word.to_lowercase().chars().enumerate() {
            let mut diagonal = std::mem::replace(&mut row[0], done + 1);
            for at in 1..row.len() {
                let best = (diagonal + usize::from(wrong[at - 1] != letter))
                    .min(row[at] + 1)
                    .min(row[at - 1] + 1);
                diagonal = std::mem::replace(&mut row[at], best);
            }
        }
        // Among equals, the word with the same letters wins: two of them were swapped.
        (
            row[wrong.len()],
            word.to_lowercase()
                .chars()
                .filter(|letter| !wrong.contains(letter))
                .count(),
        )
    };
    valid
        .map(|word| (distance(word), word))
        .min()
        .map(|((edits, _), word)| (edits, word))
}

pub(super) fn suggest<'a>(
    wrong: &str,
    valid: impl Iterator<Item = &'a str>,
    otherwise: &str,
) -> String {
    nearest(wrong, valid)
        .filter(|(edits, _)| *edits <= 2)
        .map_or_else(
            || otherwise.into(),
            |(_, word)| format!("did you mean {word}?"),
        )
}
