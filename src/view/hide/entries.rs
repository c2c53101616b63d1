//! Says what each entry of `hide` comes to, and warns of one that does not do what it seems to.

use super::links::refuse_way_up_from_link;
use super::matcher::Matcher;
use super::pattern::{Pattern, has_wildcard, without_exception_mark};
use super::walk::Walk;
use crate::error::{Context, Result};
use crate::view::disk;
use crate::view::mounts::MountTable;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Further links that a pattern matches are only counted.
const MAX_LINKS_NAMED: usize = 5;

#[derive(Default)]
pub(in crate::view) struct ToHide {
    /// The paths that the owner wrote out. They are absolute, and need not exist.
    pub(in crate::view) named: Vec<PathBuf>,
    /// The files and folders that patterns match.
    pub(in crate::view) matched: BTreeSet<PathBuf>,
    pub(in crate::view) warnings: Vec<String>,
}

impl ToHide {
    /// Without patterns, it does not look at the disk. `also_from` has further folders in which
    /// some entries start. What is `hidden` already is not searched. `uid` is the user whom
    /// commands run as.
    pub(in crate::view) fn of(
        entries: &[PathBuf],
        may_be_idle: &[PathBuf],
        also_from: &[(PathBuf, PathBuf)],
        hidden: &BTreeSet<PathBuf>,
        mounts: &MountTable,
        uid: u32,
    ) -> Result<Self> {
        let mut to_hide = Self::default();
        let mut texts = Vec::new();
        let mut patterns = Vec::new();
        for entry in entries {
            let follows_a_pattern = !patterns.is_empty();
            for start in starts_of(entry, mounts.workspace(), also_from) {
                if let Some(pattern) = to_hide.add(entry, start, follows_a_pattern, mounts)? {
                    texts.push(entry.as_path());
                    patterns.push(pattern);
                }
            }
        }
        if patterns.is_empty() {
            return Ok(to_hide);
        }

        let are_exceptions: Vec<bool> = patterns.iter().map(|one| one.is_exception).collect();
        let mut matcher = Matcher::new(patterns);
        let matches = Walk::new(&mut matcher, hidden, mounts, uid).run()?;
        to_hide.matched.extend(matches.files_and_folders);

        for (index, text) in texts.into_iter().enumerate() {
            let is_named = to_hide.named.contains(&mounts.workspace().join(text));
            match matcher.count_of(index) {
                0 if may_be_idle.iter().any(|pattern| pattern == text) => {}
                // What it is meant for may well lie out of this workspace's sight.
                0 if further_starts(text, also_from).next().is_some() => {}
                0 if !is_named => to_hide.warn_of_idle(text, are_exceptions[index]),
                2.. if is_named => to_hide.warnings.push(format!(
                    "{text:?} in \"hide\" is a file's name, and as a pattern it hides more; \
                     take the others back with \"!\" if they are not meant"
                )),
                _ => {}
            }
        }
        to_hide.warnings.dedup();
        to_hide.warn_of_links(matches.links, mounts);
        Ok(to_hide)
    }

    /// Notes the path that the entry names, if any. Returns the pattern that it is, if any.
    fn add(
        &mut self,
        entry: &Path,
        start: &Path,
        follows_a_pattern: bool,
        mounts: &MountTable,
    ) -> Result<Option<Pattern>> {
        let path = start.join(entry);
        let Some(pattern) = Pattern::parse(entry, start) else {
            self.named.push(path);
            return Ok(None);
        };

        // A file may really have such a name. A command can make one, though, so that must never
        // lead to less being hidden: it ends an exception, but any other pattern still counts.
        let exists = path.symlink_metadata().is_ok();
        if pattern.is_exception && exists {
            self.named.push(path);
            return Ok(None);
        }
        let is_exception_in_force = pattern.is_exception && follows_a_pattern;
        if !is_exception_in_force && wildcards_are_names(&path) {
            self.named.push(path);
        }

        if pattern.is_exception && !follows_a_pattern {
            self.warn_of_idle(entry, true);
            return Ok(None);
        }
        self.with_real_base(pattern, entry, mounts)
    }

    /// The owner's own links on the way, such as one to the home, are followed.
    fn with_real_base(
        &mut self,
        mut pattern: Pattern,
        entry: &Path,
        mounts: &MountTable,
    ) -> Result<Option<Pattern>> {
        let step = format!("cannot hide {entry:?}");
        let base = disk::resolve(&pattern.base).context(&step)?;
        refuse_way_up_from_link(&pattern.base, mounts).context(&step)?;

        let mut links = base.links.iter().map(|link| &link.path);
        if let Some(link) = links.find(|link| mounts.may_be_commands_work(link)) {
            self.warnings.push(format!(
                "{entry:?} in \"hide\" matches nothing, because patterns do not follow the link \
                 {link:?}; name its target"
            ));
            return Ok(None);
        }

        pattern.base = base.end;
        Ok(Some(pattern))
    }

    fn warn_of_idle(&mut self, entry: &Path, is_exception: bool) {
        let finding = if is_exception {
            "takes nothing back: it must match the same path as a pattern before it, \
             and not in a hidden folder"
        } else {
            "matches nothing that commands could see"
        };
        self.warnings
            .push(format!("{entry:?} in \"hide\" {finding}"));
    }

    /// A command may have made the link, to have something else hidden or the start refused.
    fn warn_of_links(&mut self, mut links: Vec<PathBuf>, mounts: &MountTable) {
        links.retain(|link| self.leads_to_something_open(link, mounts));
        links.sort();

        for link in links.iter().take(MAX_LINKS_NAMED) {
            self.warnings.push(format!(
                "{link:?} matches a pattern of \"hide\", but is a link, so commands can still read \
                 what it leads to; name it in \"hide\" without wildcards to hide that"
            ));
        }
        if links.len() > MAX_LINKS_NAMED {
            let more = links.len() - MAX_LINKS_NAMED;
            self.warnings
                .push(format!("the same holds for {more} more"));
        }
    }

    fn leads_to_something_open(&self, link: &Path, mounts: &MountTable) -> bool {
        let is_hidden = |path: &Path| {
            self.matched.contains(path) || self.named.iter().any(|named| named == path)
        };
        if link.ancestors().any(is_hidden) {
            return false;
        }

        // What we cannot follow, commands perhaps can.
        let Ok(resolved) = disk::resolve(link) else {
            return true;
        };
        let target = resolved.end;
        target.exists() && mounts.is_partly_shown(&target) && !target.ancestors().any(is_hidden)
    }
}

/// A project's exception starts only in the project's folder. From a workspace below that, it would
/// uncover other files than were meant.
fn starts_of<'a>(
    entry: &'a Path,
    workspace: &'a Path,
    also_from: &'a [(PathBuf, PathBuf)],
) -> Vec<&'a Path> {
    let mut starts: Vec<_> = further_starts(entry, also_from).collect();
    if starts.is_empty() || without_exception_mark(entry).is_none() {
        starts.insert(0, workspace);
    }
    starts
}

fn further_starts<'a>(
    entry: &'a Path,
    also_from: &'a [(PathBuf, PathBuf)],
) -> impl Iterator<Item = &'a Path> {
    let own = also_from.iter().filter(move |(text, _)| text == entry);
    own.map(|(_, folder)| folder.as_path())
}

/// Whether each name in the path that has a wildcard is that of a real file or folder.
fn wildcards_are_names(path: &Path) -> bool {
    let is_wild = |step: &&Path| step.file_name().is_some_and(has_wildcard);
    path.ancestors().filter(is_wild).all(Path::exists)
}
