//! `codex --tui`: a conversation, with Codex's own TUI attached to it.

use super::args::Args;
use super::converse;
use super::exit::Exit;
use super::printing::output::say;
use super::session::Session;
use super::terminal::feed::{AtEnd, Feed};
use super::terminal::screen::{Screen, connect, disconnect};
use crate::error::{Error, Result};
use crate::launch::TuiEnd;
use crate::sys::tty;
use crate::{Agent, Conversation, Host, Report};
use std::io::{IsTerminal, stdin, stdout};
use std::time::Duration;

/// A close that takes longer is probably waiting for a turn, and the owner is told so.
const QUIET_CLOSING_TIME: Duration = Duration::from_secs(2);

pub(super) fn main(args: &Args, agent: Agent) -> Result<Exit> {
    if args.has("--verbose") {
        let cause = "--tui excludes --verbose, because the TUI leaves no room for live lines";
        return Err(Error::invalid(cause)
            .help("`agent-socket log --follow` shows the calls in another terminal"));
    }
    if !stdin().is_terminal() || !stdout().is_terminal() {
        return Err(args.mistake("--tui needs a terminal as its stdin and stdout"));
    }
    if tty::is_in_background(&stdin()) {
        return Err(args.mistake("--tui needs the foreground of its terminal"));
    }

    converse::run_with(args, agent, |session: &Session, agent| {
        session.attend(|| converse(&session.host, agent, args.has("--keep")))
    })
}

fn converse(host: &Host, agent: Agent, stays: bool) -> Result<Report> {
    let talk = Conversation::start(host, agent)?;
    let shown = show(host, &talk);

    if !stays || shown.is_err() {
        talk.close_after_tui();
        if talk.wait(QUIET_CLOSING_TIME).is_none() {
            say("waiting for Codex to finish; Ctrl-C stops it");
        }
    }
    let report = talk.wait_for_end();
    shown.and(report)
}

fn show(host: &Host, talk: &Conversation) -> Result<()> {
    let feed = Feed::new(host, AtEnd::HangUp)?;
    let end = talk.show_tui(|master| connect(master, feed.clone()), Screen::new()?);

    feed.stop();
    disconnect(end != Ok(TuiEnd::Quit));
    end.map(drop)
}
