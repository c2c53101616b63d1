//! Reads the turns that Codex has stored.

use crate::call::after;
use crate::error::{Code, Error, Result};
use crate::host::{AgentLine, History, PastTurn};
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const PAGE_TIMEOUT: Duration = Duration::from_secs(30);
/// A page ends early once its texts have this much.
const FULL_PAGE_BYTES: usize = 8 << 20;
/// Codex refuses to list a thread that has had no turn, and only these words tell that apart.
const NO_TURN_YET: &str = "not materialized";

pub(super) fn read(
    line: &AgentLine,
    thread: &str,
    cursor: Option<&str>,
    limit: usize,
) -> Result<History> {
    let deadline = after(PAGE_TIMEOUT);
    let mut page = History {
        turns: Vec::new(),
        cursor: cursor.map(str::to_owned),
    };
    let mut bytes = 0;

    // Turns come with their images. Several at once could make a line so long that it ends Codex.
    for _ in 0..limit {
        let listed = list_one(line, thread, page.cursor.as_deref(), deadline)?;
        page.cursor = listed["nextCursor"].as_str().map(str::to_owned);

        for turn in elements(&listed["data"]).iter().map(past_turn) {
            bytes += turn.prompt.len() + turn.text.len();
            page.turns.push(turn);
        }
        if page.cursor.is_none() || bytes >= FULL_PAGE_BYTES {
            break;
        }
    }
    Ok(page)
}

fn list_one(
    line: &AgentLine,
    thread: &str,
    cursor: Option<&str>,
    deadline: Instant,
) -> Result<Value> {
    let params = json!({"threadId": thread, "cursor": cursor, "limit": 1, "sortDirection": "asc"});
    let time_left = deadline.saturating_duration_since(Instant::now());

    let error = match line.ask("thread/turns/list", params, time_left)? {
        Ok(listed) => return Ok(listed),
        Err(error) => error,
    };
    let message = error["message"].as_str().unwrap_or_default();
    if message.contains(NO_TURN_YET) {
        return Ok(Value::Null);
    }
    Err(Error::refusal(
        Code::Invalid,
        format!("Codex refused to list its turns: {message}"),
    ))
}

fn past_turn(turn: &Value) -> PastTurn {
    let items = elements(&turn["items"]);

    let prompts = items.iter().filter(|item| item["type"] == "userMessage");
    let blocks = prompts.flat_map(|prompt| elements(&prompt["content"]));
    let texts: Vec<_> = blocks.filter_map(|block| block["text"].as_str()).collect();

    let answer = items.iter().rfind(|item| item["type"] == "agentMessage");
    let answer = answer.and_then(|item| item["text"].as_str());
    PastTurn {
        prompt: texts.join("\n\n"),
        text: answer.unwrap_or_default().to_owned(),
    }
}

fn elements(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}
