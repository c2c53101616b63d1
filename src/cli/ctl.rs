//! `ctl`.

use super::args::Args;
use super::text::{field, inert_json, print};
use crate::Client;
use crate::error::{Error, Result};
use serde_json::{Value, json};
use std::time::Duration;

const ANSWER_TIME: Duration = Duration::from_secs(10);

pub(super) fn main(args: Args) -> Result<u8> {
    let path = args
        .path("--control")
        .ok_or_else(|| args.mistake("ctl needs --control"))?;
    let words = args.words()?;
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let message = |words: &[&str]| Some(words.join(" ")).filter(|message| !message.is_empty());
    let id = |id: &str| {
        id.trim_start_matches('#').parse::<u64>().map_err(|_| {
            Error::invalid(format!("{id:?} is not a call's id")).help("`pending` lists them")
        })
    };
    let request = match words[..] {
        [command @ ("status" | "pending" | "drain")] => json!({"command": command}),
        ["approve", which] => json!({"command": "approve", "id": id(which)?}),
        ["deny", which, ref reason @ ..] => {
            json!({"command": "deny", "id": id(which)?, "message": message(reason)})
        }
        ["abort", ref text @ ..] => json!({"command": "abort", "message": message(text)}),
        _ => {
            return Err(args.mistake(
                "the action is status, pending, approve ID, deny ID, drain or abort MESSAGE",
            ));
        }
    };
    let client = Client::new(path).timeout(ANSWER_TIME);
    let socket = client.connect().map_err(|error| {
        Error::sandbox(format!("nothing was sent: {error}"))
            .help("is a server running with that --control?")
    })?;
    let reply = client.exchange(&socket, &request).map_err(|error| {
        Error::sandbox(error.to_string()).help("it may have taken effect; ask for the status")
    })?;
    if reply["ok"] != true {
        let why = reply["error"]
            .as_str()
            .unwrap_or("this is not a control socket");
        return Err(Error::invalid(format!("refused: {why}")));
    }
    let result = &reply["result"];
    print(match words[0] {
        _ if args.has("--json") => inert_json(&result.to_string()),
        "status" => status(result),
        "pending" => Some(calls("", result).join("\n"))
            .filter(|lines| !lines.is_empty())
            .unwrap_or("nothing is waiting".into()),
        _ => "done".into(),
    })?;
    Ok(super::FINISHED)
}

fn calls(state: &str, list: &Value) -> Vec<String> {
    let line = |call: &Value| {
        let [id, op, seconds, target, input] =
            ["id", "op", "seconds", "target", "input"].map(|key| field(&call[key], usize::MAX));
        format!("{state}#{id} {op} ({seconds} s) {target} {input}")
            .trim_end()
            .to_owned()
    };
    list.as_array().into_iter().flatten().map(line).collect()
}

fn status(status: &Value) -> String {
    let state = match &status["ended"] {
        Value::Null if status["draining"] == true => "draining".into(),
        Value::Null => "running".into(),
        why => format!("ended: {}", field(why, 500)),
    };
    let totals = status["totals"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(outcome, count)| format!(", {count} {outcome}"));
    let lanes = ["long", "short", "tool"].map(|lane| {
        format!(
            "{lane} {}/{}",
            status["lanes"][lane]["busy"], status["lanes"][lane]["workers"]
        )
    });
    let mut lines = vec![
        format!("state    {state}, {} s since the start", status["seconds"]),
        format!("calls    {}{}", status["calls"], totals.collect::<String>()),
        format!("lanes    {}", lanes.join(", ")),
    ];
    lines.extend(
        ["running", "queued", "pending"]
            .into_iter()
            .flat_map(|state| calls(&format!("{state:9}"), &status[state])),
    );
    lines.join("\n")
}
