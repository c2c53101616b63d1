//! A set of paths, each of which stands for all that is below it too.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::path::{Path, PathBuf};

/// Paths are ordered by their names, one after the other. So what is below a path follows it
/// directly, and only a path's neighbours need a look.
pub(super) struct PathSet {
    all: BTreeSet<PathBuf>,
    /// Those that are below no other.
    outermost: BTreeSet<PathBuf>,
}

impl PathSet {
    pub(super) fn new(paths: Vec<PathBuf>) -> Self {
        let all: BTreeSet<PathBuf> = paths.into_iter().collect();

        let mut outermost = BTreeSet::<PathBuf>::new();
        for path in &all {
            if !outermost.last().is_some_and(|last| path.starts_with(last)) {
                outermost.insert(path.clone());
            }
        }
        Self { all, outermost }
    }

    /// Whether the path is one of the set's, or below one.
    pub(super) fn covers(&self, path: &Path) -> bool {
        let mut up_to_it = self.outermost.range::<Path, _>((Unbounded, Included(path)));
        up_to_it
            .next_back()
            .is_some_and(|nearest| path.starts_with(nearest))
    }

    /// Whether one of the set's paths is below this one.
    pub(super) fn has_one_below(&self, path: &Path) -> bool {
        let mut after_it = self.all.range::<Path, _>((Excluded(path), Unbounded));
        after_it
            .next()
            .is_some_and(|nearest| nearest.starts_with(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;

    const PATH: &str = "[ab][.-]?(/[ab][.-]?){0,3}";

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn it_answers_as_a_look_at_every_path_would(paths in vec(PATH, 0..8), asked in PATH) {
            let paths: Vec<_> = paths.iter().map(PathBuf::from).collect();
            let asked = Path::new(&asked);
            let set = PathSet::new(paths.clone());

            let is_covered = paths.iter().any(|path| asked.starts_with(path));
            prop_assert_eq!(set.covers(asked), is_covered);

            let is_above = paths.iter().any(|path| path != asked && path.starts_with(asked));
            prop_assert_eq!(set.has_one_below(asked), is_above);
        }
    }
}
