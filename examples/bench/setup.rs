//! What every section needs: the programs to measure, and a scratch folder to run them in.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use tempfile::TempDir;

pub const PYTHON: &str = "/usr/bin/python3";
const BASELINE_VARIABLE: &str = "AGENT_SOCKET_BASELINE";

pub struct Bench {
    /// The release build of this checkout.
    pub binary: PathBuf,
    /// Another build of agent-socket, to measure beside it.
    pub baseline: Option<PathBuf>,
    pub swe_rex: Option<PathBuf>,
    scratch: TempDir,
}

impl Bench {
    pub fn prepare() -> Self {
        let bench = Self {
            baseline: baseline(),
            binary: build_release(),
            swe_rex: installed("swerex-remote"),
            scratch: tempfile::tempdir_in("/tmp").unwrap(),
        };
        fs::create_dir(bench.workspace()).unwrap();
        bench
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn workspace(&self) -> PathBuf {
        self.scratch().join("ws")
    }

    /// Every program gets the same small environment, so there is no toolchain to discover.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("LANG", "C.UTF-8")
            .env("HOME", self.scratch())
            .env("TMPDIR", self.scratch());
        command
    }
}

/// Finds a program on `PATH`, and says so if it is missing.
pub fn installed(name: &str) -> Option<PathBuf> {
    for folder in env::split_paths(&env::var_os("PATH")?) {
        let path = folder.join(name);
        if path.is_file() {
            return Some(path);
        }
    }

    println!("missing: {name} is not on PATH");
    None
}

fn baseline() -> Option<PathBuf> {
    let path = env::var_os(BASELINE_VARIABLE)?;
    match fs::canonicalize(&path) {
        Ok(binary) => Some(binary),
        Err(error) => panic!("{BASELINE_VARIABLE} names {path:?}: {error}"),
    }
}

/// Returns the path of the binary.
fn build_release() -> PathBuf {
    let status = Command::new(env!("CARGO"))
        .args(["build", "--release", "--quiet"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .status()
        .unwrap();
    assert!(status.success());

    // This program is TARGET/PROFILE/examples/bench.
    let this_program = env::current_exe().unwrap();
    let target = this_program.ancestors().nth(3).unwrap();
    target.join("release/agent-socket")
}
