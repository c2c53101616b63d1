//! Lays out the help texts.

use super::syntax::{Flag, Syntax};

const INTRODUCTION: &str = "agent-socket gives a coding agent a sandbox and your tools, \
                            and gives you limits, a journal and a stop button.";
const USAGE: &str = "Usage: agent-socket SUBCOMMAND [OPTIONS]     \
                     (--help after a subcommand explains it; --version)";
const CLOSING: &str = "\
To begin:   agent-socket run -- vibe -p \"Fix the tests.\" --auto-approve
Exit codes: 0 finished, 1 usage or config, 2 infrastructure, 3 a limit, 4 aborted, 5 a conflict";

/// The help of the whole command.
pub(super) fn overview(subcommands: impl Iterator<Item = &'static Syntax>) -> String {
    let mut lines = Vec::new();
    for subcommand in subcommands {
        lines.push(format!("  {:8}{}", subcommand.name, subcommand.summary));
    }

    [INTRODUCTION, USAGE, &lines.join("\n"), CLOSING].join("\n\n")
}

/// The help of one subcommand.
pub(super) fn page(syntax: &Syntax) -> String {
    let mut paragraphs = vec![syntax.summary.to_owned(), syntax.usage()];

    if !syntax.own_flags.is_empty() {
        paragraphs.push(flag_table(syntax.own_flags));
    }
    if let Some(notes) = syntax.notes {
        paragraphs.push(notes.to_owned());
    }
    if !syntax.config_flags.is_empty() {
        let table = flag_table(syntax.config_flags);
        paragraphs.push(format!(
            "Options, which win over the config file, or add to its lists:\n{table}"
        ));
    }

    paragraphs.join("\n\n")
}

fn flag_table(flags: &[Flag]) -> String {
    let mut lines = Vec::new();
    for flag in flags {
        let as_typed = match flag.value_name {
            Some(value_name) => format!("{} {value_name}", flag.name),
            None => flag.name.to_owned(),
        };
        let remark = if flag.repeats {
            "; may be repeated"
        } else {
            ""
        };
        lines.push(format!("  {as_typed:19} {}{remark}", flag.help));
    }
    lines.join("\n")
}
