//! The lines with which a run ends.
//!
//! ```text
//! run 3f9c2a7b completed: 4 calls, 1 denied
//!   denied   shell git push (Only the owner pushes.)
//!   refused  pypi.org:443; to allow it: --allow pypi.org:443
//! conversation: d14e57bb-c300-2463-4382-2b3fbcbd28b6
//! next: agent-socket log --run 3f9c2a7b
//! ```

use super::ending::Ending;
use super::next::command;
use super::tally::{Denial, RefusedHost};
use crate::cli::printing::brief::short_id;
use crate::cli::printing::inert::{inert, name_of};
use crate::cli::printing::output::folded;
use crate::cli::printing::wrap::{split_to_fit, wrap};
use crate::cli::records::aborts::outcome_with_cause;
use crate::cli::stage;
use crate::host::OTHER_TARGETS;
use crate::shell::quote;

const COLUMNS: usize = 80;
const DENIED: &str = "  denied   ";
const REFUSED: &str = "  refused  ";
const MAX_DENIAL_ROWS: usize = 3;
const MAX_HOST_ROWS: usize = 5;
/// What a long reason leaves to its target.
const MIN_TARGET_COLUMNS: usize = 24;

pub(in crate::cli) struct Summary<'a> {
    pub(in crate::cli) ending: &'a Ending,
    /// As the agent has given it, since `--resume` needs it so.
    pub(in crate::cli) conversation: Option<&'a str>,
    /// One that shows the run, if any does.
    pub(in crate::cli) log_command: Option<String>,
}

impl Summary<'_> {
    pub(in crate::cli) fn lines(self) -> Vec<String> {
        let tally = &self.ending.tally;
        let mut lines = vec![self.headline()];

        let denials = tally.denials.iter().take(MAX_DENIAL_ROWS);
        lines.extend(denials.map(denial_row));
        if tally.denied > MAX_DENIAL_ROWS {
            lines.push(format!("{DENIED}{} more", tally.denied - MAX_DENIAL_ROWS));
        }

        lines.extend(tally.refused_hosts.iter().take(MAX_HOST_ROWS).map(host_row));
        if let Some(rest @ [.., last]) = tally.refused_hosts.get(MAX_HOST_ROWS..) {
            let bound = if last.target == OTHER_TARGETS {
                "at least "
            } else {
                ""
            };
            lines.push(format!("{REFUSED}{bound}{} more", rest.len()));
        }

        let mut next = self.log_command;
        if let Some(name) = &self.ending.stage {
            match stage::closing_lines(name) {
                Ok(about_stage) => {
                    lines.extend(about_stage);
                    next = command(&["stage", "changes", name]);
                }
                Err(warning) => lines.push(warning),
            }
        }

        lines.extend(self.conversation.map(conversation_line));

        // The command stays whole, since it is to be copied.
        let mut lines = vec![folded(&lines.join("\n"))];
        lines.extend(next.map(|line| format!("next: {line}")));
        lines
    }

    fn headline(&self) -> String {
        let ending = self.ending;
        let id = short_id(ending.id.as_deref().unwrap_or_default());
        let plural = if ending.calls == 1 { "" } else { "s" };

        let outcome = outcome_with_cause(name_of(ending.outcome), ending.tally.aborted_by.as_ref());
        let mut line = format!("run {id} {outcome}: {} call{plural}", ending.calls);
        if ending.tally.denied > 0 {
            line.push_str(&format!(", {} denied", ending.tally.denied));
        }
        line
    }
}

/// Scripts read this one.
pub(in crate::cli) fn conversation_line(id: &str) -> String {
    folded(&format!("conversation: {}", inert(id)))
}

fn denial_row(denial: &Denial) -> String {
    let start = format!("{DENIED}{} ", denial.op);
    explained(&start, &denial.target, &denial.reason)
}

fn host_row(host: &RefusedHost) -> String {
    let Some(entry) = &host.entry else {
        return explained(REFUSED, &host.target, &host.reason);
    };

    // The option is never cut, since it is to be copied.
    let target = cut(&host.target, COLUMNS - REFUSED.len() - ";".len());
    let advice = format!("to allow it: --allow {}", inert(&quote(entry)));
    let clauses = [&*format!("{REFUSED}{target};"), &advice];
    wrap(&clauses, REFUSED.len(), COLUMNS)
}

/// One row, or two if the reason would have to be cut to share one with its target.
fn explained(start: &str, target: &str, reason: &str) -> String {
    let reason = cut(reason, COLUMNS - DENIED.len() - "()".len());
    let room = COLUMNS.saturating_sub(start.len());
    let beside_reason = room.saturating_sub(width(&reason) + " ()".len());

    let alone = cut(target, room);
    if beside_reason < width(&alone).min(MIN_TARGET_COLUMNS) {
        return format!("{start}{alone}\n{:1$}({reason})", "", DENIED.len());
    }
    format!("{start}{} ({reason})", cut(target, beside_reason))
}

fn cut(text: &str, columns: usize) -> String {
    let text = text.trim().replace('\t', " ");
    if let (whole, "") = split_to_fit(&text, 0, columns) {
        return inert(whole);
    }

    let (kept, _) = split_to_fit(&text, width("…"), columns);
    format!("{}…", inert(kept))
}

/// The most columns that an inert text may take.
fn width(text: &str) -> usize {
    let maybe_wide = text.chars().filter(|character| !character.is_ascii());
    text.chars().count() + maybe_wide.count()
}
