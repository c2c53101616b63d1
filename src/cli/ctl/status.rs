//! `ctl status` in words.

use crate::cli::printing::inert::{field, inert};
use serde_json::Value;
use std::io::{IsTerminal, stdout};

const MAX_END_MESSAGE_CHARS: usize = 500;

pub(super) fn describe(status: &Value) -> String {
    // Scripts read every line. To a person, the lanes only explain a queue, and the head nothing.
    let is_for_script = !stdout().is_terminal();
    let has_queue = !status["queued"][0].is_null();

    let mut lines = vec![state_line(status), totals_line(status)];
    if is_for_script || has_queue {
        lines.push(lanes_line(status));
    }
    lines.extend(field_line(status, "run"));
    if is_for_script {
        lines.extend(field_line(status, "head"));
    }

    lines.extend(conversation_line(&status["conversation"]));
    lines.extend(lease_line(&status["conversation"]["lease"]));
    for phase in ["running", "queued", "pending"] {
        for call in status[phase].as_array().into_iter().flatten() {
            lines.push(format!("{phase:9}{}", call_line(call)));
        }
    }
    lines.join("\n")
}

fn field_line(status: &Value, key: &str) -> Option<String> {
    Some(format!("{key:9}{}", inert(status[key].as_str()?)))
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

pub(super) fn call_line(call: &Value) -> String {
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
