//! What a command can leave in a stage, to mislead `changes` or to steer `apply`.

use super::project::{Project, lines};
use super::snapshot::{Item, Snapshot};
use crate::common::*;
use agent_socket::{Selection, Withheld};
use std::fs;
use std::os::unix::fs::MetadataExt;

#[test]
fn nothing_is_read_or_written_through_a_link_on_either_side() {
    in_each_users_process(|| {
        let project = Project::new(
            "mkdir ../outside folder; echo secret >../outside/a; echo old >folder/a
             ln -s ../outside link; ln -s ../outside/a file",
        );
        let original = project.snapshot();
        let outside = Snapshot::of(&project.place.path("outside"));

        project.run(
            "rm -r link file folder; mkdir link; echo agent >link/a; echo agent >file
             ln -s ../outside folder",
        );
        let expected = ["M file", "M folder", "D folder/a", "M link", "A link/a"];
        assert_eq!(project.apply(), expected);
        outside.assert_is_at(&project.place.path("outside"));

        project.undo();
        project.assert_is(&original);
        outside.assert_is_at(&project.place.path("outside"));
    });
}

#[test]
fn special_files_and_unusable_names_are_withheld_and_keep_their_folder() {
    in_each_users_process(|| {
        let project = Project::new("mkdir kept swapped; touch kept/a; mkfifo kept/p swapped/p");
        project.run(
            r#"mkfifo pipe; mkdir .agent-socket-tmp; touch .agent-socket-tmp/a plain
               touch "$(printf 'bad\377')"; ln -s "$(printf '\377')" link
               rm -r kept swapped; touch swapped"#,
        );

        let expected = [
            "A .agent-socket-tmp Special",
            "A bad\u{fffd} Special",
            "D kept",
            "D kept/a",
            "D kept/p Special",
            "A link Special",
            "A pipe Special",
            "A plain",
            "M swapped Special",
        ];
        assert_eq!(project.changes(), expected);

        let before = project.snapshot();
        assert_eq!(project.apply(), ["D kept/a", "A plain"]);
        let arrived = before.differences(&project.snapshot());
        assert_eq!(arrived, ["D kept/a", "A plain"]);
    });
}

#[test]
fn what_the_owner_cannot_open_is_withheld_and_can_be_discarded() {
    in_each_users_process(|| {
        let project = Project::new("true");
        project.run(
            "mkdir closed listed; touch closed/a listed/a file; chmod 0 closed file
                     chmod 400 listed",
        );

        // Root can open everything.
        if !is_root() {
            let expected = [
                "A closed Unreadable",
                "A file Unreadable",
                "A listed Unreadable",
            ];
            assert_eq!(project.changes(), expected);
            assert_eq!(project.apply(), [""; 0]);
        }

        project.stage().discard().unwrap();
        assert_eq!(project.place.outside("ls -A .."), "home\nws\n");
    });
}

#[test]
fn odd_names_arrive_as_they_are() {
    in_each_users_process(|| {
        let project = Project::new("true");
        let long = "n".repeat(255);
        project.run(&format!(
            r#"touch ./-rf ':(top)' '"' 'a\b' ' ' ... {long} "$(printf 'a\nb\033[2J')""#
        ));

        let mut names = [
            "-rf",
            ":(top)",
            "\"",
            "a\\b",
            " ",
            "...",
            &long,
            "a\nb\x1b[2J",
        ];
        names.sort();
        project.apply();
        assert!(project.snapshot().0.keys().eq(names));

        project.undo();
        assert!(project.snapshot().0.is_empty());
    });
}

#[test]
fn a_tree_deeper_than_a_path_can_name_is_withheld_from_there_on() {
    in_each_users_process(|| {
        let project = Project::new("true");
        let dig = "import os\nfor _ in range(400): os.mkdir(20 * \"d\"); os.chdir(20 * \"d\")";
        project.run(&format!("{} -c '{dig}'", python()));

        let changes = project.stage().changes(&Selection::new()).unwrap();
        let (last, reachable) = changes.split_last().unwrap();
        assert_eq!(last.withheld(), Some(Withheld::Unreadable));
        assert_eq!(reachable.len(), 4096 / 21);

        assert_eq!(project.apply(), lines(reachable));
        project.undo();
        assert!(project.snapshot().0.is_empty());
        project.stage().discard().unwrap();
    });
}

#[test]
fn set_id_bits_are_dropped_and_folders_stay_open_to_their_owner() {
    in_each_users_process(|| {
        let project = Project::new("mkdir locked; touch locked/a; chmod 555 locked");
        project.run(
            "touch program; chmod 6755 program; mkdir folder; touch folder/a; chmod 2550 folder
             chmod 755 locked; rm -r locked",
        );
        project.apply();

        let items = project.snapshot().0;
        assert_eq!(items["folder"], Item::Folder { mode: 0o750 });
        assert!(matches!(items["program"], Item::File { mode: 0o755, .. }));
        assert!(!items.contains_key("locked"));
        assert_eq!(project.changes(), [""; 0]);
    });
}

#[test]
fn a_terabyte_of_holes_stays_holes() {
    in_each_users_process(|| {
        let project = Project::new("true");
        project.run("truncate -s 1T sparse; echo end >>sparse");
        assert_eq!(project.apply(), ["A sparse"]);

        let arrived = fs::metadata(project.place.path("ws/sparse")).unwrap();
        assert_eq!(arrived.len(), (1 << 40) + 4);
        assert!(arrived.blocks() < 1024);
        assert_eq!(project.undo(), ["D sparse"]);
    });
}

#[test]
fn a_hard_link_carries_no_change_out_of_the_workspace() {
    in_each_users_process(|| {
        let project = Project::new("echo old >a; ln a b; ln a ../outside");
        project.run("echo one >a; echo two >b");

        assert_eq!(project.apply(), ["M a", "M b"]);
        assert_eq!(
            project.place.outside("cat a b ../outside"),
            "one\ntwo\nold\n"
        );
    });
}

#[test]
fn a_workspace_that_has_become_a_link_is_refused() {
    in_each_users_process(|| {
        let project = Project::new("true");
        project.run("touch new");

        project
            .place
            .outside("mv ../ws ../moved; ln -s moved ../ws");
        let refusal = project.stage().apply(&Selection::new()).unwrap_err();
        assert_has(refusal, "a link is on the way");

        project.place.outside("cd ..; rm ws; mv moved ws");
        assert_eq!(project.apply(), ["A new"]);
    });
}
