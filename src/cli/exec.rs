//! `exec`: runs one command in the sandbox, and passes on its output and its exit code.

use super::args::Args;
use super::exit::Exit;
use super::host_setup::{host_builder, journal_path};
use super::one_command::{config_with_sandbox, finish, refuse_via};
use super::place::folder_to_keep;
use super::session::{CallLines, Session};
use super::signals::passing_signals_on;
use super::telling::with_result;
use super::terminal::feed::{AtEnd, Feed};
use crate::LocalSandboxBuilder;
use crate::error::Result;
use crate::stream::{Input, InputKind};
use std::io::{stderr, stdout};

pub(super) fn main(args: Args) -> Result<Exit> {
    with_result(args, exec)
}

fn exec(args: Args) -> Result<Exit> {
    let words = args.words()?;
    if words.is_empty() {
        return Err(args.mistake("exec needs a command"));
    }
    let words: Vec<_> = words.iter().map(String::as_str).collect();

    let config = config_with_sandbox(&args)?;
    let passes_stdin = args.has("--stdin");
    if passes_stdin {
        refuse_via(&config, "--stdin")?;
    }

    // A journal's first record names the Python.
    let needs_no_python = config.keys().is_local() && journal_path(&args, &config).is_none();
    let adjust = |sandbox: LocalSandboxBuilder| {
        if needs_no_python {
            sandbox.for_plain_commands()
        } else {
            sandbox
        }
    };
    let start_sandbox = || host_builder(&args, &config, adjust);
    let session = Session::start(&args, &config, CallLines::Hidden, start_sandbox)?;

    let host = &session.host;
    let feed = Feed::new(host, AtEnd::Close)?;
    let mut shell = host
        .shell_of_words(&words)
        .starting_in(folder_to_keep(host, &args))
        .stdout(stdout())
        .stderr(stderr());
    if passes_stdin {
        shell = shell.input(piped_input(feed.clone()));
    }

    let (ran, signal) = passing_signals_on(host, &session.signals, || shell.output())?;
    Ok(finish(session, ran, signal, feed.stop()))
}

fn piped_input(feed: Feed) -> Input {
    Input {
        kind: InputKind::Pipe,
        connect: Box::new(move |pipe| feed.start(pipe)),
    }
}
