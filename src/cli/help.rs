//! Lays out the help texts.

use super::printing::wrap::wrap;
use super::syntax::{Flag, Syntax, Topic};

const COLUMNS: usize = 80;
const MARGIN: &str = "  ";

const INTRODUCTION: &str = "\
agent-socket gives a coding agent a sandbox and your tools, and gives you
limits, a journal and a stop button.

Usage: agent-socket SUBCOMMAND [OPTIONS]

Example:
  agent-socket run -- vibe -p \"Fix the tests.\" --auto-approve";
const CLOSING: &str = "\
--help after a subcommand explains it. --version prints the version.

Exit codes: 0 finished, 1 usage or config, 2 infrastructure, 3 a limit,
            4 aborted, 5 a conflict";

const TOPICS: [(Topic, &str); 4] = [
    (Topic::Agents, "Start an agent"),
    (Topic::Runs, "Follow and review"),
    (Topic::ByHand, "Try things yourself"),
    (Topic::SettingUp, "Set up"),
];

struct Table {
    heading: &'static str,
    rows: Vec<Row>,
}

struct Row {
    /// As it is typed.
    term: String,
    meaning: String,
}

/// The help of the whole command.
pub(super) fn overview(subcommands: &[&Syntax]) -> String {
    let mut tables = Vec::new();
    for (topic, heading) in TOPICS {
        let mut rows = Vec::new();
        for syntax in subcommands.iter().filter(|syntax| syntax.topic == topic) {
            rows.push(row(syntax.name, "", syntax.summary));
        }
        tables.push(Table { heading, rows });
    }

    format!("{INTRODUCTION}{}\n\n{CLOSING}", lay_out(&tables))
}

/// The help of one subcommand.
pub(super) fn page(syntax: &Syntax) -> String {
    let mut page = format!("{}\n\n{}", syntax.summary, syntax.usage());
    if !syntax.notes.is_empty() {
        page += "\n\n";
        let words: Vec<_> = syntax.notes.split(' ').collect();
        page += &wrap(&words, 0, COLUMNS);
    }

    let example = format!("agent-socket {} {}", syntax.name, syntax.example);
    page += &format!("\n\nExample:\n{MARGIN}{}", example.trim_end());
    page + &lay_out(&tables_of(syntax))
}

fn tables_of(syntax: &Syntax) -> Vec<Table> {
    let mut tables = Vec::new();

    for group in syntax.action_groups() {
        let mut rows = Vec::new();
        for action in group.rows {
            rows.push(row(action.name, action.synopsis, action.help));
        }
        let heading = group.heading;
        tables.push(Table { heading, rows });
    }

    for group in syntax.flag_groups {
        let mut rows = Vec::new();
        for flag in group.rows.iter().filter(|flag| syntax.lists(flag)) {
            rows.push(flag_row(syntax, flag));
        }
        let heading = group.heading;
        tables.push(Table { heading, rows });
    }
    tables
}

fn flag_row(syntax: &Syntax, flag: &Flag) -> Row {
    let mut row = row(flag.name, flag.value_name.unwrap_or_default(), flag.help);
    if flag.repeats {
        row.meaning += " (repeatable)";
    }

    let actions = syntax.actions_with(flag.name);
    if !actions.is_empty() {
        row.meaning += &format!(" [for {}]", actions.join(", "));
    }
    row
}

fn row(name: &str, operands: &str, meaning: &str) -> Row {
    Row {
        term: format!("{name} {operands}").trim_end().into(),
        meaning: meaning.into(),
    }
}

/// Each table follows an empty line. The meanings of all begin in one column.
fn lay_out(tables: &[Table]) -> String {
    let rows = tables.iter().flat_map(|table| &table.rows);
    let width = rows.map(|row| row.term.len()).max().unwrap_or(0);

    let mut text = String::new();
    for table in tables {
        text += &format!("\n\n{}:", table.heading);
        for Row { term, meaning } in &table.rows {
            // The space that joins two pieces completes the margin.
            let start = format!("{MARGIN}{term:width$} ");
            let mut pieces = vec![start.as_str()];
            pieces.extend(meaning.split(' '));
            text += &format!("\n{}", wrap(&pieces, start.len() + 1, COLUMNS));
        }
    }
    text
}
