//! A set of paths, each of which stands for all that is below it too.

use std::path::{Path, PathBuf};

/// Paths are sorted by their names, one after the other. So what is below a path follows it
/// directly, and only a path's neighbours need a look.
pub(super) struct PathSet {
    all: Vec<PathBuf>,
    /// Those that are below no other.
    outermost: Vec<PathBuf>,
}

impl PathSet {
    pub(super) fn new(mut all: Vec<PathBuf>) -> Self {
        all.sort();

        let mut outermost = Vec::<PathBuf>::new();
        for path in &all {
            if !outermost.last().is_some_and(|last| path.starts_with(last)) {
                outermost.push(path.clone());
            }
        }
        Self { all, outermost }
    }

    /// Whether the path is one of the set's, or below one.
    pub(super) fn covers(&self, path: &Path) -> bool {
        let (up_to_it, _) = split_after(&self.outermost, path);
        up_to_it.last().is_some_and(|last| path.starts_with(last))
    }

    /// Whether one of the set's paths is below this one.
    pub(super) fn has_one_below(&self, path: &Path) -> bool {
        let (_, after_it) = split_after(&self.all, path);
        after_it.first().is_some_and(|next| next.starts_with(path))
    }
}

fn split_after<'a>(sorted: &'a [PathBuf], path: &Path) -> (&'a [PathBuf], &'a [PathBuf]) {
    sorted.split_at(sorted.partition_point(|other| other.as_path() <= path))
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
