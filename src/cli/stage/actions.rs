//! What each action does. Changes go to stdout, and what to make of them to stderr.

use super::losses::losses;
use super::named::{NamedStage, existing_folder_of, names};
use super::parse::{Action, Form, Request};
use super::patch::print_patch;
use super::show::{Summary, print_changes_as_json, print_changes_as_text, print_summaries};
use super::summary::{about_commits, counts};
use crate::cli::args::Args;
use crate::cli::exit::Exit;
use crate::cli::printing::output::{say, warn};
use crate::error::Result;
use crate::stage::{Attempt, Listing};
use crate::{Change, Selection, Stage, StageState};

const CONFLICT: &str = "conflict";
/// A conflict that `--force` has passed must not read like one that has stopped the action.
const FORCED: &str = "forced";

pub(in crate::cli) fn main(args: Args) -> Result<Exit> {
    let request = Request::parse(&args)?;
    let open = || NamedStage::open(&request.name);

    match request.action {
        Action::List => list(request.form)?,
        Action::Changes => changes(&open()?, &request)?,
        Action::Apply => apply(&open()?, &request)?,
        Action::Undo => undo(&open()?, &request)?,
        Action::Fetch => fetch(&open()?)?,
        Action::Discard => discard(&request.name)?,
    }
    Ok(Exit::FINISHED)
}

fn list(form: Form) -> Result<()> {
    let names = names()?;
    if names.is_empty() && form == Form::Text {
        say("there is no stage yet; a run with --stage NAME makes one");
    }

    let mut summaries = Vec::new();
    for name in names {
        match NamedStage::open(&name).and_then(|named| Summary::of(&named)) {
            Ok(summary) => summaries.push(summary),
            Err(error) => warn(format_args!("the stage {name} is left out: {error}")),
        }
    }
    print_summaries(&summaries, form)
}

fn changes(named: &NamedStage, request: &Request) -> Result<()> {
    let NamedStage { name, stage } = named;
    let listing = stage.listing(&request.selection)?;

    match request.form {
        Form::Json => return print_changes_as_json(named, &listing.changes, listing.ignored),
        Form::Text => print_changes_as_text(&listing.changes, listing.ignored, CONFLICT)?,
        Form::Patch => print_patch(stage, &listing)?,
    }

    about_commits(name, stage).iter().for_each(say);

    // JSON has a field for this.
    if stage.state()? == StageState::Interrupted {
        warn(format_args!(
            "an apply or undo was interrupted, so the workspace is half changed; \
             `agent-socket stage undo {name}` restores it"
        ));
    }
    Ok(())
}

fn apply(named: &NamedStage, request: &Request) -> Result<()> {
    let name = &named.name;
    name_workspace_if_elsewhere(named);
    let attempt = named.stage.try_apply(&request.selection)?;
    let left = what_is_left(named);
    let has_overwritten =
        matches!(&attempt, Attempt::Done(changes) if changes.iter().any(Change::is_conflict));

    match print_attempt(named, attempt, left.as_ref(), request.form)? {
        0 => say(format_args!("stage {name}: nothing to apply")),
        count => say(format_args!(
            "stage {name}: {count} applied; `agent-socket stage undo {name}` takes that back"
        )),
    }

    if has_overwritten {
        say("--force has overwritten your own edits; that undo restores them");
    }

    if let Some(left) = left.filter(|left| left.changes.len() + left.ignored > 0) {
        let counts = counts(&left);
        say(format_args!(
            "left in the stage: {counts}; see `agent-socket stage changes {name}`"
        ));
    }
    Ok(())
}

fn undo(named: &NamedStage, request: &Request) -> Result<()> {
    let name = &named.name;
    name_workspace_if_elsewhere(named);
    let attempt = named.stage.try_undo(request.force)?;
    let left = what_is_left(named);

    let count = print_attempt(named, attempt, left.as_ref(), request.form)?;
    say(format_args!(
        "stage {name}: {count} undone, and pending again; see `agent-socket stage changes {name}`"
    ));
    Ok(())
}

/// A stage writes its own workspace, which the owner may take for the folder that they are in.
fn name_workspace_if_elsewhere(NamedStage { name, stage }: &NamedStage) {
    let workspace = stage.workspace();
    if !std::env::current_dir().is_ok_and(|here| here.starts_with(workspace)) {
        say(format_args!(
            "stage {name}: its workspace is {}, not the current folder",
            workspace.display()
        ));
    }
}

/// The workspace may have been written by now, so a failure here must not pass for the action's.
fn what_is_left(named: &NamedStage) -> Option<Listing> {
    let listing = named.stage.listing(&Selection::new());
    let tell = |error: &_| {
        warn(format_args!(
            "cannot tell what the stage holds now: {error}"
        ))
    };
    listing.inspect_err(tell).ok()
}

/// Prints what was done, and returns how many changes that was. For a refusal it prints the
/// conflicts, and returns its error.
fn print_attempt(
    named: &NamedStage,
    attempt: Attempt,
    left: Option<&Listing>,
    form: Form,
) -> Result<usize> {
    let print = |changes: &[Change], conflict| {
        let printed = match form {
            Form::Json => print_changes_as_json(named, changes, left.map_or(0, |all| all.ignored)),
            _ => print_changes_as_text(changes, 0, conflict),
        };

        // The exit code says what became of the workspace, whatever became of stdout.
        if let Err(error) = printed {
            warn(format_args!("cannot print the changes: {error}"));
        }
    };

    match attempt {
        Attempt::Done(changes) => {
            print(&changes, FORCED);
            Ok(changes.len())
        }
        Attempt::Refused(conflicts, error) => {
            print(&conflicts, CONFLICT);
            Err(error)
        }
    }
}

fn fetch(NamedStage { name, stage }: &NamedStage) -> Result<()> {
    let reference = format!("refs/stages/{name}");
    let commit = stage.fetch(&reference)?;

    say(format_args!(
        "stage {name}: {reference} is now {commit}, and no branch has moved\n\
         In {}:\n  \
         git log -p ..{reference}    shows its commits\n  \
         git merge {reference}       takes them",
        stage.workspace().display()
    ));

    // Otherwise it would drop the owner's own commits from the branch.
    if stage.can_be_adopted().unwrap_or(false) {
        say(format_args!(
            "  git reset {reference}       adopts them, if you have applied the stage"
        ));
    }
    Ok(())
}

fn discard(name: &str) -> Result<()> {
    let folder = existing_folder_of(name)?;
    let losses = losses(&folder);

    Stage::discard_at(&folder)?;
    say(format_args!("stage {name}: discarded, with {losses}"));
    Ok(())
}
