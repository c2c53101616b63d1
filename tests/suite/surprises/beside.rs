//! Work that commands put beside the workspace fails, or is named at the end.

use crate::common::*;
use agent_socket::Isolation;
use std::fs;
use std::process::Output;

const NOTES: &str = "echo work >../notes.md";
const WORKTREE: &str = "git init -q . && git -c user.name=a -c user.email=a@example.org \
    commit -q --allow-empty -m a && git worktree add -q ../w";
const THROWN_AWAY: &str = "outside the workspace, so it is thrown away:";

fn with_full_isolation(test: impl Fn(&Place)) {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    test(&Place::new());

    if machine_has("root, to try both users", is_root()) {
        let mut place = Place::new();
        place.user = Some(USER);
        test(&place);
    }
}

/// `workspace` starts at the scratch folder, unless it is absolute.
fn exec(place: &Place, workspace: &str, flags: &[&str], line: &str) -> Output {
    let workspace = place.path(workspace);
    fs::create_dir_all(&workspace).unwrap();

    let mut command = place.command(&["exec"]);
    command.args(flags).args(["--", "sh", "-ec", line]);
    command.current_dir(workspace).output().unwrap()
}

/// What a line that must succeed has us say.
#[track_caller]
fn said(place: &Place, workspace: &str, flags: &[&str], line: &str) -> String {
    let output = exec(place, workspace, flags, line);
    assert!(output.status.success(), "{line}: {}", stderr(&output));
    stderr(&output)
}

#[track_caller]
fn assert_fails(place: &Place, workspace: &str, flags: &[&str], line: &str, reason: &str) {
    let output = exec(place, workspace, flags, line);
    assert!(!output.status.success(), "{flags:?} {line}");
    assert_has(stderr(&output), reason);
}

#[test]
fn a_parent_that_only_holds_the_workspace_is_read_only() {
    with_full_isolation(|place| {
        for workspace in ["ws", "home/src/shop", "home/.local/src/shop"] {
            for flags in [&[][..], &["--keep-home"], &["--stage", "a"]] {
                assert_fails(place, workspace, flags, NOTES, "Read-only file system");
                said(place, workspace, flags, "touch a ~/.b $TMPDIR/tmp.c");
            }
            assert_fails(place, workspace, &[], WORKTREE, "Read-only file system");

            // The kernel leaves an overlay's work folder closed, even to its owner.
            place.outside("cd ../home/.local; chmod -R u+rwx state; rm -r state");
        }

        assert_eq!(said(place, "home/src/shop", &["--write", ".."], NOTES), "");
        assert_eq!(place.read("home/src/notes.md"), "work\n");
    });
}

#[test]
fn what_is_shared_within_that_parent_is_still_there() {
    with_full_isolation(|place| {
        place.write("home/src/lib/a", "shown\n");
        place.write("home/src/out/b", "");
        std::os::unix::fs::symlink("lib", place.path("home/src/link")).unwrap();

        let flags = ["--read", "../link", "--write", "../out", "--keep-home"];
        said(place, "home/src/shop", &flags, "cp ../link/a ../out/b");
        assert_eq!(place.read("home/src/out/b"), "shown\n");
    });
}

#[test]
fn a_parent_that_programs_or_a_variable_need_stays_writable() {
    with_full_isolation(|place| {
        let line = "mkdir ../other; echo a >../other/a";
        for workspace in ["home/.config/nvim", "home/.local/share/a", "home/go/shop"] {
            assert_eq!(said(place, workspace, &[], line), "");
        }
        let line = "mkdir -p ~/go/pkg/mod";
        assert_eq!(said(place, "home/go/src/example.org/a", &[], line), "");

        let env = serde_json::json!({"env": {"OUT": place.path("home/src/target")}});
        let config = place.write("env.json", env.to_string());
        let flags = ["--config", config.to_str().unwrap()];
        assert_eq!(said(place, "home/src/shop", &flags, "mkdir $OUT"), "");
    });
}

#[test]
fn work_in_the_private_home_is_named_and_caches_are_not() {
    with_full_isolation(|place| {
        let caches = "mkdir -p ~/.cache/pip ~/go/pkg; echo a >~/.history; echo a >/tmp/a.md";
        place.write("home/lib/a", "");
        assert_eq!(said(place, "home/shop", &["--read", "../lib"], caches), "");

        let warning = said(
            place,
            "home/shop",
            &["--quiet"],
            &format!("{NOTES}; {WORKTREE}"),
        );
        assert_has(&warning, THROWN_AWAY);
        for name in ["home/notes.md", "home/w"] {
            assert_has(&warning, &format!("\n  {}\n", place.path(name).display()));
        }
        assert_has(
            said(place, "home/shop", &["--stage", "a"], NOTES),
            THROWN_AWAY,
        );

        // Further up than the parent, which is read-only.
        let line = "echo work >../../notes.md";
        assert_has(said(place, "home/src/a/b", &[], line), "home/src/notes.md");
    });
}

#[test]
fn work_in_the_private_tmp_is_named_and_temporary_files_are_not() {
    with_full_isolation(|place| {
        // The scratch folder itself lies in /tmp, and must not hold the home.
        let run = |line: &str| {
            let mut command = place.command(&["exec", "--", "sh", "-ec", line]);
            let output = command
                .current_dir(place.path(""))
                .env("HOME", "/nonexistent")
                .output()
                .unwrap();
            assert!(output.status.success(), "{}", stderr(&output));
            stderr(&output)
        };

        let temporary = "cd /tmp; date >$(mktemp); date >$(mktemp buildXXXXXX); mktemp -d pipXXXX; \
            for a in node-compile-cache npm-4711-a hsperfdata_me; do mkdir $a; date >$a/a; done; \
            date >test.log; touch empty; mkdir bare";
        assert_eq!(run(temporary), "");

        let warning = run(&format!(
            "{NOTES}; {WORKTREE}; git worktree add -q ../fix-1234"
        ));
        for name in ["notes.md", "w", "fix-1234"] {
            assert_has(&warning, &format!("\n  /tmp/{name}\n"));
        }
    });
}

#[test]
fn a_kept_home_is_named_as_the_place_of_the_work_by_the_run_that_wrote_it() {
    with_full_isolation(|place| {
        let flags = ["--keep-home"];
        let warning = said(place, "home/shop", &flags, NOTES);
        let (_, rest) = warning.split_once("only in the kept home, ").unwrap();
        let (folder, _) = rest.split_once(":\n").unwrap();
        assert_eq!(place.read(&format!("{folder}/notes.md")), "work\n");

        place.outside(&format!("touch -d yesterday {folder}/notes.md"));
        assert_eq!(said(place, "home/shop", &flags, "cat ../notes.md"), "");
    });
}

#[test]
fn the_warning_is_bounded_and_inert() {
    with_full_isolation(|place| {
        let line = r#"for n in $(seq 30); do date >"../$(printf 'a\033[2J\nb%0200d' $n)"; done"#;
        let warning = said(place, "home/shop", &[], line);

        assert_eq!(warning.lines().count(), 8, "{warning}");
        assert_has(&warning, r"a\u{1b}[2J\nb000");
        assert_has(&warning, "and 25 more");
        assert!(warning.len() < 800, "{warning}");
    });
}

#[test]
fn landlock_refuses_it_and_without_isolation_it_is_really_written() {
    let place = Place::new();
    if machine_has("Landlock", works(Isolation::Landlock)) {
        let flags = ["--isolation", "landlock"];
        assert_fails(&place, "home/shop", &flags, NOTES, "Permission denied");
    }

    let warnings = said(&place, "home/shop", &["--isolation", "none"], NOTES);
    assert!(!warnings.contains(THROWN_AWAY), "{warnings}");
    assert_eq!(place.read("home/notes.md"), "work\n");
}
