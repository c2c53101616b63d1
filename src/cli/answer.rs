//! Prints an agent's answer, and tells how its turn has ended.

use super::exit::Exit;
use super::printing::inert::inert;
use super::printing::output::{indented, print, say, warn};
use crate::Outcome;
use crate::error::Result;
use serde::Deserialize;
use serde_json::Value;
use std::io::{IsTerminal, stdout};

pub(super) fn print_answer(answer: &str) -> Result<()> {
    if answer.is_empty() {
        return Ok(());
    }

    let lines: Vec<_> = answer.lines().collect();
    print(fit_for_stdout(&lines.join("\n")))
}

/// A terminal gets no escapes from the agent. A pipe gets its text as it is.
pub(super) fn fit_for_stdout(text: &str) -> String {
    if !stdout().is_terminal() {
        return text.into();
    }

    let lines: Vec<_> = text.split('\n').map(inert_but_for_tabs).collect();
    lines.join("\n")
}

fn inert_but_for_tabs(line: &str) -> String {
    let cells: Vec<_> = line.split('\t').map(inert).collect();
    cells.join("\t")
}

/// Says why a turn did not complete, if it did not, and gives the code to exit with.
pub(super) fn tell_of_end(outcome: Outcome, kind: Option<&str>, cause: Option<&str>) -> Exit {
    let cause = indented(cause.unwrap_or_default());

    match outcome {
        Outcome::Completed => Exit::FINISHED,
        Outcome::Cancelled => {
            say(format_args!("cancelled: {cause}"));
            Exit::ABORTED
        }
        Outcome::Interrupted => {
            say("interrupted");
            Exit::LIMIT
        }
        _ => {
            say(format_args!("error: {cause}"));
            match kind {
                Some("limit" | "deadline") => Exit::LIMIT,
                _ => Exit::INFRASTRUCTURE,
            }
        }
    }
}

/// The same for a `done` record, or the result of a `wait`.
pub(super) fn tell_of_done(done: &Value) -> Exit {
    if let Some(count) = done["unreadSteers"].as_u64() {
        warn(format_args!(
            "the turn ended before the model had read {count} of its steers"
        ));
    }

    let outcome = Outcome::deserialize(&done["outcome"]).unwrap_or(Outcome::Unknown);
    tell_of_end(outcome, done["kind"].as_str(), done["cause"].as_str())
}
