//! What commands see on a stage, and what stays as it was beneath it.

use super::served::{serve, serve_with};
use super::support::*;
use crate::common::*;
use agent_socket::{Host, Isolation, LocalSandbox, Selection, Stage, StageState};
use serde_json::json;
use std::fs;

const REPOSITORY: &str = "git init -q; git config user.name A; git config user.email a@example.org
    echo old >file; git add .; git commit -qm first";

/// Every name, type, mode, time and byte below the current folder.
const FINGERPRINT: &str =
    "find . -printf '%p %y %m %i %C@ %l\\n' | sort; find . -type f -exec cksum {} + | sort";

#[test]
fn a_later_run_resumes_the_stage() {
    as_each_user(|place| {
        place.outside("echo old >kept; echo old >edited; echo old >gone; chmod 751 .");
        place.staged("fix", "echo new >edited; rm gone; echo new >added");

        let show = "stat -c %a .; grep -r . | sort";
        let staged = "751\nadded:new\nedited:new\nkept:old\n";
        assert_eq!(place.staged("fix", show), staged);
        assert_eq!(place.outside(show), "751\nedited:old\ngone:old\nkept:old\n");
        assert_eq!(place.staged("other", show), place.outside(show));
        assert!(place.stage_folder("fix").join("upper/added").exists());
    });
}

#[test]
fn a_staged_run_leaves_the_workspace_and_its_git_folder_as_they_were() {
    as_each_user(|place| {
        // An unstaged run would put placeholders where these are missing.
        place.outside(&format!(
            "{REPOSITORY}; rm -r .git/hooks; git config core.hooksPath own"
        ));
        let before = place.outside(FINGERPRINT);

        let mut server = serve(place, "fix", json!({}));
        server.sh(
            "set -e; echo new >file; chmod 600 file; mkdir -p own .git/hooks a/b; ln -s file link
             echo 'echo hooked >mark' >own/pre-commit; chmod +x own/pre-commit
             git config user.name B; git commit -qam second; chmod 700 .",
        );
        assert_eq!(
            server.sh("cat mark; git log -1 --format=%an"),
            "hooked\nB\n"
        );

        assert_eq!(place.outside(FINGERPRINT), before);
        assert_eq!(server.served.stop(), Some(0));
        assert_eq!(place.outside(FINGERPRINT), before);
    });
}

#[test]
fn hooks_that_commands_could_really_write_are_still_guarded() {
    as_each_user(|place| {
        place.outside(&format!(
            "{REPOSITORY}; mkdir -p ../out/hooks; git config core.hooksPath \"$(dirname $PWD)/out/hooks\""
        ));

        let server = serve(place, "fix", json!({"write": ["out"]}));
        server.sh("touch ../out/free .git/hooks/staged && git config user.name B");
        assert_has(server.fails("touch ../out/hooks/pre-commit"), "Read-only");
    });
}

#[test]
fn read_file_sees_the_stage_and_the_owners_later_edits_show_through() {
    as_each_user(|place| {
        place.outside("echo old >edited; echo old >gone; echo old >owners; mkdir -p .git deep");
        let server = serve(place, "fix", json!({}));
        server.sh("echo new >edited; rm gone; cat owners; test ! -e later");

        assert_eq!(server.read("edited").unwrap(), b"new\n");
        assert_eq!(server.read("gone"), None);

        place
            .outside("for name in edited owners later; do echo saved >draft; mv draft $name; done");
        assert_eq!(server.read("later").unwrap(), b"saved\n");
        assert_eq!(server.sh("cat edited owners"), "new\nsaved\n");

        // Below the top, a remount waits for a sign from git's folder.
        server.sh("test ! -e deep/later");
        place.outside("touch deep/later; touch .git/index");
        server.sh("test -e deep/later");
    });
}

#[test]
fn two_running_stages_see_nothing_of_each_other_until_one_is_applied() {
    as_each_user(|place| {
        place.outside("mkdir src; echo old >src/file");
        let mut one = serve(place, "one", json!({}));
        let other = serve(place, "other", json!({}));

        one.sh("echo one >src/file; touch src/ones");
        other.sh("touch src/others");
        let show = "cat src/file; ls src";
        assert_eq!(one.sh(show), "one\nfile\nones\n");
        assert_eq!(other.sh(show), "old\nfile\nothers\n");

        one.served.stop();
        stdout_of(&mut place.command(&["stage", "apply", "one"]));
        assert_eq!(other.sh(show), "one\nfile\nones\nothers\n");
    });
}

#[test]
fn a_killed_run_keeps_its_changes_and_frees_the_stage() {
    as_each_user(|place| {
        place.outside("echo old >file");
        let mut server = serve(place, "fix", json!({}));
        let mark = mark();
        server.sh(&format!("echo new >file; sleep {mark} >/dev/null 2>&1 &"));

        // The warden outlives the host, and so must hold the lock too. Only root can see that.
        let warden = only_child(server.served.child.id());
        if is_root() {
            let fds = fs::read_dir(format!("/proc/{warden}/fd"))
                .unwrap()
                .flatten();
            let mut files = fds.flat_map(|fd| fd.path().read_link());
            assert!(files.any(|file| file == place.stage_folder("fix").join("lock")));
        }

        server.served.child.kill().unwrap();
        until("the warden has ended", || !is_alive(warden));
        assert_eq!(sleeping(&mark), 0);

        // Only the killed run's start shows that this edit came too late.
        place.outside("echo owners >file");
        let output = place
            .staged_command("fix", &[], "cat file")
            .output()
            .unwrap();
        assert_eq!(stdout(&output), "new\n");
        assert_has(stderr(&output), "1 changed, 1 in conflict");
    });
}

#[test]
fn hidden_files_stay_hidden_and_so_do_those_that_appear_later() {
    as_each_user(|place| {
        place.outside("mkdir -p a/b keys; echo secret >.env; echo secret >keys/old.pem");
        place.staged("fix", "mkdir made; echo secret >made/staged.pem");

        let hide = json!([".env", "**/*.pem", "later", "a/b/later"]);
        let server = serve(place, "fix", json!({"hide": hide}));
        server.sh("test ! -e later -a ! -e a/b/later");
        let assert_hidden = |name: &str| {
            assert_has(server.fails(&format!("cat {name}")), "Permission denied");
            assert_eq!(server.read(name), None);
        };
        for name in [".env", "keys/old.pem", "made/staged.pem"] {
            assert_hidden(name);
        }

        // The first leaves the workspace's top as it is.
        for name in ["a/b/later", "later", ".env"] {
            place.outside(&format!("echo secret >../draft; mv ../draft {name}"));
            assert_hidden(name);
        }
        server.fails("mv keys moved");
        assert_eq!(server.sh("grep -rs secret .; true"), "");
    });
}

#[test]
fn our_own_files_in_the_workspace_are_hidden_and_a_read_path_stays_read_only() {
    as_each_user(|place| {
        place.outside("mkdir logs docs; echo old >docs/page");
        place.staged("fix", "echo new >docs/page");

        let config = json!({"stage": "fix", "python": python(), "journal": "logs/journal", "read": ["docs"]});
        place.write("ws/config.json", config.to_string());
        let server = serve_with(place, "fix", "config.json");

        for name in ["config.json", "logs/journal"] {
            assert_has(server.fails(&format!("cat {name}")), "Permission denied");
        }
        assert_eq!(server.sh("cat docs/page"), "new\n");
        assert_has(server.fails("touch docs/page"), "Read-only");
    });
}

#[test]
fn the_stages_are_hidden_from_every_sandbox() {
    as_each_user(|place| {
        place.write("shown/file", "open\n");
        let state = place.path("shown/state").display().to_string();
        place.env.push(("XDG_STATE_HOME", state.clone()));
        place.staged("first", "echo secret >file");

        let line = format!("grep -rhs -e open -e secret {state}/.. || true");
        assert_eq!(place.outside(&line).lines().count(), 2);

        let mut choices = vec![
            ["--stage", "first"],
            ["--stage", "other"],
            ["--isolation", "full"],
        ];
        if works(Isolation::Landlock) {
            choices.push(["--isolation", "landlock"]);
        }
        for flags in choices {
            let mut command = place.command(&["exec", "--read", "../shown"]);
            command.args(flags).args(["--", "sh", "-c", &line]);
            assert_eq!(stdout_of(&mut command), "open\n", "{flags:?}");
        }
    });
}

#[test]
fn the_library_takes_any_folder_and_hides_it_from_its_sandbox() {
    if !machine_has("isolation Full", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    let workspace = place.path(r"a,b:c\d");
    let folder = place.path(r"shown/e,f:g\h");
    for made in [&workspace, &folder] {
        fs::create_dir_all(made).unwrap();
    }

    let builder = LocalSandbox::builder(&workspace).python(python());
    let sandbox = builder
        .read(place.path("shown"))
        .stage(&folder)
        .start()
        .unwrap();
    let host = Host::builder().sandbox(sandbox).build().unwrap();
    let output = host.execute("echo new >file; ls ../shown/*", LONG).unwrap();
    assert_has(output.stderr(), "Permission denied");

    let stage = Stage::open(&folder).unwrap();
    assert_eq!(stage.state().unwrap(), StageState::Busy);
    host.shutdown(LONG).unwrap();
    assert!(!workspace.join("file").exists());

    stage.apply(&Selection::new()).unwrap();
    assert_eq!(place.read(r"a,b:c\d/file"), "new\n");
    assert_eq!(place.outside("stat -c %a ../shown/*"), "700\n");
}

#[test]
fn a_run_ends_by_counting_its_changes_and_the_journal_and_doctor_name_the_stage() {
    as_each_user(|place| {
        place.outside(&format!("{REPOSITORY}; echo '*.o' >.gitignore"));
        let line = "echo new >file; touch added a.o b.o c.o HEAD; exit 7";
        let run = |flags: &[&str]| place.staged_command("fix", flags, line).output().unwrap();

        let output = run(&["--journal", "../journal"]);
        let summary = "stage fix: 3 changed, 1 withheld, 3 ignored; \
                       see `agent-socket stage changes fix`\n";
        let opening = "stage fix is new; changes to the workspace stay in it until you apply them";
        assert_eq!(stderr(&output), format!("{opening}\n{summary}"));
        assert_eq!(stderr(&run(&[])), summary);
        assert_eq!(output.status.code(), Some(7));
        assert_eq!(stderr(&run(&["--quiet"])), "");

        let folder = place.stage_folder("fix");
        assert_eq!(
            place.records("start")[0]["policy"]["sandbox"]["stage"],
            json!(folder)
        );
        let report = stdout_of(&mut place.command(&["doctor", "--stage", "fix"]));
        assert_has(report, &format!("changes are kept in {}", folder.display()));
    });
}

#[test]
fn half_a_stage_a_closed_top_and_a_lost_work_folder_do_not_block_the_next_start() {
    as_each_user(|place| {
        for name in ["lock", "stage.new", "upper/stale"] {
            place.write(&format!("{STORE}/fix/{name}"), "");
        }

        assert_eq!(place.staged("fix", "ls; touch new; chmod 0 ."), "");
        place.outside(&format!(
            "cd ../{STORE}/fix; chmod -R u+rwx work; rm -r work"
        ));
        assert_eq!(place.staged("fix", "ls"), "new\n");
    });
}

#[test]
fn a_link_that_an_earlier_run_left_turns_no_mask_on_a_program() {
    as_each_user(|place| {
        let run = |line| place.staged_command("fix", &["--hide", ".env"], line);
        stdout_of(&mut run("ln -s /usr/bin/env .env"));
        stdout_of(&mut run("/usr/bin/env"));

        place.outside("echo secret >.env");
        let refusal = stderr(&run("/usr/bin/env").output().unwrap());
        assert_has(&refusal, "upper/.env\" leads to");
        assert_has(&refusal, "outside the writable folders");

        fs::remove_file(place.stage_folder("fix").join("upper/.env")).unwrap();
        stdout_of(&mut run("/usr/bin/env; ! cat .env"));
    });
}
