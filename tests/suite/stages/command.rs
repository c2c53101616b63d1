//! The subcommand `stage`: its text, its JSON and its exit codes.

use super::support::{STORE, as_each_user};
use crate::common::*;
use serde_json::{Value, json};
use std::fs::File;
use std::process::Output;

/// `line` is split at spaces.
fn stage(place: &Place, line: &str) -> Output {
    let mut command = place.command(&["stage"]);
    command.args(line.split_whitespace());

    // A stage remembers its workspace.
    command.current_dir("/").output().unwrap()
}

/// The stdout and the stderr of a line that must end with this code.
#[track_caller]
fn ends_with(code: i32, place: &Place, line: &str) -> (String, String) {
    let output = stage(place, line);
    assert_eq!(output.status.code(), Some(code), "{}", stderr(&output));
    (stdout(&output), stderr(&output))
}

#[track_caller]
fn printed(place: &Place, line: &str) -> String {
    ends_with(0, place, line).0
}

#[track_caller]
fn assert_refused(place: &Place, line: &str, cause: &str) {
    let (printed, said) = ends_with(1, place, line);
    assert_has(said, cause);
    assert_eq!(printed, "");
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// The stage `fix`, with one change of each sort.
fn make_mixed_stage(place: &Place) {
    place.outside(
        "git init -q; echo target >.gitignore; mkdir vendor
         for name in README.md old.py touched; do echo old >$name; done",
    );
    place.staged(
        "fix",
        "echo agent >README.md; rm old.py; touch touched; ln -s docs latest
         mkdir docs vendor/.git target; touch target/a",
    );
    place.outside("echo owner >README.md");
}

#[test]
fn changes_has_a_line_for_each_path_and_none_for_a_touched_file() {
    as_each_user(|place| {
        make_mixed_stage(place);

        let expected = "M README.md (conflict)\nA docs/\nA latest\nD old.py\n\
                        A vendor/.git/ (withheld: git)\n2 ignored; --ignored shows them\n";
        assert_eq!(printed(place, "changes fix"), expected);
        assert_eq!(
            printed(place, "changes fix old.py docs/"),
            "A docs/\nD old.py\n"
        );
        assert_eq!(
            printed(place, "changes fix target --ignored"),
            "A target/\nA target/a\n"
        );
    });
}

#[test]
fn changes_as_json_has_every_field() {
    as_each_user(|place| {
        make_mixed_stage(place);

        let change = |path, change, of_type, conflict, withheld: Option<&str>| {
            json!({"path": path, "change": change, "type": of_type,
                   "conflict": conflict, "withheld": withheld})
        };
        let expected = json!({
            "name": "fix", "workspace": place.workspace(), "state": "idle", "commit": null,
            "ignored": 2,
            "changes": [
                change("README.md", "modified", "file", true, None),
                change("docs", "added", "folder", false, None),
                change("latest", "added", "link", false, None),
                change("old.py", "deleted", "file", false, None),
                change("vendor/.git", "added", "folder", false, Some("git")),
            ],
        });
        assert_eq!(parsed(&printed(place, "changes fix --json")), expected);
    });
}

#[test]
fn a_conflict_gives_5_and_prints_only_the_conflicts() {
    as_each_user(|place| {
        make_mixed_stage(place);

        let (conflicts, said) = ends_with(5, place, "apply fix");
        assert_eq!(conflicts, "M README.md (conflict)\n");
        assert_has(said, "--force");

        let refusal = parsed(&ends_with(5, place, "apply fix --json").0);
        let only_conflict = parsed(&printed(place, "changes fix README.md --json"));
        assert_eq!(refusal["changes"], only_conflict["changes"]);
        assert_eq!(place.read("ws/old.py"), "old\n");

        let (done, said) = ends_with(0, place, "apply fix --force");
        assert_has(done, "M README.md (forced)\n");
        assert_has(said, "overwritten your own edits; that undo restores them");
        place.outside("echo later >README.md");
        assert_eq!(
            ends_with(5, place, "undo fix").0,
            "M README.md (conflict)\n"
        );
        printed(place, "undo fix --force");
        assert_eq!(place.read("ws/README.md"), "owner\n");
    });
}

#[test]
fn apply_says_what_it_did_what_it_left_and_how_to_undo() {
    as_each_user(|place| {
        make_mixed_stage(place);

        let (done, said) = ends_with(0, place, "apply fix old.py docs vendor");
        assert_eq!(done, "A docs/\nD old.py\n");
        assert!(!said.contains("overwritten"), "{said}");
        assert_has(&said, "2 applied; `agent-socket stage undo fix`");
        assert_has(
            &said,
            "left in the stage: 3 changed, 1 in conflict, 1 withheld, 2 ignored",
        );

        let (done, said) = ends_with(0, place, "apply fix vendor");
        assert_eq!(done, "");
        assert_has(said, "nothing to apply");

        assert_eq!(printed(place, "undo fix"), "D docs/\nA old.py\n");
        assert_refused(place, "undo fix", "no apply to undo");
    });
}

#[test]
fn fetch_says_what_to_type_next() {
    as_each_user(|place| {
        let commit = "git -c user.name=a -c user.email=a@localhost commit -q --allow-empty -m";
        place.outside(&format!("git init -q; {commit} first"));
        place.staged("fix", "true");
        assert_refused(place, "fetch fix", "commit");

        let head = place.staged("fix", &format!("{commit} second; git rev-parse HEAD"));
        assert_eq!(
            parsed(&printed(place, "changes fix --json"))["commit"],
            head.trim()
        );

        let (_, said) = ends_with(0, place, "fetch fix");
        assert_has(said, "git merge refs/stages/fix");
        place.outside("git merge -q refs/stages/fix");
        assert_eq!(place.outside("git rev-parse HEAD"), head);
    });
}

#[test]
fn list_shows_each_state_and_goes_past_what_it_cannot_read() {
    as_each_user(|place| {
        assert_eq!(printed(place, "list --json"), "[]\n");
        for name in ["idle", "b", "half"] {
            place.staged(name, "touch new");
        }
        printed(place, "apply half");
        std::fs::remove_file(place.stage_folder("half").join("undo/1/done")).unwrap();
        let lock = File::open(place.stage_folder("b").join("lock")).unwrap();
        lock.lock().unwrap();

        place.write(&format!("{STORE}/damaged/stage.json"), "{");
        place.write(&format!("{STORE}/newer/stage.json"), r#"{"v": 2}"#);
        place.write(&format!("{STORE}/.discarded-1/stage.json"), "{");

        let workspace = place.workspace();
        let path = workspace.display();
        let (lines, said) = ends_with(0, place, "list");
        let expected = format!(
            "b     busy         {path}\nhalf  interrupted  {path}\nidle  idle         {path}\n"
        );
        assert_eq!(lines, expected);
        assert_has(&said, "the stage damaged is left out");
        assert_has(&said, "\"v\": 2");
        assert!(!said.contains("discarded"), "{said}");

        let first = json!({"name": "b", "workspace": workspace, "state": "busy"});
        assert_eq!(parsed(&printed(place, "list --json"))[0], first);
        assert_has(ends_with(0, place, "changes half").1, "interrupted");
    });
}

#[test]
fn a_damaged_stage_can_be_discarded_and_one_of_a_newer_format_cannot() {
    as_each_user(|place| {
        let description = format!("{STORE}/fix/stage.json");
        for damaged in ["", "{", "[]", r#"{"v": 1}"#] {
            place.staged("fix", "touch new");
            place.write(&description, damaged);
            assert_refused(place, "changes fix", "`stage discard`");

            printed(place, "discard fix");
            assert!(!place.stage_folder("fix").exists());
        }

        place.staged("fix", "touch new");
        printed(place, "apply fix");
        for newer in [r#"{"v": 2}"#, r#"{"v": "2.1"}"#] {
            place.write(&description, newer);
            assert_refused(place, "discard fix", "knows only format 1");
        }

        // Its record is still the only way back.
        place.write(&description, "{");
        std::fs::remove_file(place.stage_folder("fix").join("undo/1/done")).unwrap();
        assert_refused(place, "discard fix", "was interrupted");
    });
}

#[test]
fn a_blank_that_is_no_space_cannot_set_off_a_false_remark() {
    as_each_user(|place| {
        let names = "'a\u{2800}(withheld: git)' 'b \u{fe0f}(conflict)' 'c\u{ad}\u{3164}' 'd(1)'";
        place.staged("fix", &format!("touch {names}"));

        let expected = "A \"a\u{2800}(withheld: git)\"\nA \"b \u{fe0f}(conflict)\"\n\
                        A c\\u{ad}\\u{3164}\nA d(1)\n";
        assert_eq!(printed(place, "changes fix"), expected);
    });
}

#[test]
fn the_patch_names_odd_permissions_even_where_an_empty_folder_comes_or_goes() {
    as_each_user(|place| {
        place.outside("mkdir swapped");
        let line = "rmdir swapped; touch swapped; chmod 666 swapped; mkdir -m 777 open";
        place.staged("fix", line);

        let (_, said) = ends_with(0, place, "changes fix --patch");
        assert_has(&said, "open/ (an empty folder)");
        assert_has(&said, "open/ (permissions 777)");
        assert_has(&said, "swapped (permissions 666)");
    });
}

#[test]
fn an_unknown_name_is_answered_with_the_known_ones() {
    as_each_user(|place| {
        assert_refused(place, "changes one", "there is none yet");
        place.staged("one", "touch a");
        place.staged("two", "touch b");

        for action in ["changes", "apply", "undo", "fetch", "discard"] {
            assert_refused(
                place,
                &format!("{action} three"),
                "the stages are: one, two",
            );
        }
        assert_refused(place, "discard ../stages/one", "is no name");
        assert_refused(place, "apply one b", "no changes at b");

        printed(place, "discard one");
        assert_refused(place, "changes one", "the stages are: two");
    });
}

#[test]
fn each_action_takes_only_its_own_arguments() {
    let place = Place::new();
    for (line, cause) in [
        ("", "needs an action: list, changes"),
        ("aply fix", "did you mean apply?"),
        ("apply", "needs a stage's name"),
        ("list fix", "does not take the argument \"fix\""),
        (
            "undo fix README.md",
            "does not take the argument \"README.md\"",
        ),
        ("discard one two", "does not take the argument \"two\""),
        ("apply fix --patch", "stage apply does not take --patch"),
        ("changes fix --force", "stage changes does not take --force"),
        (
            "changes fix --json --patch",
            "--json does not go with --patch",
        ),
    ] {
        assert_refused(&place, line, cause);
    }
}

#[test]
fn odd_names_are_inert_and_cannot_pass_for_a_remark() {
    as_each_user(|place| {
        place.staged(
            "fix",
            r#"for name in -dash 'a\033[2J' 'b\nD c' 'd\342\200\256' 'e\377' 'f (withheld: git)' 'g h'
               do touch "$(printf "./$name")"; done"#,
        );

        let expected = [
            "A -dash",
            r"A a\u{1b}[2J",
            r"A b\nD c",
            r"A d\u{202e}",
            r"A e\xff (withheld: special)",
            r#"A "f (withheld: git)""#,
            "A g h\n",
        ];
        assert_eq!(printed(place, "changes fix"), expected.join("\n"));
        assert_eq!(printed(place, "changes fix -- -dash"), "A -dash\n");

        let json = printed(place, "changes fix --json");
        assert!(!json.contains(['\u{1b}', '\u{202e}']), "{json:?}");
        assert_eq!(parsed(&json)["changes"][3]["path"], "d\u{202e}");
    });
}

#[test]
fn a_reader_that_has_left_changes_no_exit_code() {
    as_each_user(|place| {
        make_mixed_stage(place);
        place.staged("fix", "seq 100000 >long");

        for (line, code) in [
            ("list", 0),
            ("changes fix", 0),
            ("changes fix --json", 0),
            ("changes fix --patch", 0),
            ("apply fix", 5),
            ("apply fix --force", 0),
        ] {
            let (_, writer) = std::io::pipe().unwrap();
            let mut command = place.command(&["stage"]);
            let output = command
                .args(line.split(' '))
                .stdout(writer)
                .output()
                .unwrap();

            let said = stderr(&output);
            assert_eq!(output.status.code(), Some(code), "{line}: {said}");
            assert!(!said.contains("pipe"), "{line}: {said}");
        }
    });
}

#[test]
fn apply_and_undo_name_a_workspace_that_is_elsewhere() {
    as_each_user(|place| {
        place.staged("fix", "touch new");
        let named = format!("its workspace is {}", place.workspace().display());

        for line in ["apply fix", "undo fix"] {
            assert_has(ends_with(0, place, line).1, &named);
        }
        let said = stderr(&place.run(&["stage", "apply", "fix"]));
        assert_has(&said, "1 applied");
        assert!(!said.contains(&named), "{said}");
    });
}

#[test]
fn the_help_after_a_conflict_has_only_ways_that_are_open_and_fits_80_columns() {
    const COMMIT: &str = "git add -A; git -c user.name=a -c user.email=a@b commit -qm change";

    as_each_user(|place| {
        place.outside(&format!("git init -q; mkdir d; touch d/a; {COMMIT}"));
        place.staged("alone", "echo agent >d/a");
        place.staged("removal", "rm -r d");
        place.staged("more", "echo agent >d/a; touch b");
        place.staged("committed", &format!("echo agent >d/a; {COMMIT}"));
        place.outside("echo owner >d/a");

        for (name, has_other_paths, has_commits) in [
            ("alone", false, false),
            ("removal", false, false),
            ("more", true, false),
            ("committed", false, true),
        ] {
            let (_, said) = ends_with(5, place, &format!("apply {name}"));
            let help = &said[said.find("help: ").unwrap()..];

            assert_has(help, "--force");
            assert_eq!(help.contains("other paths"), has_other_paths, "{help}");
            assert_eq!(help.contains("stage fetch"), has_commits, "{help}");
            assert!(help.lines().all(|line| line.len() <= 80), "{help}");
        }

        printed(place, "apply more b");
        printed(place, "fetch committed");
    });
}

#[test]
fn a_run_warns_if_it_will_miss_the_owners_edits_of_applied_files() {
    as_each_user(|place| {
        let said_at_start = || stderr(&place.staged_command("fix", &[], "true").output().unwrap());

        place.outside("mkdir src; echo old | tee src/a b pending untouched");
        place.staged("fix", "echo agent | tee src/a pending; rm b");
        printed(place, "apply fix src b");

        place.outside("chmod 700 src; touch src/a; echo owner | tee pending untouched");
        assert!(!said_at_start().contains("older state"));

        place.outside("echo owner >src/a");
        assert_has(said_at_start(), "keeps an older state of src/a, so");

        place.outside("echo owner >b");
        assert_has(said_at_start(), "keeps an older state of b and 1 more, so");
    });
}

#[test]
fn the_log_and_its_report_name_a_runs_stage() {
    as_each_user(|place| {
        let mut run = place.staged_command("fix", &["--journal", "../journal"], "true");
        stdout_of(&mut run);
        let folder = place.stage_folder("fix").display().to_string();

        for form in [&[][..], &["--report"], &["--report", "--json"]] {
            let mut log = place.command(&["log", "../journal"]);
            assert_has(stdout_of(log.args(form)), &folder);
        }
    });
}
