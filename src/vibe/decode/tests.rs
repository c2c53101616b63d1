//! From whole command lines to what the gate is told.

use super::*;
use crate::vibe::samples::*;
use serde_json::json;
use std::fs::File;

const MIB: usize = 1 << 20;

/// The parts of a [`Decoded`] that every test compares.
#[derive(Debug, PartialEq)]
struct Seen {
    kind: ActionKind,
    via: Via,
    target: String,
    lane: Lane,
    format: AnswerFormat,
}

impl From<Decoded> for Seen {
    fn from(decoded: Decoded) -> Self {
        Self {
            kind: decoded.action.kind,
            via: decoded.action.via,
            target: decoded.action.target,
            lane: decoded.lane,
            format: decoded.format,
        }
    }
}

fn decoder() -> Decoder<'static> {
    Decoder {
        recogniser: Recogniser {
            known: &KNOWN,
            python: PYTHON,
        },
        workspace: Path::new("/work"),
        home: Some(Path::new("/home/user")),
        read_upload: &|path, _| panic!("{path:?} was read"),
    }
}

fn decode(line: &str) -> Decoded {
    decoder().decode(line).unwrap()
}

fn see(line: &str) -> Seen {
    decode(line).into()
}

/// Decodes a `bash` call whose upload opens as `open` says.
fn see_upload(
    open: impl Fn() -> Result<Option<FileContent>, CallError>,
) -> Result<Seen, CallError> {
    let decoder = Decoder {
        read_upload: &|path, max_bytes| {
            assert_eq!(path, Path::new(UPLOAD));
            assert_eq!(max_bytes, 16 * MIB as u64);
            open()
        },
        ..decoder()
    };
    decoder.decode(&upload_call("bash", UPLOAD)).map(Seen::from)
}

fn through_helper(kind: ActionKind, via: Via, target: &str, lane: Lane) -> Seen {
    Seen {
        kind,
        via,
        target: target.into(),
        lane,
        format: AnswerFormat::HelperJson,
    }
}

fn bash(command: &str) -> Seen {
    through_helper(ActionKind::Shell, Via::Bash, command, Lane::Long)
}

fn read_of(path: &str) -> Seen {
    through_helper(ActionKind::Read, Via::ReadFileTool, path, Lane::Short)
}

fn helper_housekeeping(name: &str) -> Seen {
    through_helper(ActionKind::Housekeeping, Via::Execute, name, Lane::Short)
}

fn unknown(line: &str, reason: &str) -> Seen {
    let target = format!("# not decoded: {reason}\n{line}");
    through_helper(ActionKind::Unknown, Via::Execute, &target, Lane::Long)
}

fn read_call(path: &str) -> String {
    file_call("read_file", json!({"path": path}))
}

#[track_caller]
fn assert_plain(line: &str) {
    let expected = Seen {
        kind: ActionKind::Shell,
        via: Via::Execute,
        target: line.into(),
        lane: Lane::Long,
        format: AnswerFormat::ExitCode,
    };
    assert_eq!(see(line), expected);
}

#[track_caller]
fn assert_housekeeping(line: &str, name: &str) {
    let expected = Seen {
        format: AnswerFormat::ExitCode,
        ..helper_housekeeping(name)
    };
    assert_eq!(see(line), expected);
}

#[track_caller]
fn assert_undecodable(line: &str, reason: &str) {
    assert_eq!(see(line), unknown(line, reason));
}

#[test]
fn an_ordinary_line_is_a_shell_command_as_it_stands() {
    assert_plain("ls -l | wc");
    assert_plain("ls");
    assert_plain("");
}

#[test]
fn a_line_that_only_resembles_a_helper_call_is_plain() {
    let real = bash_call("make");
    assert_eq!(see(&real), bash("make"));

    for (part, changed) in [
        (PYTHON, "./python3"),
        (" -I ", " -i "),
        (" -c ", " -m "),
        ("import sys", "import  sys"),
        (" --request-base64 ", " --request "),
        (" d1 ", " "),
    ] {
        assert_plain(&real.replacen(part, changed, 1));
    }
    for suffix in ["; rm x", " more", " >file", "\nrm x"] {
        assert_plain(&format!("{real}{suffix}"));
    }
    assert_plain(&format!("A=b {real}"));
}

#[test]
fn the_install_is_housekeeping_only_with_its_script_and_two_arguments() {
    assert_housekeeping(&script_line(INSTALL, &[DIGEST, "source"]), "helper install");

    assert_plain(&script_line(INSTALL, &[DIGEST]));
    assert_plain(&script_line(INSTALL, &[DIGEST, "source", "more"]));
    assert_plain(&script_line("print(1)", &[DIGEST, "source"]));
}

#[test]
fn starting_an_upload_is_housekeeping_only_with_its_script_and_base64() {
    assert_housekeeping(&script_line(CREATE, &["aZ9-_="]), "upload");

    assert_plain(&script_line(CREATE, &["rm x"]));
    assert_plain(&script_line(CREATE, &["a/b"]));
    assert_plain(&script_line(CREATE, &[UPLOAD, "aZ9"]));
    assert_plain(&script_line("print(1)", &["aZ9"]));
}

#[test]
fn appending_is_housekeeping_only_with_its_script_and_base64_for_an_upload() {
    assert_housekeeping(&script_line(APPEND, &[UPLOAD, "aZ9-_="]), "upload");

    assert_plain(&script_line(APPEND, &[UPLOAD, "rm x"]));
    assert_plain(&script_line(APPEND, &["/work/Makefile", "aZ9"]));
    assert_plain(&script_line(APPEND, &[&format!("{UPLOAD}/../x"), "aZ9"]));
    assert_plain(&script_line("print(1)", &[UPLOAD, "aZ9"]));
}

#[test]
fn the_probes_are_housekeeping_only_with_nothing_added() {
    let git_probe = "git -c core.fsmonitor= --no-optional-locks branch -r";
    for (line, name) in [(PROJECT_PROBE, "project probe"), (git_probe, "git probe")] {
        assert_housekeeping(line, name);
        assert_plain(&format!("{line}; rm x"));
    }
}

#[test]
fn bash_shows_the_models_command_and_takes_the_long_lane() {
    let command = "echo 'é' \"$HOME\"\nexit 3";
    assert_eq!(see(&bash_call(command)), bash(command));
}

#[test]
fn each_file_tool_shows_its_own_path_and_keeps_its_arguments() {
    let arguments = json!({"path": "a", "file_path": "b", "content": "text"});
    for (tool, kind, via, path) in [
        ("read_file", ActionKind::Read, Via::ReadFileTool, "/work/a"),
        (
            "write_file",
            ActionKind::Write,
            Via::WriteFileTool,
            "/work/a",
        ),
        ("edit", ActionKind::Write, Via::Edit, "/work/b"),
        ("search_replace", ActionKind::Write, Via::Edit, "/work/b"),
    ] {
        let decoded = decode(&file_call(tool, arguments.clone()));
        assert_eq!(decoded.action.input, Some(arguments.to_string()));

        let expected = through_helper(kind, via, path, Lane::Short);
        assert_eq!(Seen::from(decoded), expected);
    }
}

#[test]
fn a_path_is_shown_as_the_helper_will_resolve_it() {
    for (written, shown) in [
        ("/etc/hosts", "/etc/hosts"),
        ("./a/../../b", "/b"),
        ("~", "/home/user"),
        ("~/.ssh/key", "/home/user/.ssh/key"),
        ("~/../other", "/home/other"),
        ("a/~", "/work/a/~"),
    ] {
        assert_eq!(see(&read_call(written)), read_of(shown));
    }
}

#[test]
fn an_authorized_path_counts_and_not_the_one_in_the_arguments() {
    let policy = json!({"cwd": "/work", "authorized": "/b"});
    let request = json!({"tool": "read_file", "arguments": {"path": "a"}, "policy": policy});
    assert_eq!(see(&helper_call("file", request)), read_of("/b"));
}

#[test]
fn a_path_whose_start_we_cannot_know_is_not_guessed() {
    let reason = "its path starts in a folder that is not known";
    assert_undecodable(&read_call("~root/key"), reason);

    let request = json!({"tool": "read_file", "arguments": {"path": "a"}, "policy": {"cwd": "w"}});
    assert_undecodable(&helper_call("file", request), reason);

    let without_home = Decoder {
        home: None,
        ..decoder()
    };
    let see = |line: &str| Seen::from(without_home.decode(line).unwrap());
    assert_eq!(see(&read_call("~/a")), unknown(&read_call("~/a"), reason));
    assert_eq!(see(&read_call("a")), read_of("/work/a"));
}

#[test]
fn the_start_of_a_process_shows_its_variables_and_its_command() {
    let start = |line| through_helper(ActionKind::Shell, Via::ProcessStart, line, Lane::Short);

    let bare = process_call("start", json!({"command": "make", "env": null}));
    assert_eq!(see(&bare), start("make"));

    let env = json!({"B": "it's", "A": "1"});
    let with_env = process_call("start", json!({"command": "make", "env": env}));
    assert_eq!(see(&with_env), start(r"A='1' B='it'\''s' make"));
}

#[test]
fn text_that_is_typed_into_a_process_is_a_shell_action() {
    // `rm x`, a newline, and a byte that is not UTF-8.
    let line = process_call("write", json!({"dataBase64": "cm0geAr/"}));

    let typed = "rm x\n\u{fffd}";
    let expected = through_helper(ActionKind::Shell, Via::ProcessWrite, typed, Lane::Short);
    assert_eq!(see(&line), expected);

    let not_base64 = process_call("write", json!({"dataBase64": "rm x"}));
    assert_undecodable(&not_base64, "its input is not base64");
}

#[test]
fn watching_and_stopping_processes_is_housekeeping() {
    for (operation, name) in [
        ("poll", "poll"),
        ("stop", "process stop"),
        ("shutdown", "process shutdown"),
    ] {
        let line = helper_call("process", json!({"operation": operation}));
        assert_eq!(see(&line), helper_housekeeping(name));
    }
}

#[test]
fn vibes_own_operations_are_housekeeping_and_their_payloads_are_not_read() {
    for name in [
        "login-env",
        "save-tool-result",
        "skills-scan",
        "skills-install",
    ] {
        assert_eq!(see(&inline_call(name, "?")), helper_housekeeping(name));
        assert_eq!(see(&upload_call(name, UPLOAD)), helper_housekeeping(name));
    }
}

#[test]
fn a_payload_is_unknown_with_the_layer_at_which_it_fails() {
    let call = |payload: &str| inline_call("bash", payload);
    assert_eq!(see(&call(&pack(r#"{"command":"ls"}"#))), bash("ls"));

    assert_undecodable(&call("a+b/"), "it is not base64");
    assert_undecodable(&call("bm90IHpsaWI="), "it is not valid zlib data");
    assert_undecodable(&call(&pack(b"\xff")), "it is not UTF-8");
    assert_undecodable(
        &call(&pack("{}")),
        "its JSON is not as expected, at column 2",
    );
}

#[test]
fn a_field_that_is_given_twice_is_not_guessed() {
    let line = inline_call("bash", &pack(r#"{"command":"ls","command":"rm x"}"#));
    assert_undecodable(&line, "its JSON is not as expected, at column 25");
}

#[test]
fn an_operation_that_we_do_not_know_is_unknown() {
    let line = helper_call("zsh", json!({"command": "ls"}));
    assert_undecodable(&line, "its operation is not known");

    let line = file_call("remove", json!({"path": "a"}));
    assert_undecodable(&line, "its file tool is not known");

    let line = file_call("edit", json!({"path": "a"}));
    assert_undecodable(&line, "it names no path");

    let line = process_call("exec", json!({"command": "ls"}));
    assert_undecodable(&line, "its process operation is not known");
}

#[test]
fn an_upload_is_read_back_and_decoded() {
    let payload = pack(r#"{"command":"make"}"#).into_bytes();
    let seen = see_upload(|| Ok(Some(payload.clone().into())));
    assert_eq!(seen, Ok(bash("make")));
}

#[test]
fn an_upload_that_cannot_be_opened_or_read_is_unknown() {
    let expected = || unknown(&upload_call("bash", UPLOAD), "its upload cannot be read");
    assert_eq!(see_upload(|| Ok(None)), Ok(expected()));

    let folder = || Ok(Some(File::open("/").unwrap().into()));
    assert_eq!(see_upload(folder), Ok(expected()));
}

#[test]
fn a_call_is_stopped_if_the_reading_of_its_upload_is() {
    let seen = see_upload(|| Err(CallError::Cancelled));
    assert_eq!(seen, Err(CallError::Cancelled));
}

#[test]
fn a_request_file_that_is_no_upload_is_unknown_and_is_not_read() {
    for operation in ["bash", "skills-install"] {
        let line = upload_call(operation, "/work/Makefile");
        assert_undecodable(&line, "its request file is not one of Vibe's");
    }
}

#[test]
fn an_upload_is_read_no_further_than_16_mib() {
    // What lies past the bound would make it fail as base64, before it can fail as zlib.
    let mut upload = vec![b'A'; 16 * MIB];
    upload.push(b'?');

    let expected = unknown(&upload_call("bash", UPLOAD), "it is not valid zlib data");
    assert_eq!(see_upload(|| Ok(Some(upload.clone().into()))), Ok(expected));
}

const TOO_LARGE: &str = "it unpacks to more than the limit";

#[test]
fn a_command_or_a_path_may_have_one_mib_and_no_more() {
    let longest = format!("/{}", "a".repeat(MIB - 1));
    assert!(see(&bash_call(&longest)) == bash(&longest));
    assert!(see(&read_call(&longest)) == read_of(&longest));

    let too_long = format!("{longest}a");
    assert_undecodable(&bash_call(&too_long), TOO_LARGE);
    assert_undecodable(&read_call(&too_long), TOO_LARGE);

    let start = process_call("start", json!({"command": too_long}));
    assert_undecodable(&start, TOO_LARGE);
}

#[test]
fn arguments_past_one_mib_are_not_kept_but_the_path_is_still_seen() {
    let write_of = |argument_bytes: usize| {
        let without_content = json!({"path": "a", "content": ""}).to_string().len();
        let content = "x".repeat(argument_bytes - without_content);
        let line = file_call("write_file", json!({"path": "a", "content": content}));
        decode(&line).action
    };
    assert_eq!(write_of(MIB).input().map(str::len), Some(MIB));

    let large = write_of(MIB + 1);
    assert_eq!(large.input(), None);
    assert_eq!(large.target(), "/work/a");
}

#[test]
fn a_payload_may_unpack_to_32_mib_and_no_more() {
    // It is not UTF-8, which is found at once, but only after all of it has been unpacked.
    let call_of = |bytes: usize| inline_call("bash", &pack(vec![0xff; bytes]));

    assert_undecodable(&call_of(32 * MIB), "it is not UTF-8");
    assert_undecodable(&call_of(32 * MIB + 1), TOO_LARGE);
}

#[test]
fn only_vibes_scripts_can_be_forked_and_only_the_helpers_starts_a_server() {
    let digest_of = |line: &str| decode(line).script_call.map(|call| call.helper_digest);

    for line in [bash_call("ls"), process_call("poll", json!({}))] {
        assert_eq!(digest_of(&line), Some(Some(DIGEST.into())));
    }
    assert_eq!(digest_of(&script_line(CREATE, &["aZ9"])), Some(None));
    assert_eq!(digest_of(&script_line(INSTALL, &["d", "s"])), Some(None));
    assert_eq!(digest_of(&script_line("print(1)", &[])), None);
    assert_eq!(digest_of("ls"), None);
}
