//! Process trees, output and files, in every tier.

use crate::common::*;
use agent_socket::Isolation;
use serde_json::json;
use std::path::Path;
use std::thread;

const TIMED_OUT: i64 = -32001;

/// Runs the test with a fresh place for each tier. They run side by side, since most only wait.
fn for_every_tier(test: impl Fn(Place, Isolation) + Sync) {
    thread::scope(|scope| {
        for tier in available(&EVERY_TIER) {
            let test = &test;
            // A failure's message holds the thread's name.
            let named = thread::Builder::new().name(format!("isolation {tier:?}"));
            let run = move || test(Place::new(), tier);
            named.spawn_scoped(scope, run).unwrap();
        }
    });
}

/// The same, with a server that keeps a journal.
fn with_server_in_every_tier(test: impl Fn(&Place, Served) + Sync) {
    for_every_tier(|place, tier| {
        let server = place.serve(json!({"isolation": tier, "journal": "journal"}));
        test(&place, server);
    });
}

#[test]
fn a_timeout_kills_the_whole_tree_before_the_reply_and_spares_earlier_daemons() {
    with_server_in_every_tier(|_, server| {
        let daemon = mark();
        server.sh(&format!("setsid sleep {daemon} &"));
        until("the daemon sleeps", || sleeping(&daemon) == 1);

        // One ignores SIGTERM, one is an orphan with no session or variable of ours, one is plain.
        let doomed = mark();
        let command = format!(
            "(trap '' TERM; sleep {doomed}) &
             (setsid env -i sh -c 'sleep {doomed} &' &)
             echo step1
             sleep {doomed}"
        );
        let params = json!({"command": command, "cwd": "/", "timeout": 2.5});
        let call = server.start("sandbox/execute", params);
        until("all three sleep", || sleeping(&doomed) == 3);

        let error = &reply(&call)["error"];
        assert_eq!(sleeping(&doomed), 0);
        assert_eq!(sleeping(&daemon), 1);
        assert_eq!(error["code"], TIMED_OUT);
        assert_eq!(error["data"]["stdout"], "step1\n");
    });
}

#[test]
fn a_child_that_keeps_changing_its_pid_is_killed_too() {
    with_server_in_every_tier(|place, server| {
        // No listing can catch it. But every hop inherits a lock, which is free once all are dead.
        place.write("ws/hop", "echo >>hops; setsid sh hop &");
        place.write("ws/hops", "");
        let lock_state = || place.outside("flock --nonblock lock echo free || echo held");

        let call = server.start_command("exec 9>lock; flock 9; sh hop; sleep 600");
        until("it hops", || place.read("ws/hops").len() > 5);
        assert_eq!(lock_state(), "held\n");

        drop(call);
        until("the call has ended", || !place.records("end").is_empty());
        assert_eq!(lock_state(), "free\n");
    });
}

/// Races with whoever reads its output, who then finds nothing in a pipe that was ready. At the
/// end it adds a byte to the file `done`, and stays.
const TAKE_OUTPUT_BACK: &str = r#"
import os
back = os.open("/proc/self/fd/1", os.O_NONBLOCK)
for _ in range(50_000):
    os.write(1, b"x")
    try:
        os.read(back, 1)
    except BlockingIOError:
        pass
with open("done", "a") as file:
    file.write("x")
os.execlp("sleep", "sleep", "600")
"#;

#[test]
fn a_command_that_takes_its_own_output_back_wedges_nothing() {
    with_server_in_every_tier(|place, server| {
        place.write("ws/take.py", TAKE_OUTPUT_BACK);
        place.write("ws/done", "");

        // The supervisor reads a background job's output, and the host a running call's.
        server.sh(&format!("{} take.py &", python()));
        let call = server.start_command(&format!("{} take.py", python()));
        until("both have had their go", || place.read("ws/done") == "xx");

        drop(call);
        until("the call has ended", || place.records("end").len() == 2);
        assert_eq!(place.column("end", "outcome"), ["ok", "cancelled"]);
        assert_eq!(server.sh("echo fine"), "fine\n");
    });
}

#[test]
fn a_job_outlives_its_call_may_still_print_and_ends_with_the_server() {
    with_server_in_every_tier(|place, mut server| {
        // It prints more than a pipe holds, and only after its call has ended.
        let mark = mark();
        server.sh(&format!(
            "(
                 until [ -e go ]; do sleep 0.02; done
                 head -c 300000 /dev/zero && echo printed >outcome
                 sleep {mark}
             ) &"
        ));
        place.write("ws/go", "");
        until("it sleeps", || sleeping(&mark) == 1);
        assert_eq!(server.sh("cat outcome"), "printed\n");

        assert_eq!(server.stop(), Some(0));
        assert_eq!(sleeping(&mark), 0);
    });
}

#[test]
fn nothing_survives_sigkill_of_the_host() {
    for_every_tier(|place, tier| {
        let mut server = place.serve(json!({"isolation": tier}));
        let mark = mark();
        let temporary = server.sh(&format!("setsid sleep {mark} & printf %s $TMPDIR"));
        let _call = server.start_command(&format!("sleep {mark}"));
        until("both sleep", || sleeping(&mark) == 2);

        let warden = only_child(server.child.id());
        let supervisor = only_child(warden);
        assert!(is_alive(warden) && is_alive(supervisor));
        assert!(Path::new(&temporary).exists());

        server.child.kill().unwrap();
        until("the warden is gone", || !is_alive(warden));
        assert!(!is_alive(supervisor));
        assert_eq!(sleeping(&mark), 0);
        // Under full isolation it is the sandbox's own /tmp, and never on the host's disk.
        if tier != Isolation::Full {
            assert!(!Path::new(&temporary).exists(), "{temporary} is left");
        }
    });
}

/// Runs its arguments with some signals ignored, all blocked, and a descriptor left open.
const UNTIDY_PARENT: &str = r#"
import os, signal, sys
for ignored in signal.SIGCHLD, signal.SIGHUP, signal.SIGUSR1:
    signal.signal(ignored, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
os.dup2(os.open(".", os.O_RDONLY), 7)
os.execvp(sys.argv[1], sys.argv[1:])
"#;

#[test]
fn commands_start_clean_whatever_the_embedder_ignores_blocks_or_leaks() {
    for_every_tier(|mut place, tier| {
        let untidy = format!("{} -c '{UNTIDY_PARENT}'", python());
        place.wrapper = Some(format!(r#"exec {untidy} "$@""#));
        place.env = vec![
            ("TOKEN", "secret".into()),
            ("PASSED", "yes".into()),
            ("LANG", "C".into()),
        ];
        let mut server = place.serve(json!({
            "isolation": tier,
            "env": {"SET": "a b"},
            "passEnv": ["PASSED", "ABSENT"],
        }));

        let signals = "grep -E 'Sig(Blk|Ign)' /proc/self/status";
        let untouched = "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n";
        assert_ne!(place.outside(&format!("{untidy} {signals}")), untouched);
        assert_eq!(server.sh(&format!("exec {signals}")), untouched);

        // Descriptor 3 is the one that `ls` lists the folder with.
        let descriptors = "ls /proc/self/fd";
        assert_has(place.outside(&format!("{untidy} {descriptors}")), "7\n");
        assert_eq!(server.sh(descriptors), "0\n1\n2\n3\n");

        // The shell sets the first three itself, and Python the last.
        let names = "env | cut -d= -f1 | grep -vxE '_|PWD|SHLVL|LC_CTYPE' | sort | xargs";
        let expected = match tier {
            Isolation::Landlock => {
                "HOME JAVA_TOOL_OPTIONS LANG LOGNAME PASSED PATH SET SHELL TERM TMPDIR TMPPREFIX \
                 USER\n"
            }
            _ => "HOME LANG LOGNAME PASSED PATH SET SHELL TERM TMPDIR USER\n",
        };
        assert_eq!(server.sh(names), expected);
        assert_eq!(server.sh("echo $LANG, $PASSED, $SET"), "C, yes, a b\n");

        // Stdin is empty.
        assert_eq!(server.sh("wc -c; read -r line; echo $?"), "0\n1\n");

        // With SIGCHLD ignored, exit codes would be lost.
        assert_eq!(server.execute("exit 7", 60).unwrap()["exitCode"], 7);
        assert_eq!(server.execute("kill -9 $$", 60).unwrap()["exitCode"], 137);
        assert_eq!(server.stop(), Some(0));
    });
}

#[test]
fn commands_cannot_touch_the_terminal_that_the_server_was_started_on() {
    for_every_tier(|mut place, tier| {
        let on_a_terminal = format!("{} -c 'import pty, sys; pty.spawn(sys.argv[1:])'", python());
        let open_terminal = "true </dev/tty && echo opened";

        let control = place.outside(&format!("{on_a_terminal} sh -c '{open_terminal}'"));
        assert_eq!(control, "opened\r\n");

        place.wrapper = Some(format!(r#"exec {on_a_terminal} "$@""#));
        let config = place.config(json!({"isolation": tier}));
        let output = place.run(&["exec", "--config", &config, "--", "sh", "-c", open_terminal]);
        // The terminal carries stderr too.
        assert_has(stdout(&output), "/dev/tty: No such device or address");
    });
}

#[test]
fn a_command_that_cannot_start_is_a_result_with_its_cause() {
    with_server_in_every_tier(|place, server| {
        let params = json!({"command": "pwd", "cwd": place.path("ws/gone"), "timeout": 60});
        let result = server.call("sandbox/execute", params).unwrap();
        assert_eq!(result["exitCode"], 1);
        assert_has(&result["stderr"], "ws/gone: No such file");

        let huge = format!(": {}", "x".repeat(8 << 20));
        assert_has(server.fails(&huge), "the command is too long");
        assert_has(server.fails("echo a\0b"), "the command holds a NUL byte");

        // Longer than Linux allows one argument to be, yet it runs, and sees no arguments.
        let long = format!("printf %s {} | wc -c; echo $#", "€".repeat(200_000));
        assert_eq!(server.sh(&long), "600000\n0\n");
    });
}

#[test]
fn output_of_any_kind_and_size_is_one_valid_line_in_flat_memory() {
    const FLOOD_BYTES: usize = 400_000_000;
    let place = Place::new();
    let server = place.serve(json!({}));

    assert_eq!(server.sh(r"printf 'caf\351\000end'"), "caf\u{FFFD}\0end");

    let flood = format!("head -c {FLOOD_BYTES} /dev/zero; head -c 300000 /dev/zero >&2; exit 3");
    let result = server.execute(&flood, 80).unwrap();
    assert_eq!(result["exitCode"], 3);
    assert_eq!(result["stderr"].as_str().unwrap().len(), 300_000);

    // Not `assert_has`, which would print megabytes.
    let kept = result["stdout"].as_str().unwrap();
    assert!(kept.contains("[agent-socket: 391611393 bytes cut here]"));

    // Both ends are kept, and the cut splits no character.
    let print_euros = r#"print("BEGIN" + "\u20ac" * 9_000_000 + "FAILED")"#;
    let kept = server.sh(&format!("{} -c '{print_euros}'", python()));
    assert!(kept.starts_with("BEGIN€"));
    assert!(kept.ends_with("€FAILED\n"));
    assert!(!kept.contains('\u{FFFD}'));

    let peak_kib = server.status("VmHWM");
    assert!(peak_kib < 48 << 10, "{peak_kib} KiB");
}

#[test]
fn only_regular_files_are_read_and_the_journal_says_why_not() {
    with_server_in_every_tier(|place, server| {
        // The period is a prime, so that a block out of place shows.
        let bytes: Vec<u8> = (0..251).cycle().take(300_000).collect();
        place.write("ws/données 1", &bytes);
        server.sh("mkfifo fifo; ln -s 'données 1' link; : >empty");

        assert_eq!(server.read("link"), Some(bytes));
        assert_eq!(server.read("empty"), Some(Vec::new()));

        let params = json!({"path": place.path("ws/link"), "maxBytes": 4});
        let head = server.call("sandbox/readFile", params).unwrap();
        assert_eq!(head["contentBase64"], "AAECAw==");

        for (path, cause) in [
            ("fifo", "not a regular file"),
            (".", "not a regular file"),
            ("/dev/zero", "not a regular file"),
            ("/proc/self/environ", "not a regular file"),
            // A link of /proc's own, which could lead out of the view.
            ("/proc/self/exe", "Too many levels of symbolic links"),
            ("a\0b", "NUL"),
            ("missing", "No such file"),
        ] {
            assert_eq!(server.read(path), None, "{path}");
            assert_has(place.column("end", "cause").last().unwrap(), cause);
        }
    });
}

#[test]
fn each_command_leads_a_session_of_its_own() {
    with_server_in_every_tier(|_, server| {
        // The sixth field is the session's id.
        let printed = server.sh("echo $$; cut -d' ' -f6 /proc/$$/stat");

        let (pid, session) = printed.trim().split_once('\n').unwrap();
        assert_eq!(session, pid);
    });
}
