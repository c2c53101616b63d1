//! A back end of your own. This one wraps a local sandbox and lays generated files over it.

use agent_socket::{
    Call, Client, Error, FileContent, Host, Isolation, LocalSandbox, Sandbox, Server,
};
use serde_json::json;
use std::io::Write;
use std::path::Path;

struct WithHouseRules(LocalSandbox);

impl Sandbox for WithHouseRules {
    fn workspace(&self) -> &Path {
        self.0.workspace()
    }

    fn execute(
        &self,
        command: &str,
        cwd: &Path,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32, Error> {
        self.0
            .execute(&format!("umask 077; {command}"), cwd, call, stdout, stderr)
    }

    fn read_file(&self, path: &Path, max_bytes: u64, call: &Call) -> Result<FileContent, Error> {
        if path == self.workspace().join("AGENTS.md") {
            return Ok(b"Run the tests before you finish.".to_vec().into());
        }
        self.0.read_file(path, max_bytes, call)
    }

    // With this the host can still hide its journal and sockets from the commands.
    fn local(&self) -> Option<&LocalSandbox> {
        Some(&self.0)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let project = tempfile::tempdir()?;
    let sandbox = WithHouseRules(
        LocalSandbox::builder(&project)
            .isolation(Isolation::Auto)
            .start()?,
    );
    let server = Server::bind_private(&Host::builder().sandbox(sandbox).build()?)?;

    let agent = Client::new(server.path());
    println!(
        "{}",
        agent.call("sandbox/execute", json!({"command": "umask", "cwd": "/"}))??
    );
    println!(
        "{}",
        agent.call(
            "sandbox/readFile",
            json!({"path": "AGENTS.md", "maxBytes": 1024})
        )??
    );
    Ok(())
}
