//! What this machine offers the tests: programs, users and isolation tiers.

use super::text::stdout_of;
use agent_socket::{Isolation, LocalSandbox};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs, thread};

/// The command under test.
pub const BIN: &str = env!("CARGO_BIN_EXE_agent-socket");
/// Whom the tests become when they are run by root and want an ordinary user.
pub const USER: u32 = 54321;
/// From the strongest to the weakest.
pub const EVERY_TIER: [Isolation; 3] = [Isolation::Full, Isolation::Landlock, Isolation::None];
/// The tiers that restrict what a command can do.
pub const CONFINING_TIERS: [Isolation; 2] = [Isolation::Full, Isolation::Landlock];

const SYSTEM_PYTHON: &str = "/usr/bin/python3";

/// Says so when the machine cannot run a test, which under CI is a failure.
#[must_use]
pub fn machine_has(what: &str, has: bool) -> bool {
    if has {
        return true;
    }

    let is_ci = env::var("CI").as_deref() == Ok("true");
    assert!(!is_ci, "this machine lacks {what}");

    // The harness would swallow an `eprintln!` of a test that passes.
    let test = thread::current();
    let name = test.name().unwrap();
    let _ = writeln!(
        io::stderr(),
        "SKIPPED, wholly or in part: {name:?} needs {what}"
    );
    false
}

pub fn is_root() -> bool {
    fs::metadata("/proc/self").unwrap().uid() == 0
}

/// Where `PATH` finds a program.
pub fn program(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}

/// The interpreter itself, and not a version manager's shim.
pub fn python() -> &'static str {
    static PYTHON: OnceLock<String> = OnceLock::new();
    PYTHON.get_or_init(find_python)
}

fn find_python() -> String {
    if Path::new(SYSTEM_PYTHON).exists() {
        return SYSTEM_PYTHON.into();
    }

    let print_own_path = ["-c", "import sys; print(sys.executable)"];
    let path = stdout_of(Command::new("python3").args(print_own_path));
    path.trim().into()
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/suite/fixtures")
        .join(name)
}

/// Whether a sandbox of this tier starts here.
pub fn works(tier: Isolation) -> bool {
    static WORKING: OnceLock<Vec<Isolation>> = OnceLock::new();
    let working = WORKING.get_or_init(|| EVERY_TIER.into_iter().filter(starts).collect());
    working.contains(&tier)
}

fn starts(tier: &Isolation) -> bool {
    let workspace = tempfile::tempdir_in("/tmp").unwrap();
    let sandbox = LocalSandbox::builder(workspace.path())
        .isolation(*tier)
        .python(python())
        .start();
    sandbox.is_ok()
}

/// Those of the tiers that work here. Each of the others is reported as skipped.
pub fn available(tiers: &[Isolation]) -> Vec<Isolation> {
    let mut working = Vec::new();
    for &tier in tiers {
        if machine_has(&format!("isolation {tier:?}"), works(tier)) {
            working.push(tier);
        }
    }

    // Every machine can run without isolation, so a failure of that tier is the product's.
    assert!(works(Isolation::None), "no sandbox starts at all");
    working
}

/// For tests that are not about isolation: the best that this machine has.
pub fn best_tier() -> Isolation {
    CONFINING_TIERS
        .into_iter()
        .find(|&tier| works(tier))
        .unwrap_or(Isolation::None)
}
