//! Finds the valid word that a mistyped one was most likely meant to be.

/// Only this much of a mistyped word is compared, which bounds the work.
const MAX_LETTERS: usize = 64;

/// A valid word, and how far it is from the mistyped one. The order of the fields ranks them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Candidate<'a> {
    /// How many letters must be added, removed or replaced.
    pub(crate) edits: usize,
    /// Among equals, the word with the same letters wins: two of them were swapped.
    untyped_letters: usize,
    pub(crate) word: &'a str,
}

/// The nearest of the valid words, however far it is. They are ASCII, and case makes no difference.
pub(crate) fn nearest<'a>(wrong: &str, valid: &[&'a str]) -> Option<Candidate<'a>> {
    let typed: Vec<char> = wrong
        .to_ascii_lowercase()
        .chars()
        .take(MAX_LETTERS)
        .collect();
    valid.iter().map(|word| compare(&typed, word)).min()
}

fn compare<'a>(typed: &[char], word: &'a str) -> Candidate<'a> {
    let letters: Vec<char> = word.to_ascii_lowercase().chars().collect();
    let untyped = letters.iter().filter(|letter| !typed.contains(letter));
    Candidate {
        edits: edit_distance(typed, &letters),
        untyped_letters: untyped.count(),
        word,
    }
}

/// Levenshtein's distance.
fn edit_distance(from: &[char], to: &[char]) -> usize {
    // Entry `n` is the distance from the first `n` letters of `from` to what is done of `to`.
    let mut row: Vec<usize> = (0..=from.len()).collect();

    for (done, wanted) in to.iter().enumerate() {
        let mut next_row = vec![done + 1];
        for (at, letter) in from.iter().enumerate() {
            let by_replacing = row[at] + usize::from(letter != wanted);
            let by_adding = row[at + 1] + 1;
            let by_removing = next_row[at] + 1;
            next_row.push(by_replacing.min(by_adding).min(by_removing));
        }
        row = next_row;
    }
    row[from.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_added_a_missing_and_a_wrong_letter_are_one_edit_each_and_case_is_none() {
        for (typed, edits) in [("hidde", 1), ("hid", 1), ("hode", 1), ("HIDE", 0), ("", 4)] {
            assert_eq!(nearest(typed, &["hide"]).unwrap().edits, edits, "{typed}");
        }
    }

    #[test]
    fn among_equally_near_words_the_one_with_the_same_letters_wins() {
        assert_eq!(nearest("raed", &["rabc", "read"]).unwrap().word, "read");
    }
}
