//! `log --call`: one call whole, as plain text.

use super::follow::JournalAtPath;
use super::run_records::RunRecords;
use crate::cli::args::Args;
use crate::cli::exit::Exit;
use crate::cli::printing::gutter::{Gutter, Layout};
use crate::cli::printing::inert::{field, inert};
use crate::cli::printing::output::warn;
use crate::cli::records::call_output;
use crate::cli::records::open_calls::is_on_file;
use crate::cli::records::timeline::describe_approval;
use crate::cli::terminal::question::label_of_target;
use crate::error::{Context, Error, Result};
use crate::journal::Entry;
use crate::sys::tty;
use crate::vibe::printed;
use serde_json::Value;
use std::io::{BufWriter, ErrorKind, Write, stdout};
use std::path::Path;

const OTHER_FORMS: [&str; 7] = [
    "--json", "--follow", "--after", "--report", "--verify", "--key", "--anchor",
];
const NOT_KEPT: &str = r#"not kept; "journalContents": true would keep it"#;
const MAX_WORD_CHARS: usize = 200;

/// The figures of a call's `usage`, each with its unit.
const USAGE: [(&str, &str); 4] = [
    ("cpuMs", "ms of CPU"),
    ("peakBytes", "bytes at the peak"),
    ("readBytes", "read"),
    ("writtenBytes", "written"),
];

/// One run's records about one call. Those that the journal lacks are null.
#[derive(Default)]
struct Found {
    run: Value,
    workspace: Value,
    last_call: u64,
    call: Value,
    approval: Value,
    end: Value,
}

/// Without a `kept` run, `--run` is the start of an id in the journal. Without either, the
/// journal's last run is meant.
pub(super) fn main(
    args: &Args,
    path: &Path,
    number: u64,
    kept: Option<RunRecords>,
) -> Result<Exit> {
    if let Some(flag) = OTHER_FORMS.iter().find(|flag| args.has(flag)) {
        return Err(args.mistake(format!("--call does not go with {flag}")));
    }

    let wanted = match &kept {
        Some(run) => Some(run.id().into()),
        None => args.text("--run")?,
    };
    let found = find(path, number, wanted.as_deref(), kept)?;
    if found.call.is_null() {
        let which = match found.run.as_str() {
            Some(id) => format!("the run {}", inert(id)),
            None => "the journal's last run".into(),
        };
        return Err(
            Error::invalid(format!("{which} has no call {number}")).help(match found.last_call {
                0 => "it has no calls at all; --run names another".into(),
                last => format!("its last is {last}; --run names another run"),
            }),
        );
    }

    let mut layout = Layout::PLAIN;
    if let Some((columns, _)) = tty::size(&stdout()) {
        layout.columns = columns;
    }

    let mut out = BufWriter::new(stdout().lock());
    let mut written = Ok(());
    let mut write_row = |row: &str| {
        if written.is_ok() {
            written = writeln!(out, "{row}");
        }
    };
    found.show(&mut Gutter::new(layout, &mut write_row));

    match written.and_then(|()| out.flush()) {
        // A reader such as `head` has seen all that it wants.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(Exit::FINISHED),
    }
}

fn find(
    path: &Path,
    number: u64,
    wanted: Option<&str>,
    mut kept: Option<RunRecords>,
) -> Result<Found> {
    let cannot_read = format!("cannot read the journal {}", path.display());
    let mut journal = JournalAtPath::open(path).context(&cannot_read)?;
    let mut choice = Choice {
        wanted,
        found: None,
        is_ambiguous: false,
    };

    while let Some(entry) = journal.next(false).context(&cannot_read)? {
        match entry {
            Entry::Record(record) => {
                if kept.as_mut().is_none_or(|run| run.has(record.json()))
                    && let Some(found) = choice.run_of(record.json())
                {
                    found.take(record.json(), number);
                }
            }
            Entry::Damaged(line) => warn(format_args!(
                "line {line} is not a whole record, and was skipped"
            )),
        }
    }

    match (choice.found, wanted) {
        (_, Some(start)) if choice.is_ambiguous => Err(Error::invalid(format!(
            "the ids of several runs in the journal start with {start:?}"
        ))),
        (None, Some(start)) => Err(Error::invalid(format!(
            "no run in the journal has an id that starts with {start:?}"
        ))),
        (found, _) => Ok(found.unwrap_or_default()),
    }
}

/// Of the runs so far, the last that is wanted. A whole id wins over those that it begins.
struct Choice<'a> {
    wanted: Option<&'a str>,
    found: Option<Found>,
    is_ambiguous: bool,
}

impl Choice<'_> {
    /// `None` if the record is of a run that is not wanted.
    fn run_of(&mut self, record: &Value) -> Option<&mut Found> {
        let id = &record["run"];
        let chosen = self.found.as_ref().map(|found| &found.run);

        if let Some(start) = self.wanted {
            let has_whole_id = chosen.is_some_and(|chosen| chosen == start);
            if id == start {
                self.is_ambiguous = false;
            } else if has_whole_id || !id.as_str()?.starts_with(start) {
                return None;
            } else {
                self.is_ambiguous |= chosen.is_some_and(|chosen| chosen != id);
            }
        }

        // A file that was rotated begins in the middle of a run.
        if record["type"] == "start" || chosen != Some(id) {
            self.found = Some(Found {
                run: id.clone(),
                workspace: record["policy"]["sandbox"]["workspace"].clone(),
                ..Found::default()
            });
        }
        self.found.as_mut()
    }
}

impl Found {
    fn take(&mut self, record: &Value, number: u64) {
        let Some(call) = record["call"].as_u64() else {
            return;
        };
        self.last_call = self.last_call.max(call);

        let place = match record["type"].as_str() {
            Some("call") => &mut self.call,
            Some("approval") => &mut self.approval,
            Some("end") => &mut self.end,
            _ => return,
        };
        if call == number {
            *place = record.clone();
        }
    }

    fn show(&self, gutter: &mut Gutter) {
        let call = &self.call;
        let [number, op, via, time] = ["call", "op", "via", "time"].map(|key| word(&call[key]));
        gutter.say("call", &format!("#{number} {op}, via {via}, at {time}"));
        for key in ["run", "turn"] {
            if !call[key].is_null() {
                gutter.say(key, &word(&call[key]));
            }
        }
        quote_any("caller", &call["caller"], gutter);

        self.show_folder(gutter);
        quote_any(
            label_of_target(&call["op"], &call["via"]),
            &call["target"],
            gutter,
        );
        self.show_input(gutter);

        gutter.say("decision", &word(&call["decision"]));
        quote_any("reason", &call["reason"], gutter);
        if !self.approval.is_null() {
            gutter.say("approval", &describe_approval(&self.approval));
        }

        if self.end.is_null() {
            return gutter.say("outcome", "unknown: its end is not in the journal");
        }
        self.show_outcome(gutter);
        self.show_output(gutter);
    }

    fn show_folder(&self, gutter: &mut Gutter) {
        let call = &self.call;
        if call["op"] != "shell" || call["via"] == "process write" {
            return;
        }

        if !call["folder"].is_null() {
            quote_any("folder", &call["folder"], gutter);
        } else if self.run.is_null() {
            gutter.say("folder", "not kept by the release that wrote this journal");
        } else if call["via"] == "permission" {
            gutter.say("folder", "the agent named none but the workspace");
        } else if self.workspace.is_null() {
            gutter.say("folder", "the workspace");
        } else {
            quote_any("folder", &self.workspace, gutter);
        }
    }

    fn show_input(&self, gutter: &mut Gutter) {
        let call = &self.call;

        let is_vibes_file_tool = is_on_file(&call["op"]) && printed::is_helpers(&call["via"]);

        if !call["input"].is_null() {
            quote_any("input", &call["input"], gutter);
        } else if call["via"] == "tools/call" || is_vibes_file_tool {
            self.tell_not_kept("input", gutter);
        } else if call["op"] == "write" {
            gutter.say("input", "not kept; no key keeps what this agent writes");
        }
    }

    fn show_outcome(&self, gutter: &mut Gutter) {
        let end = &self.end;
        let mut outcome = word(&end["outcome"]);
        if let Some(code) = end["exitCode"].as_i64() {
            outcome.push_str(&format!(", exit {code}"));
        }
        gutter.say("outcome", &outcome);
        if end["cause"] != self.call["reason"] {
            quote_any("cause", &end["cause"], gutter);
        }

        let [queued, ran] = ["queuedMs", "ranMs"].map(|key| word(&end[key]));
        gutter.say("time", &format!("waited {queued} ms, ran {ran} ms"));

        let used = USAGE.map(|(key, unit)| Some(format!("{} {unit}", end["usage"][key].as_u64()?)));
        let used: Vec<_> = used.into_iter().flatten().collect();
        if used.is_empty() {
            gutter.say("usage", "not known");
        } else {
            gutter.say("usage", &used.join(", "));
        }
    }

    fn show_output(&self, gutter: &mut Gutter) {
        let Self { call, end, .. } = self;
        let output = &end["output"];

        let texts = call_output::texts(&call["op"], &call["via"], output);
        for (name, text) in &texts {
            gutter.quote(name, text.strip_suffix('\n').unwrap_or(text));
        }
        if !texts.is_empty() {
            return;
        }

        // For all but a command, the helper's answer is the only output that there is.
        let is_helpers = printed::is_helpers(&call["via"]);
        if is_helpers && call["via"] != "bash" && !output.is_null() {
            return quote_any("answer", &output["stdout"], gutter);
        }

        // Of an ACP agent's call, the host does not know how much it has printed.
        let printed_nothing = end["bytesOut"] == 0 && call["via"] != "permission";
        if !output.is_null() || end["outcome"] == "denied" || printed_nothing {
            gutter.say("output", "none");
        } else if is_on_file(&call["op"]) && !is_helpers || call["via"] == "readFile" {
            gutter.say("output", "not kept; no key keeps that of such a call");
        } else {
            self.tell_not_kept("output", gutter);
        }
    }

    fn tell_not_kept(&self, label: &str, gutter: &mut Gutter) {
        // Then the key was set, and this part was too large, or was never sent.
        let has_contents = !self.call["input"].is_null() || !self.end["output"].is_null();
        gutter.say(label, if has_contents { "not kept" } else { NOT_KEPT });
    }
}

/// Nothing for a field that is missing.
fn quote_any(label: &str, value: &Value, gutter: &mut Gutter) {
    match value {
        Value::Null => {}
        Value::String(text) => gutter.quote(label, text),
        other => gutter.quote(label, &other.to_string()),
    }
}

fn word(value: &Value) -> String {
    field(value, MAX_WORD_CHARS)
}
