//! `ctl`: sends one request to the control socket, and prints the result.

use super::turns::Ctl;
use crate::cli::args::Args;
use crate::cli::exit::Exit;
use crate::cli::printing::inert::{field, inert, inert_json};
use crate::cli::printing::output::print;
use crate::cli::syntax::Action;
use crate::cli::terminal::question;
use crate::cli::which_run::live_socket;
use crate::control::{self, ControlRequest};
use crate::error::{Error, Result};
use serde_json::Value;

const MAX_END_MESSAGE_CHARS: usize = 500;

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

    if args.has("--json") {
        print(inert_json(&result.to_string()))?;
    } else if let (ControlRequest::Pending, Some(calls @ [_, ..])) =
        (&request, result.as_array().map(Vec::as_slice))
    {
        question::list(calls, call_line)?;
    } else {
        print(describe_result(&request, &result))?;
    }
    Ok(Exit::FINISHED)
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

fn describe_result(request: &ControlRequest, result: &Value) -> String {
    match request {
        ControlRequest::Status => describe_status(result),
        ControlRequest::Pending => "nothing is waiting".into(),
        _ => "done".into(),
    }
}

fn describe_status(status: &Value) -> String {
    let mut lines = vec![state_line(status), totals_line(status), lanes_line(status)];
    for key in ["run", "head"] {
        if !status[key].is_null() {
            lines.push(format!("{key:9}{}", field(&status[key], usize::MAX)));
        }
    }
    lines.extend(conversation_line(&status["conversation"]));
    lines.extend(lease_line(&status["conversation"]["lease"]));
    for phase in ["running", "queued", "pending"] {
        for call in call_lines(&status[phase]) {
            lines.push(format!("{phase:9}{call}"));
        }
    }
    lines.join("\n")
}

fn state_line(status: &Value) -> String {
    let state = if !status["ended"].is_null() {
        format!("ended: {}", field(&status["ended"], MAX_END_MESSAGE_CHARS))
    } else if status["draining"] == true {
        "draining".into()
    } else {
        "running".into()
    };
    format!("state    {state}, {} s since the start", status["seconds"])
}

fn conversation_line(conversation: &Value) -> Option<String> {
    let mut line = format!("agent    {}", inert(conversation["state"].as_str()?));
    if let Some(turn) = conversation["turn"].as_u64() {
        line.push_str(&format!(" with turn {turn}"));
    }

    let queued = conversation["queue"].as_array().map_or(0, Vec::len);
    line.push_str(&format!(", {queued} queued"));
    if conversation["closing"] == true {
        line.push_str(", closing");
    }
    Some(line)
}

fn lease_line(live: &Value) -> Option<String> {
    let number = live["lease"].as_u64()?;
    let seconds = live["seconds"].as_u64()?;
    Some(format!("lease    {number}, ends in {seconds} s"))
}

fn totals_line(status: &Value) -> String {
    let mut line = format!("calls    {}", status["calls"]);
    if let Some(totals) = status["totals"].as_object() {
        for (outcome, count) in totals {
            line.push_str(&format!(", {count} {outcome}"));
        }
    }
    line
}

fn lanes_line(status: &Value) -> String {
    let mut lanes = Vec::new();
    for name in ["long", "short", "tool"] {
        let lane = &status["lanes"][name];
        lanes.push(format!("{name} {}/{}", lane["busy"], lane["workers"]));
    }
    format!("lanes    {}", lanes.join(", "))
}

fn call_lines(calls: &Value) -> Vec<String> {
    match calls.as_array() {
        Some(calls) => calls.iter().map(call_line).collect(),
        None => Vec::new(),
    }
}

fn call_line(call: &Value) -> String {
    // Nothing is cut here, because the owner approves a call by what this line shows.
    let whole = |key: &str| field(&call[key], usize::MAX);
    let line = format!(
        "#{} {} ({} s) {} {}",
        whole("id"),
        whole("op"),
        whole("seconds"),
        whole("target"),
        whole("input")
    );
    line.trim_end().to_owned()
}
