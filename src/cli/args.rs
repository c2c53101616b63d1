//! Splits a subcommand's words into its flags and the rest.

use super::printing::output::warn;
use super::suggest::suggest;
use super::syntax::{Action, Flag, Operands, Syntax};
use crate::error::{Error, Result};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

const END_OF_FLAGS: &str = "--";
/// It stands in for any longer time, which a `Duration` might not hold.
const MAX_SECONDS: f64 = 1e9;

pub(super) enum Parsed {
    Run(Args),
    Help,
}

pub(super) struct Args {
    syntax: &'static Syntax,
    /// In the order in which they were given.
    flags: Vec<GivenFlag>,
    /// The words that are not flags.
    pub(super) rest: Vec<OsString>,
}

struct GivenFlag {
    name: &'static str,
    /// Empty for a flag that takes none.
    value: OsString,
}

impl Args {
    pub(super) fn parse(
        syntax: &'static Syntax,
        mut words: impl Iterator<Item = OsString>,
    ) -> Result<Parsed> {
        let mut args = Self {
            syntax,
            flags: Vec::new(),
            rest: Vec::new(),
        };

        // The flag whose value was the last word, if a shell may have made several words of that.
        let mut open_flag = None;
        let mut flag_before_command = None;
        let mut has_unmarked_command = false;

        while let Some(word) = words.next() {
            if word == END_OF_FLAGS {
                break;
            }
            if word == "-h" || word == "--help" {
                return Ok(Parsed::Help);
            }
            let means_stdin = word == "-" && syntax.name == "ctl";
            if word.as_bytes().starts_with(b"-") && !means_stdin {
                let flag = args.add_flag(&word, &mut words)?;
                open_flag = (flag.invites_patterns && word == flag.name).then_some(flag);
                continue;
            }

            args.rest.push(word);
            if matches!(syntax.operands, Operands::CommandLine) {
                flag_before_command = open_flag;
                has_unmarked_command = true;
                break;
            }
        }
        args.rest.extend(words);

        if let Some(flag) = flag_before_command {
            args.refuse_second_value(flag)?;
        }
        if has_unmarked_command {
            args.warn_of_late_restriction();
        }

        if matches!(syntax.operands, Operands::None)
            && let Some(extra) = args.rest.first()
        {
            let name = syntax.name;
            return Err(args.mistake(format!("{name} does not take the argument {extra:?}")));
        }
        Ok(Parsed::Run(args))
    }

    /// In `--hide a/.env b/.env --read-only -- true`, a file that was to be hidden would be run,
    /// and without the later flags.
    fn refuse_second_value(&self, flag: &Flag) -> Result<()> {
        match self.rest.split_first() {
            Some((stray, later)) if later.iter().any(|word| word == END_OF_FLAGS) => {
                let name = flag.name;
                let cause = format!("{name} takes one value, but {stray:?} follows it");
                Err(Error::invalid(cause).help(format!(
                    "repeat {name} for each path, and quote a pattern for --hide; \
                     if {stray:?} is the command, put -- before it"
                )))
            }
            _ => Ok(()),
        }
    }

    /// In `run vibe -p x --stage fix`, the workspace itself is written. That is not refused, since
    /// the program may have an option of the same name.
    fn warn_of_late_restriction(&self) {
        let Some((program, later)) = self.rest.split_first() else {
            return;
        };

        for word in later.iter().take_while(|&word| word != END_OF_FLAGS) {
            let word = word.to_string_lossy();
            let name = word.split('=').next().unwrap_or_default();
            if self.syntax.flag(name).is_some_and(|flag| flag.restricts) {
                return warn(format_args!(
                    "{name} goes to {program:?}, and does not restrict this run\n\
                     help: put it before the program; if it is the program's own, put -- there"
                ));
            }
        }
    }

    /// Takes `--flag`, `--flag=VALUE`, or `--flag` and the next word.
    fn add_flag(
        &mut self,
        word: &OsStr,
        later_words: &mut impl Iterator<Item = OsString>,
    ) -> Result<&'static Flag> {
        let mut halves = word.as_bytes().splitn(2, |&byte| byte == b'=');
        let typed_name = String::from_utf8_lossy(halves.next().unwrap_or_default());
        let attached = halves.next().map(OsStr::from_bytes);

        let flag = self.known_flag(&typed_name)?;
        let name = flag.name;
        let value = match (flag.value_name, attached) {
            (None, None) => OsString::new(),
            (None, Some(_)) => return Err(self.mistake(format!("{name} takes no value"))),
            (Some(_), Some(value)) => value.to_owned(),
            (Some(_), None) => later_words.next().unwrap_or_default(),
        };

        let is_missing = value.is_empty() || value == END_OF_FLAGS;
        if flag.value_name.is_some() && is_missing {
            return Err(self.mistake(format!("{name} needs a value")));
        }
        self.flags.push(GivenFlag { name, value });
        Ok(flag)
    }

    fn known_flag(&self, name: &str) -> Result<&'static Flag> {
        let syntax = self.syntax;
        if syntax.refused.contains(&name) {
            return Err(self.mistake(format!("{name} has no effect on {}", syntax.name)));
        }
        if let Some(flag) = syntax.flag(name) {
            return Ok(flag);
        }

        let listed = syntax.flags().into_iter().filter(|flag| syntax.lists(flag));
        let names: Vec<&str> = listed.map(|flag| flag.name).collect();
        let takes_texts = matches!(syntax.operands, Operands::Words(_) | Operands::Action(_));
        // No option has a space in it, so this was meant as a text.
        let hint = if takes_texts && name.contains(char::is_whitespace) {
            "put -- before a text that begins with a dash".into()
        } else {
            suggest(name, &names).unwrap_or_else(|| syntax.usage())
        };
        Err(Error::invalid(format!("{} has no option {name}", syntax.name)).help(hint))
    }

    /// The action that the first word names, if it takes every flag that was given.
    pub(super) fn action(&self) -> Result<&'static Action> {
        let syntax = self.syntax;
        let typed = self.rest.first().map(|word| word.to_string_lossy());
        let Some(action) = typed.as_deref().and_then(|word| syntax.action(word)) else {
            return Err(self.no_action(typed.as_deref()));
        };

        // A flag that did nothing would pass for one that had worked.
        let Some(flag) = self
            .given_flags()
            .find(|flag| !syntax.goes_with(action, flag))
        else {
            return Ok(action);
        };
        let cause = format!("{} {} does not take {flag}", syntax.name, action.name);
        let users = syntax.actions_with(flag).join(", ");
        Err(Error::invalid(cause).help(format!("{flag} is only for {users}")))
    }

    fn no_action(&self, typed: Option<&str>) -> Error {
        let name = self.syntax.name;
        let actions: Vec<&str> = self.syntax.actions().iter().map(|it| it.name).collect();
        let all = actions.join(", ");
        let (article, noun) = match name {
            "completions" => ("a", "shell"),
            _ => ("an", "action"),
        };

        let Some(typed) = typed else {
            return self.mistake(format!("{name} needs {article} {noun}: {all}"));
        };
        let hint = suggest(typed, &actions).unwrap_or(format!("the {noun}s are {all}"));
        Error::invalid(format!("{name} has no {noun} {typed:?}")).help(hint)
    }

    pub(super) fn subcommand(&self) -> &'static str {
        self.syntax.name
    }

    /// An error about the command line, with the usage line as its help.
    pub(super) fn mistake(&self, what: impl Into<String>) -> Error {
        Error::invalid(what).help(self.syntax.usage())
    }

    /// Every value that was given for the flag.
    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &OsStr> {
        debug_assert!(
            self.syntax.flag(name).is_some(),
            "{name} is not in the table"
        );

        let given = self.flags.iter().filter(move |flag| flag.name == name);
        given.map(|flag| flag.value.as_os_str())
    }

    pub(super) fn given_flags(&self) -> impl Iterator<Item = &'static str> {
        self.flags.iter().map(|flag| flag.name)
    }

    /// The given flags that set a key of the config, each once and with that key.
    pub(super) fn settings(&self) -> Vec<(&'static Flag, &'static str)> {
        let mut settings = Vec::new();
        for flag in self.syntax.flags() {
            if let Some(key) = flag.key.filter(|_| self.has(flag.name)) {
                settings.push((flag, key));
            }
        }
        settings
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.all(name).next().is_some()
    }

    /// As [`has`](Self::has), for a flag that the subcommand may not know.
    pub(super) fn takes_and_has(&self, name: &str) -> bool {
        self.syntax.flag(name).is_some() && self.has(name)
    }

    pub(super) fn wants_default_config(&self) -> bool {
        !self.has("--config") && !self.has("--no-config")
    }

    /// The flag's last value, as a path.
    pub(super) fn path(&self, name: &str) -> Option<PathBuf> {
        self.all(name).last().map(PathBuf::from)
    }

    /// Every value of a flag that repeats, as paths.
    pub(super) fn paths(&self, name: &str) -> Vec<PathBuf> {
        self.all(name).map(PathBuf::from).collect()
    }

    /// The flag's last value, which must be UTF-8.
    pub(super) fn text(&self, name: &str) -> Result<Option<String>> {
        match self.all(name).last() {
            Some(value) => Ok(Some(self.utf8(value)?)),
            None => Ok(None),
        }
    }

    /// The flag's last value, as a whole number.
    pub(super) fn number(&self, name: &str) -> Result<Option<u64>> {
        let number = self.text(name)?.map(|text| text.parse()).transpose();
        number.map_err(|_| self.mistake(format!("{name} takes a whole number")))
    }

    /// The flag's last value, which is in seconds.
    pub(super) fn time(&self, name: &str) -> Result<Option<Duration>> {
        match self.text(name)?.map(|text| text.parse::<f64>()) {
            None => Ok(None),
            Some(Ok(0.0)) => Ok(Some(Duration::ZERO)),
            Some(Ok(seconds)) if seconds > 0.0 => {
                let time = Duration::from_secs_f64(seconds.min(MAX_SECONDS));
                // Less would be rounded to zero, which means something else.
                Ok(Some(time.max(Duration::from_nanos(1))))
            }
            Some(_) => Err(self.mistake(format!("{name} takes a number of seconds"))),
        }
    }

    pub(super) fn time_above_zero(&self, name: &str) -> Result<Option<Duration>> {
        match self.time(name)? {
            Some(Duration::ZERO) => Err(self.mistake(format!("{name} must be above zero"))),
            time => Ok(time),
        }
    }

    /// Every value of a flag that repeats, which must be UTF-8.
    pub(super) fn texts(&self, name: &str) -> Result<Vec<String>> {
        self.all(name).map(|value| self.utf8(value)).collect()
    }

    /// The words that are not flags, which must be UTF-8.
    pub(super) fn words(&self) -> Result<Vec<String>> {
        self.rest.iter().map(|word| self.utf8(word)).collect()
    }

    fn utf8(&self, word: &OsStr) -> Result<String> {
        match word.to_str() {
            Some(text) => Ok(text.to_owned()),
            None => Err(self.mistake(format!("{word:?} is not UTF-8"))),
        }
    }
}
