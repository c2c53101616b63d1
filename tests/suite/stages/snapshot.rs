//! A whole tree as data, read without any of the product's code.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    File { mode: u32, text: String },
    Link { target: String },
    Folder { mode: u32 },
    Other,
}

/// Each path from the top, with what is there.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot(pub BTreeMap<String, Item>);

impl Snapshot {
    pub fn of(top: &Path) -> Self {
        let mut items = BTreeMap::new();
        let mut folders = vec![PathBuf::new()];

        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(top.join(&folder)).unwrap() {
                let path = folder.join(entry.unwrap().file_name());
                let item = Item::at(&top.join(&path));
                if item.is_folder() {
                    folders.push(path.clone());
                }
                items.insert(path.to_string_lossy().into(), item);
            }
        }
        Self(items)
    }

    /// Lines such as `A new`, for the paths at which `later` differs, sorted by path.
    pub fn differences(&self, later: &Self) -> Vec<String> {
        let mut paths: Vec<_> = self.0.keys().chain(later.0.keys()).collect();
        paths.sort();
        paths.dedup();

        let describe = |path: &String| match (self.0.get(path), later.0.get(path)) {
            (before, after) if before == after => None,
            (None, _) => Some(format!("A {path}")),
            (_, None) => Some(format!("D {path}")),
            _ => Some(format!("M {path}")),
        };
        paths.into_iter().filter_map(describe).collect()
    }

    #[track_caller]
    pub fn assert_is_at(&self, top: &Path) {
        let differences = self.differences(&Self::of(top));
        assert!(differences.is_empty(), "it differs: {differences:?}");
    }
}

impl Item {
    fn at(path: &Path) -> Self {
        let metadata = path.symlink_metadata().unwrap();
        let mode = metadata.mode() & 0o7777;

        if metadata.is_dir() {
            Self::Folder { mode }
        } else if metadata.is_symlink() {
            let target = path.read_link().unwrap().to_string_lossy().into();
            Self::Link { target }
        } else if metadata.is_file() {
            let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into();
            Self::File { mode, text }
        } else {
            Self::Other
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}
