//! The methods of Codex's executor that may pass the relay, and what each asks of the gate.

use super::file_uri::path_of;
use crate::action::{Action, ActionKind, FileAccess, Via};
use crate::command_words::{shell_action, words_of};
use crate::effect::Effect;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

/// As for Vibe's writes. It bounds what a waiting call holds.
const MAX_CONTENT_BYTES: usize = 1 << 20;

/// These change nothing, or carry on what has passed the gate.
const UNGATED: &[&str] = &[
    "initialize",
    "environment/info",
    "environment/status",
    "capabilityRoots/discoverV1",
    "capabilities/discoverV2",
    "fs/getMetadata",
    "fs/getMetadataBatch",
    "fs/canonicalize",
    "fs/watchMissing",
    "fs/walk",
    // On a file that `fs/open` has opened.
    "fs/readBlock",
    "fs/writeBlock",
    "fs/close",
    // On a command that `process/start` has started.
    "process/read",
    "process/signal",
    "process/terminate",
    // It leaves from the sandbox, so it reaches only what commands can.
    "http/request",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Method {
    /// One of [`UNGATED`].
    Ungated,
    ReadFile,
    ReadDirectory,
    Open,
    WriteFile,
    CreateDirectory,
    Remove,
    Copy,
    StartProcess,
    WriteToProcess,
}

impl Method {
    /// `None` for a method that we do not know, and so must not let through.
    pub(super) fn named(name: &str) -> Option<Self> {
        match name {
            "fs/readFile" => Some(Self::ReadFile),
            "fs/readDirectory" => Some(Self::ReadDirectory),
            "fs/open" => Some(Self::Open),
            "fs/writeFile" => Some(Self::WriteFile),
            "fs/createDirectory" => Some(Self::CreateDirectory),
            "fs/remove" => Some(Self::Remove),
            "fs/copy" => Some(Self::Copy),
            "process/start" => Some(Self::StartProcess),
            "process/write" => Some(Self::WriteToProcess),
            _ if UNGATED.contains(&name) => Some(Self::Ungated),
            _ => None,
        }
    }

    /// What a request asks for, or `None` if that cannot be told.
    ///
    /// Codex reads files and makes folders as steps of a patch, so the budget counts neither.
    pub(super) fn actions(self, params: &Value) -> Option<Vec<Action>> {
        let path = &params["path"];

        let actions = match self {
            Self::Ungated => Vec::new(),
            Self::ReadFile | Self::ReadDirectory => vec![read(Via::Read, path)?],
            Self::Open => vec![open(path, &params["mode"])?],
            Self::WriteFile => vec![write(Via::Write, path, content(&params["dataBase64"]))?],
            Self::CreateDirectory => vec![uncounted(write(Via::Mkdir, path, Effect::Mkdir)?)],
            Self::Remove => {
                // The executor's default is to take a folder's contents too.
                let recursive = params["recursive"] != false;
                vec![write(Via::Remove, path, Effect::Remove { recursive })?]
            }
            Self::Copy => {
                let read = read(Via::Copy, &params["sourcePath"])?;
                let source = read.target.clone();
                vec![
                    read,
                    write(
                        Via::Copy,
                        &params["destinationPath"],
                        Effect::Copy { source },
                    )?,
                ]
            }
            Self::StartProcess => vec![command(params)?],
            Self::WriteToProcess => vec![typed_text(&params["chunk"])?],
        };
        Some(actions)
    }
}

fn read(via: Via, uri: &Value) -> Option<Action> {
    let path = path_of(uri.as_str()?)?;
    Some(uncounted(Action::on_file(FileAccess::Read, via, &path)))
}

fn write(via: Via, uri: &Value, effect: Effect) -> Option<Action> {
    let path = path_of(uri.as_str()?)?;
    Some(Action {
        effects: vec![effect],
        ..Action::on_file(FileAccess::Write, via, &path)
    })
}

fn content(base64: &Value) -> Effect {
    let base64 = base64
        .as_str()
        .filter(|text| text.len() / 4 * 3 <= MAX_CONTENT_BYTES);
    let bytes = base64.and_then(|text| BASE64.decode(text).ok());
    match bytes.map(String::from_utf8) {
        Some(Ok(content)) => Effect::Write { content },
        _ => Effect::Untold,
    }
}

fn command(params: &Value) -> Option<Action> {
    let mut action = shell_action(Via::Exec, &words_of(&params["argv"])?);
    action.wrapping = json!([params["argv"], params["tty"]]).to_string();

    match params["cwd"].as_str().and_then(path_of) {
        Some(folder) => action.folder = Some(folder.to_string_lossy().into()),
        None => action.effects.push(Effect::Untold),
    }
    Some(action)
}

fn open(uri: &Value, mode: &Value) -> Option<Action> {
    if mode.is_null() || mode.as_str()? == "read" {
        return read(Via::Open, uri);
    }
    // The content follows in blocks, which meet no rule.
    write(Via::Open, uri, Effect::Untold)
}

fn uncounted(action: Action) -> Action {
    Action {
        counted: false,
        ..action
    }
}

/// The process may be a shell, so what is typed into it meets the rules for commands.
fn typed_text(chunk: &Value) -> Option<Action> {
    let bytes = BASE64.decode(chunk.as_str()?).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    Some(Action::by_route(ActionKind::Shell, Via::ProcessWrite, text))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn actions(method: &str, params: &Value) -> Option<Vec<Action>> {
        Method::named(method).expect(method).actions(params)
    }

    /// The kind and the target of each action that reaches the gate.
    fn asked(method: &str, params: Value) -> Vec<String> {
        let actions = actions(method, &params).expect("it cannot be told");
        let describe = |action: &Action| format!("{:?} {}", action.kind, action.target);
        actions.iter().map(describe).collect()
    }

    fn started(argv: Value) -> Vec<String> {
        asked("process/start", json!({"argv": argv}))
    }

    #[test]
    fn a_method_that_is_not_known_does_not_pass() {
        for name in ["environmentConfig/read", "fs/rename", "fs/writefile", ""] {
            assert_eq!(Method::named(name), None, "{name}");
        }

        assert_eq!(Method::named("fs/writeFile"), Some(Method::WriteFile));
    }

    #[test]
    fn a_method_that_changes_nothing_asks_nothing_of_the_gate() {
        for name in ["initialize", "fs/getMetadata", "fs/close", "process/read"] {
            assert!(asked(name, json!({"path": "file:///w/a"})).is_empty());
        }
    }

    #[test]
    fn each_file_method_reaches_the_gate_as_a_read_or_a_write() {
        let on_a_file = |method| asked(method, json!({"path": "file:///w/a"}));

        assert_eq!(on_a_file("fs/readFile"), ["Read /w/a"]);
        assert_eq!(on_a_file("fs/readDirectory"), ["Read /w/a"]);
        assert_eq!(on_a_file("fs/writeFile"), ["Write /w/a"]);
        assert_eq!(on_a_file("fs/createDirectory"), ["Write /w/a"]);
        assert_eq!(on_a_file("fs/remove"), ["Write /w/a"]);
    }

    #[test]
    fn opening_a_file_in_any_mode_but_read_is_a_write() {
        let opened = |mode: Value| asked("fs/open", json!({"path": "file:///w/a", "mode": mode}));

        assert_eq!(opened(json!("replace")), ["Write /w/a"]);
        assert_eq!(opened(json!("read")), ["Read /w/a"]);
        assert_eq!(opened(Value::Null), ["Read /w/a"]);
    }

    #[test]
    fn a_copy_reads_its_source_and_writes_its_destination() {
        let params = json!({"sourcePath": "file:///w/a", "destinationPath": "file:///w/b"});

        assert_eq!(asked("fs/copy", params), ["Read /w/a", "Write /w/b"]);
    }

    #[test]
    fn the_gate_sees_a_path_without_escapes_and_dots() {
        let params = json!({"path": "file:///w/a%20%C3%A9/../b%2Elock"});

        assert_eq!(asked("fs/writeFile", params), ["Write /w/b.lock"]);
    }

    #[test]
    fn the_budget_counts_changes_and_commands_but_not_the_steps_of_a_patch() {
        let params = json!({"path": "file:///w/a", "argv": ["true"], "chunk": "eQ=="});
        let is_counted = |method| actions(method, &params).unwrap()[0].counted;

        for method in ["fs/readFile", "fs/open", "fs/createDirectory"] {
            assert!(!is_counted(method), "{method}");
        }
        for method in [
            "fs/writeFile",
            "fs/remove",
            "process/start",
            "process/write",
        ] {
            assert!(is_counted(method), "{method}");
        }
    }

    #[test]
    fn the_gate_sees_the_line_that_a_shell_is_given() {
        assert_eq!(started(json!(["/bin/bash", "-lc", "a; b"])), ["Shell a; b"]);
        assert_eq!(started(json!(["sh", "-c", "a; b"])), ["Shell a; b"]);
    }

    #[test]
    fn the_gate_sees_every_word_of_any_other_command() {
        assert_eq!(started(json!(["ssh", "-c", "a b"])), ["Shell ssh -c 'a b'"]);
        assert_eq!(started(json!(["sh", "-c", "a", "b"])), ["Shell sh -c a b"]);
    }

    #[test]
    fn text_that_is_typed_into_a_process_is_a_command() {
        let params = json!({"chunk": BASE64.encode("git push\n")});

        assert_eq!(asked("process/write", params), ["Shell git push\n"]);
    }

    #[test]
    fn a_request_with_one_field_that_cannot_be_read_does_not_pass() {
        let readable = json!({
            "path": "file:///w/a",
            "sourcePath": "file:///w/a",
            "destinationPath": "file:///w/b",
            "argv": ["rm", "a"],
            "chunk": "eQ==",
        });
        let faults = [
            ("fs/readFile", "path", Value::Null),
            ("fs/open", "mode", json!({"replace": null})),
            ("fs/remove", "path", json!("a")),
            ("fs/copy", "sourcePath", json!("a")),
            ("fs/copy", "destinationPath", json!("b")),
            ("process/start", "argv", json!("rm a")),
            ("process/start", "argv", json!(["rm", 1])),
            ("process/write", "chunk", json!("not base64")),
        ];

        for (method, field, unreadable) in faults {
            let mut params = readable.clone();
            params[field] = unreadable;

            assert!(actions(method, &params).is_none(), "{method} {params}");
            assert!(actions(method, &readable).is_some(), "{method}");
        }
    }
}
