//! What must hold for any input to each parser. The library compiles this in when it is fuzzed.

use crate::action::Via;
use crate::agents::acp::ToolCall;
use crate::cli::{log::report::Report, records::timeline::Timeline};
use crate::command_words::shell_action;
use crate::config::{Keys, jsonc};
use crate::host::{Rule, Rules};
use crate::journal::{Entry, Reader, Secrets};
use crate::net::direct::dns::{Answer, Query};
use crate::net::{AllowList, body::copy_content, http::Head, reply_head::ReplyHead};
use crate::protocol::{Request, peer, write_reply};
use crate::shell::quote;
use crate::vibe::payload::{self, PayloadKind};
use crate::vibe::recognise::{Command, Recogniser};
use crate::vibe::{known, wire};
use crate::{Action, ActionKind, Caller, Decision, vibe};
use base64::Engine;
use serde_json::{Map, Value, json};
use std::path::Path;

pub use crate::net::websocket::checks::websocket;
pub use crate::view::fuzz::{git_config, git_folder, pointers};
pub use crate::view::pattern_checks::patterns;
pub use crate::view::toml_checks::toml;

pub fn inflate(packed: &[u8], most: usize) -> Result<Vec<u8>, String> {
    vibe::inflate::inflate(packed, most).map_err(|error| format!("{error:?}"))
}

/// A name is harmless text. A reply fits a plain datagram, repeats the question, and is no query.
pub fn dns(packet: &[u8]) {
    let Some(query) = Query::parse(packet) else {
        return;
    };
    let is_harmless = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'.' | b'\\');
    assert!(query.name.bytes().all(is_harmless));
    assert!(!query.name.contains(".."));

    let address = Answer::Address([127, 64, 0, 1].into());
    for answer in [address, Answer::NoSuchName, Answer::Failure] {
        let mut reply = query.reply(answer);
        assert!(reply.len() <= 512 && reply[..2] == packet[..2]);
        assert!(Query::parse(&reply).is_none());

        // Without the bit that marks a response.
        reply[2] &= 0x7f;
        assert_eq!(Query::parse(&reply).unwrap().name, query.name);
    }
}

/// Whatever the line, the reply is one line of JSON.
pub fn request(line: &[u8]) {
    let text = String::from_utf8_lossy(line);
    tool_call(&text);
    command_words(&text);
    redaction(&text);

    let line = line.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let id = Request::parse(line).map_or_else(
        |(id, _)| Some(id),
        |request| {
            let _ = (
                request.params::<wire::Initialize>(),
                request.params::<wire::Execute>(),
            );
            let _ = (
                request.params::<wire::ReadFile>(),
                request.params::<wire::CallTool<Caller>>(),
            );
            request.id
        },
    );
    if let Some(id) = id {
        let mut reply = Vec::new();
        assert!(write_reply(&mut reply, id, "result", |to| Ok(to.push(b'1'))).is_ok());
        assert!(serde_json::from_slice::<serde::de::IgnoredAny>(&reply).is_ok());
    }
    peer::parse(line, 0);
    if let Some(items) = peer::parse_batch(&String::from_utf8_lossy(line), 0) {
        assert!(items.count() <= line.len());
    }
}

/// Each line is an update. The gate always gets something, and never a command that a later input
/// has taken back.
fn tool_call(text: &str) {
    const EARLIER: &str = "an earlier command";

    let mut call = ToolCall::default();
    call.merge(&json!({"kind": "execute", "rawInput": {"command": EARLIER}}));

    for line in text.lines() {
        let update: Value = serde_json::from_str(line).unwrap_or_default();
        call.merge(&update);

        let actions = call.actions(Path::new("/w"), &[]);
        assert!(!actions.is_empty());

        let input = &update["rawInput"];
        let has_fields = input.as_object().is_some_and(|fields| !fields.is_empty());
        let is_new_input = has_fields || input.is_array();
        if is_new_input && !input.to_string().contains(EARLIER) {
            assert!(actions.iter().all(|action| action.target != EARLIER));
        }
    }
}

/// Each line is a word. A shell's line is always judged, and so is a program in the workspace.
fn command_words(text: &str) {
    let words: Vec<&str> = text.lines().collect();
    shell_action(Via::Exec, &words);

    let [folder, line, ..] = words[..] else {
        return;
    };
    let program = format!("./{folder}/sh");
    let action = shell_action(Via::Exec, &[&program, "-c", line]);
    assert!(action.target.starts_with(&quote(&program)));
    assert!(action.inner_lines.iter().any(|inner| inner == line));
}

/// The first line is a secret, and the rest is what surrounds it in a record.
fn redaction(text: &str) {
    let (middle, around) = text.split_once('\n').unwrap_or((text, ""));
    let blanked = |secret: &str, target: String| {
        let mut record = Map::from_iter([("target".to_owned(), target.into())]);
        Secrets::new(vec![secret.to_owned()]).blank_in_record(&mut record);
        record["target"].as_str().unwrap_or_default().to_owned()
    };

    // Any secret, however short, must be searched for without a panic.
    blanked(middle, around.to_owned());

    let secret = format!("QQQQ{middle}ZZZZ");
    let target = format!("{around}{secret}{around}");
    assert!(blanked(&secret, target).contains("[secret]"));
    assert_eq!(blanked(&secret, secret.clone()), "[secret]");
}

/// `text` is tried as a command line, and `packed`, its zlib, as each kind of payload.
pub fn helper(text: &[u8], packed: &[u8]) {
    let command = String::from_utf8_lossy(text);
    let recogniser = Recogniser {
        known: &known::VIBE,
        python: "p",
    };
    assert!(
        !matches!(recogniser.recognise(&command), Command::Helper(_)),
        "no script can be guessed"
    );
    let mut rules = Rules::default();
    rules.push(Rule {
        on: ActionKind::Shell,
        pattern: "*a?b*".into(),
        then: Decision::ask(),
    });
    let action = Action::by_route(ActionKind::Shell, Via::Execute, command);
    let _ = rules.decide(&action, None, &crate::host::Clock::endless());
    let payload = base64::engine::general_purpose::URL_SAFE.encode(packed);
    for kind in [PayloadKind::Bash, PayloadKind::File, PayloadKind::Process] {
        let _ = payload::decode(kind, payload.as_bytes());
    }
}

pub fn config(file: &[u8]) {
    assert!(
        jsonc::parse::<Keys>(file)
            .err()
            .is_none_or(|mistake| (1..=file.len() + 1).contains(&mistake.line))
    );
}

/// Nothing in a journal can put a control character on the owner's terminal.
pub fn journal(file: &[u8]) {
    let _ = crate::Records::new(file).verify(None, None);

    let (mut reader, mut timeline, mut report) =
        (Reader::new(file), Timeline::default(), Report::default());
    while let Ok(Some(entry)) = reader.next(false) {
        if let Entry::Record(record) = entry {
            let lines = [timeline.lines(record.json()), report.lines(record.json())].concat();
            record.event();
            assert!(!lines.iter().any(|line| line.contains(char::is_control)));
        }
    }
}

/// No part of a head that is accepted can add a line to what is sent on.
pub fn http(mut bytes: &[u8]) {
    http_reply(bytes);

    if let Ok(Head {
        method,
        target,
        headers,
        ..
    }) = Head::read(&mut bytes)
    {
        let _ = AllowList::parse(std::slice::from_ref(&target));
        let mut parts = headers
            .into_iter()
            .flat_map(|header| [header.name, header.value])
            .chain([method, target]);
        assert!(!parts.any(|part| part.contains(['\r', '\n', '\0'])));
    }
}

/// The same for an upstream's reply, whose content is never more than was sent.
fn http_reply(mut bytes: &[u8]) {
    let Ok(head) = ReplyHead::read(&mut bytes) else {
        return;
    };

    let breaks_line = |part: &str| part.contains(['\r', '\n', '\0']);
    assert!(!breaks_line(&head.status_line));
    for header in &head.headers {
        assert!(!breaks_line(&header.name) && !breaks_line(&header.value));
    }

    if let Ok(framing) = head.framing("GET") {
        let sent = bytes.len();
        let mut content = Vec::new();
        let _ = copy_content(framing, &mut bytes, &mut content);
        assert!(content.len() + bytes.len() <= sent);
    }
}
