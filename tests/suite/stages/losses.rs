//! Where a stage could cost the owner work: what it prevents, and what it tells.

use super::support::{STORE, as_each_user};
use crate::common::*;
use std::fs::File;

const COMMIT: &str = "git -c user.name=a -c user.email=a@localhost commit -q --allow-empty -m";

fn repository(place: &Place, line: &str) {
    place.outside(&format!("git init -q; {line}; git add -A; {COMMIT} first"));
}

/// The stdout and the stderr of `stage LINE`, which must succeed.
#[track_caller]
fn stage(place: &Place, line: &str) -> (String, String) {
    let output = place
        .command(&["stage"])
        .args(line.split(' '))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    (stdout(&output), stderr(&output))
}

/// The stderr of a run on the stage `fix`, which must succeed.
#[track_caller]
fn said_by_run(place: &Place, flags: &[&str], line: &str) -> String {
    let output = place.staged_command("fix", flags, line).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    stderr(&output)
}

#[track_caller]
fn assert_lacks(text: String, unwanted: &str) {
    assert!(!text.contains(unwanted), "{text}");
}

#[test]
fn a_moved_folder_arrives_with_its_ignored_files_and_build_output_does_not() {
    as_each_user(|place| {
        repository(
            place,
            r"printf '.env\n*.o\ndata/\n' >.gitignore; mkdir -p src/util/data/empty
              cd src/util; echo secret >.env; echo rows >data/db; touch code; cd ../..",
        );
        place.staged(
            "fix",
            "mv src/util src/u2; echo more >>src/u2/.env; touch src/u2/code.o
             mkdir -p new/data; touch new/a.o new/data/code new/data/.env",
        );

        let (listed, _) = stage(place, "changes fix");
        assert_has(&listed, "A src/u2/.env\n");
        assert_has(&listed, "5 ignored");
        stage(place, "apply fix");
        stage(place, "discard fix");

        assert_eq!(place.read("ws/src/u2/.env"), "secret\nmore\n");
        assert_eq!(
            place.outside("find new src | LC_ALL=C sort | xargs"),
            "new src src/u2 src/u2/.env src/u2/code src/u2/data src/u2/data/db src/u2/data/empty\n"
        );
    });
}

#[test]
fn fetch_suggests_a_reset_only_if_that_drops_no_commit() {
    as_each_user(|place| {
        repository(place, "touch a");
        place.staged("fix", &format!("{COMMIT} agent"));
        assert_has(stage(place, "fetch fix").1, "git reset refs/stages/fix");

        place.outside(&format!("{COMMIT} owner"));
        let (_, said) = stage(place, "fetch fix");
        assert_has(&said, "git merge refs/stages/fix");
        assert_lacks(said, "reset");
    });
}

#[test]
fn discard_says_what_went_with_the_stage() {
    as_each_user(|place| {
        repository(place, "touch a; echo '*.o' >.gitignore");
        place.staged(
            "fix",
            &format!("echo agent >a; touch b c d x.o; {COMMIT} agent"),
        );
        place.outside("echo owner >a");
        assert_has(
            stderr(&place.run(&["stage", "apply", "fix"])),
            "merge the stage's commits",
        );
        stage(place, "apply fix a --force");
        stage(place, "apply fix b");
        assert_eq!(
            stage(place, "discard fix").1,
            "stage fix: discarded, with 2 unapplied changes, 1 ignored path, commits that were not \
             fetched, 2 undo records (1 with your versions that --force overwrote)\n"
        );

        place.staged("fix", &format!("{COMMIT} agent"));
        stage(place, "fetch fix");
        assert_eq!(
            stage(place, "discard fix").1,
            "stage fix: discarded, with 0 unapplied changes, 0 undo records\n"
        );

        place.staged("fix", "touch e");
        place.write(&format!("{STORE}/fix/seen.json"), "{");
        assert_has(
            stage(place, "discard fix").1,
            "changes that could not be counted",
        );
        assert!(!place.stage_folder("fix").exists());
    });
}

#[test]
fn discard_sweeps_what_a_killed_one_left_unless_that_is_locked() {
    as_each_user(|place| {
        place.staged("fix", "true");
        let [free, held, other] = ["00000000000000aa", "00000000000000bb", "notes"]
            .map(|ending| place.write(&format!("{STORE}/.discarded-{ending}/lock"), ""));
        let lock = File::open(&held).unwrap();
        lock.lock().unwrap();

        stage(place, "discard fix");
        assert!(!free.parent().unwrap().exists());
        assert!(held.exists() && other.exists());
    });
}

#[test]
fn an_option_before_the_subcommand_is_told_its_place() {
    let output = Place::new().run(&["--stage", "fix", "exec"]);
    assert_eq!(output.status.code(), Some(1));
    assert_has(stderr(&output), "options follow the subcommand");
}

#[test]
fn what_git_would_run_is_withheld_though_the_workspace_lacks_it() {
    as_each_user(|place| {
        repository(place, "touch a");
        place.staged(
            "fix",
            "mkdir tools; touch lefthook-local.yml tools/filter tools/other",
        );
        assert_lacks(stage(place, "changes fix").0, "withheld");

        place.outside(
            "mkdir -p .git/hooks; echo 'lefthook run pre-commit' >.git/hooks/pre-commit
             git config filter.x.clean tools/filter",
        );
        assert_eq!(
            stage(place, "changes fix").0,
            "A lefthook-local.yml (withheld: git)\nA tools/\n\
             A tools/filter (withheld: git)\nA tools/other\n"
        );
        assert_eq!(stage(place, "apply fix").0, "A tools/\nA tools/other\n");
    });
}

#[test]
fn a_run_and_changes_tell_of_commits_until_they_are_fetched() {
    as_each_user(|place| {
        repository(place, "touch a");
        assert_eq!(said_by_run(place, &["--quiet"], "true"), "");
        assert_lacks(said_by_run(place, &[], "touch b"), "fetch");

        let said = said_by_run(place, &[], &format!("{COMMIT} agent"));
        assert_has(&said, "`agent-socket stage fetch fix`");
        assert!(said.ends_with("stage changes fix`\n"), "{said}");
        assert_has(stage(place, "changes fix").1, "stage fetch fix");

        stage(place, "fetch fix");
        assert_eq!(stage(place, "changes fix").1, "");
    });
}

#[test]
fn a_run_warns_of_the_agents_other_branches_and_stashes_but_not_of_the_owners() {
    as_each_user(|place| {
        let on_branch = |name| format!("git switch -qc {name}; {COMMIT} {name}; git switch -q -");
        let stash = "echo edit >a; git -c user.name=a -c user.email=a@localhost stash -q";
        let warning = "a stash, or commits on another branch";
        repository(place, "touch a");
        place.outside(&on_branch("owners"));

        assert_lacks(said_by_run(place, &[], "true"), warning);
        assert_has(said_by_run(place, &[], &on_branch("agents")), warning);
        assert_lacks(said_by_run(place, &[], "git merge -q agents"), warning);
        stage(place, "fetch fix");
        assert_has(said_by_run(place, &[], stash), warning);
        assert_has(
            stage(place, "discard fix").1,
            "commits that were not fetched",
        );
    });
}

#[test]
fn resuming_warns_once_the_owner_has_commits_that_the_stage_lacks() {
    as_each_user(|place| {
        let warning = "use a new stage";
        repository(place, "touch a");
        assert_lacks(said_by_run(place, &[], "true"), warning);
        assert_lacks(said_by_run(place, &[], &format!("{COMMIT} one")), warning);

        stage(place, "fetch fix");
        place.outside("git merge -q refs/stages/fix");
        assert_lacks(said_by_run(place, &[], &format!("{COMMIT} two")), warning);
        assert_lacks(said_by_run(place, &[], "true"), warning);

        place.outside(&format!("{COMMIT} owner"));
        assert_has(said_by_run(place, &[], "true"), warning);
    });
}

#[test]
fn a_run_from_a_folder_of_the_workspace_is_sent_to_its_top() {
    as_each_user(|place| {
        place.outside("mkdir sub ../other");
        place.staged("fix", "true");

        for (folder, help) in [("ws/sub", "`cd` to its top"), ("other", "another name")] {
            let mut run = place.staged_command("fix", &[], "true");
            let output = run.current_dir(place.path(folder)).output().unwrap();
            assert_eq!(output.status.code(), Some(1));
            assert_has(stderr(&output), help);
        }
    });
}
