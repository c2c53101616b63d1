//! Whatever the owner's git would obey is found and guarded, and their git goes on working.

use super::case::*;
use crate::common::*;
use serde_json::json;
use std::process::Stdio;

const GIT_CONFIG: &str = r#"
[user]
name = Test
email = test@example.org
[protocol "file"]
allow = always
"#;

/// Makes `hook FILE`, which writes a harmless hook.
const HOOK: &str = r#"hook() { mkdir -p "${1%/*}"; echo '#!/bin/sh' >"$1"; chmod +x "$1"; }"#;

/// Ordinary work in the current repository. `$1` makes its names unique.
const WORK: &str = r#"
work() {
    echo "$1" >file
    git add file
    git commit -qm "$1"
    git switch -qc "branch-$1"
    echo more >>file
    git stash -q
    git stash pop -q
    git commit -qam more
    git switch -q -
    git gc -q
    git worktree add -q "$HOME/tree-$1"
    git -C "$HOME/tree-$1" commit -qm "$1" --allow-empty
    git worktree remove "$HOME/tree-$1"
    git fsck --no-dangling
}
"#;

fn with_git(test: impl Fn(&mut Case)) {
    if !machine_has("git", program("git").is_some()) {
        return;
    }

    with_full_isolation(|case| {
        case.place.write("home/.gitconfig", GIT_CONFIG);
        test(case);
    });
}

fn prepare(case: &Case, script: &str) {
    case.place.outside(&format!("{HOOK}\n{script}"));
}

/// Commands can edit none of these hooks. The control edits them, and then `owner` must run each.
#[track_caller]
fn assert_obeyed_and_read_only(case: &Case, hooks: &[&str], owner: &str) {
    let log = case.place.path("home/log");
    let mut refusals = Vec::new();
    for hook in hooks {
        let edit = format!("echo 'echo {hook} >>{}' >>{hook}", log.display());
        refusals.push(refusal(edit, READ_ONLY));
    }
    case.refuses(&json!({}), &refusals, Control::Outside);

    case.place.outside(owner);
    let log = case.place.read("home/log");
    for hook in hooks {
        assert!(log.lines().any(|line| line == *hook), "{hook} did not run");
    }
}

#[test]
fn hooks_are_read_only_whichever_config_names_them() {
    with_git(|case| {
        prepare(
            case,
            r#"for name in own global system pairs included; do hook $name/pre-commit; done
               git init -q .
               git config extensions.worktreeConfig true
               git config --worktree core.hooksPath own
               git init -q clone
               for name in global system pairs included; do hook clone/$name/pre-commit; done
               printf '[core]\nhooksPath = glo"b"\\\nal' | cat ~/.gitconfig - >~/global
               git config -f ~/system core.hooksPath system
               git config -f ~/included core.hooksPath included
               git -C clone config includeIf.onbranch:later.path '~/included'"#,
        );
        let home = case.place.path("home");
        case.place.env.extend([
            ("GIT_CONFIG_GLOBAL", format!("{}/global", home.display())),
            ("GIT_CONFIG_SYSTEM", format!("{}/system", home.display())),
            ("GIT_CONFIG_COUNT", "1".into()),
            ("GIT_CONFIG_KEY_0", "core.hooksPath".into()),
            ("GIT_CONFIG_VALUE_0", "pairs".into()),
        ]);

        let hooks = [
            "pairs/pre-commit",
            "own/pre-commit",
            "clone/global/pre-commit",
            "clone/system/pre-commit",
            "clone/included/pre-commit",
        ];
        let owner = "commit() { git commit -qm a --allow-empty; }
                     commit; unset GIT_CONFIG_COUNT
                     commit; cd clone
                     commit; unset GIT_CONFIG_GLOBAL
                     commit; git switch -qc later
                     commit";
        assert_obeyed_and_read_only(case, &hooks, owner);
    });
}

#[test]
fn the_hooks_of_clones_submodules_and_worktrees_are_read_only_while_commits_work() {
    with_git(|case| {
        prepare(
            case,
            "for clone in . one group/two a/b/sub; do
                 git init -q $clone
                 git -C $clone commit -qm zero --allow-empty
                 hook $clone/.git/hooks/pre-commit
             done
             git submodule -q add ./a/b/sub a/b/sub
             git config core.hooksPath hooks
             git worktree add -q a/b/tree
             hook a/b/tree/hooks/pre-commit",
        );
        let commit_in_each = "for tree in one group/two a/b/sub a/b/tree; do
                                  git -C $tree commit -qm a --allow-empty
                              done";
        case.sh(commit_in_each);

        let hooks = [
            "one/.git/hooks/pre-commit",
            "group/two/.git/hooks/pre-commit",
            "a/b/sub/.git/hooks/pre-commit",
            "a/b/tree/hooks/pre-commit",
        ];
        assert_obeyed_and_read_only(case, &hooks, commit_in_each);

        let refusals = [
            refusal("git -C one config a.b c", BUSY),
            refusal("echo >.gitmodules", READ_ONLY),
            refusal("mv group moved", BUSY),
        ];
        case.refuses(&json!({}), &refusals, Control::Outside);
    });
}

#[test]
fn what_husky_and_the_configs_programs_run_is_read_only() {
    with_git(|case| {
        prepare(
            case,
            r#"git init -q .
               for file in .husky/_/pre-commit .husky/pre-commit tools/watch tools/clean; do
                   hook $file
               done
               echo 'sh -e "$(dirname "$(dirname "$0")")/pre-commit"' >>.husky/_/pre-commit
               git config core.hooksPath .husky/_
               git config core.fsmonitor tools/watch
               git config filter.tidy.clean 'sh tools/clean'
               echo 'file filter=tidy' >.gitattributes"#,
        );
        case.sh("echo a >file; echo >tools/other; git add file; git commit -qm a");

        let hooks = [".husky/pre-commit", "tools/watch", "tools/clean"];
        let owner = "echo bb >file; git add file; git commit -qm b --allow-empty";
        assert_obeyed_and_read_only(case, &hooks, owner);
    });
}

#[test]
fn a_link_that_leads_git_out_of_the_workspace_cannot_be_swapped() {
    with_git(|case| {
        prepare(
            case,
            "git init -q .
             mkdir ~/hooks
             rm -r .git/hooks
             ln -s ~/hooks .git/hooks
             ln -s ~/missing dangling
             git config core.hooksPath dangling",
        );

        assert_has(case.refused_start(&json!({})), "dangling: it leads nowhere");

        case.place.outside("mkdir ~/missing");
        let refusals = [refusal("rm .git/hooks", BUSY), refusal("rm dangling", BUSY)];
        case.refuses(&json!({}), &refusals, Control::Outside);
    });
}

/// The owner works in the repository, a submodule and a clone, during a run and after it.
fn assert_the_owners_git_works(case: &Case, init_options: &str) {
    prepare(
        case,
        &format!(
            "for repository in . clone ../lib; do
                 git init -q {init_options} $repository
                 git -C $repository commit -qm zero --allow-empty
             done
             git submodule -q add ../lib lib
             git commit -qm one"
        ),
    );
    let work_everywhere = |name: &str| {
        let each = format!("for tree in . clone lib; do (cd $tree; work {name}); done");
        case.place.outside(&format!("{WORK}{each}"));
    };

    let config = case.place.config(json!({"isolation": case.tier}));
    let script = "touch started
                  until [ -e .git/go-on ]; do sleep 0.02; done
                  for tree in . clone lib; do git -C $tree commit -qm inside --allow-empty; done
                  if git config a.b c; then exit 1; fi
                  if touch .git/hooks/pre-commit; then exit 1; fi";
    let argv = ["exec", "--config", &config, "--", "sh", "-ec", script];
    let mut command = case.place.command(&argv);
    command.stderr(Stdio::piped());
    let run = command.spawn().unwrap();
    until("the run has started", || {
        case.place.workspace().join("started").exists()
    });

    work_everywhere("during");
    case.place.write("ws/.git/go-on", "");
    let output = run.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    assert_has(stderr(&output), BUSY);
    assert_has(stderr(&output), READ_ONLY);

    work_everywhere("after");
    assert_has(case.place.outside("git log --format=%s"), "inside");
}

#[test]
fn the_owners_git_works_during_a_run_and_after_it() {
    with_git(|case| assert_the_owners_git_works(case, ""));
}

#[test]
fn with_reftable_the_owners_git_works_and_a_planted_commondir_is_noticed() {
    let git = program("git").unwrap_or_default();
    let path = format!("{}:/usr/bin:/bin", git.with_file_name("").display());
    let probe = format!("PATH={path}; git init -q --ref-format=reftable . && echo yes || true");
    let has_reftable = Place::new().outside(&probe) == "yes\n";
    if !machine_has("git 2.45 or later, first on the path", has_reftable) {
        return;
    }

    with_git(|case| {
        case.place.env.push(("PATH", path.clone()));
        assert_the_owners_git_works(case, "--ref-format=reftable");

        let config = case.place.config(json!({"isolation": case.tier}));
        let plant = "echo ../other >.git/commondir";
        let argv = ["exec", "--config", &config, "--", "sh", "-c", plant];
        assert_has(stderr(&case.place.run(&argv)), "uses reftable");
        assert_has(
            case.refused_start(&json!({})),
            ".git/commondir: it sends git",
        );
    });
}

#[test]
fn a_repository_that_a_command_made_starts_or_has_its_fault_named() {
    with_git(|case| {
        case.sh("git init -q .
                 for _ in $(seq 30); do printf '[include]\npath = config\n'; done >>.git/config
                 printf '[include]\npath = ../more\n' >>.git/config");
        assert_eq!(case.sh("echo started"), "started\n");

        for (plant, reason) in [
            ("ln -s more more", "more: too many levels of links"),
            ("mkfifo more", "more: it is not a regular file"),
            (
                "truncate -s 1G more",
                "more: it has more than 4194304 bytes",
            ),
        ] {
            case.place.outside(plant);
            assert_has(case.refused_start(&json!({})), reason);
            case.place.outside("rm more");
        }
    });
}

#[test]
fn a_clone_cannot_be_kept_from_the_next_start_by_closing_its_folder() {
    with_git(|case| {
        case.place.outside("git init -q group/clone");
        case.sh("chmod 000 group");

        if !case.is_root() {
            assert_has(case.refused_start(&json!({})), "group: Permission denied");
        }
        case.place.outside("chmod 755 group");
        let refusals = [refusal("echo >group/clone/.git/hooks/x", READ_ONLY)];
        case.refuses(&json!({}), &refusals, Control::Outside);
    });
}

#[test]
fn a_worktree_folder_whose_name_is_not_utf8_is_guarded() {
    with_git(|case| {
        case.place.outside("git init -q .");
        case.sh(r"mkdir -p .git/worktrees/$(printf '\377')");

        let plant = r"touch .git/worktrees/$(printf '\377')/x 2>&- || (echo refused >&2; false)";
        case.refuses(&json!({}), &[refusal(plant, "refused")], Control::Outside);
    });
}
