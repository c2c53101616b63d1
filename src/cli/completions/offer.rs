//! Works out what may stand at the end of a command line that is still being typed.

use crate::cli::printing::brief::short_id;
use crate::cli::stage;
use crate::cli::syntax::{Action, Flag, Kind, Operands, Syntax, TIERS};
use crate::error::Result;
use crate::inert::is_active;
use crate::runs::{Listing, RunStore};
use crate::stage::store::is_name;

pub(super) enum Offer {
    Words(Vec<Word>),
    Paths,
    Folders,
    Programs,
}

pub(super) struct Word {
    /// It means nothing to any shell, and so needs no quotes.
    pub(super) text: String,
    /// Always our own text. It may be empty.
    pub(super) meaning: &'static str,
}

const NOTHING: Offer = Offer::Words(Vec::new());

/// `earlier` has the words between the command's name and `last`, which may be empty.
pub(super) fn offer(subcommands: &[&'static Syntax], earlier: &[String], last: &str) -> Offer {
    let mut offer = all_that_may_stand(subcommands, earlier, last);

    // Not left to the shell, because fish would also look for the typed letters in the meanings.
    if let Offer::Words(words) = &mut offer {
        let start = attached_value(last).map_or(last, |(_, value)| value);
        words.retain(|word| word.text.starts_with(start));
    }
    offer
}

/// The two halves of `--flag=VALUE`.
fn attached_value(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|_| word.starts_with('-'))
}

fn all_that_may_stand(subcommands: &[&'static Syntax], earlier: &[String], last: &str) -> Offer {
    let Some((name, words)) = earlier.split_first() else {
        return first_words(subcommands, last);
    };
    if name == "help" && words.is_empty() {
        return first_words(subcommands, "");
    }

    match subcommands.iter().find(|syntax| syntax.name == name) {
        Some(syntax) => Line::read(syntax, words).offer(last),
        None => NOTHING,
    }
}

fn first_words(subcommands: &[&Syntax], last: &str) -> Offer {
    if last.starts_with('-') {
        return Offer::Words(vec![word("--help", ""), word("--version", "")]);
    }

    let words = subcommands.iter().map(|it| word(it.name, it.summary));
    Offer::Words(words.collect())
}

/// Where a subcommand's words have got to. Unlike the parser, it passes over mistakes.
struct Line<'a> {
    syntax: &'static Syntax,
    operands: Vec<&'a str>,
    /// The flag whose value comes next.
    open_flag: Option<&'static Flag>,
    have_flags_ended: bool,
}

impl<'a> Line<'a> {
    fn read(syntax: &'static Syntax, words: &'a [String]) -> Self {
        let mut line = Self {
            syntax,
            operands: Vec::new(),
            open_flag: None,
            have_flags_ended: false,
        };

        for word in words {
            if line.open_flag.is_some() {
                line.open_flag = None;
            } else if line.have_flags_ended || !word.starts_with('-') {
                line.operands.push(word);
                line.have_flags_ended |= matches!(syntax.operands, Operands::CommandLine);
            } else if word == "--" {
                line.have_flags_ended = true;
            } else {
                line.open_flag = syntax.flag(word).filter(|flag| flag.value_name.is_some());
            }
        }
        line
    }

    fn offer(&self, last: &str) -> Offer {
        if let Some(flag) = self.open_flag {
            return self.values(flag.kind, last);
        }
        if self.have_flags_ended || !last.starts_with('-') {
            return self.operand(last);
        }

        let Some((name, value)) = attached_value(last) else {
            return self.flags();
        };
        let flag = self.syntax.flag(name);
        flag.map_or(NOTHING, |flag| self.values(flag.kind, value))
    }

    fn operand(&self, last: &str) -> Offer {
        match (self.syntax.operands, self.operands.len()) {
            (Operands::None | Operands::CommandLine, _)
                if !self.have_flags_ended && last.is_empty() =>
            {
                self.flags()
            }
            (Operands::None, _) => NOTHING,
            (Operands::Words(kind), _) => self.values(kind, last),

            (Operands::CommandLine, 0) => self.values(Kind::Program, last),
            // Not the program's own completions. That of `make` would run the workspace's Makefile,
            // outside the sandbox.
            (Operands::CommandLine, _) => Offer::Paths,

            (Operands::Action(_), 0) => {
                let actions = self.syntax.actions();
                Offer::Words(actions.iter().map(|it| word(it.name, it.help)).collect())
            }
            (Operands::Action(_), count) => match self.action() {
                Some(action) if count == 1 => self.values(action.first_operand, last),
                Some(action) => self.values(action.further_operands, last),
                None => NOTHING,
            },
        }
    }

    fn values(&self, kind: Kind, typed: &str) -> Offer {
        let names = match kind {
            Kind::Text => return NOTHING,
            Kind::Path => return Offer::Paths,
            Kind::Folder => return Offer::Folders,
            Kind::Program if typed.contains('/') => return Offer::Paths,
            Kind::Program => return Offer::Programs,
            Kind::StagedPath if typed.starts_with("./") => return Offer::Paths,
            Kind::StagedPath => return self.staged_paths(),
            Kind::Tier => TIERS.map(String::from).into(),
            Kind::Run => ids(RunStore::of_user().all()),
            Kind::LiveRun => ids(RunStore::of_user().live()),
            Kind::Stage => stage::names().unwrap_or_default(),
        };

        // A run's id can be any text, such as a ticket's title.
        words_among(&names, is_name)
    }

    fn staged_paths(&self) -> Offer {
        let name = self.operands.get(1).unwrap_or(&"");
        match stage::pending_paths(name) {
            Ok(paths) => words_among(&paths, is_plain_path),
            // The files that are here are the next best guess.
            Err(_) => Offer::Paths,
        }
    }

    fn action(&self) -> Option<&'static Action> {
        self.syntax.action(self.operands.first()?)
    }

    fn flags(&self) -> Offer {
        let syntax = self.syntax;
        let action = self.action();

        let mut words = vec![word("--help", "Explain this subcommand")];
        for flag in syntax.flags() {
            let fits_action = action.is_none_or(|action| syntax.goes_with(action, flag.name));
            if syntax.lists(flag) && fits_action {
                words.push(word(flag.name, flag.help));
            }
        }
        Offer::Words(words)
    }
}

/// Only plain texts reach the shell.
fn words_among(texts: &[String], is_plain: fn(&str) -> bool) -> Offer {
    let plain = texts.iter().filter(|text| is_plain(text));
    Offer::Words(plain.map(|text| word(text, "")).collect())
}

/// The agent has chosen it. With a dash in front, it could be our own `--force`.
fn is_plain_path(path: &str) -> bool {
    let is_plain = |it: char| (it.is_alphanumeric() || "/._-+".contains(it)) && !is_active(it);
    !path.starts_with('-') && path.chars().all(is_plain)
}

/// A message would land in the middle of the line, so a store that cannot be read offers nothing.
fn ids(listing: Result<Listing>) -> Vec<String> {
    let runs = listing.unwrap_or_default().runs;
    let ids = runs.iter().map(|run| short_id(&run.description.id).into());
    ids.collect()
}

fn word(text: &str, meaning: &'static str) -> Word {
    Word {
        text: text.into(),
        meaning,
    }
}
