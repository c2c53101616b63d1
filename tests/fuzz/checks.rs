//! What must hold for any input to each parser. The library compiles this in when it is fuzzed.

use crate::action::Via;
use crate::cli::{report::Report, timeline::Timeline};
use crate::config::{Config, jsonc};
use crate::host::{Rule, Rules};
use crate::journal::{Entry, Reader};
use crate::net::{AllowList, body::copy_content, http::Head, reply_head::ReplyHead};
use crate::protocol::{Request, peer, write_reply};
use crate::vibe::payload::{self, PayloadKind};
use crate::vibe::recognise::{Command, Recogniser};
use crate::vibe::{known, wire};
use crate::{Action, ActionKind, Caller, Decision, vibe};
use base64::Engine;

pub use crate::view::fuzz::{git_config, git_folder, pointers};

pub fn inflate(packed: &[u8], most: usize) -> Result<Vec<u8>, String> {
    vibe::inflate::inflate(packed, most).map_err(|error| format!("{error:?}"))
}

/// Whatever the line, the reply is one line of JSON.
pub fn request(line: &[u8]) {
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
    let action = Action::new(ActionKind::Shell, Via::Execute, command);
    let _ = rules.decide(&action, None, &crate::host::Clock::endless());
    let payload = base64::engine::general_purpose::URL_SAFE.encode(packed);
    for kind in [PayloadKind::Bash, PayloadKind::File, PayloadKind::Process] {
        let _ = payload::decode(kind, payload.as_bytes());
    }
}

pub fn config(file: &[u8]) {
    assert!(
        jsonc::parse::<Config>(file)
            .err()
            .is_none_or(|mistake| (1..=file.len() + 1).contains(&mistake.line))
    );
}

/// Nothing in a journal can put a control character on the owner's terminal.
pub fn journal(file: &[u8]) {
    let (mut reader, mut timeline, mut report) =
        (Reader::new(file), Timeline::default(), Report::default());
    while let Ok(Some(entry)) = reader.next(false) {
        if let Entry::Record(record, _) = entry {
            let lines = [timeline.lines(&record), report.lines(&record)].concat();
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
