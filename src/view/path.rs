//! Follows a path on the host one step at a time, as the kernel would.

use std::io;
use std::path::{Component, Path, PathBuf};

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

pub(super) struct ResolvedPath {
    /// Every folder and link passed on the way. Swapping any of them changes where the path leads.
    pub(super) steps: Vec<PathBuf>,
    /// The links among them.
    pub(super) links: Vec<Link>,
    /// Where it leads, free of links. That need not exist.
    pub(super) end: PathBuf,
}

pub(super) struct Link {
    pub(super) path: PathBuf,
    /// As it is written in the link, so it may be relative.
    pub(super) target: PathBuf,
}

impl ResolvedPath {
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        Self::within(path, usize::MAX)
    }

    pub(super) fn within(path: &Path, max_steps: usize) -> io::Result<Self> {
        let mut resolved = Self {
            steps: Vec::new(),
            links: Vec::new(),
            end: "/".into(),
        };

        resolved.follow(&std::path::absolute(path)?, max_steps)?;
        resolved.steps.retain(|step| *step != resolved.end);
        Ok(resolved)
    }

    fn follow(&mut self, path: &Path, max_steps: usize) -> io::Result<()> {
        for part in path.components() {
            match part {
                Component::RootDir => self.end = "/".into(),
                Component::ParentDir => {
                    self.end.pop();
                }
                Component::Normal(name) => {
                    if self.steps.len() == max_steps {
                        return Err(io::Error::other("the way to it is too long"));
                    }
                    self.end.push(name);
                    self.steps.push(self.end.clone());
                    if let Ok(target) = self.end.read_link() {
                        self.follow_link(&target, max_steps)?;
                    }
                }
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
        Ok(())
    }

    /// Goes on from the link that `end` has reached.
    fn follow_link(&mut self, target: &Path, max_steps: usize) -> io::Result<()> {
        if self.links.len() == MAX_LINKS {
            return Err(io::Error::other("too many levels of links"));
        }
        self.links.push(Link {
            path: self.end.clone(),
            target: target.into(),
        });

        // A relative target starts in the folder that holds the link.
        self.end.pop();
        self.follow(target, max_steps)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::sample::Sample;

    #[test]
    fn every_folder_and_link_on_the_way_is_a_step_and_the_end_is_not() {
        let sample = Sample::new();
        let link = sample.link("ws/link", "../home/missing");

        let resolved = ResolvedPath::of(&link.join("./file")).unwrap();

        let above_the_sample = sample.machine.root.ancestors().count() - 1;
        let steps = sample.paths(["ws", "ws/link", "home", "home/missing"]);
        assert_eq!(resolved.steps[above_the_sample..], steps);
        assert_eq!(resolved.end, sample.path("home/missing/file"));
        assert_eq!(resolved.links.len(), 1);
        assert_eq!(resolved.links[0].path, link);
        assert_eq!(resolved.links[0].target, Path::new("../home/missing"));
    }

    #[test]
    fn the_parent_of_a_link_is_that_of_its_target() {
        let sample = Sample::new();
        let link = sample.link("ws/link", sample.folder("home/deep"));

        let resolved = ResolvedPath::of(&link.join("..")).unwrap();
        assert_eq!(resolved.end, sample.path("home"));
    }

    #[test]
    fn a_relative_path_starts_in_the_current_folder() {
        let here = std::env::current_dir().unwrap();

        let resolved = ResolvedPath::of(Path::new("missing")).unwrap();
        assert_eq!(resolved.end, here.join("missing"));
    }

    #[test]
    fn forty_links_are_followed_and_no_more() {
        let sample = Sample::new();
        for number in 1..=41 {
            sample.link(&number.to_string(), (number - 1).to_string());
        }

        let forty = ResolvedPath::of(&sample.path("40")).unwrap();
        assert_eq!(forty.end, sample.path("0"));
        let error = ResolvedPath::of(&sample.path("41")).err().unwrap();
        assert_eq!(error.to_string(), "too many levels of links");
    }
}
