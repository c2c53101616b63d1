//! A back end of your own. This one wraps a local sandbox and lays generated files over it.

use agent_socket::{
    Call, Client, Error, FileContent, Host, Isolation, LocalSandbox, Sandbox, Server,
};
use serde_json::json;
use std::io::Write;
use std::path::Path;

const HOUSE_RULES: &[u8] = b"Run the tests before you finish.";

/// Gives every workspace the same `AGENTS.md`, and makes new files private.
struct WithHouseRules {
    inner: LocalSandbox,
}

impl Sandbox for WithHouseRules {
    fn workspace(&self) -> &Path {
        self.inner.workspace()
    }

    fn execute(
        &self,
        command: &str,
        cwd: &Path,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32, Error> {
        let command = format!("umask 077; {command}");
        self.inner.execute(&command, cwd, call, stdout, stderr)
    }

    fn read_file(&self, path: &Path, max_bytes: u64, call: &Call) -> Result<FileContent, Error> {
        if path == self.workspace().join("AGENTS.md") {
            return Ok(HOUSE_RULES.to_vec().into());
        }
        self.inner.read_file(path, max_bytes, call)
    }

    // With this the host can still hide its journal and sockets from the commands.
    fn local(&self) -> Option<&LocalSandbox> {
        Some(&self.inner)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let project = tempfile::tempdir()?;
    let inner = LocalSandbox::builder(&project)
        .isolation(Isolation::Auto)
        .start()?;
    let host = Host::builder().sandbox(WithHouseRules { inner }).build()?;
    let server = Server::bind_private(&host)?;

    let agent = Client::new(server.path());
    let params = json!({"command": "umask", "cwd": "/"});
    println!("{}", agent.call("sandbox/execute", params)??);
    let params = json!({"path": "AGENTS.md", "maxBytes": 1024});
    println!("{}", agent.call("sandbox/readFile", params)??);
    Ok(())
}
