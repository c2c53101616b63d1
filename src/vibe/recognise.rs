//! All knowledge of Vibe's private ways, as plain functions.
//!
//! Vibe does its shell and file work through a helper script: `PYTHON -I -c SCRIPT ARGUMENTS`, with
//! the request as base64 of zlib of JSON. The scripts are known by their SHA-256.

use super::payload::{Operation, decode};
use super::words;
use crate::sha256;
use serde::Deserialize;

#[derive(Clone, Copy)]
enum Script {
    Run,
    Install,
    CreateUpload,
    AppendUpload,
}

/// The same in Vibe 2.26.1, 3.0.1 and 3.0.3.
const SCRIPTS: [(&str, Script); 4] = [
    (
        "b8bd1a47006e1ac5e4ef81d298204c18ec08f6a11015e312fef405a0a17bbc8d",
        Script::Run,
    ),
    (
        "f2e85a03cf3920ca2323b65abbf6ccb426c37055cde07e910871f364598d752e",
        Script::Install,
    ),
    (
        "607185483ef026f9d7179371dcd70a5dc97e840c97477db801a0725fdc23631c",
        Script::CreateUpload,
    ),
    (
        "cc7f7f3d5ce02e4ef64cdd282f7844eab1c5fec47dceb3eece905571dc32ca96",
        Script::AppendUpload,
    ),
];
/// The plain command that lists `.vibe/` at the start of a run.
const PROJECT_PROBE: &str = "08e4c848052998e96fd16f5ae7d39eade32e3fea1cd163d7e525a21eee37048f";
/// The helper is not installed yet. Vibe installs it and sends the request again.
pub(crate) const HELPER_MISSING: i32 = 87;
/// The file that Vibe reads of its own accord.
pub(crate) const INSTRUCTIONS_FILE: &str = "AGENTS.md";

/// What a command line is.
pub(crate) enum Command {
    Plain,
    /// Vibe's own business, by name. It cannot be refused softly.
    Housekeeping(&'static str),
    Helper(Helper),
}

/// A call of the helper.
pub(crate) struct Helper {
    pub(crate) script: String,
    pub(crate) digest: String,
    /// The operation, the kind of payload and the payload.
    pub(crate) arguments: [String; 3],
}

impl Helper {
    /// Where in the sandbox the payload was uploaded to, if it is not on the command line.
    pub(crate) fn upload(&self) -> Option<&str> {
        (self.arguments[1] == "--request-file").then_some(&self.arguments[2])
    }

    /// Whether this is the poll that Vibe keeps open while a background process lives.
    pub(crate) fn is_poll(&self) -> bool {
        let [operation, _, payload] = &self.arguments;
        operation == "process"
            && matches!(
                decode(operation, payload.as_bytes()),
                Ok(Operation::Housekeeping("poll"))
            )
    }
}

/// Recognises only what Vibe writes to the letter, with the interpreter that we named to it.
pub(crate) fn recognise(command: &str, python: &str) -> Command {
    recognise_helper(command, python).unwrap_or_else(|| match command {
        _ if command.starts_with("for source in ")
            && sha256::hex(command.as_bytes()) == PROJECT_PROBE =>
        {
            Command::Housekeeping("project probe")
        }
        _ if is_git_probe(command) => Command::Housekeeping("git probe"),
        _ => Command::Plain,
    })
}

fn recognise_helper(command: &str, python: &str) -> Option<Command> {
    let words = words::split(command, 8)?;
    let [program, isolated, dash_c, script, rest @ ..] = &words[..] else {
        return None;
    };
    if [program, isolated, dash_c] != [python, "-I", "-c"] {
        return None;
    }
    let hash = sha256::hex(script.as_bytes());
    let is_base64 = |text: &str| {
        text.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_=".contains(&byte))
    };

    Some(
        match (SCRIPTS.iter().find(|(known, _)| *known == hash)?.1, rest) {
            (Script::Run, [digest, operation, kind, payload])
                if kind == "--request-base64" || kind == "--request-file" =>
            {
                let arguments = [operation.clone(), kind.clone(), payload.clone()];
                Command::Helper(Helper {
                    script: script.clone(),
                    digest: digest.clone(),
                    arguments,
                })
            }
            (Script::Install, [_, _]) => Command::Housekeeping("helper install"),
            (Script::CreateUpload, [chunk]) if is_base64(chunk) => Command::Housekeeping("upload"),
            (Script::AppendUpload, [path, chunk]) if is_upload(path) && is_base64(chunk) => {
                Command::Housekeeping("upload")
            }
            _ => return None,
        },
    )
}

/// Whether a path is one that Vibe uploads a payload to. The helper deletes the file that it is given.
pub(crate) fn is_upload(path: &str) -> bool {
    path.rsplit('/')
        .next()
        .is_some_and(|name| name.starts_with("mistralai-vibe-request-"))
}

/// The read-only git commands behind Vibe's project context, alone or joined with marks between.
fn is_git_probe(command: &str) -> bool {
    let is_query = |part: &str| {
        let arguments = part
            .strip_prefix("git -c core.fsmonitor= --no-optional-locks ")
            .and_then(|rest| words::split(rest, 16));
        let is_harmless = |word: &String| {
            [
                "--show-current",
                "-r",
                "--oneline",
                "--decorate",
                "--no-decorate",
                "--no-show-signature",
                "--format=%(refname)",
            ]
            .contains(&word.as_str())
                || word
                    .strip_prefix('-')
                    .is_some_and(|count| count.parse::<u32>().is_ok())
        };
        match arguments.as_deref() {
            Some([verb, rest @ ..]) if verb == "branch" || verb == "log" => {
                rest.iter().all(is_harmless)
            }
            Some([verb, rest @ ..]) if verb == "for-each-ref" => rest
                .iter()
                .all(|word| is_harmless(word) || word.starts_with("refs/")),
            _ => false,
        }
    };
    let is_mark = |part: &str| {
        let mark = part
            .strip_prefix(r"printf '\nvibe-git-")
            .and_then(|rest| rest.strip_suffix(r#" %s\n' "$?""#));
        mark.is_some_and(|mark| mark.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    command
        .split("; ")
        .all(|part| is_query(part) || is_mark(part))
}

/// The stdout, with exit 0, that reaches the model as an ordinary tool error.
pub(crate) fn soft_refusal(reason: &str) -> String {
    format!(
        r#"{{"ok":false,"error":{}}}"#,
        serde_json::Value::from(reason)
    )
}

/// What the helper printed. It exits 0 even when the model's command fails.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Response {
    pub(crate) ok: bool,
    pub(crate) error: Option<String>,
    pub(crate) result: Option<Results>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Results {
    pub(crate) returncode: Option<i32>,
    pub(crate) timed_out: bool,
    /// Of an operation on a background process, with a message if it is `failed`.
    pub(crate) outcome: Option<String>,
    pub(crate) message: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_read_only_git_queries_are_housekeeping() {
        let git = |rest: &str| {
            is_git_probe(&format!(
                "git -c core.fsmonitor= --no-optional-locks {rest}"
            ))
        };
        assert!(
            git("log --oneline -5 --decorate")
                && git(r#"branch -r; printf '\nvibe-git-0f %s\n' "$?""#)
        );
        for other in [
            "push",
            "branch -D main",
            "branch refs/x",
            "log --output=f",
            "branch -r; rm x",
            "branch -r && rm x",
            "log $(rm x)",
        ] {
            assert!(!git(other), "{other}");
        }
    }

    #[test]
    fn an_unknown_script_is_a_plain_command() {
        assert!(matches!(
            recognise(
                "python3 -I -c 'print(1)' 00 bash --request-base64 eJw=",
                "python3"
            ),
            Command::Plain
        ));
    }
}
