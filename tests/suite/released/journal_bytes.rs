//! The journal that is written, byte for byte: its key order, its words, and what it leaves out.
//!
//! The files in `fixtures/written` came from release 3d1b9d1. Only what differs from run to run,
//! such as the time, is replaced by `_` in them.

use crate::common::*;
use agent_socket::{
    ActionKind, Call, Decision, Error, ErrorKind, FileContent, Host, HostBuilder, Isolation,
    Limits, Sandbox, Tool, ToolError,
};
use serde_json::{Value, json};
use std::io::Write;
use std::path::Path;

/// The keys whose values differ from run to run, from machine to machine, or by release.
const VARYING: [&str; 11] = [
    "time",
    "pid",
    "version",
    "queuedMs",
    "ranMs",
    "landlockAbi",
    "python",
    "read",
    "write",
    "hide",
    "tmpMiB",
];

/// Replaces the value after each `"key":` with `_`, and leaves every other byte as it is.
fn blank(journal: &str, key: &str) -> String {
    let label = format!("\"{key}\":");
    let mut blanked = String::new();
    let mut rest = journal;

    while let Some((before, after)) = rest.split_once(&label) {
        // A number must be followed by a blank for serde to see where it ends.
        let value_length = match after.find(|it: char| !it.is_ascii_digit()) {
            Some(digits) if digits > 0 => digits,
            _ => {
                let mut values = serde_json::Deserializer::from_str(after).into_iter::<Value>();
                values.next().unwrap().unwrap();
                values.byte_offset()
            }
        };
        blanked.extend([before, &label, "_"]);
        rest = &after[value_length..];
    }
    blanked + rest
}

/// The types of record that the release did not have.
const LATER_TYPES: [&str; 7] = [
    "result",
    "conversation",
    "prompt",
    "begin",
    "text",
    "done",
    "close",
];

/// The records that are left are numbered as they would have been.
fn without_later_types(journal: &str) -> String {
    let mut kept = String::new();
    let mut left_out = 0;
    for line in journal.split_inclusive('\n') {
        let record: Value = serde_json::from_str(line).unwrap();
        if LATER_TYPES.iter().any(|kind| record["type"] == *kind) {
            left_out += 1;
            continue;
        }

        let seq = record["seq"].as_u64().unwrap();
        let earlier = format!("\"seq\":{},", seq - left_out);
        kept += &line.replacen(&format!("\"seq\":{seq},"), &earlier, 1);
    }
    kept
}

#[track_caller]
fn assert_written_as_released(place: &Place, name: &str) {
    let workspace = place.workspace();
    let mut journal = without_later_types(&place.read("journal"));
    journal = journal.replace(workspace.to_str().unwrap(), "/work");
    for key in VARYING {
        journal = blank(&journal, key);
    }
    // The release had no such fields.
    for key in ["usage", "run", "warnings"] {
        journal = blank(&journal, key).replace(&format!(",\"{key}\":_"), "");
    }
    // Nor did it give commands these variables.
    for name in ["LOGNAME", "SHELL", "TERM", "USER"] {
        journal = journal.replace(&format!(",\"{name}\""), "");
    }
    journal = blank(&journal, "hash").replace(", \"hash\":_", "");

    let released = std::fs::read_to_string(fixture("written").join(name)).unwrap();
    for (written, released) in journal.lines().zip(released.lines()) {
        assert_eq!(written, released);
    }
    assert_eq!(journal, released);
}

/// A back end whose commands name how they end.
struct Scripted;

impl Sandbox for Scripted {
    fn workspace(&self) -> &Path {
        Path::new("/work")
    }

    fn execute(
        &self,
        command: &str,
        _cwd: &Path,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32, Error> {
        match command {
            "fail" => {
                stderr.write_all(b"no\n")?;
                Ok(3)
            }
            "hang" => {
                call.sleep(LONG);
                Ok(0)
            }
            "break" => Err(Error::new(ErrorKind::Sandbox, "x".repeat(400))),
            _ => {
                stdout.write_all(command.as_bytes())?;
                Ok(0)
            }
        }
    }

    fn read_file(&self, path: &Path, _max_bytes: u64, _call: &Call) -> Result<FileContent, Error> {
        if path.ends_with("missing") {
            return Err(Error::new(ErrorKind::Io, "there is no such file"));
        }
        Ok(b"text".to_vec().into())
    }
}

fn scripted_host() -> HostBuilder {
    let find = Tool::new("shop", "find", |input: Value, _: &Call| {
        if input["id"] == 7 {
            return Ok(json!({"state": "shipped", "code": "open sesame"}));
        }
        Err(ToolError::new("no such order").code("not_found"))
    });

    Host::builder()
        .sandbox(Scripted)
        .tool(find)
        .secret("open sesame")
        .rule(ActionKind::Shell, "push*", Decision::deny("Never."))
        .rule(ActionKind::Shell, "ask*", Decision::ask())
}

/// Makes one call of every kind, and one with every outcome that a script can bring about.
fn make_every_call(server: &Embedded) {
    let hello = json!({"protocolVersion": 2, "vibeVersion": "3.0.3"});
    server.call("agent/initialize", hello).unwrap();

    let execute = |command: &str, timeout: f64| {
        let params = json!({"command": command, "cwd": "/work", "timeout": timeout});
        server.call("sandbox/execute", params)
    };
    for command in ["say \"open sesame\" é\n", "fail", "push", "ask nobody"] {
        execute(command, 80.0).unwrap();
    }
    execute("hang", 0.5).unwrap_err();
    execute("break", 80.0).unwrap_err();

    for path in ["AGENTS.md", "src/../a", "missing"] {
        let params = json!({"path": path, "maxBytes": 100});
        server.call("sandbox/readFile", params).unwrap();
    }

    let caller = json!({"sessionId": "s", "rootSessionId": "r", "name": "kid"});
    for id in [7, 8] {
        let params = json!({"name": "shop.find", "input": {"id": id}, "caller": caller});
        server.call("tools/call", params).unwrap();
    }

    let approver = server.host.approver();
    std::thread::scope(|scope| {
        scope.spawn(|| approver.approve(approver.wait().unwrap().0).unwrap());
        server.host.execute("ask me", LONG).unwrap();
    });
}

#[test]
fn a_run_that_is_drained() {
    let place = Place::new();
    let server = place.embed_only(scripted_host());

    make_every_call(&server);
    server.host.drain();
    drop(server);

    assert_written_as_released(&place, "drained.jsonl");
}

#[test]
fn a_run_with_contents_that_spends_its_budget() {
    let place = Place::new();
    let limits = Limits::appliance().call_budget(11);
    let server = place.embed_only(scripted_host().journal_contents(true).limits(limits));

    make_every_call(&server);
    server.host.execute("one too many", LONG).unwrap_err();
    drop(server);

    assert_written_as_released(&place, "contents.jsonl");
}

#[test]
fn runs_of_exec_and_acp_in_one_file() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    let config = place.config(json!({
        "journal": "journal",
        "journalContents": true,
        "network": {"allow": ["example.org:443"]},
        "limits": {"memoryMiB": 4096, "fileMiB": 64},
    }));

    // The proxy refuses this name without looking it up.
    let fetch = "import urllib.request as r, os\n\
                 try: r.urlopen('http://unlisted.example.org')\n\
                 except OSError: os._exit(7)";
    place.script("ws/fetch", &format!("exec {} -c \"{fetch}\"", python()));
    place.run(&["exec", "--config", &config, "--", "./fetch"]);

    let agent = fixture("bad_agent.py");
    for task in ["end_turn", "max_tokens"] {
        let args = ["acp", "--config", &config, "-p", task, "--", python()];
        place.command(&args).arg(&agent).output().unwrap();
    }

    assert_written_as_released(&place, "command.jsonl");
}
