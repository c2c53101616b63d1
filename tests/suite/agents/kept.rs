//! `--keep` with a mock agent, and clients of its control socket.

use crate::common::{LONG, Place, children, fixture, kill, python, stderr, stdout, until};
use serde_json::{Value, json};
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Output};

pub struct Kept {
    pub child: Child,
    pub place: Place,
}

impl Kept {
    pub fn acp() -> Self {
        Self::acp_with("talking_agent.py", json!({}), &[])
    }

    pub fn acp_with(mock: &str, config: Value, flags: &[&str]) -> Self {
        Self::acp_in(Place::new(), mock, config, flags)
    }

    pub fn acp_in(place: Place, mock: &str, config: Value, flags: &[&str]) -> Self {
        Self::start(place, "acp", config, |_, command| {
            command
                .args(flags)
                .args(["--", python()])
                .arg(fixture(mock));
        })
    }

    pub fn codex(mock: &str) -> Self {
        Self::codex_with(mock, json!({}))
    }

    pub fn codex_with(mock: &str, config: Value) -> Self {
        Self::start(Place::new(), "codex", config, |place, command| {
            let line = format!("exec {} {} \"$@\"", python(), fixture(mock).display());
            command.arg("--codex").arg(place.script("codex", &line));
        })
    }

    fn start(
        place: Place,
        subcommand: &str,
        mut config: Value,
        finish: impl FnOnce(&Place, &mut Command),
    ) -> Self {
        if config["journal"].is_null() {
            config["journal"] = json!("journal");
        }
        config["control"] = json!("control");

        let config = place.config(config);
        let mut command = place.command(&[subcommand, "--config", &config, "--keep"]);
        finish(&place, &mut command);
        command.stderr(File::create(place.path("stderr")).unwrap());

        let mut child = command.spawn().unwrap();
        until("the control socket listens", || {
            assert_eq!(child.try_wait().unwrap(), None, "{}", place.read("stderr"));
            UnixStream::connect(place.path("control")).is_ok()
        });
        Self { child, place }
    }

    /// Sends a request, and leaves its reply to be read. `None` if the host is gone.
    pub fn try_send(&self, request: &Value) -> Option<UnixStream> {
        let mut stream = UnixStream::connect(self.place.path("control")).ok()?;
        stream.set_read_timeout(Some(LONG)).unwrap();
        // The host may refuse a request before it has all of it.
        let _ = stream.write_all(format!("{request}\n").as_bytes());
        Some(stream)
    }

    #[track_caller]
    pub fn send(&self, request: Value) -> UnixStream {
        self.try_send(&request).expect("the host is gone")
    }

    #[track_caller]
    pub fn ask(&self, request: Value) -> Value {
        result_on(&self.send(request))
    }

    /// Checks the code and the cause of a refusal.
    #[track_caller]
    pub fn refuses(&self, request: Value, code: &str, cause: &str) {
        let reply = reply_on(&self.send(request)).unwrap();
        assert_eq!(reply["code"], code, "{reply}");
        assert!(reply["error"].as_str().unwrap().contains(cause), "{reply}");
    }

    #[track_caller]
    pub fn prompt(&self, text: &str) -> u64 {
        let accepted = self.ask(json!({"command": "prompt", "text": text}));
        accepted["turn"].as_u64().unwrap()
    }

    /// Returns once the agent has said something in the new turn.
    #[track_caller]
    pub fn begin(&self, text: &str) -> u64 {
        let turn = self.prompt(text);
        until("the agent speaks", || {
            self.ask(json!({"command": "wait", "turn": turn}))["text"] != ""
        });
        turn
    }

    #[track_caller]
    pub fn wait(&self, turn: u64) -> Value {
        self.ask(json!({"command": "wait", "turn": turn, "seconds": 60}))
    }

    pub fn ctl_command(&self, args: &[&str]) -> Command {
        let mut command = self.place.command(&["ctl", "--control", "../control"]);
        command.args(args);
        command
    }

    pub fn try_ctl(&self, args: &[&str]) -> Output {
        self.ctl_command(args).output().unwrap()
    }

    /// What `ctl` prints, without the last line break. It must succeed.
    #[track_caller]
    pub fn ctl(&self, args: &[&str]) -> String {
        let output = self.try_ctl(args);
        assert!(output.status.success(), "{}", stderr(&output));
        stdout(&output).trim_end().into()
    }

    pub fn agent_pid(&self) -> u32 {
        let is_agent = |pid: &u32| {
            let line = std::fs::read_to_string(format!("/proc/{pid}/cmdline"));
            line.is_ok_and(|line| line.contains("_agent.py"))
        };
        descendants(self.child.id())
            .into_iter()
            .find(is_agent)
            .unwrap()
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        until("the host exits", || {
            self.child.try_wait().unwrap().is_some()
        });
        self.child.wait().unwrap().code()
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            kill(self.child.id(), "TERM");
            self.child.wait().unwrap();
        }
    }
}

pub fn descendants(pid: u32) -> Vec<u32> {
    let with_its_own = |child| [vec![child], descendants(child)].concat();
    children(pid).into_iter().flat_map(with_its_own).collect()
}

/// `None` if the connection has ended without one.
pub fn reply_on(stream: &UnixStream) -> Option<Value> {
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).ok()?;
    (!line.is_empty()).then(|| serde_json::from_str(&line).unwrap())
}

#[track_caller]
pub fn result_on(stream: &UnixStream) -> Value {
    let mut reply = reply_on(stream).expect("no reply came");
    assert_eq!(reply["ok"], true, "{reply}");
    reply["result"].take()
}
