//! What follows a host's close: the result's file, the note in the store, and the last lines.

use super::args::Args;
use super::exit::Exit;
use super::host_setup::journal_path;
use super::place::warn_of_strays;
use super::printing::brief::short_id;
use super::printing::inert::name_of;
use super::printing::output::{
    folded, say_unfolded_without_hanging, say_what_is_held, warn_without_hanging,
};
use super::stage;
use super::telling::{
    Ending, Summary, Tallying, conversation_line, leave_for_result, log_command, write_result,
};
use crate::runs::OwnRun;
use crate::{Config, Host};
use std::path::PathBuf;

/// How much a subcommand says of its run on stderr.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Voice {
    /// The opening line and the summary.
    Full,
    /// The streams are a command's, as with `exec`.
    OnlyStage,
    /// `--quiet`, with `codex` or `acp`.
    OnlyConversation,
    Silent,
}

impl Voice {
    pub(super) fn of(args: &Args) -> Self {
        match (args.subcommand(), args.has("--quiet")) {
            ("codex" | "acp", true) => Self::OnlyConversation,
            (_, true) => Self::Silent,
            ("exec" | "shell", false) => Self::OnlyStage,
            (_, false) => Self::Full,
        }
    }
}

pub(super) struct Closing {
    voice: Voice,
    tallying: Tallying,
    /// Its entry in the store of runs, if it has one.
    pub(super) own_run: Option<OwnRun>,
    /// The one that the owner has named.
    journal: Option<PathBuf>,
    stage: Option<String>,
    pub(super) answer: Option<String>,
}

impl Closing {
    pub(super) fn new(
        args: &Args,
        config: &Config,
        tallying: Tallying,
        own_run: Option<OwnRun>,
    ) -> Self {
        Self {
            voice: Voice::of(args),
            tallying,
            own_run,
            journal: journal_path(args, config),
            stage: config.keys().stage.clone(),
            answer: None,
        }
    }

    /// The host must be closed. There is no `exit` if the subcommand is returning an error. Returns
    /// the code to exit with.
    pub(super) fn conclude(mut self, host: &Host, exit: Option<Exit>) -> Option<Exit> {
        let answer = self.answer.as_deref();
        let ending = Ending::of(host, &self.tallying, answer, self.stage.clone());
        let conversation = host.run_end().and_then(|end| end.conversation);
        let conversation = conversation.as_deref();

        // First, since all that follows may wait for stderr, or for a stage's git.
        let exit = exit.map(|exit| write_result(&ending, exit));
        say_what_is_held();

        let is_in_store = self.note_in_store(&ending, exit, conversation);
        warn_of_strays(host);

        let lines = match self.voice {
            // The error that follows is all that there is to say.
            Voice::Full if exit.is_none() => Vec::from_iter(self.head_line(&ending)),
            Voice::Full => {
                let status = host.status();
                let kept_as = is_in_store.then(|| short_id(status.run_id()));
                self.summary(&ending, conversation, kept_as)
            }
            Voice::OnlyStage => Vec::from_iter(
                self.stage
                    .as_deref()
                    .map(|name| folded(&stage::summary(name))),
            ),
            Voice::OnlyConversation => Vec::from_iter(conversation.map(conversation_line)),
            Voice::Silent => Vec::new(),
        };
        if !lines.is_empty() {
            say_unfolded_without_hanging(lines.join("\n"));
        }

        leave_for_result(ending);
        exit
    }

    /// Returns whether `log --run` will find the run's records.
    fn note_in_store(
        &mut self,
        ending: &Ending,
        exit: Option<Exit>,
        conversation: Option<&str>,
    ) -> bool {
        let Some(run) = self.own_run.take() else {
            return false;
        };

        let has_journal = run.has_journal();
        let outcome = name_of(ending.outcome);
        let noted = run.end(outcome, exit.map(Exit::code), conversation);
        if let Err(error) = noted {
            warn_without_hanging(error.to_string());
        }
        has_journal
    }

    fn summary(
        &self,
        ending: &Ending,
        conversation: Option<&str>,
        kept_as: Option<&str>,
    ) -> Vec<String> {
        let summary = Summary {
            ending,
            conversation,
            log_command: log_command(kept_as, self.journal.as_deref()),
        };

        let mut lines = summary.lines();
        lines.extend(self.head_line(ending));
        lines
    }

    /// Scripts take it from the last line.
    fn head_line(&self, ending: &Ending) -> Option<String> {
        let head = ending.head.as_ref().filter(|_| self.journal.is_some())?;
        Some(format!("journal head: {head}"))
    }
}
