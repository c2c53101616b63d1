//! What the steps of a diff hand to each other.

use std::ops::Range;

/// Lines of the old text, and those that stand in their place in the new one. Both count from 0.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Edit {
    pub(super) old: Range<usize>,
    pub(super) new: Range<usize>,
}

/// Lines that are taken to be the same in both texts.
#[derive(Clone, Copy)]
pub(super) struct Match {
    pub(super) old: usize,
    pub(super) new: usize,
    pub(super) length: usize,
}

/// Stands for a line's bytes: equal lines have equal numbers.
pub(super) type LineId = u32;

/// The steps that a comparison may still take. Without any, what is left counts as rewritten.
pub(super) struct Effort(pub(super) usize);

impl Effort {
    pub(super) fn spend(&mut self, steps: usize) {
        self.0 = self.0.saturating_sub(steps);
    }

    pub(super) fn is_spent(&self) -> bool {
        self.0 == 0
    }
}

/// How many pairs are equal before the first that is not.
pub(super) fn count_equal<T: PartialEq>(
    one: impl IntoIterator<Item = T>,
    other: impl IntoIterator<Item = T>,
) -> usize {
    let pairs = one.into_iter().zip(other);
    pairs.take_while(|(one, other)| one == other).count()
}
