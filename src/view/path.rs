//! Following a path on the host one step at a time, as the kernel would.

use std::io;
use std::path::{Component, Path, PathBuf};

pub(crate) struct ResolvedPath {
    /// Every folder and link passed on the way. Swapping any of them changes where the path leads.
    pub(crate) steps: Vec<PathBuf>,
    /// The links among them, with their targets as written.
    pub(crate) links: Vec<(PathBuf, PathBuf)>,
    /// Where it leads, free of links. That need not exist.
    pub(crate) end: PathBuf,
}

impl ResolvedPath {
    pub(crate) fn of(path: &Path) -> io::Result<Self> {
        let mut trail = Self {
            steps: Vec::new(),
            links: Vec::new(),
            end: "/".into(),
        };
        trail.follow(&std::path::absolute(path)?)?;
        trail.steps.retain(|step| *step != trail.end);
        Ok(trail)
    }

    fn follow(&mut self, path: &Path) -> io::Result<()> {
        for part in path.components() {
            match part {
                Component::RootDir => self.end = "/".into(),
                Component::ParentDir => drop(self.end.pop()),
                Component::Normal(name) => {
                    self.end.push(name);
                    self.steps.push(self.end.clone());
                    if let Ok(target) = self.end.read_link() {
                        if self.links.len() == 40 {
                            return Err(io::Error::other("too many levels of links"));
                        }
                        self.links.push((self.end.clone(), target.clone()));
                        self.end.pop();
                        self.follow(&target)?;
                    }
                }
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
        Ok(())
    }
}
