//! Reads the command and the paths out of an update about a tool call.

use crate::action::{Action, ActionKind, Via};
use crate::command_words::{shell_action, words_of};
use serde_json::Value;
use std::borrow::Cow;

/// The most that is kept of one text, and of one list of paths or words.
pub(super) const MAX_FIELD_BYTES: usize = 256 << 10;
/// Each path becomes a call that stays open until the tool call ends.
pub(super) const MAX_PATHS: usize = 4096;

/// The names that agents give to a path, and to a command, in a tool's input.
pub(super) const PATH_KEYS: [&str; 4] = ["path", "filePath", "filepath", "file_path"];
pub(super) const COMMAND_KEYS: [&str; 3] = ["command", "cmd", "argv"];
/// The names of the two ends of a move. In another tool's input they need not be paths.
const MOVE_KEYS: [&str; 16] = [
    "source",
    "destination",
    "src",
    "dst",
    "dest",
    "target",
    "from",
    "to",
    "source_path",
    "destination_path",
    "sourcePath",
    "destinationPath",
    "old_path",
    "new_path",
    "oldPath",
    "newPath",
];

/// One thing that an agent may say of a tool call.
#[derive(Default)]
pub(super) enum Detail<T> {
    #[default]
    Unsaid,
    Said(T),
    /// It is too long to keep, or has a shape that we do not know. It might be anything.
    Unreadable,
}

impl<T> Detail<T> {
    /// What an update leaves unsaid stays as it was.
    pub(super) fn update(&mut self, newer: Self) {
        if !matches!(newer, Self::Unsaid) {
            *self = newer;
        }
    }

    /// For a part of the input, when a new input takes the place of the old. If that no longer says
    /// what the old one did, it may say it in a way that we do not know.
    pub(super) fn replace(&mut self, newer: Self) {
        let is_taken_back = matches!(newer, Self::Unsaid) && !matches!(self, Self::Unsaid);
        *self = if is_taken_back {
            Self::Unreadable
        } else {
            newer
        };
    }

    pub(super) fn said(&self) -> Option<&T> {
        match self {
            Self::Said(value) => Some(value),
            Self::Unsaid | Self::Unreadable => None,
        }
    }

    pub(super) fn is_unreadable(&self) -> bool {
        matches!(self, Self::Unreadable)
    }
}

pub(super) fn text(value: &Value) -> Detail<String> {
    match value {
        Value::Null => Detail::Unsaid,
        Value::String(text) if text.len() <= MAX_FIELD_BYTES => Detail::Said(text.clone()),
        _ => Detail::Unreadable,
    }
}

/// A tool's input, as an object that is not empty. OpenCode sends an empty one for "no news".
pub(super) fn input(raw: &Value) -> Detail<Cow<'_, Value>> {
    let input = match raw {
        Value::Null => return Detail::Unsaid,
        // The object may come as JSON in a string.
        Value::String(json) if json.len() <= MAX_FIELD_BYTES => {
            Cow::Owned(serde_json::from_str(json).unwrap_or_default())
        }
        _ => Cow::Borrowed(raw),
    };

    match input.as_object() {
        Some(fields) if fields.is_empty() => Detail::Unsaid,
        Some(_) => Detail::Said(input),
        None => Detail::Unreadable,
    }
}

/// A command comes as a line, as a list of words, or as either with `args` beside it.
pub(super) fn command(input: &Value) -> Detail<Action> {
    let mut given = COMMAND_KEYS.iter().map(|key| &input[key]);
    let Some(command) = given.find(|command| !command.is_null()) else {
        return Detail::Unsaid;
    };

    // Of two commands, we cannot tell which one runs.
    if given.any(|other| !other.is_null() && other != command) {
        return Detail::Unreadable;
    }

    match command_action(command, &input["args"]) {
        Some(action) if action.target.len() <= MAX_FIELD_BYTES => Detail::Said(action),
        _ => Detail::Unreadable,
    }
}

fn command_action(command: &Value, args: &Value) -> Option<Action> {
    let args = match args {
        Value::Null => Vec::new(),
        given => words_of(given)?,
    };

    let mut words = match command.as_str() {
        Some(line) if args.is_empty() => {
            return Some(Action::by_route(ActionKind::Shell, Via::Permission, line));
        }
        Some(program) => vec![program],
        None => words_of(command)?,
    };
    words.extend(args);

    if words.is_empty() {
        return None;
    }
    Some(shell_action(Via::Permission, &words))
}

pub(super) fn located_paths(locations: &Value) -> Detail<Vec<String>> {
    match locations {
        Value::Null => Detail::Unsaid,
        Value::Array(locations) => paths(locations.iter().map(|location| &location["path"])),
        _ => Detail::Unreadable,
    }
}

/// The files that the diffs among a tool call's content modify.
pub(super) fn diff_paths(content: &Value) -> Detail<Vec<String>> {
    match content {
        Value::Null => Detail::Unsaid,
        Value::Array(parts) => {
            let diffs = parts.iter().filter(|part| part["type"] == "diff");
            paths(diffs.map(|diff| &diff["path"]))
        }
        _ => Detail::Unreadable,
    }
}

pub(super) fn input_paths(input: &Value) -> Detail<Vec<String>> {
    paths_under(&PATH_KEYS, input)
}

pub(super) fn move_paths(input: &Value) -> Detail<Vec<String>> {
    paths_under(&MOVE_KEYS, input)
}

fn paths_under(keys: &[&str], input: &Value) -> Detail<Vec<String>> {
    let values = keys.iter().map(|key| &input[key]);
    paths(values.filter(|value| !value.is_null()))
}

/// One path that cannot be read makes them all unreadable.
fn paths<'a>(values: impl Iterator<Item = &'a Value>) -> Detail<Vec<String>> {
    let mut paths = Vec::new();
    let mut total_bytes = 0;

    for value in values {
        let Some(path) = value.as_str() else {
            return Detail::Unreadable;
        };

        total_bytes += path.len();
        if total_bytes > MAX_FIELD_BYTES || paths.len() == MAX_PATHS {
            return Detail::Unreadable;
        }
        paths.push(path.to_owned());
    }

    if paths.is_empty() {
        return Detail::Unsaid;
    }
    Detail::Said(paths)
}
