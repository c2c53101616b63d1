//! Reads the command line of `stage`, before any stage is opened.

use crate::Selection;
use crate::cli::args::Args;
use crate::error::Result;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    List,
    Changes,
    Apply,
    Undo,
    Fetch,
    Discard,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Text,
    Json,
    Patch,
}

pub(super) struct Request {
    pub(super) action: Action,
    /// Empty for `list`.
    pub(super) name: String,
    pub(super) selection: Selection,
    pub(super) force: bool,
    pub(super) form: Form,
}

impl Request {
    pub(super) fn parse(args: &Args) -> Result<Self> {
        let (word, action) = action_of(args)?;

        let mut operands = args.rest.iter().skip(1);
        let mut name = String::new();
        if action != Action::List {
            let missing = || args.mistake(format!("stage {word} needs a stage's name"));
            name = operands
                .next()
                .ok_or_else(missing)?
                .to_string_lossy()
                .into();
        }

        let force = args.has("--force");
        let mut selection = Selection::new().ignored(args.has("--ignored")).force(force);
        for path in operands {
            if !matches!(action, Action::Changes | Action::Apply) {
                let cause = format!("stage {word} does not take the argument {path:?}");
                return Err(args.mistake(cause));
            }
            selection = selection.path(path);
        }

        Ok(Self {
            action,
            name,
            selection,
            force,
            form: form_of(args)?,
        })
    }
}

fn action_of(args: &Args) -> Result<(&'static str, Action)> {
    let word = args.action()?.name;
    let action = match word {
        "list" => Action::List,
        "changes" => Action::Changes,
        "apply" => Action::Apply,
        "undo" => Action::Undo,
        "fetch" => Action::Fetch,
        "discard" => Action::Discard,
        _ => return Err(args.mistake(format!("stage has no action {word:?}"))),
    };
    Ok((word, action))
}

fn form_of(args: &Args) -> Result<Form> {
    match (args.has("--json"), args.has("--patch")) {
        (true, true) => Err(args.mistake("--json does not go with --patch")),
        (true, false) => Ok(Form::Json),
        (false, true) => Ok(Form::Patch),
        (false, false) => Ok(Form::Text),
    }
}
