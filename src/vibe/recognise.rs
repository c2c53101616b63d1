//! Telling Vibe's own command lines from all others.
//!
//! Most have the form `PYTHON -I -c SCRIPT ARGUMENTS`. What is recognised is not shown to the rules
//! as a shell line, so a line must match to the letter. Any other is a plain command.

use super::git_probe::is_git_probe;
use super::housekeeping::Housekeeping;
use super::known::KnownHashes;
use super::words;
use crate::sha256;

/// The longest form has the four words up to the script, and four arguments.
const MAX_WORDS: usize = 8;
/// How the project probe starts. Other commands are spared the hashing.
const PROJECT_PROBE_START: &str = "for source in ";
/// How the name of an upload's file starts.
const UPLOAD_PREFIX: &str = "mistralai-vibe-request-";

/// What a command line is.
pub(crate) enum Command {
    Plain,
    /// Vibe's own business, done without the helper.
    Housekeeping(Housekeeping),
    /// The storing of a payload that is too long for a command line.
    Upload(UploadStep),
    Helper(HelperCall),
}

/// What a command has to do with an upload.
pub(crate) enum UploadStep {
    Create,
    Append {
        path: String,
    },
    /// The helper call that the upload was for.
    Use {
        path: String,
    },
}

/// A call of the helper, word by word.
pub(crate) struct HelperCall {
    /// The known script that loads the helper.
    pub(super) script: String,
    /// The helper's own SHA-256, which changes with Vibe's releases.
    pub(super) digest: String,
    pub(super) operation: String,
    pub(super) delivery: Delivery,
    /// The payload, or the path of its upload.
    pub(super) argument: String,
}

impl HelperCall {
    pub(super) fn into_script_call(self) -> ScriptCall {
        let option = self.delivery.option().into();
        ScriptCall {
            script: self.script,
            arguments: vec![self.digest.clone(), self.operation, option, self.argument],
            helper_digest: Some(self.digest),
        }
    }
}

/// A line of the form `PYTHON -I -c SCRIPT ARGUMENTS`.
pub(super) struct ScriptCall {
    pub(super) script: String,
    pub(super) arguments: Vec<String>,
    /// The helper that the script loads, if it does.
    pub(super) helper_digest: Option<String>,
}

/// How a payload gets to the helper.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Delivery {
    /// On the command line.
    Inline,
    /// In a file in the sandbox, which earlier commands have written.
    Upload,
}

impl Delivery {
    /// The word that tells the helper.
    pub(super) fn option(self) -> &'static str {
        match self {
            Self::Inline => "--request-base64",
            Self::Upload => "--request-file",
        }
    }

    fn from_option(word: &str) -> Option<Self> {
        [Self::Inline, Self::Upload]
            .into_iter()
            .find(|delivery| delivery.option() == word)
    }
}

pub(crate) struct Recogniser<'a> {
    pub(crate) known: &'a KnownHashes,
    /// The interpreter that we named to Vibe. Another program could do anything with a script.
    pub(crate) python: &'a str,
}

impl Recogniser<'_> {
    pub(crate) fn recognise(&self, line: &str) -> Command {
        if let Some(command) = self.known_script(line) {
            return command;
        }
        if self.is_project_probe(line) {
            return Command::Housekeeping(Housekeeping::ProjectProbe);
        }
        if is_git_probe(line) {
            return Command::Housekeeping(Housekeeping::GitProbe);
        }
        Command::Plain
    }

    /// Splits a line that runs a script with our Python, whether or not we know the script.
    pub(super) fn script_call(&self, line: &str) -> Option<ScriptCall> {
        let words = words::split(line, MAX_WORDS)?;
        let [program, isolated, dash_c, script, arguments @ ..] = words.as_slice() else {
            return None;
        };
        if program != self.python || isolated != "-I" || dash_c != "-c" {
            return None;
        }

        Some(ScriptCall {
            script: script.clone(),
            arguments: arguments.to_vec(),
            helper_digest: None,
        })
    }

    fn known_script(&self, line: &str) -> Option<Command> {
        let call = self.script_call(line)?;
        let script = &call.script;

        let hash = sha256::hex(script.as_bytes());
        match call.arguments.as_slice() {
            [digest, operation, option, argument] if hash == self.known.run_helper => {
                Some(Command::Helper(HelperCall {
                    delivery: Delivery::from_option(option)?,
                    script: script.clone(),
                    digest: digest.clone(),
                    operation: operation.clone(),
                    argument: argument.clone(),
                }))
            }
            [_digest, _source] if hash == self.known.install_helper => {
                Some(Command::Housekeeping(Housekeeping::HelperInstall))
            }
            [chunk] if hash == self.known.create_upload && is_base64(chunk) => {
                Some(Command::Upload(UploadStep::Create))
            }
            // With any path or any text, this would be a way to write files past the rules.
            [path, chunk]
                if hash == self.known.append_upload && is_upload(path) && is_base64(chunk) =>
            {
                Some(Command::Upload(UploadStep::Append { path: path.clone() }))
            }
            _ => None,
        }
    }

    fn is_project_probe(&self, line: &str) -> bool {
        line.starts_with(PROJECT_PROBE_START)
            && sha256::hex(line.as_bytes()) == self.known.project_probe
    }
}

/// Whether a path is one that Vibe uploads a payload to.
pub(super) fn is_upload(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.starts_with(UPLOAD_PREFIX)
}

/// Whether the text has only the characters of URL-safe base64.
fn is_base64(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_=".contains(&byte))
}
