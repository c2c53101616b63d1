//! Renaming the workspace's folders on a stage, which overlayfs alone refuses.

use super::support::as_each_user;
use crate::common::*;
use serde_json::json;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

const SCRIPT: &str = include_str!("../fixtures/renames.py");
const LIST: &str = "find . -name .git -prune -o -printf '%p %y %m %l\n' | sort";

/// A shell line that runs the script with these arguments.
fn script(words: &str) -> String {
    let quoted = SCRIPT.replace('\'', r"'\''");
    format!("{} -c '{quoted}' {words}", python())
}

fn stage(place: &Place, action: &str) -> String {
    stdout_of(&mut place.command(&["stage", action, "fix"]))
}

/// For a test that calls a server, which serves only its own user.
fn as_each_servers_user(test: impl FnOnce(&Place)) {
    in_each_users_process(|| test(&Place::new()));
}

#[test]
fn git_mv_and_os_rename_move_a_folder_and_that_can_be_applied_and_undone() {
    as_each_user(|place| {
        place.outside(
            "git init -q; mkdir -p src/sub doc; echo one >src/sub/a; echo two >doc/b
             ln -s sub src/link; chmod 750 src/sub doc/b; git add .",
        );
        let before = place.outside(LIST);

        let os_rename = r#"import os; os.rename("doc", "lib/doc")"#;
        let line = format!("git mv src lib; {} -c '{os_rename}'; {LIST}", python());
        let after = place.staged("fix", &line);
        assert_eq!(place.outside(LIST), before);

        let pending =
            || stdout_of(&mut place.command(&["stage", "changes", "fix", "doc", "lib", "src"]));
        let changes = "D doc/\nD doc/b\nA lib/\nA lib/doc/\nA lib/doc/b\nA lib/link\nA lib/sub/\n\
                       A lib/sub/a\nD src/\nD src/link\nD src/sub/\nD src/sub/a\n";
        assert_eq!(pending(), changes);

        stage(place, "apply");
        assert_eq!(place.outside(LIST), after);
        assert_eq!(place.outside("cat lib/link/a lib/doc/b"), "one\ntwo\n");

        stage(place, "undo");
        assert_eq!(place.outside(LIST), before);
        assert_eq!(place.outside("cat src/link/a doc/b"), "one\ntwo\n");
        assert_eq!(pending(), changes);
    });
}

#[test]
fn every_form_of_rename_answers_and_acts_as_off_a_stage() {
    as_each_user(|place| {
        place.outside(&script("prepare"));
        let line = script("cases");

        let staged = place.staged("fix", &line);
        let unstaged = stdout_of(&mut place.command(&["exec", "--", "sh", "-c", &line]));
        for (staged, unstaged) in staged.lines().zip(unstaged.lines()) {
            assert_eq!(staged, unstaged);
        }
        assert_eq!(staged.len(), unstaged.len());
        assert_has(&staged, "\nexchange: ok\n");
        assert_has(&staged, "\nanother mount: EXDEV\n");
    });
}

#[test]
fn a_folder_that_is_moved_there_and_back_is_no_change() {
    as_each_user(|place| {
        place.outside("mkdir -p a/sub; echo text >a/sub/file");

        let line = format!("{}; {}", script("one a b"), script("one b a"));
        assert_eq!(place.staged("fix", &line), "ok\nok\n");
        assert_eq!(stage(place, "changes"), "");
    });
}

#[test]
fn more_renames_than_there_are_movers_all_succeed() {
    as_each_user(|place| {
        place.outside("for n in $(seq 40); do mkdir $n; touch $n/file; done");

        let line = format!("{}; ls new-*/file | wc -l", script("many_at_once"));
        assert_eq!(place.staged("fix", &line), "ok\n40\n");
    });
}

#[test]
fn a_folder_with_a_hidden_file_stays_where_it_is() {
    as_each_servers_user(|place| {
        place.outside("mkdir -p a/sub free; echo secret >a/sub/key; touch free/file");
        let server = place.serve(json!({"stage": "fix", "hide": ["a/sub/key"]}));

        assert_eq!(server.sh(&script("one a new")), "EBUSY\n");
        assert_eq!(server.sh(&script("one a/sub new")), "EBUSY\n");
        assert_has(server.fails("cat a/sub/key"), "Permission denied");
        assert_eq!(server.sh(&script("one free new")), "ok\n");
    });
}

#[test]
fn no_path_leads_through_the_movers_own_proc_entry() {
    as_each_user(|place| {
        place.outside("mkdir a; touch a/file");
        let workspace = place.workspace();
        let workspace = workspace.display();

        let through_proc = script(&format!("one a /proc/self/root{workspace}/new"));
        assert_eq!(place.staged("fix", &through_proc), "EXDEV\n");
        let direct = script(&format!("one a {workspace}/new"));
        assert_eq!(place.staged("fix", &direct), "ok\n");
    });
}

#[test]
fn a_command_that_has_given_up_the_right_gets_no_rename() {
    as_each_servers_user(|place| {
        place.outside("mkdir a; touch a/file");
        let server = place.serve(json!({"stage": "fix"}));

        let tried = server.execute(&script("restricted a new"), 60).unwrap();
        if machine_has("Landlock", tried["stderr"] != "no Landlock\n") {
            assert_eq!(tried["stdout"], "EACCES\n");
            assert_eq!(server.sh(&script("one a new")), "ok\n");
        }
    });
}

#[test]
fn a_tree_that_cannot_be_moved_is_left_as_it_was() {
    as_each_user(|place| {
        place.outside(
            "mkdir -p closed/sub deep/$(seq -s/ 257) fine/$(seq -s/ 256)
             touch closed/file deep/file; chmod 300 closed/sub",
        );

        for name in ["closed", "deep"] {
            let line = format!("{}; ls -A . {name}", script(&format!("one {name} new")));
            let printed = place.staged("fix", &line);
            assert_has(&printed, "EXDEV\n.:\nclosed\ndeep\nfine\n\n");
            assert_has(&printed, "file\n");
        }
        assert_eq!(place.staged("fix", &script("one fine new")), "ok\n");
    });
}

#[test]
fn a_full_disk_leaves_the_folder_as_it_was() {
    as_each_user(|place| {
        place.outside("mkdir -p a small ../home/.local; touch a/x small/x; seq 500000 >a/big");
        let on_tiny_disk = r#"mount -t tmpfs -o size=1m none ~/.local && exec "$@""#;
        place.wrapper = Some(format!(
            r#"exec unshare -Urm sh -c '{on_tiny_disk}' sh "$@""#
        ));

        // It has them since Linux 6.6.
        let mut probe = place.bare_command("sh");
        probe.args(["-c", place.wrapper.as_deref().unwrap(), "sh", python()]);
        probe.args([
            "-c",
            "import os; os.setxattr('../home/.local', 'user.a', b'')",
        ]);
        let has_attributes = probe.output().unwrap().status.success();
        if !machine_has("user attributes on tmpfs", has_attributes) {
            return;
        }

        let line = format!(
            "{}; ls -A . a; wc -l <a/big; {}",
            script("one a new"),
            script("one small new")
        );
        let expected = "ENOSPC\n.:\na\nsmall\n\na:\nbig\nx\n500000\nok\n";
        assert_eq!(place.staged("fix", &line), expected);
    });
}

#[test]
fn a_move_that_hangs_holds_nothing_up_and_dies_with_its_call() {
    const MOVERS: &str = "cat /proc/[0-9]*/comm | grep -c agent-mover || true";

    as_each_servers_user(|place| {
        place.outside("mkdir a b; touch b/file; echo text >a/held");
        let server = place.serve(json!({"stage": "fix"}));

        let mut holder = place.bare_command(python());
        holder.args(["-c", SCRIPT, "hold", "a/held"]);
        let holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut holder = holder.spawn().unwrap();
        let mut said = BufReader::new(holder.stdout.take().unwrap()).lines();
        assert_eq!(said.next().unwrap().unwrap(), "held");

        let call = server.start_command(&script("one a new"));
        assert_eq!(said.next().unwrap().unwrap(), "wanted");
        assert_eq!(server.sh(MOVERS), "1\n");
        assert_eq!(server.sh(&script("one b/file b/other")), "ok\n");

        drop(call);
        until("the mover dies", || server.sh(MOVERS) == "0\n");
        drop(holder.stdin.take());
        holder.wait().unwrap();

        assert_eq!(server.sh("ls -A; cat a/held"), "a\nb\ntext\n");
        assert_eq!(server.sh(&script("one a new")), "ok\n");
    });
}

#[test]
fn a_mover_that_is_killed_leaves_the_whole_folder_under_one_name() {
    as_each_user(|place| {
        place.outside("mkdir -p a/sub; cd a/sub; seq 500 | xargs touch");

        // While the twin is built, and while the old folder is removed.
        for (name, moment) in [("building", ".agent"), ("removing", "new")] {
            let kill = script(&format!("kill_mover {moment}"));
            let count = "if [ -e new ]; then ls new/sub; else ls a/sub; fi | wc -l";
            let printed = place.staged(name, &format!("{kill}; {count}"));

            // The mover may win the race.
            assert!(
                ["EIO\n500\n", "ok\n500\n"].contains(&&*printed),
                "{printed}"
            );
        }
    });
}

#[test]
fn without_a_listener_a_run_warns_and_goes_on() {
    as_each_user(|place| {
        place.outside("mkdir a; touch a/file");
        let run = |place: &Place| {
            let mut command = place.staged_command("fix", &[], &script("one a new"));
            command.output().unwrap()
        };

        place.wrapper = Some(format!("exec {}", script(r#"take_listener "$@""#)));
        let without = run(place);
        assert_eq!(stdout(&without), "EXDEV\n");
        assert_has(stderr(&without), "no seccomp listener");

        place.wrapper = None;
        let with = run(place);
        assert_eq!(stdout(&with), "ok\n");
        assert!(!stderr(&with).contains("listener"));
    });
}
