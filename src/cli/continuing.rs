//! `--continue`: finds the conversation to resume.

use super::args::Args;
use super::host_setup::runs_to_keep;
use super::keeping::subject;
use super::printing::brief::short_id;
use super::printing::output::warn;
use crate::error::{Error, Result};
use crate::inert::is_active;
use crate::runs::{Description, KeptRun, RunStore, Subject};
use crate::shell::quote;
use crate::{Agent, Config};

/// Each chooses a conversation too.
const OUR_OTHER_CHOICES: [&str; 2] = ["--resume", "--fork"];
const VIBES_CHOICES: [&str; 3] = ["--resume", "--continue", "-c"];

/// With `--continue`, has the agent resume its latest conversation in this workspace.
pub(super) fn continue_if_asked(agent: Agent, args: &Args, config: &Config) -> Result<Agent> {
    if !args.has("--continue") {
        return Ok(agent);
    }
    if let Some(flag) = other_choice(args) {
        return Err(args.mistake(format!("--continue excludes {flag}")));
    }
    // What the store has from before would pass for the latest.
    if runs_to_keep(args, config) == 0 {
        return Err(Error::invalid(
            "--continue needs the runs to be kept, and \"keepRuns\" is 0",
        ));
    }

    let listing = RunStore::of_user().all()?;
    listing.faults.iter().for_each(warn);
    let id = latest_conversation(listing.runs, &subject(args, config))?;
    Ok(agent.resume(id))
}

fn other_choice(args: &Args) -> Option<&'static str> {
    if args.subcommand() != "run" {
        return OUR_OTHER_CHOICES.into_iter().find(|flag| args.has(flag));
    }

    // What precedes Vibe's own name belongs to a wrapper, such as `sh -c`.
    let is_vibe = |word: &&_| std::path::Path::new(word).ends_with("vibe");
    for word in args.rest.iter().skip_while(|word| !is_vibe(word)) {
        let word = word.to_string_lossy();
        let name = word.split('=').next();
        if let Some(flag) = VIBES_CHOICES.into_iter().find(|&flag| name == Some(flag)) {
            return Some(flag);
        }
    }
    None
}

/// A conversation remembers the files of its stage, and only its own home has it.
fn latest_conversation(mut runs: Vec<KeptRun>, wanted: &Subject) -> Result<String> {
    runs.retain(|run| run.description.has_agent_and_workspace_of(wanted) && has_conversation(run));
    // A run that has left no id cannot be continued with its own settings either.
    let latest_with_id = runs
        .iter()
        .find(|run| run.description.conversation.is_some());
    let elsewhere = latest_with_id.and_then(|run| other_setting(run, wanted));
    runs.retain(|run| other_setting(run, wanted).is_none());

    let Some((run, older)) = runs.split_first() else {
        let agent = wanted.agent.as_deref().unwrap_or("this agent");
        let cause = format!("there is no conversation with {agent} to continue in this workspace");
        let help = elsewhere.unwrap_or("leave out --continue, to begin one".into());
        return Err(Error::invalid(cause).help(help));
    };

    let id = short_id(&run.description.id);
    if run.is_live {
        let cause = format!("the latest conversation is still open, in the run {id}");
        return Err(Error::invalid(cause).help(if run.description.is_vibes() {
            "wait for its end, or end it with `agent-socket ctl abort`"
        } else {
            "prompt or close it with `agent-socket ctl`"
        }));
    }
    if run.description.conversation.is_none() {
        let cause = format!("the latest conversation, in the run {id}, left no id");
        return Err(Error::invalid(cause).help(way_to_one_of(older)));
    }

    if let Some(elsewhere) = elsewhere {
        warn(format_args!("this continues the run {id}; {elsewhere}"));
    }
    checked_id(&run.description)
}

/// It counts without an id too, or an older one would pass for the latest.
fn has_conversation(run: &KeptRun) -> bool {
    run.description.prompted || (run.is_live && run.description.is_vibes())
}

fn way_to_one_of(older: &[KeptRun]) -> String {
    for run in older.iter().filter(|run| !run.is_live) {
        if let Ok(id) = checked_id(&run.description) {
            let whom = if run.description.is_vibes() {
                " Vibe"
            } else {
                ""
            };
            return format!(
                "for the older one of the run {}, leave out --continue and give{whom} --resume {}",
                short_id(&run.description.id),
                quote(&id)
            );
        }
    }
    "leave out --continue, to begin another".into()
}

/// How the run's stage or home differs from what is wanted, if one does.
fn other_setting(run: &KeptRun, wanted: &Subject) -> Option<String> {
    let earlier = &run.description;
    let setting = if earlier.stage != wanted.stage {
        match &earlier.stage {
            Some(name) => format!("--stage {name}"),
            None => "no stage".into(),
        }
    } else if earlier.agent_home != wanted.agent_home {
        match &earlier.agent_home {
            Some(folder) => format!("its state in {folder}"),
            None => "its state in the usual place".into(),
        }
    } else {
        return None;
    };
    Some(format!("the latest conversation had {setting}"))
}

/// The id is the agent's text, and is about to be one of its arguments.
fn checked_id(run: &Description) -> Result<String> {
    let id = run.conversation.clone().unwrap_or_default();
    if id.is_empty() || id.starts_with('-') || id.contains(is_active) {
        let run = short_id(&run.id);
        return Err(Error::invalid(format!(
            "the agent of the run {run} gave {id:?}, which is no conversation's id"
        )));
    }
    Ok(id)
}
