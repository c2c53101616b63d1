//! What a second build costs with `--keep-home`, against the same build outside.
//!
//! Each time inside is a whole run, with the sandbox's start and end. Each build follows a small
//! edit, since a build that does nothing would time only that start.

use crate::race::{Entrant, Race};
use crate::setup::{Bench, SYSTEM_PATH, installed};
use std::cell::Cell;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

/// Stands in a source for the number that each edit changes.
const NUMBER: &str = "NUMBER";

struct Project {
    title: &'static str,
    program: &'static str,
    /// The name and text of each file. The last one is edited.
    files: [(&'static str, &'static str); 2],
    /// It builds and tests, and prints the name of all that it compiles.
    line: &'static str,
    /// It is printed if the cache is not used.
    dependency: &'static str,
}

const GO: Project = Project {
    title: "A second `go test`, after an edit",
    program: "go",
    files: [
        ("go.mod", "module example.org/shop\n"),
        (
            "shop_test.go",
            "package shop\nimport \"testing\"\nfunc TestShop(t *testing.T) { t.Log(NUMBER) }\n",
        ),
    ],
    line: "go test -x -v 2>&1",
    dependency: " -p runtime ",
};

/// This crate depends on `itoa` too, through `serde_json`, so it is among Cargo's downloads.
const RUST: Project = Project {
    title: "A second `cargo test`, after an edit",
    program: "cargo",
    files: [
        (
            "Cargo.toml",
            "[package]\nname = \"shop\"\nedition = \"2021\"\n[lib]\npath = \"shop.rs\"\n\
             [dependencies]\nitoa = \"1\"\n",
        ),
        (
            "shop.rs",
            "#[test]\nfn shop() { println!(\"{}\", itoa::Buffer::new().format(NUMBER)); }\n",
        ),
    ],
    line: "cargo test --offline --lib -- --nocapture 2>&1",
    dependency: "Compiling itoa",
};

pub fn second_build(bench: &Bench) {
    for project in [GO, RUST] {
        if let Some(program) = installed(project.program) {
            compare(&bench.with_new_scratch(), &project, &program);
        }
    }
}

fn compare(bench: &Bench, project: &Project, program: &Path) {
    let edits = Cell::new(1_000_000);
    let build = |folder: &str, command: &mut Command| {
        edits.set(edits.get() + 1);
        let number = edits.get().to_string();
        let folder = bench.scratch().join(folder);
        write_project(project, &folder, &number);

        command.args(["/bin/sh", "-c", project.line]);
        let output = with_toolchain(command, program)
            .current_dir(folder)
            .output();
        let printed = String::from_utf8(output.unwrap().stdout).unwrap();
        assert!(printed.contains(&number), "the test has not run: {printed}");
        printed.contains(project.dependency)
    };

    // Linux may share the CPUs out by session, and a command inside has one of its own.
    let outside = || build("outside", bench.command("setsid").arg("--wait"));
    let flags = ["exec", "--keep-home", "--"];
    let inside = || build("inside", bench.command(&bench.binary).args(flags));
    if !outside() {
        // Before 1.20, Go came with its library compiled.
        let program = program.display();
        return println!("\nskipped: {program} compiles no dependency, even with no cache");
    }
    assert!(inside(), "the first build inside has found a cache");

    let race = Race {
        title: project.title,
        rounds: 15,
        rest: Duration::from_millis(50),
    };
    race.run(vec![
        Entrant::new("outside", || assert!(!outside(), "it has no cache")),
        Entrant::new("inside, kept home", || {
            assert!(!inside(), "it has no cache")
        }),
    ]);
}

/// Only the last file is written again.
fn write_project(project: &Project, folder: &Path, number: &str) {
    let [(manifest, settings), (source, code)] = project.files;
    if !folder.exists() {
        fs::create_dir(folder).unwrap();
        fs::write(folder.join(manifest), settings).unwrap();
    }
    fs::write(folder.join(source), code.replace(NUMBER, number)).unwrap();
}

/// The home is a scratch one, so Rust must be told where the real folders are.
fn with_toolchain<'a>(command: &'a mut Command, program: &Path) -> &'a mut Command {
    let folder = program.parent().unwrap().display();
    command.env("PATH", format!("{folder}:{SYSTEM_PATH}"));

    for (name, in_home) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        let usual = env::home_dir().unwrap().join(in_home);
        command.env(name, env::var_os(name).unwrap_or(usual.into()));
    }
    command
}
