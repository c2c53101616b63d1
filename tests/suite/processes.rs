//! Process trees, output and files, in every tier.

use crate::common::*;
use serde_json::json;

fn in_every_tier(test: impl Fn(&Place, Served)) {
    for tier in available(&EVERY_TIER) {
        let place = Place::new();
        let server = place.serve(json!({"isolation": tier, "journal": "journal"}));
        test(&place, server);
    }
}

#[test]
fn a_timeout_kills_the_whole_tree_before_the_reply_and_spares_earlier_daemons() {
    in_every_tier(|_, server| {
        let (daemon, doomed) = (mark(), mark());
        assert_eq!(
            server.sh(&format!("setsid sleep {daemon} & echo started")),
            "started\n"
        );
        let command = format!(
            "(trap '' TERM; sleep {doomed}) & (setsid env -i sh -c 'sleep {doomed} &' &); echo step1; sleep {doomed}"
        );
        let call = server.start(
            "sandbox/execute",
            json!({"command": command, "cwd": "/", "timeout": 2.5}),
        );
        until("all three sleep", || sleeping(&doomed) == 3);
        let error = reply(&call)["error"].take();
        assert_eq!(
            (&error["code"], &error["data"]["stdout"]),
            (&json!(-32001), &json!("step1\n"))
        );
        assert_eq!((sleeping(&doomed), sleeping(&daemon)), (0, 1));
    });
}

#[test]
fn a_child_that_keeps_changing_its_pid_is_killed_too() {
    in_every_tier(|place, server| {
        place.write("ws/hop", "echo >>hops; setsid sh hop &");
        // Every hop inherits the lock.
        let call = server.start_command("exec 9>lock; flock 9; sh hop; sleep 600");
        until("it hops", || {
            place
                .read_if_present("ws/hops")
                .is_some_and(|hops| hops.len() > 5)
        });
        drop(call);
        until("the call has ended", || !place.records("end").is_empty());
        place.outside("flock -n lock true");
    });
}

#[test]
fn a_command_that_takes_its_own_output_back_wedges_nothing() {
    in_every_tier(|place, server| {
        let script = "import os\nback = os.open('/proc/self/fd/1', os.O_NONBLOCK)\nfor _ in range(50000):\n os.write(1, b'x')\n \
            try: os.read(back, 1)\n except OSError: pass\nopen('done', 'a').write('x'); os.execlp('sleep', 'sleep', '600')";
        place.write("ws/take.py", script);
        server.sh(&format!("{} take.py &", python()));
        let call = server.start_command(&format!("{} take.py", python()));
        until("both have had their go", || {
            place.read_if_present("ws/done").as_deref() == Some("xx")
        });
        drop(call);
        until("the call has ended", || place.records("end").len() == 2);
        assert_eq!(server.sh("echo fine"), "fine\n");
    });
}

#[test]
fn a_job_outlives_its_call_may_still_print_and_ends_with_the_server() {
    in_every_tier(|place, mut server| {
        let mark = mark();
        server.sh(&format!(
            "(until [ -e go ]; do sleep 0.02; done; head -c 300000 /dev/zero && echo up >f; sleep {mark}) &"
        ));
        place.write("ws/go", "");
        until("it sleeps", || sleeping(&mark) == 1);
        assert_eq!(server.sh("cat f"), "up\n");
        assert_eq!((server.stop(), sleeping(&mark)), (Some(0), 0));
    });
}

#[test]
fn nothing_survives_sigkill_of_the_host() {
    in_every_tier(|_, mut server| {
        let mark = mark();
        let scratch = server.sh(&format!("setsid sleep {mark} & echo $TMPDIR"));
        let _call = server.start_command(&format!("sleep {mark}"));
        until("both sleep", || sleeping(&mark) == 2);
        let wardens = children(server.child.id());
        server.child.kill().unwrap();
        until("all are gone", || {
            sleeping(&mark) == 0 && !wardens.iter().any(|&pid| is_alive(pid))
        });
        assert!(scratch == "/tmp\n" || !std::path::Path::new(scratch.trim()).exists());
    });
}

#[test]
fn commands_start_clean_whatever_the_embedder_ignores_blocks_or_leaks() {
    let mut place = Place::new();
    let untidy = "import os, signal as s, sys; [s.signal(n, s.SIG_IGN) for n in (s.SIGCHLD, s.SIGHUP, s.SIGUSR1)]; \
        s.pthread_sigmask(s.SIG_BLOCK, s.valid_signals()); os.execv(sys.argv[1], sys.argv[1:])";
    place.wrapper = Some(format!(
        "exec {} -c '{untidy}' \"$@\" 7</etc/passwd",
        python()
    ));
    place.env = vec![
        ("TOKEN", "secret".into()),
        ("PASSED", "yes".into()),
        ("LANG", "C".into()),
    ];
    let mut server = place.serve(json!({"env": {"SET": "a b"}, "passEnv": ["PASSED", "ABSENT"]}));
    assert_eq!(
        server.sh("exec grep -E 'Sig(Blk|Ign)' /proc/self/status"),
        "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n"
    );
    assert_eq!(server.sh("ls /proc/self/fd"), "0\n1\n2\n3\n");
    assert_eq!(
        server.sh("env | cut -d= -f1 | grep -vE '^(_|PWD|SHLVL|LC_CTYPE)$' | sort | xargs"),
        "HOME LANG PASSED PATH SET TMPDIR\n"
    );
    assert_eq!(server.sh("wc -c; read -r x; echo rc=$?"), "0\nrc=1\n");
    assert_eq!(server.execute("exit 7", 60).unwrap()["exitCode"], 7);
    assert_eq!(server.execute("kill -9 $$", 60).unwrap()["exitCode"], 137);
    assert_eq!(server.stop(), Some(0));
}

#[test]
fn commands_cannot_touch_the_terminal_that_the_server_was_started_on() {
    let mut place = Place::new();
    place.wrapper = Some(format!(
        "exec {} -c 'import pty, sys; pty.spawn(sys.argv[1:])' \"$@\"",
        python()
    ));
    assert_has(
        stdout(&place.run(&[
            "exec",
            "--config",
            &place.config(json!({})),
            "--",
            "sh",
            "-c",
            "(read -r p </dev/tty); echo rc=$?",
        ])),
        "rc=2",
    );
}

#[test]
fn a_command_that_cannot_start_is_a_result_with_its_cause() {
    in_every_tier(|place, server| {
        let gone = server
            .call(
                "sandbox/execute",
                json!({"command": "pwd", "cwd": place.path("ws/gone"), "timeout": 60}),
            )
            .unwrap();
        assert_eq!(gone["exitCode"], 1);
        assert_has(&gone["stderr"], "ws/gone: No such file");
        assert_has(
            server.fails(&format!(": {}", "x".repeat(8 << 20))),
            "too long",
        );
        assert_has(server.fails("echo a\0b"), "NUL");
        assert_eq!(
            server.sh(&format!(
                "printf %s {} | wc -c; echo $#",
                "€".repeat(200_000)
            )),
            "600000\n0\n"
        );
    });
}

#[test]
fn output_of_any_kind_and_size_is_one_valid_line_in_flat_memory() {
    let place = Place::new();
    let server = place.serve(json!({}));
    assert_eq!(server.sh(r"printf 'caf\351\000end'"), "caf\u{FFFD}\0end");
    let flood = server
        .execute(
            "head -c 400000000 /dev/zero; head -c 300000 /dev/zero >&2; exit 3",
            80,
        )
        .unwrap();
    assert_eq!(
        (&flood["exitCode"], flood["stderr"].as_str().unwrap().len()),
        (&json!(3), 300_000)
    );
    assert!(
        flood["stdout"]
            .as_str()
            .unwrap()
            .contains("[agent-socket: 391611393 bytes cut here]")
    );
    let text = server.sh(&format!(
        r#"{} -c 'print("BEGIN" + "\u20ac" * 9000000 + "FAILED")'"#,
        python()
    ));
    assert!(
        text.starts_with("BEGIN€") && text.ends_with("€FAILED\n") && !text.contains('\u{FFFD}')
    );
    assert!(server.status("VmHWM") < 48 << 10);
}

#[test]
fn only_regular_files_are_read_and_the_journal_says_why_not() {
    in_every_tier(|place, server| {
        let bytes: Vec<_> = (0..300_000u32).map(|n| (n % 251) as u8).collect();
        place.write("ws/données 1", &bytes);
        server.sh("mkfifo fifo; ln -s 'données 1' link; : >empty");
        assert_eq!(
            (server.read("link"), server.read("empty")),
            (Some(bytes), Some(Vec::new()))
        );
        let head = server
            .call(
                "sandbox/readFile",
                json!({"path": place.path("ws/link"), "maxBytes": 4}),
            )
            .unwrap();
        assert_eq!(head["contentBase64"], "AAECAw==");
        for path in [
            "fifo",
            ".",
            "/dev/zero",
            "/proc/self/environ",
            "/proc/self/exe",
            "a\0b",
            "missing",
        ] {
            assert_eq!(server.read(path), None, "{path}");
        }
        assert_has(place.column("end", "cause").last().unwrap(), "No such file");
    });
}
