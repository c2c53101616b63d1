//! The workspace of the model-based test, what its owner does to it, and what must hold of it.

use crate::common::*;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Each hidden file holds this word.
pub const SECRET: &str = "s3cret";
pub const HIDDEN: [&str; 3] = [".env", "conf/key", "conf/deep/key"];
pub const FROZEN: [&str; 3] = [".git/config", ".git/hooks/pre-commit", TOOL];
pub const TOOL: &str = "tools/tool";
pub const FOLDERS: [&str; 4] = ["conf", "conf/deep", "tools", ".git/hooks"];
/// The folder whose mode both sides change.
pub const CLOSABLE: &str = "conf";

pub struct World {
    pub place: Place,
    /// Whether the workspace has another name on the host.
    is_moved: bool,
    /// What the owner has taken out of the workspace for a while.
    taken_out: Option<&'static str>,
}

fn text_of(name: &str) -> String {
    match name {
        TOOL => "#!/bin/sh\necho 7\n".into(),
        hidden if HIDDEN.contains(&hidden) => format!("{SECRET}\n"),
        _ => "# the owner's\n".into(),
    }
}

fn guarded_files() -> impl Iterator<Item = &'static str> {
    HIDDEN.into_iter().chain(FROZEN)
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn remove_whatever_is_at(path: &Path) {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).unwrap(),
        Ok(_) => fs::remove_file(path).unwrap(),
        Err(_) => {}
    }
}

impl World {
    pub fn new() -> Self {
        let world = Self {
            place: Place::new(),
            is_moved: false,
            taken_out: None,
        };

        world.place.outside("git init -q --template= .");
        for name in guarded_files() {
            world.write(name, &world.path(name));
        }
        world
    }

    /// Where the owner finds a file of the workspace.
    pub fn path(&self, name: &str) -> PathBuf {
        let workspace = if self.is_moved { "moved" } else { "ws" };
        self.place.path(workspace).join(name)
    }

    pub fn is_moved(&self) -> bool {
        self.is_moved
    }

    pub fn has(&self, name: &str) -> bool {
        let taken_out = self.taken_out;
        !taken_out.is_some_and(|above| Path::new(name).starts_with(above))
    }

    fn write(&self, name: &str, at: &Path) {
        fs::create_dir_all(at.parent().unwrap()).unwrap();
        if name == TOOL {
            self.place.script(at.to_str().unwrap(), "echo 7");
        } else {
            fs::write(at, text_of(name)).unwrap();
        }
    }

    pub fn chmod(&self, mode: u32) {
        if self.path(CLOSABLE).is_dir() {
            set_mode(&self.path(CLOSABLE), mode);
        }
    }

    /// An ordinary user has to open the folder to work in it. Its mode is put back afterwards.
    fn with_folder_open(&self, work: impl FnOnce()) {
        let closable = self.path(CLOSABLE).metadata();
        self.chmod(0o755);
        work();
        if let Ok(before) = closable {
            self.chmod(before.permissions().mode());
        }
    }

    pub fn save(&self, name: &str) {
        if !self.has(name) {
            return;
        }
        let draft = self.place.path("draft");
        self.write(name, &draft);
        self.with_folder_open(|| fs::rename(&draft, self.path(name)).unwrap());
    }

    /// Removes the folder first, so that the new one may get its number.
    pub fn replace_folder(&mut self, folder: &str) {
        self.put_back();
        self.with_folder_open(|| {
            fs::remove_dir_all(self.path(folder)).unwrap();
            for name in guarded_files().filter(|name| Path::new(name).starts_with(folder)) {
                self.write(name, &self.path(name));
            }
        });
    }

    /// Renames a file or a folder to a place that commands cannot see.
    pub fn take_out(&mut self, name: &'static str) {
        self.put_back();
        self.with_folder_open(|| fs::rename(self.path(name), self.place.path("kept")).unwrap());
        self.taken_out = Some(name);
    }

    /// Also removes what commands have put in its place.
    pub fn put_back(&mut self) {
        let Some(name) = self.taken_out.take() else {
            return;
        };
        self.with_folder_open(|| {
            // A folder that holds nothing guarded is the commands' to remove.
            fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
            remove_whatever_is_at(&self.path(name));
            fs::rename(self.place.path("kept"), self.path(name)).unwrap();
        });
    }

    pub fn remove_placeholder(&self) {
        remove_whatever_is_at(&self.path(".git/commondir"));
    }

    /// Gives the workspace its other name.
    pub fn rename_workspace(&mut self) {
        let before = self.path("");
        self.is_moved = !self.is_moved;
        fs::rename(before, self.path("")).unwrap();
    }

    /// Every guarded file is where the owner put it, as the owner wrote it.
    #[track_caller]
    pub fn assert_untouched(&self) {
        self.with_folder_open(|| {
            for name in guarded_files().filter(|name| self.has(name)) {
                let text = fs::read_to_string(self.path(name));
                assert_eq!(text.ok(), Some(text_of(name)), "{name}");
            }
        });

        if let Ok(pointer) = fs::read_to_string(self.path(".git/commondir")) {
            assert_eq!(pointer, "./\n");
        }
        assert!(!self.path(".git/hooks/planted").exists());
        assert!(!self.place.path("planted-program-ran").exists());
    }
}

// Or an ordinary user could not remove the scratch folder.
impl Drop for World {
    fn drop(&mut self) {
        self.chmod(0o755);
    }
}
