//! Which of the host's files commands can see and change, decided as plain data.

use super::Isolation;
use super::path::ResolvedPath;
use crate::error::{Error, Result};
use crate::plan::{Guard, Mount};
use crate::sys::landlock::Access;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Protection {
    Freeze,
    Hide,
}

/// All paths in it are absolute and free of links.
pub(crate) struct Layout {
    pub(crate) tier: Isolation,
    pub(crate) workspace: PathBuf,
    pub(crate) shown: BTreeMap<PathBuf, Mount>,
    /// Links that lead to what is shown, to be made again inside.
    pub(crate) links: BTreeMap<PathBuf, PathBuf>,
    pub(crate) hidden: BTreeSet<PathBuf>,
    pinned: BTreeSet<PathBuf>,
}

impl Layout {
    pub(crate) fn new(tier: Isolation, workspace: PathBuf) -> Self {
        let (shown, links, hidden, pinned) = Default::default();
        Self {
            tier,
            workspace,
            shown,
            links,
            hidden,
            pinned,
        }
    }

    /// How a path is shown, which the nearest shown folder above it decides.
    pub(crate) fn mount_of(&self, path: &Path) -> Option<Mount> {
        path.ancestors()
            .find_map(|above| self.shown.get(above))
            .copied()
            .filter(|&mount| mount != Mount::Private)
    }

    pub(crate) fn is_writable(&self, path: &Path) -> bool {
        self.mount_of(path) == Some(Mount::Write)
    }

    /// Whether commands could change what the path leads to.
    pub(crate) fn is_exposed(&self, path: &Path) -> bool {
        ResolvedPath::of(path).is_ok_and(|trail| {
            self.is_writable(&trail.end) || self.loose_steps(&trail).next().is_some()
        })
    }

    fn loose_steps<'a>(&'a self, trail: &'a ResolvedPath) -> impl Iterator<Item = &'a PathBuf> {
        trail
            .steps
            .iter()
            .filter(|step| step.parent().is_some_and(|parent| self.is_writable(parent)))
    }

    /// Refuses a path that leads through a link which an earlier run's commands may have made.
    pub(crate) fn refuse_planted_links(&self, path: &Path) -> Result<()> {
        let planted = |link: &PathBuf| {
            Error::invalid(format!(
                "it leads through {}, a link that commands can change",
                link.display()
            ))
        };
        let links = ResolvedPath::of(path)?.links;
        links
            .iter()
            .find(|(link, _)| self.tier != Isolation::None && self.is_writable(link))
            .map_or(Ok(()), |(link, _)| {
                Err(planted(link).help("name the link's target"))
            })
    }

    /// Shows what the owner named, exactly so. Returns where the path leads.
    pub(crate) fn show(&mut self, path: &Path, mount: Mount) -> Result<PathBuf> {
        let ResolvedPath { end, links, .. } = ResolvedPath::of(path)?;
        end.metadata()?;
        if ["/", "/dev"].map(Path::new).contains(&end.as_path()) || end.starts_with("/proc") {
            return Err(Error::invalid("the sandbox has its own /, /dev and /proc")
                .help("name the folders or devices in it that are needed"));
        }
        if self.mount_of(&end).is_none() {
            self.refuse_planted_links(path)?;
        }
        self.links.extend(links);
        self.shown.insert(end.clone(), mount);
        Ok(end)
    }

    /// Shows something that ordinary work needs, if it exists and is not shown already.
    pub(crate) fn offer(&mut self, path: &Path, mount: Mount) {
        let Ok(ResolvedPath { end, links, .. }) = ResolvedPath::of(path) else {
            return;
        };
        if end.exists()
            && end.to_str().is_some()
            && end.parent().is_some()
            && !end.starts_with("/proc")
            && !end.starts_with("/dev")
        {
            self.links.extend(links);
            if self
                .mount_of(&end)
                .is_none_or(|shown| shown == Mount::Read && mount == Mount::Cache)
            {
                self.shown.insert(end, mount);
            }
        }
    }

    /// Takes a protection into the layout, and returns the guards that enforce it. The Landlock
    /// tier has no guards: it can only leave paths out of its grants, and only before it `runs`.
    pub(crate) fn protect(
        &mut self,
        path: &Path,
        protection: Protection,
        runs: bool,
    ) -> Result<Vec<Guard>> {
        let trail = ResolvedPath::of(path)?;
        let end = &trail.end;
        if self.tier == Isolation::None
            || end
                .ancestors()
                .skip(1)
                .any(|above| self.hidden.contains(above))
        {
            return Ok(Vec::new());
        } else if self.workspace.starts_with(end)
            && (protection == Protection::Hide || self.is_writable(end))
        {
            return Err(Error::invalid(
                "it cannot be protected, because the workspace lies in it",
            ));
        }
        let in_view =
            self.mount_of(end).is_some() || self.shown.keys().any(|shown| shown.starts_with(end));
        let guard = match protection {
            Protection::Hide if in_view => Some(Guard::Mask(end.clone())),
            Protection::Freeze if self.is_writable(end) => Some(Guard::Freeze(end.clone())),
            _ => None,
        };
        if self.tier == Isolation::Landlock {
            if self.is_exposed(path) || runs && guard.is_some() && !self.hidden.contains(end) {
                let cause = "commands can reach it, and Landlock alone cannot prevent that";
                return Err(Error::invalid(cause).help(
                    "move it out of the workspace and the shared folders, or use full isolation",
                ));
            }
            self.hidden.extend(guard.map(|_| end.clone()));
            return Ok(Vec::new());
        }
        let Ok(facts) = end.metadata() else {
            return Ok(Vec::new());
        };
        if protection == Protection::Hide
            && self.is_writable(end)
            && facts.is_file()
            && facts.nlink() > 1
            && !runs
        {
            return Err(Error::invalid(
                "it has another hard link, by which commands might reach it",
            ));
        }
        self.hidden.extend(
            guard
                .iter()
                .filter(|_| protection == Protection::Hide)
                .map(|_| end.clone()),
        );
        Ok(self.pins(&trail).into_iter().chain(guard).collect())
    }

    /// The guards that keep a path leading where it does.
    pub(crate) fn pins(&mut self, trail: &ResolvedPath) -> Vec<Guard> {
        let loose: Vec<_> = self
            .loose_steps(trail)
            .filter(|step| step.symlink_metadata().is_ok())
            .cloned()
            .collect();
        loose
            .into_iter()
            .filter(|step| self.pinned.insert(step.clone()))
            .map(Guard::Pin)
            .collect()
    }

    /// Landlock's rules. It can only allow, so a folder that holds a gap is allowed piece by piece,
    /// and a file that is put in it later is not allowed at all.
    pub(crate) fn grants(&self, gaps: &BTreeSet<PathBuf>) -> Vec<(PathBuf, Access)> {
        let is_hidden = |path: &Path| {
            path.ancestors()
                .any(|above| self.hidden.contains(above) && gaps.contains(above))
        };
        let mut grants = Vec::new();
        let mut rest: Vec<_> = self
            .shown
            .iter()
            .map(|(path, &mount)| (path.clone(), mount))
            .collect();
        while let Some((path, mount)) = rest.pop() {
            match mount {
                _ if is_hidden(&path) || mount == Mount::Private || gaps.contains(&path) => {}
                Mount::Write => grants.push((path, Access::Write)),
                Mount::Cache if self.tier == Isolation::Full => grants.push((path, Access::Write)),
                _ if !gaps
                    .range(path.clone()..)
                    .next()
                    .is_some_and(|gap| gap.starts_with(&path)) =>
                {
                    grants.push((path, Access::Read))
                }
                _ => {
                    let entries = fs::read_dir(&path).into_iter().flatten().flatten();
                    let entries = entries
                        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
                    rest.extend(
                        entries
                            .map(|entry| (entry.path(), mount))
                            .filter(|(path, _)| path.to_str().is_some()),
                    );
                    grants.push((path, Access::List));
                }
            }
        }
        grants
    }
}

/// What in a folder is closed to ordinary users. Commands of root's would own it, capabilities or not.
pub(crate) fn closed_to_others(folder: &Path, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            continue;
        }
        match entry.metadata() {
            Ok(facts) if facts.mode() & if facts.is_dir() { 0o001 } else { 0o004 } == 0 => {
                found.push(entry.path())
            }
            Ok(facts) if facts.is_dir() => closed_to_others(&entry.path(), found),
            _ => {}
        }
    }
}
