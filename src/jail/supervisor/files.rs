//! Making the folders, links and files that a sandbox starts with.

use crate::plan::{Plan, PlannedFile, PlannedLink};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

/// Whatever is at a planned path already stays as it is.
pub(super) fn create_planned_files(plan: &Plan) -> io::Result<()> {
    for folder in &plan.folders {
        fs::create_dir_all(folder)?;
    }

    for PlannedLink { path, target } in &plan.links {
        if is_free(path) {
            create_parent(path)?;
            symlink(target, path)?;
        }
    }

    for PlannedFile { path, text } in &plan.files {
        if is_free(path) {
            create_parent(path)?;
            fs::write(path, text)?;
        }
    }
    Ok(())
}

fn is_free(path: &Path) -> bool {
    path.symlink_metadata().is_err()
}

pub(super) fn create_parent(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(parent) => fs::create_dir_all(parent),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn planned_files_are_made_with_their_parents_and_replace_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        fs::write(at("taken"), "old").unwrap();
        symlink("nowhere", at("dangling")).unwrap();

        let link = |name, target: &str| PlannedLink {
            path: at(name),
            target: target.into(),
        };
        let file = |name, text: &str| PlannedFile {
            path: at(name),
            text: text.into(),
        };
        let plan = Plan {
            folders: vec![at("a/folder")],
            links: vec![link("b/link", "target"), link("taken", "new")],
            files: vec![
                file("c/file", "text"),
                file("taken", "new"),
                file("dangling", "new"),
            ],
            ..Plan::default()
        };
        create_planned_files(&plan).unwrap();

        assert!(at("a/folder").is_dir());
        assert_eq!(fs::read_link(at("b/link")).unwrap(), Path::new("target"));
        assert_eq!(fs::read(at("c/file")).unwrap(), b"text");
        assert_eq!(fs::read(at("taken")).unwrap(), b"old");
        assert!(!at("nowhere").exists());
    }
}
