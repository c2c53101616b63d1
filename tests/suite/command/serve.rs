//! `serve`, and `call` as its client.

use crate::common::{LONG, Place, assert_has, best_tier, kill, python, stderr, stdout};
use agent_socket::Client;
use serde_json::json;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::process::Stdio;

/// Does what systemd does for a socket unit: listens on descriptor 3, and runs the command.
const SOCKET_ACTIVATION: &str = r#"
import os, socket, sys

listener = socket.socket(socket.AF_UNIX)
listener.bind("../socket")
listener.listen()
os.dup2(listener.fileno(), 3)
os.set_inheritable(3, True)

os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS="1")
os.execv(sys.argv[1], sys.argv[1:])
"#;

/// Reads up to the line that the user is to paste, and returns the socket that it names.
fn socket_to_paste(lines: &mut impl Iterator<Item = String>) -> String {
    for line in lines {
        if line.trim().starts_with("vibe -p") {
            let (_, socket) = line.trim().split_once("--agent-socket ").unwrap();
            return socket.to_owned();
        }
    }
    panic!("the server printed no line to paste");
}

#[test]
fn serve_prints_a_line_to_paste_shows_each_call_and_cleans_up() {
    // No socket's path fits below this folder, so the server must find another.
    let mut place = Place::new();
    let too_long = place.path(&"x".repeat(120)).display().to_string();
    fs::create_dir(&too_long).unwrap();
    place.env = vec![("TMPDIR", too_long.clone()), ("XDG_RUNTIME_DIR", too_long)];

    let tier = json!(best_tier());
    let mut command = place.command(&["serve", "--isolation", tier.as_str().unwrap()]);
    let mut server = command.stderr(Stdio::piped()).spawn().unwrap();
    let log = BufReader::new(server.stderr.take().unwrap());
    let mut lines = log.lines().map(Result::unwrap);
    let socket = socket_to_paste(&mut lines);
    let folder = Path::new(&socket).parent().unwrap();

    let params = r#"{"command": "pwd", "cwd": "."}"#;
    let output = place.run(&["call", "--socket", &socket, "sandbox/execute", params]);
    let folder_existed = folder.exists();
    kill(server.id(), "INT");
    let status = server.wait().unwrap();

    assert_has(stdout(&output), place.workspace().to_str().unwrap());
    assert!(lines.any(|line| line.ends_with("shell pwd")));
    assert!(status.success());
    assert!(folder_existed);
    assert!(!folder.exists());
}

#[test]
fn call_exits_with_3_when_the_command_times_out() {
    let place = Place::new();
    let server = place.serve(json!({}));
    let socket = server.socket.to_str().unwrap();
    let call = |params| place.run(&["call", "--socket", socket, "sandbox/execute", params]);

    let late = call(r#"{"command": "sleep 9", "cwd": ".", "timeout": 0.01}"#);
    assert_has(stdout(&late) + &stderr(&late), "-32001");
    assert_eq!(late.status.code(), Some(3));

    let in_time = call(r#"{"command": "true", "cwd": ".", "timeout": 80}"#);
    assert_eq!(in_time.status.code(), Some(0));
}

#[test]
fn a_server_warns_when_it_has_no_sandbox() {
    const WARNING: &str = "unconfined on its own machine";
    let log_with_workspace = |workspace: Option<&str>| {
        let place = Place::new();
        let tools = json!([{"name": "cat", "command": ["cat"]}]);
        let mut server = place.serve(json!({"workspace": workspace, "tools": tools}));
        server.stop();
        place.read("stderr")
    };

    assert_has(log_with_workspace(None), WARNING);
    assert!(!log_with_workspace(Some("ws")).contains(WARNING));
}

#[test]
fn serve_takes_systemds_socket_and_reports_readiness() {
    let mut place = Place::new();
    let systemd = place.write("systemd.py", SOCKET_ACTIVATION);
    place.wrapper = Some(format!("exec {} {} \"$@\"", python(), systemd.display()));

    let notifications = UnixDatagram::bind(place.path("notify")).unwrap();
    notifications.set_read_timeout(Some(LONG)).unwrap();
    place.env = vec![("NOTIFY_SOCKET", place.path("notify").display().to_string())];

    let mut command = place.command(&["serve", "--config", &place.config(json!({}))]);
    let mut server = command.stderr(Stdio::null()).spawn().unwrap();
    let mut notification = [0; 7];
    // With a timeout set, the end of any other test's child can interrupt the wait.
    while let Err(error) = notifications.recv(&mut notification) {
        assert_eq!(error.kind(), std::io::ErrorKind::Interrupted);
    }

    let params = json!({"command": "echo hi", "cwd": "/"});
    let answer = Client::new(place.path("socket")).call("sandbox/execute", params);
    kill(server.id(), "TERM");
    let status = server.wait().unwrap();

    assert_eq!(&notification, b"READY=1");
    assert_eq!(answer.unwrap().unwrap()["stdout"], "hi\n");
    assert!(status.success());
    assert!(place.path("socket").exists(), "it is systemd's to remove");
}
