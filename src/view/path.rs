//! Follows a path on the host one step at a time, as the kernel would.

use crate::sys::fd;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;
/// For a path that is followed again and again, while commands may plant long links on its way.
const MAX_STEPS_WHILE_RUNNING: usize = 4096;

pub(super) struct ResolvedPath {
    /// Every folder and link passed on the way. Swapping any of them changes where the path leads.
    pub(super) steps: Vec<PathBuf>,
    /// The links among them.
    pub(super) links: Vec<Link>,
    /// Where it leads, free of links. That need not exist.
    pub(super) end: PathBuf,
    /// The first folder on the way that we could not look into. What lies in it was taken not to be
    /// a link, and may be one.
    pub(super) closed_folder: Option<PathBuf>,
}

type ReadLink<'a> = &'a dyn Fn(&Path) -> io::Result<PathBuf>;

/// How a path is followed.
#[derive(Clone, Copy)]
struct Walk<'a> {
    read_link: ReadLink<'a>,
    max_steps: usize,
}

#[derive(Clone)]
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
        Self::by(path, &Path::read_link, max_steps)
    }

    pub(super) fn reading_links_with(path: &Path, read_link: ReadLink) -> io::Result<Self> {
        Self::by(path, read_link, MAX_STEPS_WHILE_RUNNING)
    }

    fn by(path: &Path, read_link: ReadLink, max_steps: usize) -> io::Result<Self> {
        let walk = Walk {
            read_link,
            max_steps,
        };
        let mut resolved = Self {
            steps: Vec::new(),
            links: Vec::new(),
            end: "/".into(),
            closed_folder: None,
        };

        resolved.follow(&std::path::absolute(path)?, walk)?;
        resolved.steps.retain(|step| *step != resolved.end);
        Ok(resolved)
    }

    fn follow(&mut self, path: &Path, walk: Walk) -> io::Result<()> {
        for part in path.components() {
            match part {
                Component::RootDir => self.end = "/".into(),
                Component::ParentDir => {
                    self.end.pop();
                }
                Component::Normal(name) => {
                    if self.steps.len() == walk.max_steps {
                        return Err(io::Error::other("the way to it is too long"));
                    }
                    self.end.push(name);
                    self.steps.push(self.end.clone());
                    match (walk.read_link)(&self.end) {
                        Ok(target) => self.follow_link(&target, walk)?,
                        Err(error) => self.note_if_closed(&error),
                    }
                }
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
        Ok(())
    }

    fn note_if_closed(&mut self, error: &io::Error) {
        let is_no_link = error.kind() == ErrorKind::InvalidInput || fd::means_absent(error);
        if !is_no_link && self.closed_folder.is_none() {
            self.closed_folder = self.end.parent().map(Path::to_owned);
        }
    }

    /// Goes on from the link that `end` has reached.
    fn follow_link(&mut self, target: &Path, walk: Walk) -> io::Result<()> {
        if self.links.len() == MAX_LINKS {
            return Err(io::Error::other("too many levels of links"));
        }
        self.links.push(Link {
            path: self.end.clone(),
            target: target.into(),
        });

        // A relative target starts in the folder that holds the link.
        self.end.pop();
        self.follow(target, walk)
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
