//! Plays an editor, with `fixtures/edited_agent.py` behind `agent-socket acp --editor`.

use crate::common::{LONG, Place, fixture, kill, python, until};
use serde_json::{Value, json};
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};

pub struct Editor {
    pub place: Place,
    /// All that has been read, in its order.
    pub seen: Vec<Value>,
    host: Child,
    output: Option<BufReader<UnixStream>>,
    last_id: u64,
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.host.kill();
        let _ = self.host.wait();
    }
}

/// The agent's `session/update`.
pub fn update(session: &str, update: Value) -> Value {
    json!({"method": "session/update", "params": {"sessionId": session, "update": update}})
}

pub fn chunk(session: &str, text: &str) -> Value {
    let content = json!({"type": "text", "text": text});
    let fields = json!({"sessionUpdate": "agent_message_chunk", "content": content});
    update(session, fields)
}

impl Editor {
    pub fn start(config: Value, script: Value) -> Self {
        Self::start_in(Place::new(), config, script)
    }

    pub fn start_in(place: Place, mut config: Value, script: Value) -> Self {
        place.write("ws/script.json", script.to_string());
        config["journal"] = json!("journal");
        config["control"] = json!("control");
        // The mock takes a prompt's last block for its steps.
        config["describeSandbox"] = json!(false);
        let config = place.config(config);

        // A socket, since a read from a pipe can have no timeout.
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_read_timeout(Some(LONG)).unwrap();
        let mut command = place.command(&["acp", "--config", &config, "--editor", "--", python()]);
        command.arg(fixture("edited_agent.py"));
        command.stdin(Stdio::piped()).stdout(OwnedFd::from(theirs));
        command.stderr(File::create(place.path("stderr")).unwrap());

        Self {
            host: command.spawn().unwrap(),
            place,
            seen: Vec::new(),
            output: Some(BufReader::new(ours)),
            last_id: 0,
        }
    }

    /// With the session `s1` open.
    pub fn ready(config: Value, script: Value) -> Self {
        let mut editor = Self::start(config, script);
        editor.call("initialize", json!({"protocolVersion": 1}));
        assert_eq!(
            editor.open("session/new", json!({}))["result"]["sessionId"],
            "s1"
        );
        editor
    }

    pub fn send(&mut self, message: Value) {
        writeln!(self.host.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    /// Returns the request's id.
    pub fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    /// Returns the whole reply.
    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        self.reply(id)
    }

    /// In the workspace, unless the params say otherwise.
    #[track_caller]
    pub fn open(&mut self, method: &str, mut params: Value) -> Value {
        if params["cwd"].is_null() {
            params["cwd"] = json!(self.place.workspace());
        }
        self.call(method, params)
    }

    pub fn prompt(&mut self, session: &str, steps: Value) -> u64 {
        let blocks = json!([{"type": "text", "text": steps.to_string()}]);
        self.request(
            "session/prompt",
            json!({"sessionId": session, "prompt": blocks}),
        )
    }

    /// A turn that must end well.
    #[track_caller]
    pub fn turn(&mut self, session: &str, steps: Value) {
        let id = self.prompt(session, steps);
        assert_eq!(self.reply(id)["result"]["stopReason"], "end_turn");
    }

    /// Returns once the agent is at work on a turn that waits for a cancel.
    #[track_caller]
    pub fn begin_waiting(&mut self, session: &str) -> u64 {
        self.seen.clear();
        let id = self.prompt(session, json!(["wait"]));
        self.find(|message| message["params"]["update"]["content"]["text"] == "waiting");
        id
    }

    #[track_caller]
    pub fn reply(&mut self, id: u64) -> Value {
        self.find(|message| message["id"] == id && message["method"].is_null())
    }

    /// The first message that fits, whether it has come already or not. Every line must be JSON-RPC.
    #[track_caller]
    pub fn find(&mut self, fits: impl Fn(&Value) -> bool) -> Value {
        if let Some(found) = self.seen.iter().find(|message| fits(message)) {
            return found.clone();
        }
        loop {
            let Some(message) = self.read() else {
                panic!("the output has ended: {}", self.place.read("stderr"));
            };
            if fits(&message) {
                return message;
            }
        }
    }

    fn read(&mut self) -> Option<Value> {
        let line = self.output.as_mut()?.lines().next()?.unwrap();
        let message: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(message["jsonrpc"], "2.0");
        self.seen.push(message.clone());
        Some(message)
    }

    pub fn updates(&self) -> Vec<Value> {
        let updates = self.seen.iter().map(|message| &message["params"]["update"]);
        updates.filter(|it| !it.is_null()).cloned().collect()
    }

    /// The messages that the agent has got.
    pub fn heard(&self) -> Vec<Value> {
        let text = self.place.read("ws/heard");
        let lines = text.lines();
        lines
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    /// The params of each that had this method.
    pub fn heard_as(&self, method: &str) -> Vec<Value> {
        let heard = self.heard().into_iter();
        let wanted = heard.filter(|message| message["method"] == method);
        wanted.map(|mut message| message["params"].take()).collect()
    }

    pub fn ctl(&self, words: &[&str]) -> std::process::Output {
        let mut command = self.place.command(&["ctl", "--control"]);
        command.arg(self.place.path("control")).args(words);
        command.output().unwrap()
    }

    pub fn signal(&self, name: &str) {
        kill(self.host.id(), name);
    }

    pub fn close_input(&mut self) {
        self.host.stdin = None;
    }

    pub fn close_output(&mut self) {
        self.output = None;
    }

    /// It reads nothing meanwhile.
    pub fn exit_code(&mut self) -> Option<i32> {
        until("the host exits", || self.host.try_wait().unwrap().is_some());
        self.host.wait().unwrap().code()
    }

    pub fn read_to_end(&mut self) {
        while self.read().is_some() {}
    }
}
