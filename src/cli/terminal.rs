//! Asks the owner about calls on the terminal.

use super::text::{field, inert};
use crate::call::after;
use crate::stream::read_line;
use crate::sys::fd::{self, Watch};
use crate::{Action, Approver, Host};
use serde_json::json;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::time::Duration;

/// Starts asking, if this process is in the foreground of a terminal.
pub(super) fn start(host: &Host) -> bool {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let fields: Vec<_> = stat
        .rsplit(')')
        .next()
        .unwrap_or_default()
        .split_whitespace()
        .collect();
    let (our_group, foreground_group) = (fields.get(2), fields.get(5));
    let Some(terminal) = File::options()
        .read(true)
        .write(true)
        .open("/dev/tty")
        .ok()
        .filter(|_| our_group == foreground_group)
    else {
        return false;
    };
    let approver = host.approver_as(crate::host::AnsweredBy::Terminal);
    let asking = crate::sys::thread("terminal", move || {
        while approver
            .wait()
            .is_some_and(|(id, action)| ask(&terminal, &approver, id, &action).is_ok())
        {}
    });
    asking.is_ok()
}

fn ask(mut terminal: &File, approver: &Approver, id: u64, action: &Action) -> io::Result<()> {
    // The pause lets the call's own line be printed first, and a hand that was answering the last
    // question come to rest. What was typed before this question is no answer to it.
    std::thread::sleep(Duration::from_millis(300));
    fd::discard_typed(terminal)?;
    let input = action
        .input()
        .map(|input| format!("\n  with {}", field(&input.into(), 2000)))
        .unwrap_or_default();
    write!(
        terminal,
        "\nThe agent asks (#{id}): {} {}{input}\nAllow it? [y/N] ",
        field(&json!(action.kind()), 20),
        inert(action.target())
    )?;
    while !fd::poll(
        &mut [Watch::read(terminal)],
        Some(after(Duration::from_millis(200))),
    )? {
        if !approver.is_waiting(id) {
            return writeln!(terminal, "(it no longer waits)");
        }
    }
    let mut line = Vec::new();
    read_line(&mut BufReader::new(terminal), &mut line, 256)?;
    let yes = matches!(&line.trim_ascii().to_ascii_lowercase()[..], b"y" | b"yes");
    let _ = if yes {
        approver.approve(id)
    } else {
        approver.deny(id, "the owner refused it")
    };
    // The end of input leaves nobody to ask.
    if line.is_empty() {
        Err(io::ErrorKind::UnexpectedEof.into())
    } else {
        Ok(())
    }
}
