//! A command can use the repository, but cannot change what the owner's git will run.

use super::case::*;
use crate::common::*;
use serde_json::json;

const GIT_CONFIG: &str = r#"
[user]
name = Test
email = test@example.org
[http]
extraHeader = token
[protocol "file"]
allow = always
"#;

fn machine_has_git() -> bool {
    machine_has("git", program("git").is_some())
}

#[test]
fn git_hooks_and_config_cannot_be_changed_or_swapped_while_commits_work() {
    if !machine_has_git() {
        return;
    }

    with_full_isolation(|case| {
        // Neither hooks folder exists, so the sandbox must keep both from being made.
        case.place.write("home/.gitconfig", GIT_CONFIG);
        case.place.outside(
            "git init -q .
             rm -r .git/hooks
             git config core.hooksPath tools/hooks
             mkdir tools
             echo s >.env",
        );
        let config = json!({"hide": [".env"], "journal": "ws/run.jsonl"});

        let placeholders = case.sh_with(
            &config,
            "echo a >a
             git add -A
             git commit -qm one
             git checkout -qb side
             git gc -q
             git stash list
             git worktree list >/dev/null
             ls -d .git/commondir .git/hooks tools/hooks",
        );
        assert_eq!(case.place.outside("git log --format=%an side"), "Test\n");
        assert_eq!(case.place.outside("git ls-files"), "a\n");

        assert_eq!(placeholders, ".git/commondir\n.git/hooks\ntools/hooks\n");
        for placeholder in placeholders.lines() {
            let is_left = case.place.workspace().join(placeholder).exists();
            assert!(!is_left, "{placeholder} was left behind");
        }

        let refusals = [
            refusal("mkdir -p .git/hooks; echo >.git/hooks/x", READ_ONLY),
            refusal("mkdir -p tools/hooks; echo >tools/hooks/x", READ_ONLY),
            refusal("mv tools moved-tools", BUSY),
            refusal("git config core.fsmonitor false", BUSY),
            refusal("echo >>.git/config", READ_ONLY),
            refusal("rm -f .git/config", BUSY),
            refusal("echo ../elsewhere >.git/commondir", READ_ONLY),
            refusal("mv .git moved-git", BUSY),
        ];
        case.refuses(&config, &refusals, Control::Outside);
    });
}

#[test]
fn commands_get_the_owners_git_name_and_not_their_tokens() {
    if !machine_has_git() {
        return;
    }

    for tier in available(&CONFINING_TIERS) {
        let place = Place::new();
        place.write("home/.gitconfig", GIT_CONFIG);
        let list = "git config --global --list";
        assert_has(place.outside(list), "token");

        let settings = place.serve(json!({"isolation": tier})).sh(list);
        assert_has(&settings, "user.name=Test\n");
        assert_has(&settings, "user.email=test@example.org\n");
        assert!(!settings.contains("token"), "{settings}");
    }
}

#[test]
fn a_linked_worktree_can_commit_and_the_main_checkout_stays_out_of_reach() {
    if !machine_has_git() {
        return;
    }

    everywhere(|case| {
        case.place.write("home/.gitconfig", GIT_CONFIG);
        case.place.outside(
            "git init -q ../main
             cd ../main
             echo s >file
             git commit -qm zero --allow-empty
             git worktree add -q ../ws -b side",
        );

        case.sh("echo a >a; git add a; git commit -qm one");
        let subject = case.place.outside("git -C ../main log -1 --format=%s side");
        assert_eq!(subject, "one\n");

        let mut refusals = vec![refusal("cat ../main/file", case.out_of_view())];
        if case.is_full() {
            refusals.extend([
                refusal("echo >.git", READ_ONLY),
                refusal("echo >../main/.git/hooks/pre-commit", READ_ONLY),
                refusal("echo >>../main/.git/config", READ_ONLY),
                refusal("echo >../main/.git/worktrees/ws/commondir", READ_ONLY),
            ]);
        }
        case.refuses(&json!({}), &refusals, Control::Outside);
    });
}

#[test]
fn the_hooks_and_config_of_submodules_and_inner_worktrees_are_protected_too() {
    if !machine_has_git() {
        return;
    }

    with_full_isolation(|case| {
        case.place.write("home/.gitconfig", GIT_CONFIG);
        case.place.outside(
            "git init -q ../lib
             git -C ../lib commit -qm zero --allow-empty
             git init -q .
             git submodule -q add ../lib lib
             git commit -qm one
             git worktree add -q inner
             git -C inner submodule -q update --init",
        );

        case.sh("for tree in lib inner inner/lib; do
                     git -C $tree commit -qm two --allow-empty
                 done");

        let refusals = [
            refusal("git -C lib config a.b c", BUSY),
            refusal("git -C inner/lib config a.b c", BUSY),
            refusal("echo >lib/.git", READ_ONLY),
            refusal("echo >inner/.git", READ_ONLY),
            refusal("echo >.git/modules/lib/hooks/x", READ_ONLY),
        ];
        case.refuses(&json!({}), &refusals, Control::Outside);
    });
}

#[test]
fn what_a_command_left_in_the_workspace_cannot_lower_the_next_runs_tier() {
    if !machine_has_git() {
        return;
    }

    with_full_isolation(|case| {
        // This is meant to get in the way of the placeholders, which only full isolation needs.
        case.place.outside("git init -q .");
        case.sh("chmod a-w .git");

        let auto = json!({"isolation": "auto"});
        let plant_hook = "chmod u+w .git; echo >.git/hooks/pre-commit";
        let refusals = [refusal(plant_hook, READ_ONLY)];
        case.refuses(&auto, &refusals, Control::Outside);
    });
}
