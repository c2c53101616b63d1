//! A git repository of many small files.

use crate::setup::Bench;
use std::fs;
use std::thread::sleep;
use std::time::Duration;

/// Numbers of files.
pub const SMALL: usize = 5_000;
pub const LARGE: usize = 50_000;
/// What `git status --porcelain` prints in it.
pub const STATUS: &str = " M folder-0/file-0\n?? untracked\n";

const FILES_IN_A_FOLDER: usize = 100;
const COMMIT_ALL: &str = "git init --quiet && git add . && \
    git -c user.name=Bench -c user.email=bench@example.org commit --quiet --message=All";

/// Fills the workspace. One file is changed after the commit, and one is added.
pub fn write(bench: &Bench, files: usize) {
    let workspace = bench.workspace();
    for folder in 0..files / FILES_IN_A_FOLDER {
        let folder = workspace.join(format!("folder-{folder}"));
        fs::create_dir(&folder).unwrap();
        for file in 0..FILES_IN_A_FOLDER {
            fs::write(folder.join(format!("file-{file}")), format!("{file}\n")).unwrap();
        }
    }

    // Git reads a file again and again if it dates from the same second as the index.
    sleep(Duration::from_secs(1));
    let mut shell = bench.command("sh");
    shell.args(["-c", COMMIT_ALL]).current_dir(&workspace);
    assert!(shell.status().unwrap().success());

    fs::write(workspace.join("folder-0/file-0"), "changed\n").unwrap();
    fs::write(workspace.join("untracked"), "new\n").unwrap();
}
