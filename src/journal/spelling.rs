//! Reduces a text to a plain form, which is the same however the text was quoted or escaped.
//!
//! JSON, shells and URLs spell a text anew in three ways, and to any depth. They add quotes and
//! backslashes, which the plain form leaves out. They write a newline as `\n`, so the plain form
//! has `n` for both. And they write a character by its number, which the plain form reads back.

use std::ops::Range;

/// What quoting adds. The dollar is that of a shell's `$'…'`.
const QUOTING: [char; 4] = ['\\', '\'', '"', '$'];

/// As `\u0022` has.
const MAX_ESCAPE_BYTES: usize = 6;

/// A character of the plain form.
pub(super) struct Letter {
    pub(super) character: char,
    /// The bytes of the text that spell it.
    pub(super) source: Range<usize>,
}

pub(super) fn plain_form(text: &str) -> String {
    letters(text).map(|letter| letter.character).collect()
}

pub(super) fn letters(text: &str) -> impl Iterator<Item = Letter> {
    let mut rest = text;
    std::iter::from_fn(move || {
        loop {
            let start = text.len() - rest.len();
            let (character, after) = first_character(rest)?;
            rest = after;

            if !QUOTING.contains(&character) {
                return Some(Letter {
                    character: as_escape_letter(character),
                    source: start..text.len() - rest.len(),
                });
            }
        }
    })
}

/// Whether the text ends as `\n` and `%20` do: in a letter or a digit that is part of an escape.
pub(super) fn ends_in_escape(text: &str) -> bool {
    for length in 2..=MAX_ESCAPE_BYTES.min(text.len()) {
        let Some(end) = text.get(text.len() - length..) else {
            continue;
        };
        if matches!(first_character(end), Some((_, ""))) && end.starts_with(['\\', '%']) {
            return true;
        }
    }
    false
}

/// The first character that the text spells, after any backslashes, and the rest of the text.
fn first_character(text: &str) -> Option<(char, &str)> {
    let (mut character, mut rest) = split_first(text)?;
    let mut is_escaped = false;

    // What an escape spells may begin another, as in `%2541`.
    loop {
        let spelt = match character {
            '\\' => Some(split_first(rest)?),
            'u' if is_escaped => utf16_character(rest),
            'x' if is_escaped => byte_character(rest),
            '%' => byte_character(rest),
            _ => None,
        };
        let Some(spelt) = spelt else {
            return Some((character, rest));
        };

        is_escaped = character == '\\';
        (character, rest) = spelt;
    }
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut characters = text.chars();
    let first = characters.next()?;
    Some((first, characters.as_str()))
}

/// Reads `00e9`, or the pair `d83d\ude00`.
fn utf16_character(text: &str) -> Option<(char, &str)> {
    let (first, rest) = hex_number(text, 4)?;
    if let Some(character) = char::from_u32(first.into()) {
        return Some((character, rest));
    }

    let rest = rest.trim_start_matches('\\').strip_prefix('u')?;
    let (second, rest) = hex_number(rest, 4)?;
    let character = char::decode_utf16([first, second]).next()?.ok()?;
    Some((character, rest))
}

fn byte_character(text: &str) -> Option<(char, &str)> {
    let (byte, rest) = hex_number(text, 2)?;
    Some((char::from_u32(byte.into())?, rest))
}

fn hex_number(text: &str, length: usize) -> Option<(u16, &str)> {
    let (digits, rest) = text.split_at_checked(length)?;
    Some((u16::from_str_radix(digits, 16).ok()?, rest))
}

fn as_escape_letter(character: char) -> char {
    match character {
        '\n' => 'n',
        '\r' => 'r',
        '\t' => 't',
        '\u{8}' => 'b',
        '\u{c}' => 'f',
        other => other,
    }
}
