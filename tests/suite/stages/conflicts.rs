//! The owner works too: before a run, during it, and after an apply.

use super::project::{Project, lines};
use crate::common::*;
use agent_socket::{Error, ErrorKind, Selection};

const NOTHING: [&str; 0] = [];

#[track_caller]
fn assert_conflict(refusal: Error, wanted: &str) {
    assert_eq!(refusal.kind(), ErrorKind::Conflict, "{refusal}");
    assert_has(refusal, wanted);
}

#[test]
fn one_conflict_refuses_the_whole_apply_and_undo_returns_what_force_overwrote() {
    in_each_users_process(|| {
        let project = Project::new("echo old >both");
        project.run("echo agent >both; echo agent >new");
        project.place.outside("echo owner >both");
        let before = project.snapshot();
        assert_eq!(project.changes(), ["M both conflict", "A new"]);

        let refusal = project.stage().apply(&Selection::new()).unwrap_err();
        assert_conflict(refusal, "the workspace has changed too: both");
        project.assert_is(&before);

        let force = Selection::new().force(true);
        project.stage().apply(&force).unwrap();
        assert_eq!(project.place.read("ws/both"), "agent\n");

        project.undo();
        project.assert_is(&before);
        assert_eq!(project.changes(), ["M both conflict", "A new"]);
    });
}

#[test]
fn an_edit_during_the_run_is_a_conflict_even_with_its_old_time() {
    in_each_users_process(|| {
        let project = Project::new("echo old >file; mkdir gone moved ../other; echo 1 >moved/a");
        project.place.outside("echo 2 >../other/a");
        project.run_while(
            "echo new >file; rmdir gone; echo 3 >moved/a",
            "echo own >file; touch -d 2001-01-01 file; echo own >gone/new
             mv moved ../aside; mv ../other moved",
        );

        let expected = [
            "M file conflict",
            "D gone",
            "D gone/new conflict",
            "M moved/a conflict",
        ];
        assert_eq!(project.changes(), expected);

        // A later run does not forget it.
        project.run("true");
        assert_eq!(project.changes(), expected);
    });
}

#[test]
fn edits_before_the_run_or_elsewhere_or_to_the_same_effect_are_no_conflict() {
    in_each_users_process(|| {
        let project = Project::new("mkdir src; for f in a b c d; do echo old >src/$f; done");
        project.run("echo agent >src/a");

        project.place.outside("echo owner >src/b");
        project.run_while(
            "echo agent >>src/b; echo same >src/d",
            "echo owner >src/draft; mv src/draft src/c; echo same >src/d",
        );

        assert_eq!(project.apply(), ["M src/a", "M src/b"]);
        assert_eq!(
            project.place.outside("cat src/b src/c"),
            "owner\nagent\nowner\n"
        );
    });
}

#[test]
fn an_applied_path_is_the_owners_until_the_agent_changes_it_again() {
    in_each_users_process(|| {
        let project = Project::new("echo old >file; mkdir folder; echo old >folder/a");
        project.run("echo agent >file; rm -r folder; mkdir new; echo agent >new/a");
        project.apply();

        let owners_line = "echo owner >file; mkdir folder; echo owner >folder/b; rm -r new";
        project.place.outside(owners_line);
        assert_eq!(project.changes(), NOTHING);

        project.run("echo again >>file; echo agent >new/b");
        let expected = ["M file conflict", "A new conflict", "A new/b"];
        assert_eq!(project.changes(), expected);
    });
}

#[test]
fn an_edit_behind_a_folder_that_could_not_be_read_is_still_a_conflict() {
    in_each_users_process(|| {
        let project = Project::new("mkdir src; echo old >src/a");
        project.run("echo agent >src/a; chmod 0 src");
        project.place.outside("echo owner >src/a");

        project.run("chmod 755 src");
        assert_eq!(project.changes(), ["M src/a conflict"]);
    });
}

#[test]
fn undo_refuses_to_overwrite_a_later_edit_unless_it_is_forced() {
    in_each_users_process(|| {
        let project = Project::new("echo old >a; echo old >b");
        let original = project.snapshot();
        project.run("echo agent >a; echo agent >b");
        project.apply();

        project.place.outside("echo owner >b");
        let edited = project.snapshot();
        let refusal = project.stage().undo(false).unwrap_err();
        assert_conflict(refusal, "changed since the apply: b");
        project.assert_is(&edited);

        project.stage().undo(true).unwrap();
        project.assert_is(&original);
        assert_eq!(project.changes(), ["M a", "M b"]);
    });
}

#[test]
fn undo_leaves_a_folder_that_holds_something_new() {
    in_each_users_process(|| {
        let project = Project::new("true");
        project.run("mkdir -p new/deep; echo agent >new/deep/a");
        project.apply();

        project.place.outside("echo owner >new/deep/b");
        let refusal = project.stage().undo(false).unwrap_err();
        assert_conflict(refusal, "since the apply: new, new/deep");

        assert_eq!(
            lines(&project.stage().undo(true).unwrap()),
            ["D new/deep/a"]
        );
        assert_eq!(project.place.outside("find new -type f"), "new/deep/b\n");
    });
}

#[test]
fn not_even_force_drops_the_only_copy_of_a_file_whose_place_is_taken() {
    in_each_users_process(|| {
        let project = Project::new("echo old >a; mkdir src; echo old >src/b");
        let original = project.snapshot();
        project.run("rm a src/b; mkdir a");
        project.apply();

        project
            .place
            .outside("touch a/new; rmdir src; mkdir ../outside; ln -s ../outside src");
        let refusal = project.stage().undo(true).unwrap_err();
        assert_conflict(refusal, "in the way of: a, src/b");
        assert_eq!(project.place.outside("ls ../outside"), "");

        // A folder that is merely missing is made again.
        project.place.outside("rm a/new src");
        project.undo();
        project.assert_is(&original);
    });
}

#[test]
fn what_the_owner_puts_behind_an_applied_deletion_is_a_conflict_when_the_agent_returns() {
    in_each_users_process(|| {
        let project = Project::new("mkdir docs; echo old >docs/a");
        project.run("rm -r docs");
        project.apply();

        // The stage still hides that path, so the agent never sees these.
        let owners_line = "mkdir docs; echo owner >docs/a; echo owner >docs/b";
        project.place.outside(owners_line);
        project.run("mkdir docs; echo agent >docs/a");
        assert_eq!(
            project.changes(),
            ["M docs/a conflict", "D docs/b conflict"]
        );
    });
}

#[test]
fn a_deleted_folder_lists_what_the_owner_has_put_back_in_it() {
    in_each_users_process(|| {
        let project = Project::new("mkdir -p src/sub; echo old >src/a");
        project.run("rm -r src/a src/sub");
        project.apply();

        let owners_line = "echo owner >src/a; mkdir src/sub; echo owner >src/sub/b";
        project.place.outside(owners_line);
        let before = project.snapshot();
        project.run("rm -r src");

        let expected = [
            "D src",
            "D src/a conflict",
            "D src/sub conflict",
            "D src/sub/b conflict",
        ];
        assert_eq!(project.changes(), expected);

        let force = Selection::new().force(true);
        project.stage().apply(&force).unwrap();
        project.undo();
        project.assert_is(&before);
    });
}

#[test]
fn a_folder_that_is_swapped_during_a_later_run_is_noticed_too() {
    in_each_users_process(|| {
        let project = Project::new("mkdir src ../other; echo old >src/a; echo owner >../other/a");
        project.run("touch src/new");

        project.run_while("echo agent >src/a", "mv src ../aside; mv ../other src");
        assert_eq!(project.changes(), ["M src/a conflict", "A src/new"]);
    });
}
