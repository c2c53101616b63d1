//! Making the folders, links and files that a sandbox starts with.

use super::home_files::{Content, LastingHome};
use crate::plan::{Plan, PlannedFile, PlannedLink};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

/// Whatever is at a planned path already stays as it is, except in a kept home.
pub(super) fn create_planned_files(plan: &Plan) -> io::Result<()> {
    for folder in &plan.folders {
        fs::create_dir_all(folder)?;
    }

    let home = LastingHome::open(plan)?;
    for PlannedLink { path, target } in &plan.links {
        create(path, Content::LinkTo(target), home.as_ref())?;
    }
    for PlannedFile { path, text } in &plan.files {
        create(path, Content::Text(text), home.as_ref())?;
    }
    Ok(())
}

fn create(path: &Path, content: Content, home: Option<&LastingHome>) -> io::Result<()> {
    if let Some(home) = home
        && let Ok(below) = path.strip_prefix(home.path)
    {
        // Commands may have filled the disk, and the next run is the one to clear it.
        let _ = home.put(below, content);
        return Ok(());
    }

    if path.symlink_metadata().is_ok() {
        return Ok(());
    }
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent)?;
    }
    match content {
        Content::LinkTo(target) => symlink(target, path),
        Content::Text(text) => fs::write(path, text),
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
