//! Finds the subcommand that the command line names, and runs it.

#[cfg(feature = "acp")]
use super::acp;
use super::args::{Args, Parsed};
#[cfg(feature = "codex")]
use super::codex;
use super::exit::Exit;
use super::printing::output::print;
use super::suggest::suggest;
use super::syntax::{self, Syntax};
use super::{call, completions, ctl, doctor, exec, help, init, log, ps, run, serve, shell, stage};
use crate::error::{Error, Result};
use std::ffi::OsString;
use std::process::ExitCode;

const VERSION: &str = concat!("agent-socket ", env!("CARGO_PKG_VERSION"));

struct Subcommand {
    syntax: &'static Syntax,
    main: fn(Args) -> Result<Exit>,
}

const SUBCOMMANDS: &[Subcommand] = &[
    Subcommand::new(&syntax::RUN, run::main),
    #[cfg(feature = "codex")]
    Subcommand::new(&syntax::CODEX, codex::main),
    #[cfg(feature = "acp")]
    Subcommand::new(&syntax::ACP, acp::main),
    Subcommand::new(&syntax::SERVE, serve::main),
    Subcommand::new(&syntax::PS, ps::main),
    Subcommand::new(&syntax::CTL, ctl::main),
    Subcommand::new(&syntax::LOG, log::main),
    Subcommand::new(&syntax::STAGE, stage::main),
    Subcommand::new(&syntax::EXEC, exec::main),
    Subcommand::new(&syntax::SHELL, shell::main),
    Subcommand::new(&syntax::CALL, call::main),
    Subcommand::new(&syntax::INIT, init::main),
    Subcommand::new(&syntax::DOCTOR, doctor::main),
    Subcommand::new(&syntax::COMPLETIONS, |args| {
        completions::main(&args, &syntaxes())
    }),
];

impl Subcommand {
    const fn new(syntax: &'static Syntax, main: fn(Args) -> Result<Exit>) -> Self {
        Self { syntax, main }
    }

    fn find(name: &str) -> Result<&'static Self> {
        if let Some(found) = SUBCOMMANDS.iter().find(|known| known.syntax.name == name) {
            return Ok(found);
        }

        let names: Vec<&str> = SUBCOMMANDS.iter().map(|known| known.syntax.name).collect();
        let hint = suggest_action(name).or_else(|| suggest(name, &names));
        let hint = hint.unwrap_or("agent-socket --help lists them".into());
        Err(Error::invalid(format!("there is no subcommand {name:?}")).help(hint))
    }
}

/// For an action that was typed without its subcommand.
fn suggest_action(name: &str) -> Option<String> {
    let mut lines = Vec::new();
    for syntax in syntaxes() {
        if syntax.action(name).is_some() {
            lines.push(format!("`agent-socket {} {name}`", syntax.name));
        }
    }
    (!lines.is_empty()).then(|| format!("did you mean {}?", lines.join(" or ")))
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    #[cfg(feature = "external-helper")]
    crate::process::divert_from_main();
    crate::process::begin_as_command();

    match dispatch(std::env::args_os().skip(1)) {
        Ok(exit) => exit.into(),
        Err(error) => Exit::after_telling(&error).into(),
    }
}

fn dispatch(mut words: impl Iterator<Item = OsString>) -> Result<Exit> {
    let Some(first) = words.next() else {
        let message = format!("a subcommand is needed\n\n{}", overview());
        return Err(Error::invalid(message));
    };

    match &*first.to_string_lossy() {
        "-V" | "--version" => print(VERSION)?,
        "-h" | "--help" | "help" => print_help(words.next())?,
        option if option.starts_with('-') => {
            let cause = format!("a subcommand is needed before {option:?}");
            let help = "options follow the subcommand, as in: agent-socket exec --stage fix -- ls";
            return Err(Error::invalid(cause).help(help));
        }
        name => {
            let subcommand = Subcommand::find(name)?;
            match Args::parse(subcommand.syntax, words)? {
                Parsed::Run(args) => return (subcommand.main)(args),
                Parsed::Help => print(help::page(subcommand.syntax))?,
            }
        }
    }
    Ok(Exit::FINISHED)
}

fn print_help(subcommand_name: Option<OsString>) -> Result<()> {
    let Some(name) = subcommand_name else {
        return print(overview());
    };
    let subcommand = Subcommand::find(&name.to_string_lossy())?;
    print(help::page(subcommand.syntax))
}

fn overview() -> String {
    help::overview(&syntaxes())
}

fn syntaxes() -> Vec<&'static Syntax> {
    SUBCOMMANDS.iter().map(|known| known.syntax).collect()
}

#[cfg(test)]
mod tests;
