//! Splits a subcommand's words into options and the rest.

use super::{Subcommand, help, text};
use crate::error::{Error, Result};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub(super) struct Args {
    subcommand: &'static Subcommand,
    options: Vec<(String, OsString)>,
    pub(super) rest: Vec<OsString>,
}

impl Args {
    /// `None` asks for help.
    pub(super) fn parse(
        subcommand: &'static Subcommand,
        mut words: impl Iterator<Item = OsString>,
    ) -> Result<Option<Self>> {
        let help = help::full(subcommand);
        // Each option, and whether it takes a value.
        let known = help
            .lines()
            .filter(|line| line.starts_with("  -"))
            .filter_map(|line| line.trim().split("  ").next());
        let known: Vec<_> = known
            .map(|usage| {
                usage
                    .split_once(' ')
                    .map_or((usage, false), |(name, _)| (name, true))
            })
            .collect();
        let mut args = Self {
            subcommand,
            options: Vec::new(),
            rest: Vec::new(),
        };
        while let Some(word) = words.next() {
            let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=');
            let (name, attached) = (
                String::from_utf8_lossy(parts.next().unwrap_or_default()),
                parts.next().map(OsStr::from_bytes),
            );
            match known.iter().find(|(known, _)| *known == name) {
                _ if word == "--" => break,
                _ if word == "-h" || word == "--help" => return Ok(None),
                Some((_, true)) => {
                    let value = attached
                        .map(OsStr::to_owned)
                        .or_else(|| words.next())
                        .filter(|value| !value.is_empty() && value != "--");
                    args.options.push((
                        name.to_string(),
                        value.ok_or_else(|| args.mistake(format!("{name} needs a value")))?,
                    ));
                }
                Some(_) if attached.is_some() => {
                    return Err(args.mistake(format!("{name} takes no value")));
                }
                Some(_) => args.options.push((name.into(), OsString::new())),
                None if name.starts_with('-') => {
                    let hint =
                        text::suggest(&name, known.iter().map(|(name, _)| *name), args.usage());
                    return Err(Error::invalid(format!(
                        "{} has no option {name}",
                        subcommand.name
                    ))
                    .help(hint));
                }
                None => {
                    args.rest.push(word);
                    // What follows a program's name is the program's.
                    if args.usage().contains(" -- ") {
                        break;
                    }
                }
            }
        }
        args.rest.extend(words);
        match args.rest.first() {
            Some(extra) if !args.usage().contains(" -- ") && args.usage().contains("[OPTIONS]") => {
                Err(args.mistake(format!(
                    "{} does not take the argument {extra:?}",
                    subcommand.name
                )))
            }
            _ => Ok(Some(args)),
        }
    }

    fn usage(&self) -> &'static str {
        self.subcommand
            .help
            .lines()
            .find(|line| line.starts_with("Usage:"))
            .unwrap_or_default()
    }

    pub(super) fn mistake(&self, what: impl Into<String>) -> Error {
        Error::invalid(what).help(self.usage())
    }

    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &OsStr> {
        self.options
            .iter()
            .filter(move |(option, _)| option == name)
            .map(|(_, value)| value.as_os_str())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.all(name).next().is_some()
    }

    pub(super) fn path(&self, name: &str) -> Option<PathBuf> {
        self.all(name).last().map(PathBuf::from)
    }

    pub(super) fn text(&self, name: &str) -> Result<Option<String>> {
        self.all(name)
            .last()
            .map(|value| self.utf8(value))
            .transpose()
    }

    pub(super) fn words(&self) -> Result<Vec<String>> {
        self.rest.iter().map(|word| self.utf8(word)).collect()
    }

    fn utf8(&self, word: &OsStr) -> Result<String> {
        word.to_str()
            .map(str::to_owned)
            .ok_or_else(|| self.mistake(format!("{word:?} is not UTF-8")))
    }
}
