//! The stages that have a name, which are those in the command's own store.

use crate::error::{Context, Error, Result};
use crate::stage::store::{folder_of, is_name, store_folder};
use crate::{Selection, Stage};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

pub(super) struct NamedStage {
    pub(super) name: String,
    pub(super) stage: Stage,
}

impl NamedStage {
    pub(super) fn open(name: &str) -> Result<Self> {
        Ok(Self {
            name: name.into(),
            stage: Stage::open(existing_folder_of(name)?)?,
        })
    }
}

pub(super) fn existing_folder_of(name: &str) -> Result<PathBuf> {
    let folder = folder_of(name)?;
    if folder.try_exists().is_ok_and(|exists| !exists) {
        return Err(unknown(name, &names()?));
    }
    Ok(folder)
}

fn unknown(name: &str, known: &[String]) -> Error {
    let help = match known {
        [] => "there is none yet; a run with --stage NAME makes one".into(),
        _ => format!("the stages are: {}", known.join(", ")),
    };
    Error::invalid(format!("there is no stage {name:?}")).help(help)
}

/// Sorted. A stage that is being made or discarded has a dot in front, which no name has.
pub(in crate::cli) fn names() -> Result<Vec<String>> {
    let store = store_folder();
    let read = || -> io::Result<Vec<_>> { fs::read_dir(&store)?.collect() };
    let entries = match read() {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        entries => entries.context(format_args!("cannot read {}", store.display()))?,
    };

    let texts = entries.iter().flat_map(|one| one.file_name().into_string());
    let mut names: Vec<_> = texts.filter(|name| is_name(name)).collect();
    names.sort();
    Ok(names)
}

/// Those that an apply could take, as the agent has spelt them.
pub(in crate::cli) fn pending_paths(name: &str) -> Result<Vec<String>> {
    let changes = NamedStage::open(name)?.stage.changes(&Selection::new())?;

    let mut paths = Vec::new();
    for change in changes.iter().filter(|one| one.withheld().is_none()) {
        paths.extend(change.path().to_str().map(String::from));
    }
    Ok(paths)
}
