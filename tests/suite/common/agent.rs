//! A stand-in for the agent, which talks to a server's socket.

use super::wait::LONG;
use agent_socket::{Client, RpcError};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tempfile::TempDir;

/// Below `LONG`, so that a command that hangs is reported by the server, with its output.
const COMMAND_SECONDS: u64 = 80;
const MAX_READ_BYTES: u64 = 32 << 20;

pub type Answer = Result<Value, RpcError>;

/// Plays the agent.
#[derive(Clone)]
pub struct Agent {
    pub socket: PathBuf,
    cwd: PathBuf,
    /// Keeps the workspace in existence for as long as the agent may use it.
    _scratch: Arc<TempDir>,
}

impl Agent {
    pub(super) fn new(socket: PathBuf, cwd: PathBuf, scratch: Arc<TempDir>) -> Self {
        Self {
            socket,
            cwd,
            _scratch: scratch,
        }
    }

    pub fn call(&self, method: &str, params: Value) -> Answer {
        let client = Client::new(&self.socket).timeout(LONG);
        client.call(method, params).unwrap()
    }

    /// Runs a command in the workspace. The timeout is in seconds.
    pub fn execute(&self, command: &str, timeout: impl Into<Value>) -> Answer {
        let params = json!({"command": command, "cwd": self.cwd, "timeout": timeout.into()});
        self.call("sandbox/execute", params)
    }

    /// The stdout of a command that must succeed.
    #[track_caller]
    pub fn sh(&self, command: &str) -> String {
        let result = self.execute(command, COMMAND_SECONDS).unwrap();
        assert_eq!(result["exitCode"], 0, "{command}: {result}");
        result["stdout"].as_str().unwrap().into()
    }

    /// The stderr of a command that must fail.
    #[track_caller]
    pub fn fails(&self, command: &str) -> String {
        let result = self.execute(command, COMMAND_SECONDS).unwrap();
        assert_ne!(result["exitCode"], 0, "{command}: {result}");
        result["stderr"].as_str().unwrap().into()
    }

    /// A file's content, or `None` if the server gives none.
    pub fn read(&self, path: impl AsRef<Path>) -> Option<Vec<u8>> {
        let params = json!({"path": self.cwd.join(path), "maxBytes": MAX_READ_BYTES});
        let result = self.call("sandbox/readFile", params).unwrap();

        let encoded = result["contentBase64"].as_str()?;
        Some(BASE64.decode(encoded).unwrap())
    }

    pub fn tool(&self, name: &str, input: Value) -> Answer {
        let params = json!({"callbackId": "c", "toolCallId": "t", "name": name, "input": input});
        self.call("tools/call", params)
    }

    /// Sends bytes, and leaves the connection open.
    pub fn send(&self, bytes: impl AsRef<[u8]>) -> UnixStream {
        let mut stream = UnixStream::connect(&self.socket).unwrap();
        stream.set_read_timeout(Some(LONG)).unwrap();

        // The server may refuse and hang up before it has read everything.
        let _ = stream.write_all(bytes.as_ref());
        stream
    }

    /// Sends a request without waiting for its [`reply`]. Dropping the stream cancels the call.
    pub fn start(&self, method: &str, params: Value) -> UnixStream {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.send(format!("{request}\n"))
    }

    pub fn start_command(&self, command: &str) -> UnixStream {
        let params = json!({"command": command, "cwd": self.cwd, "timeout": COMMAND_SECONDS});
        self.start("sandbox/execute", params)
    }
}

/// Waits for the one line that the server answers with.
#[track_caller]
pub fn reply(stream: &UnixStream) -> Value {
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).unwrap();
    serde_json::from_str(&line).unwrap()
}
