//! The command: arguments, the config file, and a file for each subcommand.

mod args;
mod assemble;
mod call;
pub(crate) mod config;
#[cfg(any(feature = "codex", feature = "acp"))]
mod converse;
mod ctl;
mod doctor;
mod exec;
mod help;
pub(crate) mod jsonc;
mod log;
pub(crate) mod report;
mod run;
mod serve;
mod session;
mod terminal;
pub(crate) mod text;
pub(crate) mod timeline;

use crate::error::{Error, ErrorKind, Result};
use args::Args;
use std::process::ExitCode;
use text::{print, say};

// Our exit codes follow Vibe's.
const FINISHED: u8 = 0;
const USAGE: u8 = 1;
const INFRASTRUCTURE: u8 = 2;
const LIMIT: u8 = 3;
const ABORTED: u8 = 4;

struct Subcommand {
    name: &'static str,
    /// Its `--help`, which is also what says which options it takes.
    help: &'static str,
    main: fn(Args) -> Result<u8>,
}

const SUBCOMMANDS: &[Subcommand] = &[
    Subcommand {
        name: "run",
        help: help::RUN,
        main: run::main,
    },
    Subcommand {
        name: "serve",
        help: help::SERVE,
        main: serve::main,
    },
    Subcommand {
        name: "exec",
        help: help::EXEC,
        main: exec::main,
    },
    Subcommand {
        name: "call",
        help: help::CALL,
        main: call::main,
    },
    Subcommand {
        name: "doctor",
        help: help::DOCTOR,
        main: doctor::main,
    },
    Subcommand {
        name: "ctl",
        help: help::CTL,
        main: ctl::main,
    },
    Subcommand {
        name: "log",
        help: help::LOG,
        main: log::main,
    },
    #[cfg(feature = "codex")]
    Subcommand {
        name: "codex",
        help: help::CODEX,
        main: converse::codex,
    },
    #[cfg(feature = "acp")]
    Subcommand {
        name: "acp",
        help: help::ACP,
        main: converse::acp,
    },
];

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    dispatch()
        .unwrap_or_else(|error| {
            say(format_args!("error: {error}"));
            match error.kind() {
                ErrorKind::Invalid | ErrorKind::Io | ErrorKind::Denied => USAGE,
                ErrorKind::Sandbox => INFRASTRUCTURE,
                ErrorKind::TimedOut => LIMIT,
                ErrorKind::Aborted => ABORTED,
            }
        })
        .into()
}

fn dispatch() -> Result<u8> {
    let mut words = std::env::args_os().skip(1);
    let first = words.next().ok_or_else(|| {
        Error::invalid(format!(
            "a subcommand is needed\n\n{}",
            help::overview(SUBCOMMANDS)
        ))
    })?;
    let find = |name: &str| {
        let names = || SUBCOMMANDS.iter().map(|it| it.name);
        let unknown = || {
            Error::invalid(format!("there is no subcommand {name:?}")).help(text::suggest(
                name,
                names(),
                "agent-socket --help lists them",
            ))
        };
        SUBCOMMANDS
            .iter()
            .find(|it| it.name == name)
            .ok_or_else(unknown)
    };
    match &*first.to_string_lossy() {
        "-V" | "--version" => print(concat!("agent-socket ", env!("CARGO_PKG_VERSION"))),
        "-h" | "--help" | "help" => match words.next() {
            Some(name) => print(help::full(find(&name.to_string_lossy())?)),
            None => print(help::overview(SUBCOMMANDS)),
        },
        #[cfg(any(feature = "codex", feature = "acp"))]
        crate::agents::shim::SUBCOMMAND => {
            crate::agents::shim::main(words.next().unwrap_or_default().as_ref())
        }
        name => {
            let subcommand = find(name)?;
            match Args::parse(subcommand, words)? {
                Some(args) => return (subcommand.main)(args),
                None => print(help::full(subcommand)),
            }
        }
    }
    .map(|()| FINISHED)
}
