//! Starts runs, and reads the store.

use crate::common::*;
use serde_json::{Value, json};
use std::fs::{self, File};
use std::process::{Child, Command, Output};

pub const STORE: &str = "home/.local/state/agent-socket/runs";

/// `run`, with a shell line as its agent. That has the command as `$0`, and the socket as `$1`.
pub fn run_line(place: &Place, config: Value, flags: &[&str], line: &str) -> Command {
    let mut command = place.command(&["run", "--config", &place.config(config)]);
    command
        .args(flags)
        .args(["--", "sh", "-c", line, BIN, "{socket}"]);
    command
}

/// The line of an agent that sends this command, which must hold no quote.
pub fn calling(command: &str) -> String {
    let params = json!({"command": command, "cwd": "."});
    format!(r#""$0" call --socket "$1" sandbox/execute '{params}'"#)
}

/// A whole run with this id, which must succeed.
#[track_caller]
pub fn finished_run(place: &Place, config: Value, id: &str) -> Output {
    let line = calling("true");
    succeeded(
        run_line(place, config, &["--run-id", id], &line)
            .output()
            .unwrap(),
    )
}

/// `acp` with the agent of `remembering_agent.py`, under this name.
pub fn acp_named(place: &Place, name: &str, mut config: Value, flags: &[&str]) -> Command {
    // The mock takes a prompt's last block for the prompt.
    config["describeSandbox"] = json!(false);

    let script = place.write(
        "ws/agent.py",
        fs::read(fixture("remembering_agent.py")).unwrap(),
    );
    let line = format!("exec {} {}", python(), script.display());
    let agent = place.path(&format!("bin/{name}"));
    if !agent.exists() {
        place.script(&format!("bin/{name}"), &line);
    }
    if !place.path("ws/next-id").exists() {
        place.write("ws/next-id", "first");
    }

    let mut command = place.command(&["acp", "--config", &place.config(config)]);
    command.args(flags).arg("--").arg(agent);
    command
}

pub fn acp(place: &Place, config: Value, flags: &[&str]) -> Command {
    acp_named(place, "agent", config, flags)
}

#[track_caller]
pub fn succeeded(output: Output) -> Output {
    assert!(output.status.success(), "{}", stderr(&output));
    output
}

/// The stdout of a subcommand that must succeed.
#[track_caller]
pub fn printed(place: &Place, args: &[&str]) -> String {
    stdout_of(&mut place.command(args))
}

/// Checks the code, and returns the message.
#[track_caller]
pub fn refused(output: Output, code: i32) -> String {
    assert_eq!(output.status.code(), Some(code), "{}", stderr(&output));
    stderr(&output)
}

/// One field of each run that is kept, newest first.
#[track_caller]
pub fn listed(place: &Place, key: &str) -> Vec<Value> {
    let runs: Vec<Value> =
        serde_json::from_str(&printed(place, &["ps", "--all", "--json"])).unwrap();
    runs.iter().map(|run| run[key].clone()).collect()
}

pub fn folder_names(place: &Place) -> Vec<String> {
    let entries = fs::read_dir(place.path(STORE)).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

/// A host that is running. It is killed when this is dropped.
pub struct Live {
    pub child: Child,
    log: std::path::PathBuf,
}

impl Live {
    /// A `run` whose agent waits for a signal.
    #[track_caller]
    pub fn run(place: &Place, config: Value, flags: &[&str]) -> Self {
        let began = place.path(&mark());
        let line = format!("touch {}; exec sleep 600", began.display());
        Self::once(place, run_line(place, config, flags, &line), || {
            began.exists()
        })
    }

    /// `acp --keep`, with this id.
    #[track_caller]
    pub fn kept(place: &Place, config: Value, id: &str) -> Self {
        let command = acp(place, config, &["--keep", "--run-id", id]);
        Self::once(place, command, || {
            stdout(&place.run(&["ctl", "--run", id, "status"])).contains("agent    idle")
        })
    }

    #[track_caller]
    pub fn once(place: &Place, mut command: Command, is_ready: impl Fn() -> bool) -> Self {
        let log = place.path(&mark());
        let child = command.stderr(File::create(&log).unwrap()).spawn().unwrap();

        let mut live = Self { child, log };
        until("the run is under way", || {
            assert_eq!(live.child.try_wait().unwrap(), None, "{}", live.said());
            is_ready()
        });
        live
    }

    pub fn said(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn stop(&mut self) -> Option<i32> {
        kill(self.child.id(), "TERM");
        self.exit_code()
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
