//! Git in a stage: what works inside, what a fetch brings back, and what never arrives.

use super::support::as_each_user;
use crate::common::*;
use serde_json::{Value, json};
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

const STAGE: &str = "s";
const FIRST_COMMIT: &str = "echo one >a; git add -A; git commit -qm first";
const COMMIT: &str = "echo two >b; git add b; git commit -qm second; git rev-parse HEAD";

/// Gives the owner a name, and runs a line that sets the workspace up.
fn set_up(place: &Place, line: &str) {
    let config = "[user]\nname = A\nemail = a@example.com\n[init]\ndefaultBranch = main\n\
                  [protocol \"file\"]\nallow = always\n";
    place.write("home/.gitconfig", config);
    place.outside(line);
}

fn repository(place: &Place) {
    set_up(place, &format!("git init -q; {FIRST_COMMIT}"));
}

/// The names, modes and contents below these folders.
fn snapshot(place: &Place, folders: &str) -> String {
    place.outside(&format!(
        "find {folders} -printf '%p %m %l\\n' -type f -exec cksum {{}} + | sort"
    ))
}

#[track_caller]
fn stage(place: &Place, verb: &str, flags: &[&str]) -> String {
    stdout_of(place.command(&["stage", verb, STAGE]).args(flags))
}

fn changes(place: &Place) -> Value {
    serde_json::from_str(&stage(place, "changes", &["--json"])).unwrap()
}

/// The listed paths that are withheld for this reason, or for none.
fn listed(place: &Place, withheld: Option<&str>) -> Vec<String> {
    let changes = changes(place);
    let all = changes["changes"].as_array().unwrap().iter();
    all.filter(|change| change["withheld"].as_str() == withheld)
        .map(|change| change["path"].as_str().unwrap().into())
        .collect()
}

/// Fetches, checks the repository, and returns the line with the id that has arrived.
#[track_caller]
fn fetch(place: &Place) -> String {
    stage(place, "fetch", &[]);
    place.outside("git fsck --strict >&2; git rev-parse refs/stages/s")
}

#[track_caller]
fn refused_fetch(place: &Place) -> String {
    let references = "git for-each-ref 2>&1 || true";
    let before = place.outside(references);
    let output = place.run(&["stage", "fetch", STAGE]);

    assert_eq!(output.status.code(), Some(1), "{}", stderr(&output));
    assert_eq!(place.outside(references), before);
    stderr(&output)
}

/// Uses git in each common way, and checks that only a fetch changes the owner's `folders`.
#[track_caller]
fn assert_git_works_and_only_fetch_returns(place: &Place, folders: &str) {
    let before = snapshot(place, folders);
    let owners_head = place.outside("git rev-parse HEAD");

    place.staged(
        STAGE,
        r#"test -z "$(git status --porcelain)"
        git config agent.note kept
        hooks=$(git rev-parse --git-path hooks); mkdir -p "$hooks"
        printf '#!/bin/sh\necho hooked >>"$1"\n' >"$hooks/commit-msg"; chmod +x "$hooks/commit-msg"
        git switch -qc work; git branch -m renamed
        echo edit >>a; git stash -q"#,
    );
    let commit = place.staged(STAGE, COMMIT);
    let inside = "git config agent.note; git log -1 --format=%B | grep -c hooked
        git stash list | wc -l; git branch --show-current; git gc -q; git fsck >&2";
    assert_eq!(place.staged(STAGE, inside), "kept\n1\n1\nrenamed\n");

    assert_eq!(snapshot(place, folders), before);
    assert_eq!(changes(place)["commit"], commit.trim());
    assert_eq!(listed(place, None), ["b"]);

    assert_eq!(fetch(place), commit);
    assert_eq!(place.outside("git rev-parse HEAD"), owners_head);
    place.outside(
        r#"test -z "$(git config agent.note)$(git stash list)$(git branch --list renamed)"
        test ! -e "$(git rev-parse --git-path hooks)/commit-msg"
        git merge -q refs/stages/s; test -f b"#,
    );
    assert_eq!(changes(place)["changes"], json!([]));
}

#[test]
fn commits_config_and_hooks_work_inside_and_only_fetch_brings_anything_back() {
    as_each_user(|place| {
        repository(place);
        assert_git_works_and_only_fetch_returns(place, ".");
    });
}

#[test]
fn git_works_in_a_linked_worktree() {
    as_each_user(|place| {
        let main = format!("git init -q ../main; cd ../main; {FIRST_COMMIT}");
        set_up(place, &format!("{main}; git worktree add -q ../ws"));
        assert_git_works_and_only_fetch_returns(place, ". ../main");
    });
}

#[test]
fn git_works_in_a_workspace_that_is_a_submodule() {
    as_each_user(|place| {
        let library = format!("git init -q ../library; cd ../library; {FIRST_COMMIT}");
        let top = "git init -q ../top; cd ../top; git submodule -q add ../library sub";
        let moved = "mv sub/a ../ws; git config -f .git/modules/sub/config core.worktree \
                     ../../../../ws; echo 'gitdir: ../top/.git/modules/sub' >../ws/.git";
        set_up(place, &format!("{library}; {top}; {moved}"));
        assert_git_works_and_only_fetch_returns(place, ". ../top");
    });
}

#[test]
fn git_works_with_sha_256_and_with_reftable() {
    for format in ["--object-format=sha256", "--ref-format=reftable"] {
        as_each_user(|place| {
            // The system's own git may be older than the one that the tests were given.
            let git = program("git").unwrap();
            let path = format!("{}:/usr/bin:/bin", git.parent().unwrap().display());
            place.env.push(("PATH", path));

            let init = place.bare_command("git").args(["init", format]).output();
            if machine_has(&format!("git {format}"), init.unwrap().status.success()) {
                set_up(place, FIRST_COMMIT);
                assert_git_works_and_only_fetch_returns(place, ".");
            }
        });
    }
}

#[test]
fn a_git_folder_that_is_named_in_write_is_copied_too() {
    as_each_user(|place| {
        let init = "git init -q --separate-git-dir ../apart";
        set_up(place, &format!("{init}; {FIRST_COMMIT}"));
        let before = snapshot(place, "../apart");

        let commit = stdout_of(&mut place.staged_command(STAGE, &["--write", "../apart"], COMMIT));
        assert_eq!(snapshot(place, "../apart"), before);
        assert_eq!(fetch(place), commit);

        let flags = ["--write", "../apart", "--write", "../apart/hooks"];
        let refused = place.staged_command(STAGE, &flags, "true").output();
        assert_has(stderr(&refused.unwrap()), "which lies in the git folder");
    });
}

#[test]
fn a_first_commit_is_fetched_and_later_ones_follow() {
    as_each_user(|place| {
        set_up(place, "git init -q");
        place.staged(STAGE, "true");
        assert_has(refused_fetch(place), "no commits to fetch");

        let first = place.staged(STAGE, COMMIT);
        assert_eq!(fetch(place), first);
        let amended = place.staged(STAGE, "git commit -q --amend -m new; git rev-parse HEAD");
        assert_eq!(fetch(place), amended);
    });
}

#[test]
fn a_head_that_has_gone_back_to_its_start_has_not_moved() {
    as_each_user(|place| {
        repository(place);
        place.staged(STAGE, COMMIT);
        place.staged(STAGE, "git reset -q HEAD~");

        assert_eq!(changes(place)["commit"], Value::Null);
        assert_has(refused_fetch(place), "no commits to fetch");
    });
}

#[test]
fn submodules_work_inside_whatever_their_names() {
    as_each_user(|place| {
        let library = format!("(git init -q ../library; cd ../library; {FIRST_COMMIT})");
        let add = "git submodule -q add --name objects/lfs ../library sub";
        set_up(
            place,
            &format!("{library}; git init -q; {add}; {FIRST_COMMIT}"),
        );
        let before = snapshot(place, ".");

        let line = format!(
            "git submodule -q update --init; (cd sub; git fsck; {COMMIT}) >&2
            git commit -qam bump; git -C sub log --format=%s"
        );
        assert_eq!(place.staged(STAGE, &line), "second\nfirst\n");
        assert_eq!(snapshot(place, "."), before);
        assert_eq!(listed(place, None), ["sub/b"]);
    });
}

#[test]
fn the_copy_has_no_objects_or_locks_and_follows_no_link() {
    as_each_user(|place| {
        repository(place);
        place.write("private/key", "secret");
        place.outside("touch .git/index.lock; mkfifo .git/pipe; ln -s ../../private .git/modules");
        place.outside("ln -s ../../private/key .git/key; touch -d 2001-01-01 .git/index");

        let line = "test ! -e .git/key; test -L .git/key; test ! -e .git/modules/key
            find .git/objects .git/*.lock .git/pipe ! -type d 2>/dev/null || true
            date -r .git/index +%Y";
        let found = place.staged(STAGE, line);
        assert_eq!(found, ".git/objects/info/alternates\n2001\n");

        let line = r#"store=$(cat .git/objects/info/alternates); test -d "$store/pack"
            touch "$store/new" 2>&1 || true"#;
        assert_has(place.staged(STAGE, line), "Read-only file system");
    });
}

#[test]
fn a_hidden_git_folder_lends_no_objects() {
    as_each_user(|place| {
        repository(place);
        let line = "ls /.agent-socket-git/objects >/dev/null 2>&1 && echo seen || echo unseen";
        assert_eq!(place.staged(STAGE, line), "seen\n");

        let mut hiding = place.staged_command(STAGE, &["--hide", ".git"], line);
        assert_eq!(stdout_of(&mut hiding), "unseen\n");
    });
}

#[test]
fn borrowed_objects_need_their_lender_as_they_do_unstaged() {
    as_each_user(|place| {
        let lender = format!("(git init -q ../lender; cd ../lender; {FIRST_COMMIT})");
        set_up(
            place,
            &format!("{lender}; git clone -q --shared ../lender ."),
        );

        let blind = place
            .staged_command(STAGE, &[], "git log")
            .output()
            .unwrap();
        assert!(!blind.status.success());
        assert_has(stderr(&blind), "it borrows objects from");

        let flags = ["--read", "../lender/.git/objects"];
        let commit = stdout_of(&mut place.staged_command(STAGE, &flags, COMMIT));
        assert_eq!(fetch(place), commit);
    });
}

#[test]
fn lfs_objects_are_lent_where_git_lfs_looks_for_them() {
    as_each_user(|place| {
        repository(place);
        place.write("ws/.git/lfs/objects/ab/cd/abcd", "large");

        let line = r#"ls .git/lfs; cat "$(cat .git/objects/info/alternates)"/../lfs/objects/*/*/*"#;
        assert_eq!(place.staged(STAGE, line), "large");
    });
}

#[test]
fn a_repository_made_by_the_agent_never_arrives() {
    as_each_user(|place| {
        set_up(place, "true");
        let line = format!(
            "git init -q; {FIRST_COMMIT}; git clone -q . vendor; git init -q --bare bare
            mkdir file; echo 'gitdir: ../bare' >file/.GIT"
        );
        place.staged(STAGE, &line);

        let withheld = [".git", "bare/HEAD", "file/.GIT", "vendor/.git"];
        assert_eq!(listed(place, Some("git")), withheld);
        assert_has(refused_fetch(place), "no commits to fetch");

        stage(place, "apply", &["--ignored", "--force"]);
        assert_eq!(place.read("ws/vendor/a"), "one\n");
        for folder in [".", "bare", "file", "vendor"] {
            let asked = place.outside(&format!("git -C {folder} rev-parse 2>&1 || true"));
            assert_has(asked, "not a git repository");
        }
    });
}

#[test]
fn a_workspace_below_a_repositorys_top_has_its_ignores_and_no_git_inside() {
    as_each_user(|place| {
        let tracked = "touch kept.o; git add -f kept.o";
        set_up(
            place,
            &format!("git init -q ..; echo '*.o' >../.gitignore; {tracked}"),
        );

        let line = "echo x | tee new.o kept.o >c; git status 2>&1 || true";
        assert_has(place.staged(STAGE, line), "not a git repository");
        assert_eq!(listed(place, None), ["c", "kept.o"]);
        assert_has(refused_fetch(place), "no commits to fetch");
    });
}

#[test]
fn hooks_and_configs_in_the_workspace_are_withheld() {
    as_each_user(|place| {
        repository(place);
        place.outside(
            "git config core.hooksPath tools/hooks; git config include.path ../shared.config
            git config filter.f.clean ./tools/clean; mkdir tools; touch tools/clean",
        );
        place.staged(
            STAGE,
            "git config core.hooksPath elsewhere; mkdir tools/hooks
            echo x | tee tools/hooks/pre-commit tools/clean tools/other >shared.config",
        );

        let withheld = ["shared.config", "tools/clean", "tools/hooks"];
        assert_eq!(listed(place, Some("git")), withheld);
        stage(place, "apply", &["--ignored", "--force"]);
        let found = place.outside("find * -type f -size +0 | sort");
        assert_eq!(found, "a\ntools/other\n");
    });
}

#[test]
fn hooks_and_configs_of_the_owners_other_repositories_are_withheld_at_any_depth() {
    as_each_user(|place| {
        set_up(
            place,
            "git init -q --bare mirror; git init -q a/b/clone; mkdir half plain
            git -C a/b/clone config core.hooksPath tools; cp mirror/HEAD half",
        );
        place.staged(
            STAGE,
            "mkdir a/b/clone/tools; touch a/b/clone/tools/pre-commit a/b/clone/source
            echo '# agent' | tee -a mirror/config mirror/hooks/update half/commondir plain/config",
        );

        let withheld = [
            "a/b/clone/tools",
            "half/commondir",
            "mirror/config",
            "mirror/hooks/update",
        ];
        assert_eq!(listed(place, Some("git")), withheld);
        assert_eq!(listed(place, None), ["a/b/clone/source", "plain/config"]);
    });
}

#[test]
fn links_on_the_way_to_hooks_and_where_they_lead_are_withheld() {
    as_each_user(|place| {
        repository(place);
        place.outside(
            "mkdir -p real/hooks detour; ln -s second first; ln -s detour/../real second
            git config core.hooksPath first/hooks; git config include.path ../new/config",
        );
        place.staged(
            STAGE,
            "touch real/hooks/pre-commit real/other; ln -s real new
            rm first second; ln -s real first; mkdir -p second/hooks
            rmdir detour; ln -s real/hooks detour",
        );

        let withheld = ["detour", "first", "new", "real/hooks/pre-commit", "second"];
        assert_eq!(listed(place, Some("git")), withheld);
        assert_eq!(listed(place, None), ["real/other"]);
    });
}

#[test]
fn build_output_is_counted_and_not_applied() {
    as_each_user(|place| {
        place.write("home/.config/git/ignore", "*.swp\n");
        place.write("ws/.gitignore", "/target/\n*.o\n!wanted.o\n");
        repository(place);

        // The stage's own rules have no say.
        let line = "mkdir -p target/debug; touch target/debug/x a.o wanted.o a.swp source
            echo source >.gitignore; echo wanted.o >.git/info/exclude";
        place.staged(STAGE, line);
        assert_eq!(listed(place, None), [".gitignore", "source", "wanted.o"]);
        assert_eq!(changes(place)["ignored"], 5);

        stage(place, "apply", &[]);
        assert_eq!(place.outside("ls"), "a\nsource\nwanted.o\n");
    });
}

#[test]
fn odd_names_links_submodules_and_tracked_files_are_judged_rightly() {
    as_each_user(|place| {
        place.write("ws/.gitignore", "*.o\nout/\nbuild/\n");
        let tracked = "touch kept.o; git add -f kept.o";
        let library = format!("(git init -q ../library; cd ../library; {tracked}; {FIRST_COMMIT})");
        let rest = "git submodule -q add ../library sub; mkdir real out; ln -s real link
            mkdir -p build/out; touch ':(top)kept.o'; git --literal-pathspecs add -f ':(top)kept.o'";
        set_up(
            place,
            &format!("{library}; git init -q; {tracked}; {rest}; {FIRST_COMMIT}"),
        );

        place.staged(
            STAGE,
            "rm link; mkdir link; rmdir out build/out
            echo x | tee kept.o ':(top)kept.o' ':!x' ':x.o' '*' 'new\nline.o' link/x out build/out \
                sub/kept.o sub/new.o sub/new",
        );
        let shown = [
            "*",
            ":!x",
            ":(top)kept.o",
            "kept.o",
            "link",
            "link/x",
            "out",
            "sub/kept.o",
            "sub/new",
        ];
        assert_eq!(listed(place, None), shown);
        assert_eq!(changes(place)["ignored"], 4);
    });
}

#[test]
fn the_owners_git_runs_nothing_and_writes_nothing_for_a_listing() {
    as_each_user(|place| {
        place.write("ws/.gitignore", "*.o\n");
        repository(place);
        place.staged(STAGE, &format!("touch x.o; {COMMIT}"));

        let note = format!("touch {}", place.path("ran").display());
        place.script("ws/.git/hooks/reference-transaction", &note);
        place.outside("git config core.fsmonitor .git/hooks/reference-transaction; touch a");

        let before = snapshot(place, ".");
        assert_eq!(changes(place)["ignored"], 1);
        assert_eq!(snapshot(place, "."), before);
        stage(place, "fetch", &[]);
        assert!(!place.path("ran").exists());

        place.outside("git ls-files");
        assert!(place.path("ran").exists());
    });
}

#[test]
fn a_git_that_the_stages_commands_could_have_written_is_never_run() {
    as_each_user(|place| {
        place.write("ws/.gitignore", "*.o\n");
        repository(place);
        place.outside("mkdir ../bin");
        let bin = place.path("bin").display().to_string();
        place.env.push(("PATH", format!("{bin}:/usr/bin:/bin")));

        // Inside, the note cannot reach this folder.
        let ran = place.path("ran");
        let body = format!(
            "touch {} 2>/dev/null; exec /usr/bin/git \"$@\"",
            ran.display()
        );
        place.script("ws/planted", &body);
        let line = format!("cp planted {bin}/git; touch x.o; {COMMIT}");
        stdout_of(&mut place.staged_command(STAGE, &["--write", &bin], &line));

        assert_eq!(changes(place)["ignored"], 1);
        stage(place, "fetch", &[]);
        assert!(!ran.exists());

        place.staged("other", "touch x.o");
        assert!(ran.exists());
    });
}

#[test]
fn a_git_that_fails_is_an_error_and_not_an_empty_answer() {
    as_each_user(|place| {
        place.write("ws/.gitignore", "*.o\n");
        repository(place);
        place.staged(STAGE, "touch x.o");
        place.write("ws/.git/index", "damaged");

        let output = place.run(&["stage", "apply", STAGE]);
        assert_eq!(output.status.code(), Some(1));
        assert_has(
            stderr(&output),
            "cannot learn what the workspace's git ignores",
        );
        assert_has(stderr(&output), "index file");
        assert!(!place.path("ws/x.o").exists());
    });
}

#[test]
fn a_damaged_or_incomplete_pack_is_refused() {
    as_each_user(|place| {
        repository(place);
        place.staged(STAGE, COMMIT);
        let pack = place.stage_folder(STAGE).join("commits.pack");
        let older = fs::read(&pack).unwrap();

        let line = "touch c; git add c; git commit -qm third; git rev-parse HEAD";
        let commit = place.staged(STAGE, line);
        let whole = fs::read(&pack).unwrap();
        let line = "git rev-parse HEAD | git pack-objects -q --stdout";
        let lone_commit = place.staged_command(STAGE, &[], line).output().unwrap();

        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        for (bytes, cause) in [
            (&whole[..whole.len() - 30], "the pack is refused"),
            (&flipped, "the pack is refused"),
            (&lone_commit.stdout, "the pack is refused"),
            (&older, "the pack is incomplete"),
        ] {
            fs::write(&pack, bytes).unwrap();
            assert_has(refused_fetch(place), cause);
        }

        fs::remove_file(&pack).unwrap();
        place.staged(STAGE, "true");
        assert_eq!(fetch(place), commit);
    });
}

#[test]
fn a_commit_that_holds_a_git_folder_is_refused() {
    as_each_user(|place| {
        repository(place);
        let line = r#"tree=$(printf '040000 tree %s\t.git\n' $(git rev-parse HEAD:) | git mktree)
            git update-ref HEAD $(git commit-tree -m planted -p HEAD $tree)"#;
        place.staged(STAGE, line);
        assert_has(refused_fetch(place), "hasDotgit");
    });
}

#[test]
fn commits_that_could_not_be_packed_are_not_taken_for_earlier_ones() {
    as_each_user(|place| {
        repository(place);
        place.staged(STAGE, COMMIT);
        let line =
            "git commit -q --allow-empty -m third; git rev-parse HEAD; mv .git/HEAD .git/was";
        let commit = place.staged(STAGE, line);
        assert_has(refused_fetch(place), "cannot read its HEAD");

        place.staged(STAGE, "mv .git/was .git/HEAD");
        assert_eq!(fetch(place), commit);
    });
}

/// Signals a run once it has committed, and returns the line with the commit's id.
fn commit_until_signal(place: &Place, signal: &str) -> String {
    let line = format!("{COMMIT}; exec sleep 600");
    let mut command = place.staged_command(STAGE, &["--quiet", "--journal", "../journal"], &line);
    let mut run = command.stdout(Stdio::piped()).spawn().unwrap();

    let mut commit = String::new();
    let mut output = BufReader::new(run.stdout.take().unwrap());
    output.read_line(&mut commit).unwrap();

    kill(run.id(), signal);
    run.wait().unwrap();
    commit
}

#[test]
fn a_killed_runs_commits_come_back_after_the_next_run() {
    as_each_user(|place| {
        repository(place);
        let commit = commit_until_signal(place, "KILL");
        until("the stage is free", || changes(place)["state"] == "idle");

        let refusal = refused_fetch(place);
        assert_has(&refusal, "it was killed");
        assert_has(&refusal, "exec --stage");

        place.staged(STAGE, "true");
        assert_eq!(fetch(place), commit);
    });
}

#[test]
fn a_run_that_is_stopped_packs_its_commits_without_a_call_in_the_journal() {
    as_each_user(|place| {
        repository(place);
        let commit = commit_until_signal(place, "TERM");

        assert_eq!(fetch(place), commit);
        assert_has(place.read("journal"), "git commit");
        assert!(!place.read("journal").contains("pack-objects"));
    });
}

/// From then on git waits for ever to read its config.
const HANG_GIT: &str = "mkfifo .git/pipe; git config include.path pipe";

/// Runs a line and, once it has printed one, ends the run with `stop`. Returns the run's stderr.
fn stop_with_hanging_git(place: &Place, line: &str, stop: impl Fn(u32)) -> String {
    repository(place);
    let flags = ["--control", "../control"];
    let mut command = place.staged_command(STAGE, &flags, &format!("{HANG_GIT}; {line}"));
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut run = command.spawn().unwrap();
    let mut output = BufReader::new(run.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();

    stop(run.id());
    // This gives up long before an unhurried close does.
    until("the run has ended", || run.try_wait().unwrap().is_some());
    stderr(&run.wait_with_output().unwrap())
}

#[test]
fn a_git_that_hangs_does_not_hold_up_a_signal_and_the_run_says_that_it_has_not_packed() {
    as_each_user(|place| {
        let told = stop_with_hanging_git(place, "echo; sleep 600", |run| kill(run, "TERM"));
        assert_has(told, "did not pack its commits");
    });
}

#[test]
fn a_git_that_hangs_does_not_hold_up_an_abort() {
    as_each_user(|place| {
        let told = stop_with_hanging_git(place, "echo; sleep 600", |_| {
            stdout_of(&mut place.command(&["ctl", "--control", "../control", "abort"]));
        });
        assert_has(told, "did not pack its commits");
    });
}

#[test]
fn a_signal_ends_a_packing_that_has_begun() {
    as_each_user(|place| {
        // It can open the pipe only once the closing run's git reads it.
        let mark = mark();
        let line = format!("sh -c 'exec sleep {mark} >.git/pipe' >/dev/null 2>&1 & echo");
        let told = stop_with_hanging_git(place, &line, |run| {
            until("git reads its config", || sleeping(&mark) == 1);
            kill(run, "TERM");
        });
        assert_has(told, "did not pack its commits");
    });
}

#[test]
fn a_hidden_file_of_the_git_folder_is_not_copied() {
    as_each_user(|place| {
        repository(place);
        place.outside("echo secret >.git/a.pem; echo open >.git/a.txt");
        let search = "grep -rhsx -e secret -e open .git || true";
        let run = || stdout_of(&mut place.staged_command(STAGE, &["--hide", "**/*.pem"], search));
        assert_eq!(run(), "open\n");

        // No pattern leads to it any longer.
        place.outside("rm .git/a.pem");
        assert_eq!(run(), "open\n");
    });
}

#[test]
fn a_git_folder_that_was_hidden_is_copied_once_it_is_shown() {
    as_each_user(|place| {
        repository(place);
        stdout_of(&mut place.staged_command(STAGE, &["--hide", ".git"], "true"));
        assert!(!place.stage_folder(STAGE).join("git/config").exists());

        let commit = place.staged(STAGE, COMMIT);
        assert_eq!(fetch(place), commit);
    });
}

#[test]
fn a_fetch_moves_no_branch() {
    as_each_user(|place| {
        // The library runs as the tests' own user.
        if place.user.is_some() {
            return;
        }
        repository(place);
        let commit = place.staged(STAGE, COMMIT);
        let main = place.outside("git symbolic-ref refs/alias refs/heads/main; git rev-parse main");
        let stage = agent_socket::Stage::open(place.stage_folder(STAGE)).unwrap();

        for (reference, cause) in [
            ("refs/heads/main", "it is a branch"),
            ("refs//heads/new", "it is a branch"),
            ("HEAD", "below refs/"),
            ("--stdin", "below refs/"),
            ("refs/x/../heads/main", "does not allow that name"),
            ("refs/a\0", "does not allow that name"),
        ] {
            let error = stage.fetch(reference).unwrap_err();
            assert_eq!(error.kind(), agent_socket::ErrorKind::Invalid);
            assert_has(error, cause);
        }

        assert_eq!(stage.fetch("refs/alias").unwrap(), commit.trim());
        assert_eq!(
            place.outside("git rev-parse main refs/alias"),
            main + &commit
        );
    });
}
