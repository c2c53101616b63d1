//! Shows each call on stderr as it happens: one row when it begins, and one for how it went.
//!
//! ```text
//! 12:00:01   #3 shell cargo test
//!            #3    -> exit 0 (3.1 s)
//! ```

use super::call_output;
use super::live_progress;
use super::open_calls::{OpenCalls, call_id, describe_end, is_housekeeping, is_on_file};
use super::timeline::{Timeline, describe_approval, with_clock};
use crate::HostBuilder;
use crate::cli::printing::brief::{SECOND_MS, duration};
use crate::cli::printing::held_lines;
use crate::cli::printing::inert::{field, inert};
use crate::cli::printing::output::say;
use crate::cli::printing::wrap::split_to_fit;
use crate::journal::Need;
use crate::sys::tty;
use serde_json::Value;
use std::io::stderr;
use std::path::{Path, PathBuf};

/// For a stderr that is no terminal.
const COLUMNS_OF_A_FILE: usize = 160;

const CLOCK_COLUMNS: usize = "12:00:00 ".len();
/// The least of a text that is shown, however narrow the terminal.
const MIN_TEXT_COLUMNS: usize = 20;
const MAX_NAME_CHARS: usize = 20;
const LAST_LINES: usize = 5;

pub(in crate::cli) fn with_live_lines(builder: HostBuilder, is_verbose: bool) -> HostBuilder {
    let mut live = LiveLines {
        is_verbose,
        workspace: None,
        open: OpenCalls::default(),
        others: Timeline::live(),
    };

    live_progress::note_shown(0);
    let builder = builder.tell_output(is_verbose);
    builder.listen(Need::WhatItCan, move |record| {
        let record = record.json();
        // The process may end before an open question has noticed.
        if record["type"] == "stop" {
            held_lines::release();
        }
        live.lines(record).into_iter().for_each(say);
        live_progress::note_shown(record["seq"].as_u64().unwrap_or_default());
    })
}

struct LiveLines {
    is_verbose: bool,
    workspace: Option<PathBuf>,
    open: OpenCalls<Begun>,
    /// For all that is not about a call.
    others: Timeline,
}

struct Begun {
    op: Value,
    via: Value,
}

impl LiveLines {
    fn lines(&mut self, record: &Value) -> Vec<String> {
        match record["type"].as_str().unwrap_or_default() {
            "start" => {
                let workspace = record["policy"]["sandbox"]["workspace"].as_str();
                self.workspace = workspace.map(PathBuf::from);
                Vec::new()
            }
            "call" if is_housekeeping(record) => Vec::new(),
            "call" => vec![self.call(record)],
            "observed" => vec![self.observed(record)],
            "approval" if record["decision"] == "allow" => {
                vec![row(&below(record), &describe_approval(record), "")]
            }
            // The call's end says that it was denied, and why.
            "approval" => Vec::new(),
            "end" => self.end(record),
            _ => self.others.lines(record),
        }
    }

    fn call(&mut self, record: &Value) -> String {
        let begun = Begun {
            op: record["op"].clone(),
            via: record["via"].clone(),
        };
        self.open.begin(record, begun);

        let mut start = format!("{} {:5} ", id(record), name(&record["op"]));
        let via = name(&record["via"]);
        if via.starts_with("process") || ["inspect", "mkdir", "remove", "copy"].contains(&&*via) {
            start.push_str(&format!("({via}) "));
        }

        let mut end = String::new();
        if record["caller"]["name"].is_string() {
            end.push_str(&format!("  (by {})", name(&record["caller"]["name"])));
        }
        if record["decision"] == "ask" {
            end.push_str("  (needs approval)");
        }
        row(&with_clock(record, &start), self.target(record), &end)
    }

    fn observed(&self, record: &Value) -> String {
        let start = with_clock(record, &format!("   - {:5} ", name(&record["op"])));
        let end = format!("  -> {} (did not ask)", name(&record["outcome"]));
        match record["count"].as_u64() {
            Some(count) => row(&start, &format!("{count} more"), &end),
            None => row(&start, self.target(record), &end),
        }
    }

    /// A file in the workspace goes by its path from there.
    fn target<'a>(&self, record: &'a Value) -> &'a str {
        let target = record["target"].as_str().unwrap_or_default();
        let from_workspace = match &self.workspace {
            Some(top) if is_on_file(&record["op"]) => Path::new(target).strip_prefix(top).ok(),
            _ => None,
        };
        match from_workspace.and_then(Path::to_str) {
            Some("") => ".",
            Some(path) => path,
            None => target,
        }
    }

    fn end(&mut self, record: &Value) -> Vec<String> {
        let Some(Begun { op, via }) = self.open.end(record) else {
            return Vec::new();
        };

        let ms = record["ranMs"].as_u64().unwrap_or_default();
        let mut time = String::new();
        // What is quicker is not worth a figure.
        if ms >= SECOND_MS {
            time = format!(" ({})", duration(ms));
        }

        let mut output = Vec::new();
        if self.is_verbose {
            output = last_lines(&call_output::texts(&op, &via, &record["output"]));
        }

        // A file tool is done at once and seldom fails, so only the exception gets a row.
        let is_as_usual = is_on_file(&op) && record["outcome"] == "ok" && time.is_empty();
        if is_as_usual && output.is_empty() {
            return Vec::new();
        }

        let how = match record["outcome"].as_str() {
            Some("retry") => "not run yet: the agent will send it again".into(),
            _ => describe_end(record),
        };
        let mut lines = vec![row(&below(record), &how, &time)];
        lines.extend(output);
        lines
    }
}

/// Of each text, so that a long stdout does not push an error out.
fn last_lines(texts: &[(&str, String)]) -> Vec<String> {
    let mut rows = Vec::new();
    for (name, text) in texts {
        let lines = text.trim_end().lines();
        let earlier = lines.clone().count().saturating_sub(LAST_LINES);

        let mut label = *name;
        if earlier > 0 {
            rows.push(format!(
                "{:>18}   ({earlier} earlier)",
                std::mem::take(&mut label)
            ));
        }
        for line in lines.skip(earlier) {
            // A progress bar draws each of its states over the one before.
            let line = line
                .rsplit('\r')
                .find(|part| !part.is_empty())
                .unwrap_or_default();
            rows.push(row(
                &format!("{:>18} | ", std::mem::take(&mut label)),
                line,
                "",
            ));
        }
    }
    rows
}

/// One row, with as much of the text's first line as fits between our own words.
fn row(start: &str, text: &str, end: &str) -> String {
    let columns = tty::size(&stderr()).map_or(COLUMNS_OF_A_FILE, |(columns, _)| columns);
    let mut lines = text.trim_matches('\n').split('\n');
    let first = lines.next().unwrap_or_default().replace('\t', "    ");

    let end = match lines.count() {
        0 => end.to_owned(),
        1 => format!(" (+1 line){end}"),
        more => format!(" (+{more} lines){end}"),
    };
    let room = |end: &str| {
        columns
            .saturating_sub(start.len() + end.len())
            .max(MIN_TEXT_COLUMNS)
    };

    if let (whole, "") = split_to_fit(&first, 0, room(&end)) {
        return format!("{start}{}{end}", inert(whole));
    }
    let end = format!("…{end}");
    let (kept, _) = split_to_fit(&first, 0, room(&end));
    format!("{start}{}{end}", inert(kept))
}

/// The start of a row that says more of a call.
fn below(record: &Value) -> String {
    format!("{:CLOCK_COLUMNS$}{}    -> ", "", id(record))
}

fn id(record: &Value) -> String {
    format!("{:>4}", format!("#{}", call_id(record)))
}

fn name(value: &Value) -> String {
    field(value, MAX_NAME_CHARS)
}
