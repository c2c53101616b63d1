//! The model's real operation, from a helper call's payload.

use super::inflate::{TOO_LARGE, inflate};
use crate::action::{FileAccess, Via};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

const SMALL: usize = 256 << 10;
const LARGE: usize = 32 << 20;
/// Far more than the kernel lets the helper run. It bounds what a waiting call holds.
const MAX_TEXT: usize = 1 << 20;

#[derive(Debug, PartialEq)]
pub(crate) enum Operation {
    Shell {
        via: Via,
        command: String,
    },
    /// With the tool's arguments as JSON, which hold any content. The path may start with `~`.
    File {
        via: Via,
        access: FileAccess,
        path: PathBuf,
        arguments: Option<String>,
    },
    Housekeeping(&'static str),
}

#[derive(Deserialize)]
struct Command {
    command: String,
    env: Option<std::collections::BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct File<'a> {
    tool: String,
    #[serde(borrow)]
    arguments: &'a RawValue,
    policy: Policy,
}

#[derive(Deserialize)]
struct Policy {
    cwd: String,
    authorized: Option<String>,
}

#[derive(Deserialize)]
struct Paths {
    path: Option<String>,
    file_path: Option<String>,
}

#[derive(Deserialize)]
struct Process<'a> {
    operation: String,
    #[serde(borrow)]
    payload: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Typed {
    data_base64: String,
}

/// A field given twice is an error here, where Python would take the second.
fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    serde_json::from_str(json)
        .map_err(|error| format!("its JSON is not as expected, at column {}", error.column()))
}

/// The operations that run and change nothing of the model's choosing, whatever their payloads say.
pub(crate) fn housekeeping(operation: &str) -> Option<&'static str> {
    [
        "login-env",
        "save-tool-result",
        "skills-scan",
        "skills-install",
    ]
    .into_iter()
    .find(|name| *name == operation)
}

/// Decodes a payload, or says why it cannot.
pub(crate) fn decode(operation: &str, payload: &[u8]) -> Result<Operation, String> {
    if let Some(name) = housekeeping(operation) {
        return Ok(Operation::Housekeeping(name));
    }
    let packed = URL_SAFE.decode(payload).map_err(|_| "it is not base64")?;
    // Large payloads take turns, so that many small bombs cannot add up.
    static TURN: Mutex<()> = Mutex::new(());
    let (_turn, json) = match inflate(&packed, SMALL) {
        Err(TOO_LARGE) => (Some(crate::sys::lock(&TURN)), inflate(&packed, LARGE)?),
        json => (None, json?),
    };
    let operation = interpret(
        operation,
        str::from_utf8(&json).map_err(|_| "it is not UTF-8")?,
    )?;
    match &operation {
        Operation::Shell { command, .. } if command.len() > MAX_TEXT => Err(TOO_LARGE.into()),
        Operation::File { path, .. } if path.as_os_str().len() > MAX_TEXT => Err(TOO_LARGE.into()),
        _ => Ok(operation),
    }
}

fn interpret(operation: &str, json: &str) -> Result<Operation, String> {
    Ok(match operation {
        "bash" => Operation::Shell {
            via: Via::Bash,
            command: parse::<Command>(json)?.command,
        },
        "file" => {
            let File {
                tool,
                arguments,
                policy,
            } = parse(json)?;
            let paths: Paths = parse(arguments.get())?;
            let (via, access, path) = match tool.as_str() {
                "read_file" => (Via::ReadFileTool, FileAccess::Read, paths.path),
                "write_file" => (Via::WriteFileTool, FileAccess::Write, paths.path),
                "edit" | "search_replace" => (Via::Edit, FileAccess::Write, paths.file_path),
                _ => return Err("its file tool is not known".into()),
            };
            let path = policy.authorized.or(path).ok_or("it names no path")?;
            let path = if path.starts_with('~') {
                path.into()
            } else {
                Path::new(&policy.cwd).join(path)
            };
            Operation::File {
                via,
                access,
                path,
                arguments: (arguments.get().len() <= MAX_TEXT).then(|| arguments.get().into()),
            }
        }
        "process" => {
            let Process { operation, payload } = parse(json)?;
            let payload = payload.map_or("{}", RawValue::get);
            match operation.as_str() {
                "start" => {
                    // Its variables are shown as a shell line would have them.
                    let Command { command, env } = parse(payload)?;
                    let settings = env
                        .into_iter()
                        .flatten()
                        .map(|(name, value)| format!("{name}='{}' ", value.replace('\'', r"'\''")));
                    Operation::Shell {
                        via: Via::ProcessStart,
                        command: settings.chain([command]).collect(),
                    }
                }
                "write" => {
                    let typed = STANDARD
                        .decode(parse::<Typed>(payload)?.data_base64)
                        .map_err(|_| "its input is not base64")?;
                    Operation::Shell {
                        via: Via::ProcessWrite,
                        command: String::from_utf8_lossy(&typed).into(),
                    }
                }
                "poll" => Operation::Housekeeping("poll"),
                "stop" => Operation::Housekeeping("process stop"),
                "shutdown" => Operation::Housekeeping("process shutdown"),
                _ => return Err("its process operation is not known".into()),
            }
        }
        _ => return Err("its operation is not known".into()),
    })
}

#[test]
fn reads_the_path_that_the_helper_will_use_and_refuses_what_is_ambiguous() {
    let file = |policy: &str| {
        interpret(
            "file",
            &format!(
                r#"{{"tool":"search_replace","arguments":{{"file_path":"a"}},"policy":{policy}}}"#
            ),
        )
    };
    assert!(
        matches!(file(r#"{"cwd":"/w"}"#), Ok(Operation::File { access: FileAccess::Write, path, .. }) if path == Path::new("/w/a"))
    );
    assert!(
        matches!(file(r#"{"cwd":"/w","authorized":"/b"}"#), Ok(Operation::File { path, .. }) if path == Path::new("/b"))
    );
    assert!(interpret("bash", r#"{"command":"true","command":"rm x"}"#).is_err());
    assert!(interpret("process", r#"{"operation":"exec"}"#).is_err());
}
