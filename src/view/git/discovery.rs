//! Goes from repository to repository: around the workspace, near its top, and through their
//! submodules and worktrees.

use super::bounds::{printable, refusal};
use super::configs::{self, Bases};
use super::hooks::Hooks;
use super::meaning::{Named, fits};
use super::nested::{self, folders_near_the_top};
use super::outside::{git_folder_of, looks_like_gits, main_folder_of_worktree, outside_folder};
use super::reader::{Config, Reader, as_path};
use super::repository::{IfMissing, Repository, Survey};
use super::unseen;
use crate::error::Result;
use crate::plan::{Mount, PlannedGit};
use crate::view::machine::Machine;
use crate::view::mounts::MountTable;
use std::collections::{BTreeSet, VecDeque};
use std::path::{Component, Path, PathBuf};

/// How many folders deep we look in `modules`, since a submodule's name may hold slashes.
const MAX_NAME_DEPTH: usize = 16;
/// Git takes its config and hooks from wherever `commondir` says. This says "here", in the spelling
/// that libgit2 understands too.
const COMMONDIR_HERE: &str = "./\n";

/// The search has two steps, since the first adds to the mounts that the second depends on.
pub(in crate::view) struct Discovery<'a> {
    machine: &'a Machine,
    reader: Reader,
    outside: Option<PathBuf>,
}

impl<'a> Discovery<'a> {
    pub(in crate::view) fn start(workspace: &Path, machine: &'a Machine) -> Self {
        let mut reader = Reader::new();
        let outside = outside_folder(workspace, &mut reader);
        Self {
            machine,
            reader,
            outside,
        }
    }

    /// The git folder, if it lies outside the workspace. Commits need it.
    pub(in crate::view) fn outside_folder(&self) -> Option<&Path> {
        self.outside.as_deref()
    }

    /// The folders that change when the owner commits or switches: the checkout's own git folder,
    /// and the one that it shares.
    pub(in crate::view) fn own_folders(&mut self, workspace: &Path) -> Vec<PathBuf> {
        let own = git_folder_of(&workspace.join(".git"), &mut self.reader);
        let own = own.map(|resolved| resolved.end);
        own.into_iter().chain(self.outside.clone()).collect()
    }

    /// The workspace's git folder, wherever its `.git` says that is. It has no stores yet.
    pub(in crate::view) fn folder_to_copy(&mut self, workspace: &Path) -> Option<PlannedGit> {
        let own = git_folder_of(&workspace.join(".git"), &mut self.reader)?.end;
        let path = main_folder_of_worktree(&own, &mut self.reader).unwrap_or(own.clone());

        let stores = Vec::new();
        (looks_like_gits(&path) && path != workspace).then_some(PlannedGit { path, own, stores })
    }

    /// Returns warnings of what git needs and `mounts` lacks. Call it once all is shown.
    pub(in crate::view) fn check_view(&mut self, mounts: &mut MountTable) -> Vec<String> {
        unseen::check(&mut self.reader, mounts)
    }

    pub(in crate::view) fn finish(self, mounts: &MountTable) -> Result<Repository> {
        let can_write = mounts.shown().values().any(|&mount| mount == Mount::Write);
        if !can_write {
            return Ok(Repository::default());
        }

        let mut survey = Survey::new(self.machine, mounts, self.reader);
        let mut search = Search {
            owners: configs::read_owners(&mut survey)?,
            survey,
            hooks: Hooks::default(),
            waiting: VecDeque::new(),
            queued_checkouts: BTreeSet::new(),
            queued_git_folders: BTreeSet::new(),
            explored: BTreeSet::new(),
        };
        search.run()?;
        search.survey.finish()
    }
}

enum Place {
    /// A folder that may have a `.git`. The path is free of links.
    Checkout(PathBuf),
    /// A git folder that was not reached through a `.git`.
    GitFolder(PathBuf),
}

struct Search<'a> {
    survey: Survey<'a>,
    hooks: Hooks,
    /// What is named by the configs that count in every repository.
    owners: Vec<Named>,
    waiting: VecDeque<Place>,
    /// These two hold all that has ever waited.
    queued_checkouts: BTreeSet<PathBuf>,
    queued_git_folders: BTreeSet<PathBuf>,
    /// The git folders whose submodules and worktrees have been looked for, free of links.
    explored: BTreeSet<PathBuf>,
}

impl Search<'_> {
    fn run(&mut self) -> Result<()> {
        let no_repository = Bases::default();
        configs::guard_named(
            &self.owners,
            no_repository,
            &mut self.hooks,
            &mut self.survey,
        )?;

        // A repository above the workspace may keep its hooks in it.
        let workspace = self.survey.mounts.workspace();
        for folder in workspace.ancestors() {
            self.queue(Place::Checkout(folder.into()));
        }
        if self.is_bare(workspace)? {
            self.queue(Place::GitFolder(workspace.into()));
        }

        for folder in folders_near_the_top(&mut self.survey)? {
            // Commands can remove `HEAD` and `objects`, but not a guarded config.
            let is_named_as_bare = folder.extension().is_some_and(|ending| ending == "git");
            if is_named_as_bare && folder.join("config").is_file() {
                self.queue(Place::GitFolder(folder.clone()));
            }
            if self.survey.look_at(&folder.join(".git"))?.is_some() {
                self.queue(Place::Checkout(folder));
            }
        }

        while let Some(place) = self.waiting.pop_front() {
            match place {
                Place::Checkout(checkout) => self.add_checkout(&checkout)?,
                Place::GitFolder(folder) => self.add_git_folder(&folder, None)?,
            }
        }
        Ok(())
    }

    fn is_bare(&mut self, folder: &Path) -> Result<bool> {
        if !looks_like_gits(folder) {
            return Ok(false);
        }

        let dot_git = folder.join(".git");
        let is_checkout = dot_git.is_file() || dot_git.join("HEAD").is_file();
        if !is_checkout {
            return Ok(true);
        }

        // Commands can make a `.git` in a bare repository, but cannot change its config.
        let config = self.survey.reader.config(&folder.join("config"))?;
        Ok(config.is_true("core.bare"))
    }

    fn queue(&mut self, place: Place) {
        let is_new = match &place {
            Place::Checkout(path) => self.queued_checkouts.insert(path.clone()),
            Place::GitFolder(path) => self.queued_git_folders.insert(path.clone()),
        };
        if is_new {
            self.waiting.push_back(place);
        }
    }

    fn add_checkout(&mut self, checkout: &Path) -> Result<()> {
        let dot_git = checkout.join(".git");
        let Some(metadata) = self.survey.look_at(&dot_git)? else {
            return Ok(());
        };

        // In a worktree or a submodule, `.git` is a file that points the way.
        let mut folder = dot_git.clone();
        if !metadata.is_dir() {
            self.survey.guard(&dot_git, IfMissing::Nothing)?;
            match self.survey.pointer(&dot_git)? {
                Some(target) if !target.as_os_str().is_empty() => folder = checkout.join(target),
                _ => return Ok(()),
            }
        }

        let target = self.survey.look_at(&folder)?;
        if target.is_some_and(|target| target.is_dir()) {
            self.add_git_folder(&folder, Some(checkout))?;
            self.queue_listed_submodules(checkout)?;
        }
        Ok(())
    }

    /// `folder` is as it was named, so that the links on the way to it are guarded too.
    fn add_git_folder(&mut self, folder: &Path, checkout: Option<&Path>) -> Result<()> {
        let real_folder = self.survey.reader.resolve(folder)?.end;
        let main_folder = self.main_folder_of(&real_folder)?;
        let common = main_folder.as_deref().unwrap_or(folder);

        let first_target = self.survey.targets.len();
        let config_file = common.join("config");
        let mut own_folders = vec![real_folder.clone()];
        own_folders.extend(checkout.map(PathBuf::from));

        self.hooks
            .guard(&common.join("hooks"), checkout, &mut self.survey)?;

        let config = self.survey.reader.config(&config_file)?;
        let mut files = vec![config_file.clone()];
        let own_config = folder.join("config.worktree");
        if config.is_true("extensions.worktreeconfig") || own_config.exists() {
            files.push(own_config);
        }
        let mut named = configs::read(files, &mut self.survey)?;
        named.extend(self.owners.iter().cloned());

        let bases = Bases {
            checkout,
            git_folder: Some(&real_folder),
        };
        self.guard_named(&named, bases)?;

        if let Some(main_folder) = main_folder {
            for name in ["commondir", "gitdir"] {
                self.survey.guard(&folder.join(name), IfMissing::Nothing)?;
            }
            let main_folder = self.survey.reader.resolve(&main_folder)?.end;
            own_folders.push(main_folder.clone());
            self.queue(Place::GitFolder(main_folder));
        } else {
            let named_checkout = self.named_checkout(&real_folder, &config)?;
            self.guard_commondir(folder, &config, named_checkout.as_deref())?;
            if let Some(named_checkout) = named_checkout {
                let checkout = Some(named_checkout.as_path());
                self.guard_named(&named, Bases { checkout, ..bases })?;

                // A config can name any folder as its checkout.
                self.survey.note_folder(&named_checkout);
                if named_checkout.join(".git").is_file() {
                    own_folders.push(named_checkout.clone());
                }
                self.queue(Place::Checkout(named_checkout));
            }
        }

        for own in &own_folders {
            self.survey.note_folder(own);
        }
        let workspace = self.survey.mounts.workspace();
        let top = checkout.unwrap_or(&real_folder);
        let is_nested = top != workspace && top.starts_with(workspace);
        if is_nested {
            let survey = &mut self.survey;
            configs::warn_of_guards_outside(&own_folders, &config_file, first_target, survey);
        }

        if self.explored.insert(real_folder.clone()) {
            self.queue_worktrees(&real_folder)?;
            self.queue_stored_submodules(&real_folder, &named)?;
        }
        Ok(())
    }

    fn guard_named(&mut self, named: &[Named], bases: Bases) -> Result<()> {
        configs::guard_named(named, bases, &mut self.hooks, &mut self.survey)
    }

    /// The git folder that holds the config and the hooks, if `folder` is a worktree's.
    fn main_folder_of(&mut self, folder: &Path) -> Result<Option<PathBuf>> {
        let commondir = folder.join("commondir");
        let Some(target) = self.survey.pointer(&commondir)? else {
            return Ok(None);
        };
        if target == Path::new(".") {
            return Ok(None);
        }

        // Git writes this file only for a worktree, so any other is likely a command's.
        let main_folder = folder.join(target);
        let real_main_folder = self.survey.reader.resolve(&main_folder)?.end;
        let worktrees = real_main_folder.join("worktrees");
        if folder.parent() != Some(&worktrees) && self.survey.mounts.is_writable(&commondir) {
            let cause = "it sends git to another folder's config and hooks";
            return Err(refusal(&commondir, cause).help("remove it before you run git there"));
        }
        Ok(Some(main_folder))
    }

    /// Where a git folder's config says that its files are, as a submodule's does.
    fn named_checkout(&mut self, folder: &Path, config: &Config) -> Result<Option<PathBuf>> {
        let Some(written) = config.value("core.worktree") else {
            return Ok(None);
        };

        let checkout = self.survey.reader.resolve(&folder.join(as_path(written)))?;
        match self.survey.look_at(&checkout.end)? {
            Some(metadata) if metadata.is_dir() => Ok(Some(checkout.end)),
            _ => Ok(None),
        }
    }

    fn guard_commondir(
        &mut self,
        folder: &Path,
        config: &Config,
        named_checkout: Option<&Path>,
    ) -> Result<()> {
        let commondir = folder.join("commondir");
        let real_folder = self.survey.reader.resolve(folder)?.end;
        let obstacle = obstacle_to_commondir(&real_folder, config, named_checkout);
        let Some(obstacle) = obstacle else {
            let placeholder = IfMissing::File(COMMONDIR_HERE);
            return self.survey.guard(&commondir, placeholder);
        };

        // Here it cannot be a placeholder of ours, so it may be changed at any time.
        if self.survey.look_at(&commondir)?.is_some() {
            let cause = format!("it breaks a repository that uses {obstacle}");
            return self.survey.cannot_check(&commondir, cause);
        }

        let is_first_visit = !self.explored.contains(&real_folder);
        if is_first_visit && self.survey.mounts.is_writable(&real_folder) {
            self.survey.found.warnings.push(format!(
                "the repository uses {obstacle}, so commands can create {}, which would send your \
                 git to other hooks; the next start refuses it",
                printable(&real_folder.join("commondir"))
            ));
        }
        Ok(())
    }

    fn queue_worktrees(&mut self, git_folder: &Path) -> Result<()> {
        for folder in self.survey.subfolders(&git_folder.join("worktrees"))? {
            let mut is_in_workspace = false;
            if let Some(target) = self.survey.pointer(&folder.join("gitdir"))?
                && let Some(checkout) = folder.join(target).parent()
                && self.survey.look_at(&checkout.join(".git"))?.is_some()
            {
                let checkout = self.survey.reader.resolve(checkout)?.end;
                is_in_workspace = checkout.starts_with(self.survey.mounts.workspace());
                self.queue(Place::Checkout(checkout));
            }

            // Commands do not work in this one, so they need to change nothing of it.
            if !is_in_workspace {
                self.survey.guard(&folder, IfMissing::Nothing)?;
            }
        }
        Ok(())
    }

    /// Queues the git folders in `modules`.
    fn queue_stored_submodules(&mut self, git_folder: &Path, named: &[Named]) -> Result<()> {
        let modules = git_folder.join("modules");
        if !self.survey.mounts.is_writable(&modules) {
            return Ok(());
        }

        // A command can stop the walk below with a false git folder, but cannot edit the config.
        for item in named {
            if let Named::Submodule(name) = item
                && let Some(folder) = path_below(&modules, name)
                && self.survey.look_at(&folder.join("config"))?.is_some()
            {
                self.queue(Place::GitFolder(folder));
            }
        }

        let mut level = vec![modules];
        for _ in 0..MAX_NAME_DEPTH {
            let mut next_level = Vec::new();
            for parent in level {
                for folder in self.survey.subfolders(&parent)? {
                    if folder.join("config").is_file() || folder.join("HEAD").is_file() {
                        self.queue(Place::GitFolder(folder));
                    } else {
                        next_level.push(folder);
                    }
                }
            }
            level = next_level;
        }
        Ok(())
    }

    /// Queues the checkouts that `.gitmodules` lists, which may have `.git` folders of their own.
    fn queue_listed_submodules(&mut self, checkout: &Path) -> Result<()> {
        let workspace = self.survey.mounts.workspace();
        let list = checkout.join(".gitmodules");
        if !list.is_file() {
            return Ok(());
        }

        // A fault is passed over, since a merge may have left its marks in this file.
        for setting in &self.survey.reader.config(&list)?.settings {
            if fits(&setting.key, "submodule.*.path")
                && let Some(path) = &setting.value
                && let Some(submodule) = path_below(checkout, path)
                && let Ok(in_workspace) = submodule.strip_prefix(workspace)
            {
                let real_submodule = self.survey.reader.resolve(&submodule)?.end;

                // Only this list leads to it, so an edit would hide it from the next start.
                let is_deep = in_workspace.iter().count() > nested::MAX_DEPTH;
                if is_deep && real_submodule.join(".git").is_dir() {
                    self.survey.guard(&list, IfMissing::Nothing)?;
                }
                self.queue(Place::Checkout(real_submodule));
            }
        }
        Ok(())
    }
}

/// Why a `commondir` would break the owner's git. With one, git takes the folder for a worktree's:
/// it locks a reftable twice, and ignores what the config says of the checkout.
fn obstacle_to_commondir(
    folder: &Path,
    config: &Config,
    named_checkout: Option<&Path>,
) -> Option<&'static str> {
    let storage = config.value("extensions.refstorage").unwrap_or_default();
    if storage.starts_with(b"reftable") {
        return Some("reftable");
    }

    // These settings matter only where git would otherwise take the folder above for the checkout.
    let is_dot_git = folder.ends_with(".git");
    if (is_dot_git || folder.ends_with(".bare")) && config.is_true("core.bare") {
        return Some("core.bare");
    }
    if is_dot_git && named_checkout.is_some() && named_checkout != folder.parent() {
        return Some("core.worktree");
    }
    None
}

/// `None` for a path that would leave the folder, which git refuses for a submodule.
fn path_below(folder: &Path, relative: &[u8]) -> Option<PathBuf> {
    let relative = as_path(relative);
    let mut parts = relative.components();
    if !parts.all(|part| matches!(part, Component::Normal(_))) {
        return None;
    }
    Some(folder.join(relative))
}

#[cfg(test)]
mod tests;
