//! The model's real operation, from a helper call's payload: URL-safe base64 of zlib of JSON.

use super::housekeeping::Housekeeping;
use super::inflate::{InflateError, inflate};
use super::process_start::ProcessStart;
use crate::sys::lock;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// Payloads that unpack to more than this take turns, so that many small bombs cannot add up.
const SMALL_JSON_BYTES: usize = 256 << 10;
const MAX_JSON_BYTES: usize = 32 << 20;
/// Far more than the kernel lets the helper run. It bounds what a waiting call holds.
const MAX_TEXT_BYTES: usize = 1 << 20;

/// Held for as long as a large payload is in memory.
static LARGE_PAYLOAD_TURN: Mutex<()> = Mutex::new(());

/// What a payload holds, going by the operation that the command line names.
#[derive(Clone, Copy)]
pub(crate) enum PayloadKind {
    Bash,
    File,
    Process,
    Unknown,
}

impl PayloadKind {
    pub(super) fn of_operation(name: &str) -> Self {
        match name {
            "bash" => Self::Bash,
            "file" => Self::File,
            "process" => Self::Process,
            _ => Self::Unknown,
        }
    }
}

pub(crate) enum Operation {
    /// A shell line to run to its end.
    Bash(BashRequest),
    /// A shell line to start in the background.
    ProcessStart(ProcessStart),
    /// Text to type into a background process, which may well be a shell.
    ProcessWrite(String),
    File(FileOperation),
    Housekeeping(Housekeeping),
}

pub(crate) struct FileOperation {
    pub(super) tool: FileTool,
    /// It may start with `~`.
    pub(super) path: PathBuf,
    /// The tool's arguments as JSON, which hold any content. `None` if they are too long to keep.
    pub(super) arguments: Option<String>,
}

pub(super) enum FileTool {
    Read,
    Write,
    Edit,
}

/// Why we cannot tell what a helper call would do.
pub(crate) enum Undecodable {
    NotAnUpload,
    UnreadableUpload,
    NotBase64,
    NotZlib,
    TooLarge,
    NotUtf8,
    UnexpectedJson { column: usize },
    UnknownOperation,
    UnknownFileTool,
    NoPath,
    UnknownFolder,
    UnknownProcessOperation,
    InputNotBase64,
}

impl fmt::Display for Undecodable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::NotAnUpload => "its request file is not one of Vibe's",
            Self::UnreadableUpload => "its upload cannot be read",
            Self::NotBase64 => "it is not base64",
            Self::NotZlib => "it is not valid zlib data",
            Self::TooLarge => "it unpacks to more than the limit",
            Self::NotUtf8 => "it is not UTF-8",
            Self::UnexpectedJson { column } => {
                return write!(f, "its JSON is not as expected, at column {column}");
            }
            Self::UnknownOperation => "its operation is not known",
            Self::UnknownFileTool => "its file tool is not known",
            Self::NoPath => "it names no path",
            Self::UnknownFolder => "its path starts in a folder that is not known",
            Self::UnknownProcessOperation => "its process operation is not known",
            Self::InputNotBase64 => "its input is not base64",
        })
    }
}

impl From<InflateError> for Undecodable {
    fn from(error: InflateError) -> Self {
        match error {
            InflateError::Corrupt => Self::NotZlib,
            InflateError::TooLarge => Self::TooLarge,
        }
    }
}

pub(crate) fn decode(kind: PayloadKind, payload: &[u8]) -> Result<Operation, Undecodable> {
    let packed = URL_SAFE
        .decode(payload)
        .map_err(|_| Undecodable::NotBase64)?;

    match inflate(&packed, SMALL_JSON_BYTES) {
        Ok(json) => interpret(kind, &json),
        Err(InflateError::TooLarge) => {
            let _turn = lock(&LARGE_PAYLOAD_TURN);
            let json = inflate(&packed, MAX_JSON_BYTES)?;
            interpret(kind, &json)
        }
        Err(error) => Err(error.into()),
    }
}

fn interpret(kind: PayloadKind, json: &[u8]) -> Result<Operation, Undecodable> {
    let json = str::from_utf8(json).map_err(|_| Undecodable::NotUtf8)?;
    let operation = match kind {
        PayloadKind::Bash => Operation::Bash(parse(json)?),
        PayloadKind::File => Operation::File(file_operation(parse(json)?)?),
        PayloadKind::Process => process_operation(parse(json)?)?,
        PayloadKind::Unknown => return Err(Undecodable::UnknownOperation),
    };

    let target_bytes = match &operation {
        Operation::Bash(bash) => bash.command.len() + bash.cwd.as_ref().map_or(0, String::len),
        Operation::ProcessWrite(text) => text.len(),
        Operation::ProcessStart(start) => start.bytes(),
        Operation::File(file) => file.path.as_os_str().len(),
        Operation::Housekeeping(_) => 0,
    };
    if target_bytes > MAX_TEXT_BYTES {
        return Err(Undecodable::TooLarge);
    }
    Ok(operation)
}

/// A field given twice is an error here, where Python would take the second.
fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Undecodable> {
    serde_json::from_str(json).map_err(|error| Undecodable::UnexpectedJson {
        column: error.column(),
    })
}

#[derive(Deserialize)]
struct FileRequest<'a> {
    tool: String,
    #[serde(borrow)]
    arguments: &'a RawValue,
    policy: FilePolicy,
}

#[derive(Deserialize)]
struct FilePolicy {
    cwd: String,
    /// If there is one, the helper uses this path and not the one in the arguments.
    authorized: Option<String>,
}

#[derive(Deserialize)]
struct PathArguments {
    path: Option<String>,
    file_path: Option<String>,
}

fn file_operation(request: FileRequest) -> Result<FileOperation, Undecodable> {
    let arguments = request.arguments.get();
    let named: PathArguments = parse(arguments)?;
    let (tool, named_path) = match request.tool.as_str() {
        "read_file" => (FileTool::Read, named.path),
        "write_file" => (FileTool::Write, named.path),
        // The second is its name before Vibe 3.0.3.
        "edit" | "search_replace" => (FileTool::Edit, named.file_path),
        _ => return Err(Undecodable::UnknownFileTool),
    };

    let Some(path) = request.policy.authorized.or(named_path) else {
        return Err(Undecodable::NoPath);
    };
    let path = if path.starts_with('~') {
        PathBuf::from(path)
    } else {
        Path::new(&request.policy.cwd).join(path)
    };

    let arguments = if arguments.len() <= MAX_TEXT_BYTES {
        Some(arguments.to_owned())
    } else {
        None
    };
    Ok(FileOperation {
        tool,
        path,
        arguments,
    })
}

#[derive(Deserialize)]
struct ProcessRequest<'a> {
    operation: String,
    #[serde(borrow)]
    payload: Option<&'a RawValue>,
}

/// Its other fields, such as `shell`, come from Vibe's config and not from the model.
#[derive(Deserialize)]
pub(crate) struct BashRequest {
    pub(super) command: String,
    pub(super) cwd: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WriteRequest {
    data_base64: String,
}

fn process_operation(request: ProcessRequest) -> Result<Operation, Undecodable> {
    let details = request.payload.map_or("{}", RawValue::get);
    match request.operation.as_str() {
        "start" => Ok(Operation::ProcessStart(parse(details)?)),
        "write" => Ok(Operation::ProcessWrite(typed_text(parse(details)?)?)),
        "poll" => Ok(Operation::Housekeeping(Housekeeping::Poll)),
        "stop" => Ok(Operation::Housekeeping(Housekeeping::ProcessStop)),
        "shutdown" => Ok(Operation::Housekeeping(Housekeeping::ProcessShutdown)),
        _ => Err(Undecodable::UnknownProcessOperation),
    }
}

fn typed_text(request: WriteRequest) -> Result<String, Undecodable> {
    let typed = STANDARD
        .decode(request.data_base64)
        .map_err(|_| Undecodable::InputNotBase64)?;
    Ok(String::from_utf8_lossy(&typed).into())
}
