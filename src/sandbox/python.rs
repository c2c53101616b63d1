//! Chooses the Python that a sandbox names to its agent.

use super::back_end::Sandbox;
use super::facts::SandboxFacts;
use super::ungated::run_ungated;
use crate::error::{Context, Result};
use crate::process::Program;
use crate::shell::quote;
use crate::view::Variables;
use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;

const NO_PYTHON: &str = "the sandbox has no Python 3.11 or later, which Vibe needs for its shell \
    and file tools; install one, or name it with --python PATH";

/// Prints the first Python 3.11+ on the path. The first round passes over `$workspace`, since the
/// agent may well delete what is there. In the second, `:` stands for a folder that cannot be on a
/// path.
const SEARCH: &str = r#"
check='import sys; assert sys.version_info >= (3, 11); print(sys.executable)'
IFS=:
for skip in "$workspace" :; do
    for dir in $folders /usr/bin; do
        case $dir in "$skip"/*) continue;; esac
        for python in "$dir"/python3 "$dir"/python3.1[1-9] "$dir"/python3.[2-9][0-9]; do
            [ -x "$python" ] && "$python" -I -S -c "$check" && exit
        done
    done
done"#;

/// Looks inside the sandbox, where the interpreter will have to run. If the only one is in the
/// workspace, this runs a program that an earlier run may have written, with a command's rights.
pub(super) fn find(sandbox: &dyn Sandbox) -> Option<String> {
    search(sandbox, "$PATH")
}

/// Like [`find`], in only those folders of the path that are the host's. With a kept home, the
/// others hold what earlier commands have put there.
pub(super) fn find_among_shown(
    sandbox: &dyn Sandbox,
    facts: &SandboxFacts,
    env: &Variables,
) -> Option<String> {
    let is_shown = |folder: &PathBuf| folder.canonicalize().is_ok_and(|real| facts.shows(&real));
    let folders = env::split_paths(env.get(OsStr::new("PATH"))?).filter(is_shown);

    let folders = env::join_paths(folders).ok()?;
    search(sandbox, &quote(&folders.to_string_lossy()))
}

/// `folders` is a shell's word for a list such as `PATH`.
fn search(sandbox: &dyn Sandbox, folders: &str) -> Option<String> {
    let workspace = quote(&sandbox.workspace().to_string_lossy());
    let script = format!("workspace={workspace} folders={folders}{SEARCH}");
    let printed = run_ungated(sandbox, &script).ok()?;

    let is_one_path = printed.starts_with('/') && !printed.contains('\n');
    is_one_path.then_some(printed)
}

/// Checks a Python of the owner's naming. A path is made absolute, and a bare name stays as it is.
pub(super) fn check_named(python: &str, env: &Variables) -> Result<String> {
    let path_variable = env.get(OsStr::new("PATH")).cloned().unwrap_or_default();
    let mut program = Program::new(python).env("PATH", path_variable);
    let file = program.resolve().context("cannot use that Python")?;

    if python.contains('/') {
        Ok(file.to_string_lossy().into())
    } else {
        Ok(python.into())
    }
}

/// A missing Python is no error, because plain commands work without one.
pub(super) fn or_warn(found: Option<String>, warnings: &mut Vec<String>) -> String {
    if found.is_none() {
        warnings.push(NO_PYTHON.into());
    }
    found.unwrap_or("python3".into())
}
