//! `shell`: the user's shell in the sandbox, on a terminal of its own.
//!
//! ```text
//! owner's terminal, raw ── feed ──> master ═ slave: the shell's stdin, stdout and stderr
//!                       <── the call's live output ──┘
//! ```

use super::in_run;
use super::owners_shell::{choose_shell, require_terminal, terminal_variables};
use crate::cli::args::Args;
use crate::cli::exit::Exit;
use crate::cli::host_setup::host_builder;
use crate::cli::one_command::{config_with_sandbox, finish, refuse_via};
use crate::cli::place::folder_to_keep;
use crate::cli::session::{CallLines, Session};
use crate::cli::signals::{catch_signals_for_shell, passing_signals_on};
use crate::cli::terminal::feed::{AtEnd, Feed};
use crate::cli::terminal::screen::{Screen, connect, disconnect};
use crate::error::Result;
use crate::stream::{Input, InputKind};

pub(in crate::cli) fn main(args: Args) -> Result<Exit> {
    if args.has("--run") {
        return in_run::main(&args);
    }
    let config = config_with_sandbox(&args)?;
    refuse_via(&config, "shell")?;
    require_terminal()?;

    let signals = catch_signals_for_shell()?;
    let start_sandbox = || host_builder(&args, &config, |sandbox| sandbox.for_owners_shell());
    let session = Session::start_with(signals, &args, &config, CallLines::Hidden, start_sandbox)?;

    let host = &session.host;
    let program = choose_shell(&|file| host.check_readable(file));
    let feed = Feed::new(host, AtEnd::HangUp)?;
    let shell = host
        .shell_of_words(&[&program])
        .starting_in(folder_to_keep(host, &args))
        .input(terminal_input(&program, feed.clone()))
        .stdout(Screen::new()?);

    let waited = passing_signals_on(host, &session.signals, || shell.output());

    // Nothing returns between the start of the call and here.
    let fault = feed.stop();
    disconnect(matches!(waited, Ok((Err(_), _))));

    let (ran, signal) = waited?;
    Ok(finish(session, ran, signal, fault))
}

fn terminal_input(program: &str, feed: Feed) -> Input {
    let variables = terminal_variables(program);
    Input {
        kind: InputKind::Terminal { variables },
        connect: Box::new(move |master| connect(master, feed)),
    }
}
