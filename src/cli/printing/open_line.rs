//! A line that is begun and not ended: a part of an answer, or the mark that invites a prompt.
//!
//! A message must not run on from it. A process has one screen, and so this state is global.

#![cfg_attr(not(feature = "acp"), allow(dead_code))]

use super::stdout::print_text;
use crate::error::Result;
use crate::sys::lock;
use std::io::{IsTerminal, Write, stderr, stdout};
use std::sync::Mutex;

static OPEN: Mutex<Option<OpenOn>> = Mutex::new(None);

#[derive(Clone, Copy, PartialEq)]
enum OpenOn {
    Stdout,
    Stderr,
}

/// Prints a part of an answer at once. It must be inert already.
pub(in crate::cli) fn print_part(text: &str) -> Result<()> {
    let mut open = lock(&OPEN);
    if *open == Some(OpenOn::Stderr) {
        end(&mut open);
    }

    print_text(text)?;
    *open = (!text.ends_with('\n')).then_some(OpenOn::Stdout);
    Ok(())
}

/// Shows that a prompt may be typed.
pub(in crate::cli) fn invite() {
    let mut open = lock(&OPEN);
    end(&mut open);

    if stderr().is_terminal() {
        let _ = stderr().write_all(b"> ");
        *open = Some(OpenOn::Stderr);
    }
}

/// The terminal has echoed the end of a typed line.
pub(in crate::cli) fn note_line_end() {
    lock(&OPEN).take_if(|on| *on == OpenOn::Stderr);
}

pub(in crate::cli) fn end_open_line() {
    end(&mut lock(&OPEN));
}

/// An answer that goes to a file is not broken up for a message that goes elsewhere.
pub(in crate::cli) fn make_room_for_message() {
    let mut open = lock(&OPEN);
    if *open == Some(OpenOn::Stderr) || open.is_some() && stdout().is_terminal() {
        end(&mut open);
    }
}

fn end(open: &mut Option<OpenOn>) {
    // There is nobody to tell if the stream is closed.
    let _ = match open.take() {
        Some(OpenOn::Stdout) => stdout().write_all(b"\n"),
        Some(OpenOn::Stderr) => stderr().write_all(b"\n"),
        None => Ok(()),
    };
}
