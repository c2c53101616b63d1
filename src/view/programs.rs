//! Keeps the programs that run on the host out of the sandbox's reach. One that commands could
//! rewrite would be a way out. `docs/tools.md` says what this cannot see.

use super::interpreter::interpreter;
use super::machine::Machine;
use super::mounts::MountTable;
use crate::error::{Error, Result};
use crate::shell::is_executable;
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

const SCRIPT_ENDINGS: [&str; 8] = [".sh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl"];
/// These run a folder that is given in place of a script.
const FOLDER_RUNNERS: [&str; 4] = ["python", "node", "deno", "bun"];
/// Beside those, these run the file that their first argument names, whatever it is called.
const INTERPRETERS: [&str; 7] = ["sh", "bash", "dash", "zsh", "ruby", "perl", "php"];
/// Beside white space, these part a file's name from the rest of an option or of a shell line.
const SEPARATORS: &str = "=;&|<>()'\"";
/// For a program that has no folder left on its path. An empty path would mean the current folder.
const FALLBACK_PATH: &str = "/usr/bin:/bin";

/// What keeps one program safe.
pub(crate) struct Precautions {
    /// The program, its interpreter and the files that its arguments name.
    pub(crate) frozen: Vec<PathBuf>,
    /// Those of them that are no code. The program itself may write these.
    pub(crate) data: Vec<PathBuf>,
    pub(crate) env: Vec<(OsString, OsString)>,
}

impl Precautions {
    /// For a program that runs `argv` in the folder `dir`, with `path_variable` as its `PATH`.
    pub(crate) fn for_program(
        argv: &[OsString],
        dir: &Path,
        path_variable: &OsStr,
        mounts: &MountTable,
        machine: &Machine,
    ) -> Result<Self> {
        let argv: Vec<String> = argv
            .iter()
            .map(|argument| argument.to_string_lossy().into())
            .collect();

        let mut frozen = named_files(&argv, dir);
        frozen.extend(interpreters(&frozen, machine));
        frozen.extend(installations(&frozen));

        if let Some(script) = script_argument(&argv) {
            let path = dir.join(script);
            if path.is_dir() && runs_folders(&argv) {
                frozen.push(path);
            } else {
                refuse_missing_script(script, &path, mounts)?;
            }
        }
        let frozen = without_repeats(frozen);
        let data = data_files(&frozen, &argv, dir);

        // Nor may commands plant a module where Python looks first, or a program on the path.
        let mut env = Vec::new();
        if could_plant_a_module(&frozen, dir, mounts) {
            env.push(("PYTHONSAFEPATH".into(), "1".into()));
        }
        env.push(("PATH".into(), safe_path(path_variable, &frozen, mounts)));

        Ok(Self { frozen, data, env })
    }
}

/// The files that exist and that an argument names, as a whole or in one of its words.
fn named_files(argv: &[String], dir: &Path) -> Vec<PathBuf> {
    let is_separator = |letter: char| letter.is_whitespace() || SEPARATORS.contains(letter);

    let mut files = Vec::new();
    for argument in argv {
        for word in argument.split(is_separator).chain([argument.as_str()]) {
            let path = dir.join(word);
            if path.is_file() {
                files.push(path);
            }
        }
    }
    files
}

fn interpreters(files: &[PathBuf], machine: &Machine) -> Vec<PathBuf> {
    let found = files.iter().filter_map(|file| interpreter(file, machine));
    found.collect()
}

/// What a program loads from its virtualenv or its packages is part of it. A link may lie in one
/// and lead into another.
fn installations(files: &[PathBuf]) -> Vec<PathBuf> {
    let mut places = Vec::new();
    for file in files {
        places.push(file.clone());
        places.extend(file.canonicalize());
    }

    let mut found = Vec::new();
    for folder in places.iter().flat_map(|place| place.ancestors()) {
        if folder.ends_with("node_modules") || folder.join("pyvenv.cfg").is_file() {
            found.push(folder.to_owned());
        }
    }
    found
}

/// The first argument that is not an option, which is what an interpreter would run.
fn script_argument(argv: &[String]) -> Option<&String> {
    let mut arguments = argv.iter().skip(1);
    arguments.find(|argument| !argument.starts_with('-'))
}

/// The files that are neither programs nor scripts.
fn data_files(files: &[PathBuf], argv: &[String], dir: &Path) -> Vec<PathBuf> {
    let is_interpreter = runs_folders(argv) || INTERPRETERS.contains(&program_name(argv));
    let script = script_argument(argv).filter(|_| is_interpreter);
    let script = script.map(|script| dir.join(script));

    let mut data = Vec::new();
    for file in files {
        let name = file.to_string_lossy();
        let has_script_ending = SCRIPT_ENDINGS.iter().any(|end| name.ends_with(end));
        let is_code = is_executable(file) || has_script_ending || script.as_ref() == Some(file);
        if file.is_file() && !is_code {
            data.push(file.clone());
        }
    }
    data
}

fn program_name(argv: &[String]) -> &str {
    let program = argv.first().map_or("", String::as_str);
    program.rsplit('/').next().unwrap_or_default()
}

fn runs_folders(argv: &[String]) -> bool {
    let name = program_name(argv);
    FOLDER_RUNNERS.iter().any(|runner| name.starts_with(runner))
}

/// Only what exists can be frozen.
fn refuse_missing_script(argument: &str, path: &Path, mounts: &MountTable) -> Result<()> {
    // An argument with a space in it is more likely a shell line than a file's name.
    let has_script_ending = SCRIPT_ENDINGS.iter().any(|end| argument.ends_with(end));
    let names_a_script = has_script_ending && !argument.contains(' ');

    if names_a_script && !path.exists() && mounts.is_exposed(path) {
        return Err(Error::invalid(format!(
            "the script {} does not exist, and commands could make it",
            path.display()
        )));
    }
    Ok(())
}

fn without_repeats(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut seen = BTreeSet::new();
    paths.retain(|path| seen.insert(path.clone()));
    paths
}

/// Python looks first in its script's folder, or in the one that it runs in.
fn could_plant_a_module(files: &[PathBuf], dir: &Path, mounts: &MountTable) -> bool {
    let mut script_folders = files.iter().filter_map(|file| file.parent());
    script_folders.any(|folder| mounts.is_exposed(folder)) || mounts.is_exposed(dir)
}

/// The path without the folders in which commands could put a program.
fn safe_path(path_variable: &OsStr, frozen: &[PathBuf], mounts: &MountTable) -> OsString {
    let mut safe_folders = Vec::new();
    for folder in std::env::split_paths(path_variable) {
        let is_frozen = frozen.iter().any(|above| folder.starts_with(above));
        if folder.is_absolute() && (is_frozen || !mounts.is_exposed(&folder)) {
            safe_folders.push(folder);
        }
    }

    let path = std::env::join_paths(safe_folders).unwrap_or_default();
    if path.is_empty() {
        return FALLBACK_PATH.into();
    }
    path
}

#[cfg(test)]
mod tests;
