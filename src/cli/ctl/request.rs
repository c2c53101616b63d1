//! `ctl`: sends one request to the control socket, and prints the result.

use super::status;
use super::turns::Ctl;
use crate::cli::args::Args;
use crate::cli::exit::Exit;
use crate::cli::syntax::Action;
use crate::cli::terminal::question;
use crate::cli::which_run::live_socket;
use crate::control::{self, ControlRequest};
use crate::error::{Error, Result};

pub(in crate::cli) fn main(args: Args) -> Result<Exit> {
    let action = args.action()?;
    let socket = match args.path("--control") {
        Some(_) if args.has("--run") => return Err(args.mistake("--run excludes --control")),
        Some(socket) => socket,
        None => live_socket(&args)?,
    };
    let words = args.words()?;
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let lease = args.number("--lease")?;

    let ctl = Ctl {
        args: &args,
        socket: &socket,
        lease,
    };
    if let Some(exit) = ctl.act(&words)? {
        return Ok(exit);
    }

    let request = parse_action(&args, action, &words)?;
    let result = control::send(&socket, &request, lease)?;

    let pending = result.as_array().map_or(&[][..], Vec::as_slice);
    match request {
        ControlRequest::Status => ctl.show(&result, &status::describe(&result)),
        ControlRequest::Pending if !pending.is_empty() && !args.has("--json") => {
            question::list(pending, status::call_line)?;
            Ok(Exit::FINISHED)
        }
        ControlRequest::Pending => ctl.show(&result, "nothing is waiting"),
        _ => ctl.show(&result, "done"),
    }
}

fn parse_action(args: &Args, action: &Action, words: &[&str]) -> Result<ControlRequest> {
    let who = args.text("--as")?;

    match words {
        ["status"] => Ok(ControlRequest::Status),
        ["pending"] => Ok(ControlRequest::Pending),
        ["approve", id] => Ok(ControlRequest::Approve {
            id: parse_id(id)?,
            who,
        }),
        ["deny", id, reason @ ..] => Ok(ControlRequest::Deny {
            id: parse_id(id)?,
            reason: sentence(reason),
            who,
        }),
        ["note", text @ ..] => match sentence(text) {
            Some(text) => Ok(ControlRequest::Note { text, who }),
            None => Err(args.mistake("note needs a text")),
        },
        ["drain"] => Ok(ControlRequest::Drain),
        ["abort", message @ ..] => Ok(ControlRequest::Abort {
            message: sentence(message),
        }),
        _ if action.synopsis.is_empty() => {
            Err(args.mistake(format!("{} takes no argument", action.name)))
        }
        _ => Err(args.mistake(format!("{} takes {}", action.name, action.synopsis))),
    }
}

/// Ids are printed as `#7`, so they may be typed that way.
fn parse_id(word: &str) -> Result<u64> {
    word.trim_start_matches('#').parse().map_err(|_| {
        Error::invalid(format!("{word:?} is not a call's id")).help("`pending` lists them")
    })
}

fn sentence(words: &[&str]) -> Option<String> {
    let text = words.join(" ");
    if text.is_empty() { None } else { Some(text) }
}
