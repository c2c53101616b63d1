//! Finds a text in a stream, however the stream is cut into pieces.

pub(crate) struct Finder<'a> {
    wanted: &'a [u8],
    /// What has come and has not been handed on. Append to it.
    pub(crate) held: Vec<u8>,
}

impl<'a> Finder<'a> {
    /// `wanted` is not empty.
    pub(crate) fn new(wanted: &'a [u8]) -> Self {
        Self {
            wanted,
            held: Vec::new(),
        }
    }

    /// Hands on what comes before the text, and says whether the text followed. What may yet turn out
    /// to be its start is held back.
    pub(crate) fn next(&mut self) -> (Vec<u8>, bool) {
        let starts_it = |at: &usize| {
            self.held[*at..]
                .iter()
                .zip(self.wanted)
                .all(|(byte, wanted)| byte == wanted)
        };
        let rest = self.held.split_off(
            (0..self.held.len())
                .find(starts_it)
                .unwrap_or(self.held.len()),
        );
        let after = rest.strip_prefix(self.wanted);
        (
            std::mem::replace(&mut self.held, after.unwrap_or(&rest).to_vec()),
            after.is_some(),
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn finds_what_a_search_of_the_whole_finds(text in "[ab]{0,30}", wanted in "[ab]{1,4}", step in 1..6usize) {
            let (mut finder, mut seen) = (super::Finder::new(wanted.as_bytes()), Vec::new());
            for piece in text.as_bytes().chunks(step) {
                finder.held.extend(piece);
                while let (before, found) = finder.next() && (seen.extend(before), found).1 {
                    seen.push(b'!');
                }
            }
            prop_assert_eq!([seen, finder.held].concat(), text.replace(&wanted, "!").into_bytes());
        }
    }
}
