//! A host in the test's own process.

use crate::common::*;
use agent_socket::{Client, Host, HostBuilder, LocalSandbox, LocalSandboxBuilder, Server};
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};

pub const BUSY: &str = "Device or resource busy";
pub const DENIED: &str = "Permission denied";
pub const READ_ONLY: &str = "Read-only file system";

pub fn sandbox(workspace: &Path) -> LocalSandboxBuilder {
    LocalSandbox::builder(workspace).python(python())
}

/// Writes a new file and renames it, as an editor does.
pub fn save(path: &Path, text: &str) {
    let draft = path.with_file_name("draft");
    fs::write(&draft, text).unwrap();
    fs::rename(draft, path).unwrap();
}

pub struct Run {
    server: Server,
    _host: Host,
    /// As commands see it.
    workspace: PathBuf,
}

impl Run {
    pub fn start(sandbox: LocalSandboxBuilder) -> Self {
        Self::with_host(sandbox, Host::builder())
    }

    pub fn with_host(sandbox: LocalSandboxBuilder, host: HostBuilder) -> Self {
        let sandbox = sandbox.start().unwrap();
        let workspace = agent_socket::Sandbox::workspace(&sandbox).into();
        let host = host.sandbox(sandbox).build().unwrap();

        Self {
            server: Server::bind_private(&host).unwrap(),
            _host: host,
            workspace,
        }
    }

    /// The result of a call. A denial is a result too, and any error fails the test.
    #[track_caller]
    fn call(&self, method: &str, params: Value) -> Value {
        let client = Client::new(self.server.path()).timeout(LONG);
        client.call(method, params).unwrap().unwrap()
    }

    #[track_caller]
    pub fn execute(&self, command: &str) -> Value {
        let params = json!({"command": command, "cwd": self.workspace, "timeout": 80});
        self.call("sandbox/execute", params)
    }

    /// The stdout of a command that must succeed.
    #[track_caller]
    pub fn sh(&self, command: &str) -> String {
        let result = self.execute(command);
        assert_eq!(result["exitCode"], 0, "{command}: {result}");
        result["stdout"].as_str().unwrap().into()
    }

    /// The stderr of a command that must fail.
    #[track_caller]
    pub fn fails(&self, command: &str) -> String {
        let result = self.execute(command);
        assert_ne!(result["exitCode"], 0, "{command}: {result}");
        result["stderr"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn can_read(&self, name: &str) -> bool {
        let params = json!({"path": self.workspace.join(name), "maxBytes": 100});
        self.call("sandbox/readFile", params)["contentBase64"].is_string()
    }

    #[track_caller]
    pub fn tool(&self, name: &str) -> Value {
        let params = json!({"callbackId": "c", "toolCallId": "t", "name": name, "input": {}});
        self.call("tools/call", params)
    }
}
