//! Joins the owner's terminal to the new one on which a program runs.

use super::feed::Feed;
use super::keyboard::{self, FOREGROUND_CHECK_INTERVAL};
use crate::call::after;
use crate::sys::fd::{self, Watch};
use crate::sys::signal::{SIGCONT, SIGWINCH, Signals};
use crate::sys::{thread, tty};
use std::env;
use std::fs::File;
use std::io::{self, IsTerminal, Write, stdin, stdout};
use std::os::fd::AsFd;

/// Undoes what a full-screen program has no time to undo when it is killed.
const RESET_SCREEN: &str = concat!(
    "\x1b[?1047l",                     // The main screen;
    "\x1b[?25h\x1b[0m",                // a cursor, and plain text;
    "\x1b[?1l\x1b>\x1b[?2004l",        // plain keys and pastes;
    "\x1b[<u\x1b[>4m",                 // no extended keys;
    "\x1b[?1000;1002;1003;1004;1006l", // no reports of the mouse or the focus;
    "\x1b[r\x1b[999B\n",               // all rows scroll, and a new line is below them.
);

/// Makes the new terminal like the owner's, and joins the two.
pub(in crate::cli) fn connect(master: File, feed: Feed) -> io::Result<()> {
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
pub(in crate::cli) struct Screen(File);

impl Screen {
    pub(in crate::cli) fn new() -> io::Result<Self> {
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

/// Gives the terminal back. A program that `was_cut_short` has not tidied the screen, so we do.
pub(in crate::cli) fn disconnect(was_cut_short: bool) {
    let had_terminal = keyboard::give_back();
    if had_terminal && was_cut_short {
        let _ = reset_screen();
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
