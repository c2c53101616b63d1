//! Keeps the programs that run on the host out of the sandbox's reach. One that commands could
//! rewrite would be a way out. `docs/tools.md` says what this cannot see.

use super::layout::Layout;
use super::toolchains::interpreter;
use crate::error::{Error, Result};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

const SCRIPT_ENDINGS: [&str; 8] = [".sh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl"];
/// These run a folder that is given in place of a script.
const FOLDER_RUNNERS: [&str; 4] = ["python", "node", "deno", "bun"];

/// What keeps one program safe.
pub(crate) struct Precautions {
    /// The program, its interpreter and the files that its arguments name.
    pub(crate) frozen: Vec<PathBuf>,
    pub(crate) env: Vec<(OsString, OsString)>,
}

pub(crate) fn precautions(
    layout: &Layout,
    argv: &[OsString],
    dir: &Path,
    path_variable: &OsStr,
) -> Result<Precautions> {
    let is_exposed = |path: &Path| layout.is_exposed(path);
    let mut env = Vec::new();
    let arguments: Vec<_> = argv
        .iter()
        .map(|argument| argument.to_string_lossy())
        .collect();
    let name = arguments[0].rsplit('/').next().unwrap_or_default();
    let script = arguments[1..]
        .iter()
        .find(|argument| !argument.starts_with('-'))
        .map(|script| (script, dir.join(&**script)));

    let words = arguments.iter().flat_map(|argument| {
        argument
            .split(|it: char| it.is_whitespace() || "=;&|<>()'\"".contains(it))
            .chain([&**argument])
    });
    let mut files: Vec<PathBuf> = words
        .map(|word| dir.join(word))
        .filter(|path| path.is_file())
        .collect();
    files.extend(
        files
            .iter()
            .filter_map(|file| interpreter(file))
            .collect::<Vec<_>>(),
    );
    // What a program loads from its virtualenv or its packages is part of it.
    let places: Vec<_> = files
        .iter()
        .flat_map(|file| [Some(file.clone()), file.canonicalize().ok()])
        .flatten()
        .collect();
    let is_installation =
        |folder: &&Path| folder.ends_with("node_modules") || folder.join("pyvenv.cfg").is_file();
    files.extend(places.iter().flat_map(|place| {
        place
            .ancestors()
            .filter(is_installation)
            .map(Path::to_owned)
    }));
    match script {
        Some((_, folder))
            if folder.is_dir() && FOLDER_RUNNERS.iter().any(|runner| name.starts_with(runner)) =>
        {
            files.push(folder)
        }
        Some((word, path))
            if !word.contains(' ')
                && SCRIPT_ENDINGS.iter().any(|end| word.ends_with(end))
                && !path.exists()
                && is_exposed(&path) =>
        {
            return Err(Error::invalid(format!(
                "the script {} does not exist, and commands could make it",
                path.display()
            )));
        }
        _ => {}
    }
    let mut seen = std::collections::BTreeSet::new();
    files.retain(|file| seen.insert(file.clone()));

    // Nor may commands plant a program on its path, or a module where Python looks first.
    if files
        .iter()
        .filter_map(|file| file.parent())
        .chain([dir])
        .any(is_exposed)
    {
        env.push(("PYTHONSAFEPATH".into(), "1".into()));
    }
    let is_safe = |folder: &PathBuf| {
        folder.is_absolute()
            && (!is_exposed(folder) || files.iter().any(|frozen| folder.starts_with(frozen)))
    };
    let path = std::env::join_paths(std::env::split_paths(path_variable).filter(is_safe))
        .unwrap_or_default();
    env.push((
        "PATH".into(),
        if path.is_empty() {
            "/usr/bin:/bin".into()
        } else {
            path
        },
    ));
    Ok(Precautions { frozen: files, env })
}
