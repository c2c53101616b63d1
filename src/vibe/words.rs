//! The exact inverse of Python's `shlex.join`.

/// The words of a line that holds nothing but words as `shlex.join` quotes them, `most` at most.
/// Anything that a shell would expand, redirect or sequence gives `None`.
pub(super) fn split(mut line: &str, most: usize) -> Option<Vec<String>> {
    let mut words = Vec::new();
    while words.len() < most {
        let mut word = String::new();
        if let Some(mut quoted) = line.strip_prefix('\'') {
            loop {
                let (part, rest) = quoted.split_once('\'')?;
                word.push_str(part);
                line = rest;
                let Some(rest) = rest.strip_prefix(r#""'"'"#) else {
                    break;
                };
                word.push('\'');
                quoted = rest;
            }
        } else {
            let is_bare = |it: char| it.is_ascii_alphanumeric() || "@%+=:,./-_".contains(it);
            let (bare, rest) = line.split_at(line.find(|it| !is_bare(it)).unwrap_or(line.len()));
            (word, line) = (Some(bare).filter(|bare| !bare.is_empty())?.into(), rest);
        }
        words.push(word);
        if line.is_empty() {
            return Some(words);
        }
        line = line.strip_prefix(' ')?;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::split;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn undoes_quoting_and_refuses_anything_more(words in prop::collection::vec("[a-c '\"$;\n€]{0,6}", 1..6), more in "[;&|<>$`*\n]") {
            let line = words.iter().map(|word| crate::shell::quote(word)).collect::<Vec<_>>().join(" ");
            prop_assert_eq!(split(&line, 8), Some(words));
            prop_assert_eq!(split(&format!("{line}{more}"), 8), None);
            prop_assert_eq!(split(&format!("{line} {more} x"), 8), None);
        }
    }
}
