//! What patterns in `hide` add to a start.

use crate::race::{Entrant, Race};
use crate::setup::Bench;
use std::fs;
use std::path::Path;
use std::time::Duration;

const PACKAGES: usize = 500;
const FOLDERS_IN_A_PACKAGE: usize = 10;
const FILES_IN_A_FOLDER: usize = 10;

const PATTERNS: [&str; 5] = ["**/.env", "*.pem", "*.key", "id_*", "!certs/ca.pem"];
const SECRETS: [&str; 4] = [".env", "a.pem", "a.key", "id_a"];

pub fn start(bench: &Bench) {
    let empty = &bench.with_new_scratch();
    let large = &bench.with_new_scratch();
    write_secrets(&empty.workspace());
    write_secrets(&large.workspace());
    write_packages(&large.workspace());

    let files = PACKAGES * FOLDERS_IN_A_PACKAGE * FILES_IN_A_FOLDER;
    let race = Race {
        title: &format!("`exec` with `hide`, in a workspace of {files} files"),
        rounds: 21,
        rest: Duration::from_millis(50),
    };
    race.run(vec![
        Entrant::new("four paths", || exec(large, &SECRETS)),
        Entrant::new("five patterns", || exec(large, &PATTERNS)),
        Entrant::new("four paths, no files", || exec(empty, &SECRETS)),
    ]);
}

/// The command fails unless the file is hidden.
fn exec(bench: &Bench, entries: &[&str]) {
    let mut command = bench.command(&bench.binary);
    command.current_dir(bench.workspace()).arg("exec");
    for entry in entries {
        command.args(["--hide", entry]);
    }

    let output = command.args(["sh", "-c", "! cat a.pem"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn write_secrets(workspace: &Path) {
    fs::create_dir(workspace.join("certs")).unwrap();
    for name in SECRETS.into_iter().chain(["certs/ca.pem"]) {
        fs::write(workspace.join(name), "secret").unwrap();
    }
}

fn write_packages(workspace: &Path) {
    for package in 0..PACKAGES {
        for folder in 0..FOLDERS_IN_A_PACKAGE {
            let folder = workspace.join(format!("node_modules/package-{package}/part-{folder}"));
            fs::create_dir_all(&folder).unwrap();

            for file in 0..FILES_IN_A_FOLDER {
                fs::write(folder.join(format!("some-module-{file}.js")), "").unwrap();
            }
        }
    }
}
