//! Finding and starting the peer sandbox-runtime, as a library and as a command.

use crate::setup::{Bench, SYSTEM_PATH, installed, source_file};
use serde_json::json;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// What it starts by name.
const ITS_TOOLS: [&str; 3] = ["bwrap", "socat", "rg"];

pub struct SandboxRuntime {
    node: PathBuf,
    /// The package's `dist/cli.js`.
    cli: PathBuf,
    settings: PathBuf,
    /// A `PATH` that has its tools.
    search_path: OsString,
}

impl SandboxRuntime {
    /// Also writes its settings: a writable workspace and no network, as ours has.
    pub fn find(bench: &Bench) -> Option<Self> {
        let cli = installed("srt")?.canonicalize().unwrap();
        let node = installed("node")?;

        let mut folders: Vec<PathBuf> = env::split_paths(SYSTEM_PATH).collect();
        for tool in ITS_TOOLS {
            folders.push(installed(tool)?.parent()?.to_owned());
        }

        let settings = bench.scratch().join("srt.json");
        let content = json!({
            "network": {"allowedDomains": [], "deniedDomains": []},
            "filesystem": {"denyRead": [], "allowWrite": [bench.workspace()], "denyWrite": []},
        });
        fs::write(&settings, content.to_string()).unwrap();

        Some(Self {
            node,
            cli,
            settings,
            search_path: env::join_paths(folders).unwrap(),
        })
    }

    /// Takes `-c COMMAND`, as a shell does.
    pub fn cli_command(&self, bench: &Bench) -> Command {
        let mut command = self.node_command(bench);
        command.arg(&self.cli).arg("--settings").arg(&self.settings);
        command
    }

    /// A server that uses the library. It runs until its stdin ends.
    pub fn server_command(&self, bench: &Bench) -> Command {
        let library = self.cli.with_file_name("index.js");
        let mut command = self.node_command(bench);
        command.arg(source_file("sandbox_runtime_peer.mjs"));
        command.arg("--library").arg(library);
        command.arg("--settings").arg(&self.settings);
        command
    }

    fn node_command(&self, bench: &Bench) -> Command {
        let mut command = bench.command(&self.node);
        command.env("PATH", &self.search_path);
        // For each command it searches its current folder, and puts placeholders there.
        command.current_dir(bench.workspace());
        command
    }
}
