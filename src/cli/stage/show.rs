//! Prints stages and their changes, as text and as JSON.

use super::named::NamedStage;
use super::parse::Form;
use crate::cli::printing::inert::{inert, inert_bytes, inert_json};
use crate::cli::printing::stdout::print_lines;
use crate::error::Result;
use crate::stage::EntryType;
use crate::{Change, ChangeKind, StageState, Withheld};
use serde::Serialize;
use std::borrow::Cow;
use std::io;
use std::os::unix::ffi::OsStrExt;

/// A line of `list`.
#[derive(Serialize)]
pub(super) struct Summary {
    name: String,
    workspace: String,
    state: &'static str,
}

impl Summary {
    pub(super) fn of(named: &NamedStage) -> Result<Self> {
        let state = match named.stage.state()? {
            StageState::Idle => "idle",
            StageState::Busy => "busy",
            StageState::Interrupted => "interrupted",
        };

        Ok(Self {
            name: named.name.clone(),
            workspace: named.stage.workspace().to_string_lossy().into(),
            state,
        })
    }
}

#[derive(Serialize)]
struct ChangesJson<'a> {
    #[serde(flatten)]
    summary: Summary,
    commit: Option<String>,
    ignored: usize,
    changes: Vec<ChangeJson<'a>>,
}

#[derive(Serialize)]
struct ChangeJson<'a> {
    /// A name that is not UTF-8 is withheld, so nothing is applied under this spelling of it.
    path: Cow<'a, str>,
    change: &'static str,
    #[serde(rename = "type")]
    entry_type: EntryType,
    conflict: bool,
    withheld: Option<&'static str>,
}

impl<'a> ChangeJson<'a> {
    fn of(change: &'a Change) -> Self {
        Self {
            path: change.path().to_string_lossy(),
            change: match change.kind() {
                ChangeKind::Added => "added",
                ChangeKind::Modified => "modified",
                ChangeKind::Deleted => "deleted",
            },
            entry_type: change.entry_type(),
            conflict: change.is_conflict(),
            withheld: change.withheld().map(word_for),
        }
    }
}

pub(super) fn word_for(reason: Withheld) -> &'static str {
    match reason {
        Withheld::Git => "git",
        Withheld::Config => "config",
        Withheld::Special => "special",
        Withheld::Unreadable => "unreadable",
    }
}

pub(super) fn print_summaries(summaries: &[Summary], form: Form) -> Result<()> {
    if form == Form::Json {
        return print_json(&summaries);
    }

    let mut name_width = 0;
    let mut state_width = 0;
    for summary in summaries {
        name_width = name_width.max(summary.name.len());
        state_width = state_width.max(summary.state.len());
    }

    let row = |summary: &Summary| {
        let Summary { name, state, .. } = summary;
        let workspace = inert(&summary.workspace);
        format!("{name:name_width$}  {state:state_width$}  {workspace}")
    };
    print_lines(&Vec::from_iter(summaries.iter().map(row)))
}

pub(super) fn print_changes_as_json(
    named: &NamedStage,
    changes: &[Change],
    ignored: usize,
) -> Result<()> {
    print_json(&ChangesJson {
        summary: Summary::of(named)?,
        commit: named.stage.commit()?,
        ignored,
        changes: changes.iter().map(ChangeJson::of).collect(),
    })
}

/// `conflict` is the remark on a change that is in conflict.
pub(super) fn print_changes_as_text(
    changes: &[Change],
    ignored: usize,
    conflict: &str,
) -> Result<()> {
    let mut lines = Vec::new();
    for change in changes {
        lines.push(line_for(change, conflict));
    }
    lines.extend(line_for_ignored(ignored));
    print_lines(&lines)
}

pub(super) fn line_for_ignored(count: usize) -> Option<String> {
    (count > 0).then(|| format!("{count} ignored; --ignored shows them"))
}

fn line_for(change: &Change, conflict: &str) -> String {
    let letter = match change.kind() {
        ChangeKind::Added => 'A',
        ChangeKind::Modified => 'M',
        ChangeKind::Deleted => 'D',
    };

    let name = name_of(change);
    match change.withheld() {
        Some(reason) => format!("{letter} {name} (withheld: {})", word_for(reason)),
        None if change.is_conflict() => format!("{letter} {name} ({conflict})"),
        None => format!("{letter} {name}"),
    }
}

/// Inert, and with a slash if it is a folder's.
pub(super) fn name_of(change: &Change) -> String {
    let mut name = inert_bytes(change.path().as_os_str().as_bytes());
    if change.entry_type() == EntryType::Folder {
        name.push('/');
    }

    // A file named `x (withheld: git)` must not pass for one that stays out. Many characters
    // beyond ASCII look like a space.
    let mut pairs = name.chars().zip(name.chars().skip(1));
    let has_remark = pairs.any(|(first, second)| !first.is_ascii_graphic() && second == '(');
    if has_remark || name.starts_with('"') {
        return format!("\"{}\"", name.replace('"', "\\\""));
    }
    name
}

fn print_json(value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string(value).map_err(io::Error::from)?;
    print_lines(&[inert_json(&json)])
}
