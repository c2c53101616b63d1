//! Follows configs through their includes, and guards them and what they name.

use super::bounds::{MAX_PATH_BYTES, printable};
use super::command_line::Program;
use super::hooks::Hooks;
use super::meaning::{Named, named_by};
use super::owner::{self, expand};
use super::repository::{IfMissing, Survey};
use crate::error::Result;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The folders from which git follows a relative path. Outside a repository there is none.
#[derive(Clone, Copy, Default)]
pub(super) struct Bases<'a> {
    pub(super) checkout: Option<&'a Path>,
    /// The hooks that a push sets off start here, and all those of a bare repository.
    pub(super) git_folder: Option<&'a Path>,
}

/// Guards the configs that count in every repository, and returns what they name.
pub(super) fn read_owners(survey: &mut Survey) -> Result<Vec<Named>> {
    let mut files = owner::all_configs(survey.machine);
    let mut named = Vec::new();
    for setting in owner::settings(survey.machine) {
        for item in named_by(&setting) {
            match item {
                Named::Include(path) => files.extend(locate(&path, None, survey)?),
                other => named.push(other),
            }
        }
    }

    named.extend(read(files, survey)?);
    Ok(named)
}

/// Guards these configs and all that they include, and returns what else they name.
pub(super) fn read(mut files: Vec<PathBuf>, survey: &mut Survey) -> Result<Vec<Named>> {
    let mut named = Vec::new();
    let mut visited = BTreeSet::new();

    while let Some(file) = files.pop() {
        survey.guard(&file, IfMissing::File(""))?;

        // An include starts in the folder of the file as it was named, even if that is a link.
        let folder = survey.reader.resolve(file.parent().unwrap_or(&file))?.end;
        if !visited.insert(folder.join(file.file_name().unwrap_or_default())) {
            continue;
        }

        let config = survey.reader.config(&file)?;
        if let Some(fault) = &config.fault {
            survey.cannot_check(&file, fault)?;
        }
        for item in config.settings.iter().flat_map(named_by) {
            survey.reader.count_settings(1, &file)?;
            match item {
                Named::Include(path) => files.extend(locate(&path, Some(&folder), survey)?),
                other => named.push(other),
            }
        }
    }
    Ok(named)
}

/// Guards the hooks and programs among what configs have named.
pub(super) fn guard_named(
    named: &[Named],
    bases: Bases,
    hooks: &mut Hooks,
    survey: &mut Survey,
) -> Result<()> {
    for item in named {
        match item {
            Named::Hooks(path) => {
                for base in [bases.checkout, bases.git_folder] {
                    if let Some(folder) = locate(path, base, survey)? {
                        hooks.guard(&folder, bases.checkout, survey)?;
                    }
                }
            }
            Named::Template(path) => {
                if let Some(folder) = locate(path, bases.checkout, survey)? {
                    survey.guard(&folder, IfMissing::Folder)?;
                }
            }
            Named::Program(program) => guard_program(program, bases.checkout, survey)?,
            Named::Include(_) | Named::Submodule(_) => {}
        }
    }
    Ok(())
}

/// A command can make a repository whose config has any of the owner's files frozen in later runs.
/// This looks at the survey's targets from number `first` on.
pub(super) fn warn_of_guards_outside(
    own_folders: &[PathBuf],
    config: &Path,
    first: usize,
    survey: &mut Survey,
) {
    let is_own = |target: &Path| own_folders.iter().any(|own| target.starts_with(own));
    let mut targets = survey.targets.iter().skip(first);

    if let Some(target) = targets.find(|target| !is_own(target)) {
        survey.found.warnings.push(format!(
            "{} is read-only because of the repository of {}, though it lies outside that \
             repository; if a command made the repository, remove it",
            printable(target),
            printable(config)
        ));
    }
}

fn guard_program(program: &Program, checkout: Option<&Path>, survey: &mut Survey) -> Result<()> {
    let (Program::Certain(written) | Program::Possible(written)) = program;
    let Some(path) = locate(written, checkout, survey)? else {
        return Ok(());
    };
    // A long script that is written out in the config names no file.
    if path.as_os_str().len() > MAX_PATH_BYTES {
        return Ok(());
    }

    let real_path = survey.reader.resolve(&path)?.end;
    if real_path.is_file() {
        return survey.guard(&path, IfMissing::Nothing);
    }
    if matches!(program, Program::Possible(_)) {
        return Ok(());
    }

    let is_vacant = match survey.look_at(&real_path)? {
        // An empty folder may be another run's placeholder.
        Some(_) => is_empty_folder(&real_path),
        // A placeholder for a folder on the way, such as `node_modules`, would stop ordinary work.
        None if !real_path.parent().is_some_and(Path::is_dir) => {
            survey.found.absent.insert(path);
            return Ok(());
        }
        None => true,
    };
    if is_vacant {
        // An empty file would run as a script that succeeds, and as a filter would lose data.
        survey.guard(&path, IfMissing::Folder)?;
    }
    Ok(())
}

fn is_empty_folder(path: &Path) -> bool {
    let Ok(mut entries) = path.read_dir() else {
        return false;
    };
    entries.next().is_none()
}

/// The path that a setting means. `None` if it is relative and there is no base.
fn locate(written: &[u8], base: Option<&Path>, survey: &mut Survey) -> Result<Option<PathBuf>> {
    let path = expand(written, survey.machine, &mut survey.reader)?;
    if path.is_absolute() {
        return Ok(Some(path));
    }
    Ok(base.map(|base| base.join(path)))
}
