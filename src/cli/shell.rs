//! `shell`: the user's shell in the sandbox, on a terminal of its own.
//!
//! ```text
//! owner's terminal, raw ── feed ──> master ═ slave: the shell's stdin, stdout and stderr
//!                       <── the call's live output ──┘
//! ```

use super::args::Args;
use super::configure::host_builder;
use super::exec::{config_with_sandbox, finish, refuse_via};
use super::exit::Exit;
use super::feed::{AtEnd, Feed};
use super::keyboard::{self, FOREGROUND_CHECK_INTERVAL};
use super::output::warn;
use super::session::{CallLines, Session};
use super::signals::{catch_signals_for_shell, passing_signals_on};
use crate::Host;
use crate::call::after;
use crate::error::{Error, Result};
use crate::shell::find_on_path;
use crate::stream::{Input, InputKind};
use crate::sys::fd::{self, Watch};
use crate::sys::signal::{SIGCONT, SIGWINCH, Signals};
use crate::sys::{thread, tty};
use std::env;
use std::fs::File;
use std::io::{self, IsTerminal, Write, stdin, stdout};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

const SYSTEM_SHELL: &str = "/bin/sh";
const TERMINAL_VARIABLES: [&str; 4] = ["TERM", "COLORTERM", "TERMINFO", "TERMINFO_DIRS"];

/// Undoes what a full-screen program has no time to undo when it is killed.
const RESET_SCREEN: &str = concat!(
    "\x1b[?1047l",                     // The main screen;
    "\x1b[?25h\x1b[0m",                // a cursor, and plain text;
    "\x1b[?1l\x1b>\x1b[?2004l",        // plain keys and pastes;
    "\x1b[?1000;1002;1003;1004;1006l", // no reports of the mouse or the focus;
    "\x1b[r\x1b[999B\n",               // all rows scroll, and a new line is below them.
);

pub(super) fn main(args: Args) -> Result<Exit> {
    let config = config_with_sandbox(&args)?;
    refuse_via(&config, "shell")?;
    require_terminal()?;

    let signals = catch_signals_for_shell()?;
    let start_sandbox = || host_builder(&args, &config, |sandbox| sandbox.for_owners_shell());
    let session = Session::start_with(signals, &args, &config, CallLines::Hidden, start_sandbox)?;
    session.name_resumed_stage();

    let host = &session.host;
    let program = choose_shell(host);
    let feed = Feed::new(host, AtEnd::HangUp)?;
    let shell = host
        .shell_of_words(&[&program])
        .input(terminal_input(&program, feed.clone()))
        .stdout(Screen::new()?);

    let waited = passing_signals_on(host, &session.signals, || shell.output());

    // Nothing returns between the start of the call and here.
    let fault = feed.stop();
    let had_terminal = keyboard::give_back();
    let (ran, signal) = waited?;
    if had_terminal && ran.is_err() {
        let _ = reset_screen();
    }
    Ok(finish(session, ran, signal, fault))
}

fn require_terminal() -> Result<()> {
    if !stdin().is_terminal() {
        return Err(Error::invalid("shell needs a terminal as its stdin")
            .help("to run a script: agent-socket exec --stdin -- sh <SCRIPT"));
    }
    if tty::is_in_background(&stdin()) {
        return Err(Error::invalid("shell needs the foreground of its terminal"));
    }
    Ok(())
}

/// The one that `SHELL` names, if commands can read it.
fn choose_shell(host: &Host) -> String {
    let Some(named) = env::var_os("SHELL").filter(|named| !named.is_empty()) else {
        return SYSTEM_SHELL.into();
    };
    let path = env::var_os("PATH").unwrap_or_default();
    let file = find_on_path(&named, &path).unwrap_or_else(|| PathBuf::from(named));

    let why_not = match (host.check_readable(&file), file.to_str()) {
        (Ok(()), Some(file)) => return file.into(),
        (Ok(()), None) => "its path is not UTF-8".into(),
        (Err(error), _) => why_unreadable(&file, &error),
    };
    let file = file.display();
    warn(format_args!(
        "{SYSTEM_SHELL} runs in place of your shell, {file}: {why_not}"
    ));
    SYSTEM_SHELL.into()
}

fn why_unreadable(file: &Path, error: &Error) -> String {
    match file.parent() {
        Some(folder) if file.is_absolute() && file.is_file() => {
            format!(
                "commands cannot read it; --read {} would show it",
                folder.display()
            )
        }
        _ => error.to_string(),
    }
}

fn terminal_input(program: &str, feed: Feed) -> Input {
    let mut variables = vec![("SHELL".into(), program.into())];
    for name in TERMINAL_VARIABLES {
        variables.extend(env::var_os(name).map(|value| (name.into(), value)));
    }

    Input {
        kind: InputKind::Terminal { variables },
        connect: Box::new(move |master| connect(master, feed)),
    }
}

/// Makes the new terminal like the owner's, and joins the two.
fn connect(master: File, feed: Feed) -> io::Result<()> {
    // Made before the size is read, so that no change is missed.
    let changes = Signals::new(&[SIGWINCH, SIGCONT])?;
    keyboard::take()?.put_on(&master)?;
    tty::copy_size(&stdin(), &master)?;

    feed.start(master.try_clone()?)?;
    thread("window", move || follow_window(&changes, &master, &feed))?;
    Ok(())
}

/// Passes each new size on, and takes the terminal again after a stop, until the shell is over.
fn follow_window(changes: &Signals, master: &File, feed: &Feed) {
    let mut look_again_at = None;
    loop {
        let mut watches = [feed.watch_stop(), Watch::read(changes)];
        let has_failed = fd::poll(&mut watches, look_again_at).is_err();
        let [is_over, _] = &watches;
        if has_failed || is_over.ready() {
            return;
        }
        changes.take();

        // No signal tells a job that runs in the background of its return to the foreground.
        if tty::is_in_background(&stdin()) {
            look_again_at = Some(after(FOREGROUND_CHECK_INTERVAL));
            continue;
        }
        look_again_at = None;

        keyboard::take_again();
        // It fails only on a terminal that has hung up, which the feed notices.
        let _ = tty::copy_size(&stdin(), master);
    }
}

/// Our stdout, without a buffer or a lock.
struct Screen(File);

impl Screen {
    fn new() -> io::Result<Self> {
        Ok(Self(stdout().as_fd().try_clone_to_owned()?.into()))
    }
}

impl Write for Screen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // The shell must not print over a question.
        keyboard::wait_for_answer();
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn reset_screen() -> io::Result<()> {
    let Screen(mut screen) = Screen::new()?;
    let knows_escapes = env::var_os("TERM").is_some_and(|name| name != "dumb");

    // A terminal that takes no output must not keep us from ending.
    if screen.is_terminal() && knows_escapes && fd::is_ready(Watch::write(&screen)) {
        screen.write_all(RESET_SCREEN.as_bytes())?;
    }
    Ok(())
}
