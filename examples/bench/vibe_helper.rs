//! Vibe's tools, on real command lines that the installed Vibe's own code makes.

use crate::client::Client;
use crate::race::Race;
use crate::servers::{Server, entrants, socket_kinds, start_all};
use crate::setup::{Bench, PYTHON, installed};
use serde::Deserialize;
use serde_json::json;
use std::fs;
use std::process::Command;
use std::time::Duration;

/// Stands for the model's turn between two calls.
const MODELS_TURN: Duration = Duration::from_millis(400);
/// The helper's answer, as it looks inside the reply's `stdout`.
const HELPER_SUCCEEDED: &str = r#"\"ok\": true"#;

/// Prints a `CommandLines`.
const MAKE_COMMAND_LINES: &str = r#"
import json, sys
from mistralai_vibe_local_harness.vibe import _sandbox, _sandbox_helper

python, cwd = sys.argv[1:]

def line(operation, **request):
    payload = _sandbox_helper.encode_request(request)
    return _sandbox.helper_command(python, operation, "--request-base64", payload)

install = _sandbox.materialize_command(python)
bash = line("bash", command="true", timeout_seconds=120, cwd=cwd, shell=None, session_id="bench")

arguments = dict(path="small", offset=0, limit=None)
policy = dict(cwd=cwd, roots=[cwd], roots_are_a_boundary=False)
read_file = line("file", tool="read_file", arguments=arguments, policy=policy)

print(json.dumps(dict(install=install, bash=bash, read_file=read_file)))
"#;

#[derive(Deserialize)]
struct CommandLines {
    /// Puts the helper into the sandbox.
    install: String,
    bash: String,
    read_file: String,
}

fn command_lines(bench: &Bench) -> Option<CommandLines> {
    // The Python that has Vibe's packages is beside the real `vibe`.
    let vibe = installed("vibe")?.canonicalize().ok()?;
    let output = Command::new(vibe.with_file_name("python"))
        .args(["-c", MAKE_COMMAND_LINES, PYTHON])
        .arg(bench.workspace())
        .output()
        .unwrap();
    Some(serde_json::from_slice(&output.stdout).unwrap())
}

pub fn tools(bench: &Bench) {
    let Some(lines) = command_lines(bench) else {
        return;
    };
    fs::write(bench.workspace().join("small"), "a line\n".repeat(100)).unwrap();

    let servers = start_all(bench, &socket_kinds(bench));
    for server in &servers {
        server.client.execute(&lines.install);
        // The helper is kept warm only from its first call on.
        server.client.execute(&lines.bash);
    }

    race("Vibe's bash tool, running `true`", &servers, &lines.bash);
    race("Vibe's read_file tool", &servers, &lines.read_file);
}

fn race(title: &'static str, servers: &[Server], command: &str) {
    let call = |client: &Client| {
        let params = json!({"command": command, "cwd": "/", "timeout": 60});
        client.ask("sandbox/execute", params, HELPER_SUCCEEDED);
    };

    let race = Race {
        title,
        rounds: 21,
        rest: MODELS_TURN,
    };
    race.run(entrants(servers, &call));
}
