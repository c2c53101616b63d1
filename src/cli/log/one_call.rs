//! `log --call`: one call whole, as plain text.

use super::find_call::{Found, find_call};
use super::run_records::RunRecords;
use crate::cli::args::Args;
use crate::cli::exit::Exit;
use crate::cli::printing::brief::duration;
use crate::cli::printing::gutter::{Gutter, Layout};
use crate::cli::printing::inert::field;
use crate::cli::printing::stdout::to_stdout;
use crate::cli::printing::wrap::columns_of;
use crate::cli::records::call_output;
use crate::cli::records::open_calls::is_on_file;
use crate::cli::records::timeline::describe_approval;
use crate::cli::terminal::question::label_of_target;
use crate::error::Result;
use crate::vibe::printed;
use serde_json::Value;
use std::io::stdout;
use std::path::Path;

const NOT_KEPT: &str = r#"not kept; "journalContents": true would keep it"#;
const MAX_WORD_CHARS: usize = 200;

/// The figures of a call's `usage`, each with its unit.
const USAGE: [(&str, &str); 4] = [
    ("cpuMs", "ms of CPU"),
    ("peakBytes", "bytes at the peak"),
    ("readBytes", "read"),
    ("writtenBytes", "written"),
];

/// Without a `kept` run, `--run` is the start of an id in the journal. Without either, the
/// journal's last run is meant.
pub(super) fn main(
    args: &Args,
    path: &Path,
    number: u64,
    kept: Option<RunRecords>,
) -> Result<Exit> {
    let wanted = match &kept {
        Some(run) => Some(run.id().into()),
        None => args.text("--run")?,
    };
    let found = find_call(path, number, wanted.as_deref(), kept)?;

    let layout = Layout {
        columns: columns_of(&stdout()),
        has_colour: false,
    };
    to_stdout(|out| {
        let mut written = Ok(());
        let mut write_row = |row: &str| {
            if written.is_ok() {
                written = writeln!(out, "{row}");
            }
        };
        found.show(&mut Gutter::new(layout, &mut write_row));
        Ok(written?)
    })?;
    Ok(Exit::FINISHED)
}

impl Found {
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

        let [queued, ran] =
            ["queuedMs", "ranMs"].map(|key| duration(end[key].as_u64().unwrap_or_default()));
        gutter.say("time", &format!("waited {queued}, ran {ran}"));

        let used = USAGE.map(|(key, unit)| Some(format!("{} {unit}", end["usage"][key].as_u64()?)));
        let used: Vec<_> = used.into_iter().flatten().collect();
        if used.is_empty() {
            gutter.say("usage", "not known");
        } else {
            gutter.say("usage", &used.join(", "));
        }
    }

    fn show_output(&self, gutter: &mut Gutter) {
        let output = &self.end["output"];
        let texts = call_output::texts(&self.call["op"], &self.call["via"], output);

        if !texts.is_empty() {
            for (name, text) in &texts {
                gutter.quote(name, text.strip_suffix('\n').unwrap_or(text));
            }
        } else if self.has_only_helpers_answer() {
            quote_any("answer", &output["stdout"], gutter);
        } else if !output.is_null() || self.is_known_to_be_silent() {
            gutter.say("output", "none");
        } else if self.is_output_never_kept() {
            gutter.say("output", "not kept; no key keeps that of such a call");
        } else {
            self.tell_not_kept("output", gutter);
        }
    }

    /// For all but a command, the answer of Vibe's helper is the only output that there is.
    fn has_only_helpers_answer(&self) -> bool {
        let via = &self.call["via"];
        printed::is_helpers(via) && via != "bash" && !self.end["output"].is_null()
    }

    fn is_known_to_be_silent(&self) -> bool {
        // Of an ACP agent's call, the host does not know how much it has printed.
        let is_counted = self.call["via"] != "permission";
        self.end["outcome"] == "denied" || (is_counted && self.end["bytesOut"] == 0)
    }

    /// Of the ways to a file, only Vibe's helper has its output kept.
    fn is_output_never_kept(&self) -> bool {
        let via = &self.call["via"];
        via == "readFile" || (is_on_file(&self.call["op"]) && !printed::is_helpers(via))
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
