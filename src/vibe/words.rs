//! The exact inverse of Python's `shlex.join`.

/// Besides letters and digits, `shlex` leaves only these unquoted.
const BARE_PUNCTUATION: &str = "@%+=:,./-_";
/// `shlex` writes a `'` as `'"'"'`. This is what follows the first character, which ends a quote.
const QUOTED_QUOTE: &str = r#""'"'"#;

/// The words of a line that holds nothing but words as `shlex.join` quotes them.
///
/// Anything that a shell would expand, redirect or sequence gives `None`, and so do too many words.
pub(super) fn split(mut line: &str, max_words: usize) -> Option<Vec<String>> {
    let mut words = Vec::new();
    while words.len() < max_words {
        let (word, rest) = match line.strip_prefix('\'') {
            Some(after_quote) => quoted_word(after_quote)?,
            None => bare_word(line)?,
        };
        words.push(word);

        if rest.is_empty() {
            return Some(words);
        }
        line = rest.strip_prefix(' ')?;
    }
    None
}

/// Reads on from an opening quote. Returns the word, and the text after it.
fn quoted_word(mut text: &str) -> Option<(String, &str)> {
    let mut word = String::new();
    loop {
        let (part, rest) = text.split_once('\'')?;
        word.push_str(part);

        let Some(reopened) = rest.strip_prefix(QUOTED_QUOTE) else {
            return Some((word, rest));
        };
        word.push('\'');
        text = reopened;
    }
}

/// Returns the unquoted word that the text starts with, and the text after it.
fn bare_word(text: &str) -> Option<(String, &str)> {
    let end = text.find(needs_quotes).unwrap_or(text.len());
    if end == 0 {
        return None;
    }

    let (word, rest) = text.split_at(end);
    Some((word.into(), rest))
}

fn needs_quotes(character: char) -> bool {
    !character.is_ascii_alphanumeric() && !BARE_PUNCTUATION.contains(character)
}

#[cfg(test)]
mod tests {
    use super::split;
    use crate::shell::quote;
    use proptest::collection::vec;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn undoes_quoting_and_refuses_anything_more(
            words in vec("[a-c/= '\"$;\n€]{0,6}", 1..6),
            more in "[;&|<>$`*\n]",
        ) {
            let quoted: Vec<_> = words.iter().map(|word| quote(word)).collect();
            let line = quoted.join(" ");

            prop_assert_eq!(split(&line, 8), Some(words));
            prop_assert_eq!(split(&format!("{line}{more}"), 8), None);
            prop_assert_eq!(split(&format!("{line} {more} x"), 8), None);
        }
    }

    #[test]
    fn one_word_past_the_bound_is_refused() {
        assert_eq!(split("a b", 2).unwrap(), ["a", "b"]);
        assert_eq!(split("a b c", 2), None);
    }

    #[test]
    fn what_shlex_would_not_write_is_refused() {
        for line in ["", " a", "a ", "a  b", "'a", "'a'b", "a'b'", "\"a\""] {
            assert_eq!(split(line, 8), None, "{line:?}");
        }
    }
}
