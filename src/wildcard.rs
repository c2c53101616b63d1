//! `*` and `?`, for the patterns of rules and of `hide`.

use std::convert::Infallible;

/// Whether the whole text fits the pattern. `*` is any run of characters, slashes and newlines too,
/// and `?` is any one. It takes at most the product of their lengths in steps.
pub(crate) fn fits(pattern: &str, text: &str) -> bool {
    fits_unless_stopped(pattern, text, || Ok::<(), Infallible>(())) == Ok(true)
}

/// As [`fits`], but `step` is called for each step of the work, and can end it.
pub(crate) fn fits_unless_stopped<Stop>(
    pattern: &str,
    text: &str,
    step: impl Fn() -> Result<(), Stop>,
) -> Result<bool, Stop> {
    let mut pattern = pattern.chars();
    let mut text = text.chars();

    // The pattern after the latest star, and the text after what that star has taken so far. Only
    // that star ever needs to take more, so no pattern can make the search exponential.
    let mut latest_star = None;

    loop {
        step()?;

        let wanted = pattern.next();
        if wanted == Some('*') {
            if pattern.as_str().is_empty() {
                return Ok(true);
            }
            latest_star = Some((pattern.clone(), text.clone()));
            continue;
        }

        match (wanted, text.next()) {
            (None, None) => return Ok(true),
            (Some(wanted), Some(found)) if wanted == found || wanted == '?' => continue,
            _ => {}
        }

        // They differ here, so the star takes one character more.
        let Some((after_star, untaken)) = &mut latest_star else {
            return Ok(false);
        };
        if untaken.next().is_none() {
            return Ok(false);
        }
        pattern = after_star.clone();
        text = untaken.clone();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn by_definition(pattern: &[char], text: &[char]) -> bool {
        match (pattern, text) {
            (['*', rest @ ..], _) => {
                (0..=text.len()).any(|skip| by_definition(rest, &text[skip..]))
            }
            ([wanted, rest @ ..], [found, more @ ..]) => {
                (wanted == found || *wanted == '?') && by_definition(rest, more)
            }
            _ => pattern.is_empty() && text.is_empty(),
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn fitting_agrees_with_its_definition(pattern in "[aé*?]{0,6}", text in "[aé]{0,7}") {
            let chars = |text: &str| text.chars().collect::<Vec<_>>();
            prop_assert_eq!(fits(&pattern, &text), by_definition(&chars(&pattern), &chars(&text)));
        }
    }
}
