//! `ps`: lists the runs in the store.

use super::args::Args;
use super::exit::Exit;
use super::printing::brief::{short_id, with_tilde};
use super::printing::inert::{inert, inert_json};
use super::printing::output::{say, warn};
use super::printing::stdout::print_lines;
use super::records::aborts::kept_state;
use crate::error::Result;
use crate::runs::{KeptRun, RunStore};
use serde_json::{Value, json};

const HEADINGS: [&str; 6] = [
    "ID",
    "STATE",
    "STARTED (UTC)",
    "AGENT",
    "STAGE",
    "WORKSPACE",
];
/// As in `2026-01-31T09:30`.
const CHARS_TO_THE_MINUTE: usize = 16;

pub(super) fn main(args: Args) -> Result<Exit> {
    let store = RunStore::of_user();
    let shows_all = args.has("--all");
    let listing = if shows_all { store.all() } else { store.live() }?;
    listing.faults.iter().for_each(warn);

    if args.has("--json") {
        let runs: Value = listing.runs.iter().map(as_json).collect();
        print_lines(&[inert_json(&runs.to_string())])?;
    } else if !listing.runs.is_empty() {
        print_lines(&[table(&listing.runs)])?;
    } else if shows_all {
        say("no run is kept");
    } else {
        say("no run is live; --all lists those that have ended");
    }
    Ok(Exit::FINISHED)
}

fn as_json(run: &KeptRun) -> Value {
    let description = &run.description;
    json!({
        "id": description.id,
        "workspace": description.workspace,
        "agent": description.agent,
        "state": run.state(),
        "started": description.started,
        "stage": description.stage,
        "conversation": description.conversation,
    })
}

/// A line of headings, and one for each run. All of it is inert.
pub(super) fn table(runs: &[KeptRun]) -> String {
    let mut rows = vec![HEADINGS.map(String::from)];
    rows.extend(runs.iter().map(row));

    let mut widths = [0; HEADINGS.len()];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }

    let mut lines = Vec::new();
    for row in &rows {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(widths) {
            line.push_str(cell);
            line.push_str(&" ".repeat(width - cell.chars().count() + 2));
        }
        lines.push(line.trim_end().to_owned());
    }
    lines.join("\n")
}

fn row(run: &KeptRun) -> [String; HEADINGS.len()] {
    let description = &run.description;
    let started = description.started.chars().take(CHARS_TO_THE_MINUTE);
    let workspace = description.workspace.as_deref().map(with_tilde);

    let cells = [
        short_id(&description.id),
        &kept_state(run),
        &started.collect::<String>().replace('T', " "),
        description.agent.as_deref().unwrap_or("-"),
        description.stage.as_deref().unwrap_or("-"),
        workspace.as_deref().unwrap_or("-"),
    ];
    cells.map(inert)
}
