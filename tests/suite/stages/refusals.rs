//! What a staged run refuses: with which exit code, naming what, and leaving no stage behind.

use super::served::serve;
use super::support::*;
use crate::common::*;
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::chown;

const REFUSED: i32 = 1;
const CANNOT_BUILD: i32 = 2;

/// Starts a server on the stage `fix`, which must end with this code and name this cause.
#[track_caller]
fn assert_fails(place: &Place, mut config: Value, code: i32, cause: &str) {
    config
        .as_object_mut()
        .unwrap()
        .entry("stage")
        .or_insert(json!("fix"));
    let config = place.config(config);
    let output = place.run(&["run", "--config", &config, "--", "true"]);

    assert_has(stderr(&output), cause);
    assert_eq!(output.status.code(), Some(code), "{}", stderr(&output));
}

#[track_caller]
fn assert_refused(place: &Place, config: Value, cause: &str) {
    assert_fails(place, config, REFUSED, cause);
    assert_no_stage(place);
}

#[track_caller]
fn assert_no_stage(place: &Place) {
    let found = place.outside("find .. -path '*/agent-socket/stages/*'");
    assert_eq!(found, "");
}

/// Runs start after this shell line, in user and mount namespaces of their own.
fn start_after(place: &mut Place, line: &str) {
    place.wrapper = Some(format!(
        r#"exec unshare -Urm sh -c '{line} && exec "$@"' sh "$@""#
    ));
}

fn has_unshare() -> bool {
    machine_has("unshare", program("unshare").is_some())
}

#[test]
fn keys_that_a_stage_cannot_serve_are_refused() {
    as_each_user(|place| {
        place.outside("mkdir out ../beside; ln -s ws/out ../link");

        for (config, cause) in [
            (
                json!({"isolation": "landlock"}),
                "cannot be enforced with isolation landlock",
            ),
            (
                json!({"isolation": "none"}),
                "cannot be enforced with isolation none",
            ),
            (
                json!({"via": ["sh", "-c"]}),
                "cannot be enforced together with \"via\"",
            ),
            (
                json!({"workspace": null}),
                "cannot be enforced without a workspace",
            ),
            (
                json!({"readOnly": true}),
                "cannot be used with \"readOnly\"",
            ),
            (
                json!({"read": ["ws"]}),
                "cannot be used with the workspace as a \"read\" path",
            ),
            (
                json!({"write": ["ws/out"]}),
                "cannot be used with the \"write\" path",
            ),
            (
                json!({"write": ["link"]}),
                "cannot be used with the \"write\" path",
            ),
        ] {
            assert_refused(place, config, &format!("\"stage\" {cause}"));
        }

        stdout_of(&mut place.staged_command("fix", &["--write", "../beside"], "true"));
    });
}

#[test]
fn a_name_is_up_to_64_plain_letters() {
    as_each_user(|place| {
        for name in [
            "",
            ".",
            "..",
            ".a",
            "-a",
            "a/b",
            "a b",
            "é",
            &"a".repeat(65),
        ] {
            assert_refused(
                place,
                json!({"stage": name}),
                &format!("{name:?} is no name"),
            );
        }
        place.staged(&format!("0._-{}", "Z".repeat(60)), "true");
    });
}

#[test]
fn a_store_that_commands_could_write_is_refused() {
    as_each_user(|place| {
        let cause = "stages/fix: commands could write there";
        assert_refused(place, json!({"write": ["home"]}), cause);

        place.outside("mkdir ../elsewhere; ln -s ../elsewhere link");
        for state in ["ws/state", "ws/link"] {
            place.env = vec![("XDG_STATE_HOME", place.path(state).display().to_string())];
            assert_refused(place, json!({}), cause);
        }

        place.env = vec![(
            "XDG_STATE_HOME",
            place.path("elsewhere").display().to_string(),
        )];
        place.staged("fix", "true");
    });
}

#[test]
fn mounts_that_a_stage_cannot_work_with_are_refused() {
    if !has_unshare() {
        return;
    }
    as_each_user(|place| {
        place.outside("mkdir 'a b' ../one ../other");
        let overlay = "mount -t overlay -o lowerdir=../one:../other none ../home";

        for (line, cause) in [
            ("mount -t tmpfs none a?b", "a mount below the workspace, at"),
            (
                "mount -t ramfs none ../home",
                "its file system has no user attributes",
            ),
            (overlay, "it lies on overlayfs"),
        ] {
            start_after(place, line);
            assert_refused(place, json!({}), cause);
        }

        // The workspace may be a mount itself.
        start_after(place, r#"mount --bind "$PWD" "$PWD""#);
        place.staged("fix", "touch new");
    });
}

#[test]
fn a_view_that_cannot_be_built_ends_the_start_and_auto_does_not_fall_back() {
    if !has_unshare() {
        return;
    }
    as_each_user(|place| {
        start_after(place, "echo 0 >/proc/sys/user/max_user_namespaces");
        let cause = "\"stage\" needs full isolation";
        assert_fails(place, json!({"isolation": "auto"}), CANNOT_BUILD, cause);
        assert_no_stage(place);

        // The kernel stacks no more than two overlays.
        place.outside("mkdir ../a ../b ../c");
        let stack = "mount -t overlay -o lowerdir=../a:../b none ../c && \
                     mount -t overlay -o lowerdir=../c:../b none ../ws";
        start_after(place, stack);
        assert_fails(
            place,
            json!({}),
            CANNOT_BUILD,
            "cannot mount the stage over",
        );
        assert_no_stage(place);

        // A folder that was there stays, and stays empty.
        fs::create_dir(place.stage_folder("fix")).unwrap();
        assert_fails(
            place,
            json!({}),
            CANNOT_BUILD,
            "cannot mount the stage over",
        );
        assert_eq!(fs::read_dir(place.stage_folder("fix")).unwrap().count(), 0);

        place.wrapper = None;
        place.staged("fix", "touch new");
    });
}

#[test]
fn a_workspace_of_another_user_or_group_is_refused() {
    if !machine_has("root", is_root()) {
        return;
    }
    as_each_user(|place| {
        let own = place.user.unwrap_or(0);
        let stranger = USER + 1;

        for (user, group, cause) in [(stranger, own, "user"), (own, stranger, "group")] {
            let mut command = place.staged_command("fix", &[], "true");
            chown(place.workspace(), Some(user), Some(group)).unwrap();
            let output = command.output().unwrap();

            assert_has(
                stderr(&output),
                &format!("belongs to another {cause} ({stranger})"),
            );
            assert_eq!(output.status.code(), Some(REFUSED));
            assert_no_stage(place);
        }

        chown(place.workspace(), Some(own), Some(own)).unwrap();
        place.staged("fix", "true");
    });
}

#[test]
fn a_stage_that_is_not_free_for_this_run_is_refused_and_stays_as_it_is() {
    as_each_user(|place| {
        let mut server = serve(place, "fix", json!({}));
        server.sh("echo new >file");
        assert_fails(place, json!({}), REFUSED, "stages/fix is busy");
        server.served.stop();

        place.write("other/file", "");
        let cause = format!(
            "another workspace, {}\nhelp: choose another name; all your projects share",
            place.workspace().display()
        );
        assert_fails(place, json!({"workspace": "other"}), REFUSED, &cause);

        let description = format!("{STORE}/fix/stage.json");
        let text = place.read(&description);
        place.write(&description, text.replace("\"v\":1", "\"v\":2"));
        assert_fails(place, json!({}), REFUSED, "\"v\": 2");
        place.write(&description, text);

        place.write(&format!("{STORE}/fix/undo/1/steps.json"), "[]");
        assert_fails(place, json!({}), REFUSED, "was interrupted");
        fs::remove_dir_all(place.stage_folder("fix").join("undo")).unwrap();

        assert_eq!(place.staged("fix", "cat file"), "new\n");
    });
}

#[test]
fn a_folder_that_holds_something_else_is_left_alone() {
    as_each_user(|place| {
        place.write(&format!("{STORE}/fix/work/notes"), "mine");
        assert_fails(place, json!({}), REFUSED, "the folder holds something else");

        let left = place.outside(&format!("cd ../{STORE}/fix; find ."));
        assert_eq!(left, ".\n./work\n./work/notes\n");
    });
}

#[test]
fn a_start_that_fails_late_and_a_trial_leave_no_new_stage_and_keep_an_old_one() {
    as_each_user(|place| {
        let fail_and_try = || {
            place.write("journal", "no record\n");
            let mut failing = place.staged_command("fix", &["--journal", "../journal"], "true");
            let output = failing.output().unwrap();
            assert!(!output.status.success());
            assert_has(stderr(&output), "journal");
            stdout_of(&mut place.command(&["doctor", "--stage", "fix"]));
        };

        fail_and_try();
        assert_no_stage(place);

        place.staged("fix", "echo kept >file");
        fail_and_try();
        assert_eq!(place.staged("fix", "cat file"), "kept\n");
    });
}

#[test]
fn a_write_path_from_which_the_real_folders_could_be_replaced_is_refused() {
    as_each_user(|place| {
        place.outside(
            "cd ..; mkdir -p a/b/plain c/d e; git init -q c/d/main; git init -q f
             git -C c/d/main -c user.name=A -c user.email=a@b commit -q --allow-empty -m first
             git -C c/d/main worktree add -q $PWD/linked
             mkdir f/hooks; ln -s ../f e/link; git -C f config core.hooksPath $PWD/e/link/hooks",
        );

        for (workspace, write, movable) in [
            ("a/b/plain", "a", "a/b"),
            ("linked", "c/d", "c/d/main"),
            ("f", "e", "e/link"),
        ] {
            let config = json!({"workspace": workspace, "write": [write]});
            let cause = format!("commands could replace {:?}", place.path(movable));
            assert_refused(place, config, &cause);
        }

        // A mount point cannot be moved.
        let config = json!({"stage": "fix", "workspace": "a/b/plain", "write": ["a/b"]});
        let output = place.run(&[
            "exec",
            "--config",
            &place.config(config),
            "--",
            "mv",
            "../plain",
            "../moved",
        ]);
        assert_has(stderr(&output), "busy");
    });
}
