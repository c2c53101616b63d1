//! What a stage costs: while it runs, and when it is reviewed and applied.

use crate::memory;
use crate::race::{Entrant, Race, millis};
use crate::repository::{self, LARGE, SMALL};
use crate::servers::{Kind, Server};
use crate::setup::Bench;
use serde_json::json;
use std::fs;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

const REST: Duration = Duration::from_millis(50);
const EDIT_TEN_FILES: &str = "for n in $(seq 10); do echo edited >>folder-$n/file-1; done";

fn in_workspace(bench: &Bench, args: &[&str]) -> Command {
    let mut command = bench.command(&bench.binary);
    command.args(args).current_dir(bench.workspace());
    command
}

/// Runs a program that must succeed, and returns how many lines it printed.
fn count_lines(mut command: Command) -> usize {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8_lossy(&output.stdout).lines().count()
}

fn ours(bench: &Bench, args: &[&str]) -> usize {
    count_lines(in_workspace(bench, args))
}

fn shell(bench: &Bench, line: &str) {
    let mut shell = bench.command("sh");
    shell.args(["-c", line]).current_dir(bench.workspace());
    count_lines(shell);
}

fn with_repository(bench: &Bench, files: usize) -> Bench {
    let bench = bench.with_new_scratch();
    repository::write(&bench, files);

    // Or the first sync that is timed would wait for all those files.
    shell(&bench, "sync -f .");
    bench
}

pub fn running(bench: &Bench) {
    let bench = &with_repository(bench, LARGE);
    start(bench);
    git_status(bench);
    other_ways(bench);
}

fn start(bench: &Bench) {
    let exec = |options: &[&str]| {
        ours(bench, &[&["exec"], options, &["true"]].concat());
    };
    let new_stage = || {
        let time = millis(|| exec(&["--stage", "new"]));
        ours(bench, &["stage", "discard", "new"]);
        time
    };
    ours(
        bench,
        &["exec", "--stage", "old", "sh", "-c", EDIT_TEN_FILES],
    );

    let race = Race {
        title: &format!("`exec true` on {LARGE} files, from its start to its exit"),
        rounds: 21,
        rest: REST,
    };
    race.run(vec![
        Entrant::new("unstaged", || exec(&[])),
        Entrant::self_timed("a new stage", new_stage),
        Entrant::new("a stage of ten changes", || exec(&["--stage", "old"])),
    ]);
}

fn git_status(bench: &Bench) {
    // Git in the real workspace makes a stage look at every file anew. So the unstaged entrant has
    // a repository of its own, and that case is timed apart.
    let apart = &with_repository(bench, LARGE);
    let config = bench.scratch().join("staged.json");
    fs::write(&config, json!({"stage": "status"}).to_string()).unwrap();
    let unstaged = Server::start(apart, Kind::Ours);
    let staged = Server::start(bench, Kind::Configured(&config));

    let status = |bench: &Bench, server: &Server| {
        let workspace = bench.workspace();
        let line = format!("cd {} && git status --porcelain", workspace.display());
        assert_eq!(server.client.run(&line).output(), repository::STATUS);
    };
    status(apart, &unstaged);
    status(bench, &staged);

    let race = Race {
        title: &format!("A repeated `git status` on {LARGE} files"),
        rounds: 41,
        rest: REST,
    };
    race.run(vec![
        Entrant::new("unstaged", || status(apart, &unstaged)),
        Entrant::new("staged", || status(bench, &staged)),
    ]);

    let after_the_owners_git = || {
        shell(bench, "git status --porcelain");
        millis(|| status(bench, &staged))
    };
    let race = Race {
        title: "The same, each time after the owner has run it outside",
        rounds: 11,
        rest: REST,
    };
    race.run(vec![
        Entrant::new("unstaged", || status(apart, &unstaged)),
        Entrant::self_timed("staged", after_the_owners_git),
    ]);
}

fn other_ways(bench: &Bench) {
    let time_and_remove = |line: &str| {
        let time = millis(|| shell(bench, line));
        shell(bench, "rm -rf ../copy && git worktree prune");
        time
    };

    let race = Race {
        title: &format!("Other ways to a separate copy of {LARGE} files"),
        rounds: 3,
        rest: REST,
    };
    race.run(vec![
        Entrant::self_timed("cp -a", || time_and_remove("cp -a . ../copy")),
        Entrant::self_timed("git worktree add", || {
            time_and_remove("git worktree add --detach ../copy")
        }),
    ]);
}

pub fn applying(bench: &Bench) {
    let small = &with_repository(bench, SMALL);
    let large = &with_repository(bench, LARGE);
    for bench in [small, large] {
        ours(
            bench,
            &["exec", "--stage", "ten", "sh", "-c", EDIT_TEN_FILES],
        );
    }

    let stage = |bench, action| assert_eq!(ours(bench, &["stage", action, "ten"]), 10);
    let time = |bench, action| {
        let time = millis(|| stage(bench, action));
        if action == "apply" {
            stage(bench, "undo");
        }
        time
    };

    for action in ["changes", "apply"] {
        let race = Race {
            title: &format!("`stage {action}` of ten files, among {SMALL} and {LARGE}"),
            rounds: 21,
            rest: REST,
        };
        race.run(vec![
            Entrant::self_timed("the small repository", || time(small, action)),
            Entrant::self_timed("the large repository", || time(large, action)),
        ]);
    }

    println!("\n`stage apply` of one file: time, and peak memory");
    for mib in [100, 1024] {
        apply_one_file(small, mib);
    }
}

fn apply_one_file(bench: &Bench, mib: usize) {
    let write = format!("yes | head -c {mib}M >large");
    ours(bench, &["exec", "--stage", "large", "sh", "-c", &write]);

    let mut apply = in_workspace(bench, &["stage", "apply", "large"]);
    apply.stdout(Stdio::null()).stderr(Stdio::null());

    let mut peak_mib = 0.0;
    let time = millis(|| {
        let mut child = apply.spawn().unwrap();
        while child.try_wait().unwrap().is_none() {
            peak_mib = memory::peak_mib(child.id()).max(peak_mib);
            sleep(Duration::from_millis(5));
        }
        assert!(child.wait().unwrap().success());
    });

    let arrived = bench.workspace().join("large");
    assert_eq!(arrived.metadata().unwrap().len(), (mib as u64) << 20);
    println!("  {mib:5} MiB: {time:7.0} ms {peak_mib:5.1} MiB");

    fs::remove_file(arrived).unwrap();
    ours(bench, &["stage", "discard", "large"]);
}
