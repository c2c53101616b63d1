//! What Vibe is asked to do, and the command line that says so.

use crate::error::{Context, Error, Result};
use crate::process::Program;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

const SOCKET_PLACEHOLDER: &str = "{socket}";
/// The options that stand for a prompt. Of two, Vibe takes the later in silence.
const PROMPT_OPTIONS: [&str; 4] = ["-p", "--prompt", "--prompt-file", "--output-dir"];
/// Linux refuses an argument of 128 KiB.
const MAX_PROMPT_ARGUMENT_BYTES: usize = 100 << 10;

pub(crate) struct Task {
    /// Resolved already.
    pub(crate) program: Program,
    pub(crate) prompt: Option<String>,
    pub(crate) resume: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) home: Option<PathBuf>,
    /// Whether Vibe is to export its run, though its prompt is among its arguments.
    pub(crate) wants_export: bool,
    pub(crate) inherits_stdio: bool,
}

impl Task {
    /// The owner's arguments, taken from the program.
    pub(super) fn take_arguments(&mut self) -> Vec<OsString> {
        self.program.argv.split_off(1)
    }

    /// The program with all its arguments. `output` is a private folder, if there is to be an export.
    pub(super) fn command(
        &self,
        arguments: &[OsString],
        socket: &Path,
        output: Option<&Path>,
    ) -> Result<Program> {
        let mut arguments = arguments.to_vec();
        if let (None, Some(output)) = (&self.prompt, output) {
            arguments.extend(["--output-dir".into(), output.into()]);
        }
        let mut program = self.program.clone().args(with_socket(&arguments, socket));

        if let (Some(prompt), Some(output)) = (&self.prompt, output) {
            refuse_prompt_options(&arguments)?;
            program = program.args(prompt_arguments(prompt, output)?);
            program = program.args(["--output-dir"]).args([output]);
        }

        if let Some(id) = &self.resume {
            // The id has come from an agent, and Vibe would take this one for an option.
            if id.starts_with('-') {
                return Err(Error::invalid(format!("{id:?} is no conversation's id")));
            }
            if self.model.is_some() {
                let cause = "`model` cannot be used with `resume`: a conversation keeps its model";
                return Err(Error::invalid(cause));
            }
            program = program.args(["--resume", id]);
        }

        if let Some(model) = &self.model {
            program = program.env("VIBE_ACTIVE_MODEL", model);
        }
        if let Some(home) = &self.home {
            program = program.env("VIBE_HOME", home);
        }
        Ok(program)
    }
}

/// The agent's arguments, with the socket's path where they ask for it, or else as Vibe takes it.
fn with_socket(arguments: &[OsString], socket: &Path) -> Vec<OsString> {
    let socket = socket.to_string_lossy().into_owned();
    let mut filled = Vec::new();
    let mut has_placeholder = false;

    for argument in arguments {
        if let Some(text) = argument.to_str()
            && text.contains(SOCKET_PLACEHOLDER)
        {
            has_placeholder = true;
            filled.push(text.replace(SOCKET_PLACEHOLDER, &socket).into());
        } else {
            filled.push(argument.clone());
        }
    }

    if !has_placeholder {
        filled.push("--agent-socket".into());
        filled.push(socket.into());
    }
    filled
}

fn refuse_prompt_options(arguments: &[OsString]) -> Result<()> {
    for argument in arguments {
        let text = argument.to_string_lossy();
        let name = text.split('=').next().unwrap_or_default();
        if PROMPT_OPTIONS.contains(&name) {
            let cause = format!("with `prompt`, {name} cannot be among Vibe's arguments");
            return Err(Error::invalid(cause));
        }
    }
    Ok(())
}

/// A prompt that cannot be the value of `-p` goes through a file in `folder`.
fn prompt_arguments(prompt: &str, folder: &Path) -> Result<[OsString; 2]> {
    let looks_like_option = prompt.starts_with('-');
    let fits_an_argument = prompt.len() <= MAX_PROMPT_ARGUMENT_BYTES && !prompt.contains('\0');
    if fits_an_argument && !looks_like_option {
        return Ok(["-p".into(), prompt.into()]);
    }

    let file = folder.join("prompt");
    fs::write(&file, prompt).context(format_args!("cannot write {}", file.display()))?;
    Ok(["--prompt-file".into(), file.into()])
}
