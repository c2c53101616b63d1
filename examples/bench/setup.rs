//! What every section needs: the programs to measure, and a scratch folder to run them in.

use serde::de::DeserializeOwned;
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};
use tempfile::TempDir;

pub const PYTHON: &str = "/usr/bin/python3";
pub const SYSTEM_PATH: &str = "/usr/bin:/bin";
const BASELINE_VARIABLE: &str = "AGENT_SOCKET_BASELINE";

// The folders in the scratch folder.
const WORKSPACE: &str = "ws";
const HOME: &str = "home";
const TMP: &str = "tmp";

pub struct Bench {
    /// The build of this checkout, in the benchmark's own profile.
    pub binary: PathBuf,
    /// Another build of agent-socket, to measure beside it.
    pub baseline: Option<PathBuf>,
    pub swe_rex: Option<PathBuf>,
    /// Runs the asyncio server, and Vibe's helper on every server.
    pub python: PathBuf,
    scratch: TempDir,
}

impl Bench {
    pub fn prepare() -> Self {
        Self {
            baseline: baseline(),
            binary: build_command(),
            swe_rex: installed("swerex-remote"),
            python: PathBuf::from(PYTHON),
            scratch: new_scratch(),
        }
    }

    pub fn with_new_scratch(&self) -> Self {
        Self {
            baseline: self.baseline.clone(),
            binary: self.binary.clone(),
            swe_rex: self.swe_rex.clone(),
            python: self.python.clone(),
            scratch: new_scratch(),
        }
    }

    pub fn is_root(&self) -> bool {
        self.scratch().metadata().unwrap().uid() == 0
    }

    pub fn empty_home_and_tmp(&self) {
        for name in [HOME, TMP] {
            let folder = self.scratch().join(name);
            fs::remove_dir_all(&folder).unwrap();
            fs::create_dir(&folder).unwrap();
        }
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn workspace(&self) -> PathBuf {
        self.scratch().join(WORKSPACE)
    }

    /// Every program gets the same small environment, so there is no toolchain to discover.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", SYSTEM_PATH)
            .env("LANG", "C.UTF-8")
            .env("HOME", self.scratch().join(HOME))
            .env("TMPDIR", self.scratch().join(TMP));
        command
    }
}

fn new_scratch() -> TempDir {
    let scratch = tempfile::tempdir_in("/tmp").unwrap();
    for name in [WORKSPACE, HOME, TMP] {
        fs::create_dir(scratch.path().join(name)).unwrap();
    }
    scratch
}

/// The installed Vibe.
pub struct Vibe {
    pub program: PathBuf,
}

impl Vibe {
    pub fn find() -> Option<Self> {
        let program = installed("vibe")?.canonicalize().unwrap();
        Some(Self { program })
    }

    pub fn python_with_packages(&self) -> PathBuf {
        self.program.with_file_name("python")
    }

    /// The same interpreter, outside Vibe's virtual environment.
    pub fn bare_python(&self) -> PathBuf {
        self.python_with_packages().canonicalize().unwrap()
    }
}

/// One of the benchmark's own files.
pub fn source_file(name: &str) -> PathBuf {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR"));
    checkout.join("examples/bench").join(name)
}

/// Runs a program that must succeed, and parses what it prints.
pub fn json_from<T: DeserializeOwned>(mut command: Command) -> T {
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{command:?} has failed");
    serde_json::from_slice(&output.stdout).unwrap()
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
fn build_command() -> PathBuf {
    // A debug build is only good for trying a section out.
    let profile = if cfg!(debug_assertions) {
        "dev"
    } else {
        "release"
    };
    let status = Command::new(env!("CARGO"))
        .args(["build", "--profile", profile, "--quiet"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .status()
        .unwrap();
    assert!(status.success());

    // This program is TARGET/PROFILE/examples/bench.
    let this_program = env::current_exe().unwrap();
    this_program
        .ancestors()
        .nth(2)
        .unwrap()
        .join("agent-socket")
}
