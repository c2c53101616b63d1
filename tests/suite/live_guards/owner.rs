//! What the owner, or another run, does to the workspace lifts no guard for a later call.

use super::run::*;
use crate::common::*;
use agent_socket::{Call, Host, Sandbox, Tool, ToolError};
use serde_json::Value;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

/// Repeats `disturb` on another thread for as long as `work` takes.
fn while_repeating<T>(disturb: impl Fn() + Sync, work: impl FnOnce() -> T) -> T {
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                disturb();
            }
        });
        let _stop = StopOnDrop(&is_over);
        work()
    })
}

#[test]
fn a_file_in_a_folder_that_a_command_has_closed_is_hidden_all_the_same() {
    in_each_users_process(|| {
        let place = Place::new();
        // Deeper than the search for repositories goes, which refuses a closed folder by itself.
        let deep = "a/b/c/d/e";
        let key = place.write(&format!("ws/{deep}/conf/key"), "secret");
        place.write(&format!("ws/{deep}/conf/open"), "open");
        let start = || Run::start(sandbox(&place.workspace()).hide(&key));
        start().sh(&format!("chmod 000 {deep}/conf"));

        let run = start();
        let open_and_read = format!("cd {deep}; chmod 755 conf; cat conf/key");
        assert_has(run.fails(&open_and_read), DENIED);

        save(&key, "secret");
        place.outside(&format!("chmod 000 {deep}/conf"));
        assert_has(run.fails(&open_and_read), DENIED);
        assert_eq!(run.sh(&format!("cat {deep}/conf/open")), "open");
    });
}

#[test]
fn a_file_that_is_saved_during_the_start_is_hidden_or_the_start_is_refused() {
    in_each_users_process(|| {
        let place = Place::new();
        let env = place.write("ws/.env", "secret");
        let save_and_pause = || {
            save(&env, "secret");
            thread::sleep(Duration::from_micros(500));
        };

        let mut started = 0;
        for _ in 0..20 {
            let start = || sandbox(&place.workspace()).hide(".env").start();
            match while_repeating(save_and_pause, start) {
                Ok(sandbox) => {
                    let host = Host::builder().sandbox(sandbox).build().unwrap();
                    assert_has(host.execute("cat .env", LONG).unwrap().stderr(), DENIED);
                    started += 1;
                }
                Err(error) => assert_has(error.to_string(), "ws/.env"),
            }
        }
        assert!(started > 0);
    });
}

#[test]
fn saving_a_hidden_file_continually_gives_results_or_denials_and_breaks_nothing() {
    in_each_users_process(|| {
        let place = Place::new();
        let env = place.write("ws/.env", "secret");
        let run = Run::start(sandbox(&place.workspace()).hide(".env"));

        while_repeating(
            || save(&env, "secret"),
            || {
                for _ in 0..30 {
                    let result = run.execute("true");
                    if result["exitCode"] != 0 {
                        assert_has(result["stderr"].as_str().unwrap(), "ws/.env");
                    }
                }
            },
        );

        assert_has(run.fails("cat .env"), DENIED);
        run.sh("true");
    });
}

#[test]
fn a_path_that_cannot_be_checked_denies_each_call_until_it_can() {
    in_each_users_process(|| {
        let place = Place::new();
        place.write("ws/conf/key", "secret");
        place.write("ws/open", "open");
        let tool = Tool::new("owner", "seven", |_: Value, _: &Call| Ok::<_, ToolError>(7));
        let hiding = sandbox(&place.workspace()).hide("conf/key");
        let run = Run::with_host(hiding.clone(), Host::builder().tool(tool));

        place.outside("mv conf ../kept; ln -s conf conf");
        let cause = "ws/conf/key: too many levels of links";
        assert_has(run.fails("touch ran"), cause);
        assert!(!place.path("ws/ran").exists());
        assert!(!run.can_read("open"));
        let refusal = run.tool("owner.seven");
        assert_eq!(refusal["error"]["code"], "denied");
        assert_has(refusal.to_string(), cause);
        assert_has(hiding.start().unwrap_err().to_string(), cause);

        place.outside("rm conf; mv ../kept conf");
        assert!(run.can_read("open"));
        assert_eq!(run.tool("owner.seven")["output"], 7);
        assert_has(run.fails("cat conf/key"), DENIED);
    });
}

#[test]
fn overlapping_runs_never_leave_a_placeholder_writable() {
    in_each_users_process(|| {
        let place = Place::new();
        place.outside("git init -q .; git config core.hooksPath tools/git/hooks");
        let start = || Run::start(sandbox(&place.workspace()));
        let plant = "echo x >.git/commondir || (mkdir -p tools/git/hooks; echo >tools/git/hooks/x)";

        while_repeating(
            || drop(start()),
            || {
                for _ in 0..25 {
                    assert_eq!(start().fails(plant).matches(READ_ONLY).count(), 2);
                }
            },
        );

        drop(start());
        assert!(!place.path("ws/.git/commondir").exists());
        assert!(!place.path("ws/tools").exists());
        place.outside(plant);
    });
}

#[test]
fn a_placeholder_that_the_owner_removes_is_made_again_but_not_a_removed_repository() {
    in_each_users_process(|| {
        let place = Place::new();
        place.outside("git init -q .");
        let run = Run::start(sandbox(&place.workspace()));

        place.outside("rm -r .git/commondir .git/hooks");
        assert_has(run.fails("echo x >.git/commondir"), READ_ONLY);
        assert_has(
            run.fails("mkdir -p .git/hooks; echo >.git/hooks/x"),
            READ_ONLY,
        );

        place.outside("rm -rf .git");
        assert_eq!(run.sh("ls -A"), "");

        place.outside("git init -q .");
        assert_has(run.fails("echo x >.git/commondir"), READ_ONLY);
        assert_has(run.fails("mv .git moved"), BUSY);

        place.outside("mv ../ws ../moved");
        drop(run);
        assert!(place.path("moved/.git/config").exists());
        assert!(!place.path("moved/.git/commondir").exists());
    });
}

#[test]
fn no_placeholder_brings_back_a_clone_or_a_bare_repository_that_the_owner_removed() {
    in_each_users_process(|| {
        let place = Place::new();
        let make = "git init -q a/cl; git -C a/cl config core.hooksPath .githooks";
        place.outside(&format!("{make}; git init -q --bare b.git"));
        let run = Run::start(sandbox(&place.workspace()));

        place.outside("rm -rf a b.git");
        assert_eq!(run.sh("ls -A"), "");

        place.outside(make);
        assert_has(run.fails("touch a/cl/.githooks/x"), READ_ONLY);
    });
}

#[test]
fn a_folder_that_the_owner_replaces_is_pinned_and_a_read_path_frozen_again() {
    in_each_users_process(|| {
        let place = Place::new();
        let make = "mkdir -p conf/deep vendor; echo secret >conf/deep/key";
        place.outside(make);
        let guarded = sandbox(&place.workspace()).hide("conf/deep/key");
        let run = Run::start(guarded.read(place.path("ws/vendor")));

        // A file system such as ext4 gives the new folders the numbers of the old ones if it can.
        for _ in 0..3 {
            place.outside(&format!("rm -r conf vendor; {make}"));
            assert_has(run.fails("mv conf moved"), BUSY);
            assert_has(run.fails("mv conf/deep conf/moved"), BUSY);
            assert_has(run.fails("touch vendor/new"), READ_ONLY);
        }

        // The pins of the old folders do not pile up.
        let count_mounts = "wc -l </proc/self/mountinfo";
        let before = run.sh(count_mounts);
        place.outside(&format!("rm -r conf vendor; {make}"));
        assert_eq!(run.sh(count_mounts), before);

        Run::start(sandbox(&place.workspace())).sh("mv conf moved; touch vendor/new");
    });
}

#[test]
fn a_file_stays_hidden_when_the_owner_renames_the_workspace() {
    in_each_users_process(|| {
        let place = Place::new();
        place.write("ws/.env", "secret");
        let run = Run::start(sandbox(&place.workspace()).hide(".env"));

        fs::rename(place.workspace(), place.path("moved")).unwrap();
        save(&place.path("moved/.env"), "secret");
        save(&place.path("moved/open"), "open");
        assert_has(run.fails("cat .env"), DENIED);
        assert_eq!(run.sh("cat open"), "open");
    });
}

#[test]
fn calls_are_denied_while_the_workspace_has_another_name_within_the_view() {
    in_each_users_process(|| {
        let place = Place::new();
        place.write("shown/ws/.env", "secret");
        let hiding = sandbox(&place.path("shown/ws")).hide(".env");
        let run = Run::start(hiding.read(place.path("shown")));

        place.outside("cd ../shown; mv ws moved; mkdir ws; echo new >draft; mv draft moved/.env");
        assert_has(
            run.fails("cat ../moved/.env"),
            "shown/ws: it has been moved",
        );

        place.outside("cd ../shown; rmdir ws; mv moved ws");
        assert_has(run.fails("cat .env"), DENIED);
        run.sh("touch made");
    });
}

#[test]
fn the_guards_are_renewed_before_a_tool_runs() {
    in_each_users_process(|| {
        let place = Place::new();
        let env = place.write("ws/.env", "secret");
        let tool = Tool::new("owner", "seven", |_: Value, _: &Call| Ok::<_, ToolError>(7));
        let hiding = sandbox(&place.workspace()).hide(".env");
        let run = Run::with_host(hiding, Host::builder().tool(tool));
        run.sh("(until [ -e go ]; do sleep 0.01; done; cat .env >said 2>&1; mv said done) &");

        save(&env, "secret");
        run.tool("owner.seven");
        place.write("ws/go", "");
        until("it has tried", || place.path("ws/done").exists());
        assert_has(place.read("ws/done"), DENIED);
    });
}

#[test]
fn a_sandbox_without_a_host_renews_its_guards_too() {
    in_each_users_process(|| {
        let place = Place::new();
        let env = place.write("ws/.env", "secret");
        let open = place.write("ws/open", "open");
        let hostless = sandbox(&place.workspace()).hide(".env").start().unwrap();
        save(&env, "secret");

        // Only a host makes a `Call`, and this one knows nothing of that sandbox.
        let read = Tool::new("owner", "read", move |_: Value, call: &Call| {
            let can_read = |path| hostless.read_file(path, 100, call).is_ok();
            Ok::<_, ToolError>([can_read(&env), can_read(&open)])
        });
        let server = place.embed_only(Host::builder().tool(read));
        let result = server
            .tool("owner.read", Value::Object(Default::default()))
            .unwrap();
        assert_eq!(result["output"].to_string(), "[false,true]");
    });
}

#[test]
fn any_name_can_be_hidden_and_commands_git_passes_over_just_that_name() {
    in_each_users_process(|| {
        let place = Place::new();
        place.outside("git init -q .; touch a");
        let mut hiding = sandbox(&place.workspace());
        for name in [&b"[a]"[..], b"b\\ ", b"\xff/\xfe", b"c\nd"] {
            let path = place.workspace().join(OsStr::from_bytes(name));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, "secret").unwrap();
            hiding = hiding.hide(path);
        }

        let run = Run::start(hiding);
        assert_eq!(run.sh("git add -A; git ls-files"), "a\n");
        assert_has(run.fails(r"cat $(printf '\377/\376')"), DENIED);
        assert_has(run.fails(r"mv $(printf '\377') moved"), BUSY);
        assert_eq!(place.outside(r"cat $(printf '\377/\376')"), "secret");
    });
}

#[test]
fn commands_git_passes_over_a_hidden_path_that_the_owner_makes_during_the_run() {
    in_each_users_process(|| {
        let place = Place::new();
        place.outside("git init -q .");
        let run = Run::start(sandbox(&place.workspace()).hide(".env").hide("conf/key"));

        place.outside("mkdir conf; echo secret | tee .env conf/key conf/open");
        assert_eq!(run.sh("git add -A; git ls-files"), "conf/open\n");
    });
}
