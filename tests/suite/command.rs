//! The command line.

use crate::common::*;
use serde_json::json;
use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixDatagram;
use std::process::Stdio;

#[test]
fn every_subcommand_has_help_and_a_mistake_gets_a_hint_and_exit_1() {
    let place = Place::new();
    for name in [
        "run", "serve", "exec", "call", "doctor", "ctl", "log", "codex", "acp",
    ] {
        assert_has(stdout(&place.run(&["--help"])), &format!("  {name} "));
        assert_has(
            stdout(&place.run(&[name, "--help"])),
            &format!("Usage: agent-socket {name}"),
        );
    }
    assert_has(
        stdout(&place.run(&["--version"])),
        env!("CARGO_PKG_VERSION"),
    );
    for (args, hint) in [
        (&[][..], "a subcommand is needed"),
        (&["srve"], "did you mean serve?"),
        (&["serve", "--sokcet", "x"], "did you mean --socket?"),
        (&["serve", "--socket"], "--socket needs a value"),
        (&["serve", "folder"], "does not take the argument"),
        (
            &["exec", "--isolation", "some", "--", "true"],
            "auto, full, landlock or none",
        ),
        (
            &["exec", "--workspace", "absent", "--", "true"],
            "workspace absent: No such file",
        ),
        (
            &[
                "exec",
                "--isolation",
                "none",
                "--python",
                "/absent",
                "--",
                "true",
            ],
            "/absent: there is no such file",
        ),
        (&["run", "--", "vibe", "-p", "hi"], "install mistral-vibe"),
        (&["call", "--socket", "x", "m", "{"], "not JSON"),
    ] {
        let output = place.run(args);
        assert_eq!(output.status.code(), Some(1), "{args:?}");
        assert_has(stderr(&output), hint);
    }
}

#[test]
fn serve_prints_a_line_to_paste_shows_each_call_and_cleans_up() {
    let mut place = Place::new();
    let long = place.path(&"x".repeat(120));
    std::fs::create_dir(&long).unwrap();
    place.env = ["TMPDIR", "XDG_RUNTIME_DIR"]
        .map(|name| (name, long.to_str().unwrap().into()))
        .into();
    let tier = json!(best_tier());
    let mut server = place
        .command(&["serve", "--isolation", tier.as_str().unwrap()])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(server.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let socket = lines
        .find_map(|line| {
            Some(
                line.trim()
                    .strip_prefix("vibe -p")?
                    .split_once("--agent-socket ")?
                    .1
                    .to_owned(),
            )
        })
        .unwrap();
    let call = |params| place.run(&["call", "--socket", &socket, "sandbox/execute", params]);
    assert_has(
        stdout(&call(r#"{"command": "pwd", "cwd": "."}"#)),
        place.workspace().to_str().unwrap(),
    );
    assert_eq!(
        call(r#"{"command": "sleep 9", "cwd": ".", "timeout": 0.01}"#)
            .status
            .code(),
        Some(3)
    );
    assert!(lines.any(|line| line.ends_with("shell pwd")));
    kill(server.id(), "INT");
    assert!(
        server.wait().unwrap().success()
            && !std::path::Path::new(&socket).parent().unwrap().exists()
    );
}

#[test]
fn a_server_warns_when_it_has_no_sandbox_or_no_python() {
    let mut place = Place::new();
    drop(place.serve(json!({"workspace": null, "tools": [{"name": "cat", "command": ["cat"]}]})));
    assert_has(place.read("stderr"), "unconfined on its own machine");
    if machine_has(
        "full isolation and unshare",
        works(agent_socket::Isolation::Full) && program("unshare").is_some(),
    ) {
        place.wrapper = Some(r#"exec unshare -Urm sh -c 'for p in /usr/bin/python3*; do mount --bind /dev/null $p; done; exec "$@"' sh "$@""#.into());
        assert_has(
            stderr(&place.run(&["exec", "--", "true"])),
            "name it with --python",
        );
        assert_eq!(place.run(&["doctor"]).status.code(), Some(2));
    }
}

#[test]
fn run_passes_the_socket_the_signals_and_the_exit_code() {
    let place = Place::new();
    let config = place.config(json!({}));
    let run =
        |words: &[&str]| place.command(&[&["run", "--config", &config, "--"], words].concat());
    let appended = run(&["sh", "-c", r#"test -S "$1" && echo "$0"; exit 7"#])
        .output()
        .unwrap();
    assert_eq!(
        (stdout(&appended).as_str(), appended.status.code()),
        ("--agent-socket\n", Some(7))
    );
    assert_has(
        stdout(
            &run(&[BIN, "call", "--socket={socket}", "agent/initialize"])
                .output()
                .unwrap(),
        ),
        "\"protocolVersion\":2",
    );
    let mut agent = run(&[
        "sh",
        "-c",
        "trap 'exit 3' TERM; touch ready; sleep 600 & wait",
    ])
    .spawn()
    .unwrap();
    until("it is ready", || place.path("ws/ready").exists());
    kill(agent.id(), "TERM");
    assert_eq!(agent.wait().unwrap().code(), Some(3));
}

#[test]
fn the_agent_that_run_starts_cannot_be_rewritten_from_the_sandbox() {
    if machine_has("full isolation", works(agent_socket::Isolation::Full)) {
        let place = Place::new();
        place.script(
            "ws/agent",
            &format!(r#"{BIN} call --socket "$2" sandbox/execute '{{"command": "echo >>agent", "cwd": "."}}'"#),
        );
        assert_has(
            stdout(&place.run(&["run", "--config", &place.config(json!({})), "--", "./agent"])),
            "Read-only file system",
        );
    }
}

#[test]
fn exec_passes_words_output_and_the_exit_code_and_stops_on_a_signal() {
    let (place, mark) = (Place::new(), mark());
    let config = place.config(json!({}));
    let output = place.run(&[
        "exec",
        "--config",
        &config,
        "sh",
        "-c",
        r#"printf '%s\351' "$0"; echo err >&2; exit 9"#,
        "a $b",
    ]);
    assert_eq!(
        (&output.stdout[..], &output.stderr[..], output.status.code()),
        (&b"a $b\xe9"[..], &b"err\n"[..], Some(9))
    );
    let mut exec = place
        .command(&["exec", "--config", &config, "--", "sleep", &mark])
        .spawn()
        .unwrap();
    until("it sleeps", || sleeping(&mark) == 1);
    kill(exec.id(), "INT");
    assert_eq!(
        (exec.wait().unwrap().code(), sleeping(&mark)),
        (Some(130), 0)
    );
}

#[test]
fn doctor_reports_each_promise_and_the_worst_case() {
    if machine_has("full isolation", works(agent_socket::Isolation::Full)) {
        let place = Place::new();
        let output = place.run(&[
            "doctor",
            "--config",
            &place.config(json!({"limits": {"memoryMiB": 100, "processes": 10, "tmpMiB": 24}})),
        ]);
        let report = stdout(&output)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        assert!(
            output.status.success() && !report.contains("FAILED"),
            "{report}"
        );
        [
            "isolation full",
            "seccomp enforced",
            "ptys works",
            "loopback works",
            "visible /",
            "at most 1024 MiB",
        ]
        .iter()
        .for_each(|text| assert_has(&report, text));
    }
}

#[test]
fn serve_takes_systemds_socket_and_reports_readiness() {
    let mut place = Place::new();
    let notify = UnixDatagram::bind(place.path("notify")).unwrap();
    notify.set_read_timeout(Some(LONG)).unwrap();
    let systemd = "import os, socket, sys; s = socket.socket(1); s.bind(\"../socket\"); s.listen(); os.dup2(s.fileno(), 3); os.set_inheritable(3, True); \
        os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS=\"1\"); os.execv(sys.argv[1], sys.argv[1:])";
    place.wrapper = Some(format!("exec {} -c '{systemd}' \"$@\"", python()));
    place.env = vec![(
        "NOTIFY_SOCKET",
        place.path("notify").to_str().unwrap().into(),
    )];
    let mut server = place
        .command(&["serve", "--config", &place.config(json!({}))])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut message = [0; 7];
    notify.recv(&mut message).unwrap();
    let answer = agent_socket::Client::new(place.path("socket"))
        .call("sandbox/execute", json!({"command": "echo hi", "cwd": "/"}));
    kill(server.id(), "TERM");
    assert!(server.wait().unwrap().success() && place.path("socket").exists());
    assert_eq!(
        (&message, &answer.unwrap().unwrap()["stdout"]),
        (b"READY=1", &json!("hi\n"))
    );
}

#[test]
fn a_program_started_through_the_loader_needs_the_helper() {
    let loader = ["/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1"]
        .into_iter()
        .find(|path| std::path::Path::new(path).exists());
    if machine_has("glibc's loader", loader.is_some()) {
        let mut place = Place::new();
        place.wrapper = Some(format!("exec {} \"$@\"", loader.unwrap()));
        assert_has(place.refusal(json!({})), "set AGENT_SOCKET_HELPER");
        place.env = vec![("AGENT_SOCKET_HELPER", BIN.into())];
        assert_eq!(
            stdout(&place.run(&[
                "exec",
                "--config",
                &place.config(json!({})),
                "--",
                "echo",
                "hi"
            ])),
            "hi\n"
        );
    }
}
