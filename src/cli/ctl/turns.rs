//! The actions of `ctl` that concern a conversation.

use super::tui;
use crate::call::after;
use crate::cli::answer::{print_answer, tell_of_done};
use crate::cli::args::Args;
use crate::cli::exit::Exit;
use crate::cli::piped_prompt::typed_or_piped;
use crate::cli::printing::inert::{field, inert, inert_json};
use crate::cli::printing::output::{print, say, warn};
use crate::cli::records::timeline::Timeline;
use crate::control::{
    self, ControlRequest, EventsParams, HistoryParams, InterruptParams, LeaseParams, PromptParams,
    SteerParams, TalkRequest, WaitParams,
};
use crate::error::{Error, Result};
use serde_json::Value;
use std::path::{self, Path};
use std::time::{Duration, Instant};

/// How long to stay away when too many clients wait.
const PAUSE_WHEN_FULL: Duration = Duration::from_millis(200);

pub(super) struct Ctl<'a> {
    pub(super) args: &'a Args,
    pub(super) socket: &'a Path,
    pub(super) lease: Option<u64>,
}

impl Ctl<'_> {
    /// `None` if the words are no action of a conversation.
    pub(super) fn act(&self, words: &[&str]) -> Result<Option<Exit>> {
        Ok(Some(match words {
            ["prompt", text @ ..] => self.prompt(text)?,
            ["steer", text @ ..] => self.steer(text)?,
            ["interrupt"] => self.interrupt(None)?,
            ["interrupt", turn] => self.interrupt(Some(parse_turn(turn)?))?,
            ["wait", turn] => self.wait(parse_turn(turn)?, self.lease, self.deadline()?)?,
            ["wait"] => {
                return Err(self
                    .args
                    .mistake("wait needs a turn's number, as prompt prints it"));
            }
            ["follow"] => self.follow()?,
            ["history"] => self.history()?,
            ["lease"] => self.take_lease()?,
            ["tui"] => self.attach_tui()?,
            ["close"] => self.show(&self.send(TalkRequest::Close)?, "done")?,
            _ => return Ok(None),
        }))
    }

    fn prompt(&self, words: &[&str]) -> Result<Exit> {
        let mut images = Vec::new();
        for image in self.args.texts("--image")? {
            // The host has another working folder.
            images.push(path::absolute(image)?);
        }
        let result = self.send(TalkRequest::Prompt(PromptParams {
            text: typed_or_piped(self.text("prompt", words)?)?,
            key: self.args.text("--key")?,
            seconds: self.seconds()?,
            images: Some(images),
            goal_tokens: self.args.number("--goal-tokens")?,
            ..PromptParams::default()
        }))?;

        match result["turn"].as_u64() {
            // The turn is accepted, and its answer is due even if the lease expires meanwhile.
            Some(turn) if self.args.has("--wait") => self
                .wait(turn, None, after(Duration::MAX))
                .map_err(|error| error.during(&format_args!("waiting for turn {turn}"))),
            _ => self.show_number(&result, "turn", ""),
        }
    }

    fn steer(&self, words: &[&str]) -> Result<Exit> {
        let result = self.send(TalkRequest::Steer(SteerParams {
            text: self.text("steer", words)?,
            key: self.args.text("--key")?,
        }))?;
        self.show_number(&result, "turn", "")
    }

    fn interrupt(&self, turn: Option<u64>) -> Result<Exit> {
        let key = self.args.text("--key")?;
        let result = self.send(TalkRequest::Interrupt(InterruptParams { turn, key }))?;
        self.show_number(&result, "turn", "no turn is running")
    }

    fn attach_tui(&self) -> Result<Exit> {
        if self.args.has("--json") {
            return self.show(&self.send(TalkRequest::Tui)?, "");
        }
        tui::require_terminal()?;
        Err(tui::become_tui(&self.send(TalkRequest::Tui)?))
    }

    fn take_lease(&self) -> Result<Exit> {
        let Some(seconds) = self.seconds()? else {
            return Err(self.args.mistake("lease needs --seconds"));
        };
        let force = Some(self.args.has("--force"));

        let result = self.send(TalkRequest::Lease(LeaseParams { seconds, force }))?;
        self.show_number(&result, "lease", "released")
    }

    fn wait(&self, turn: u64, lease: Option<u64>, deadline: Instant) -> Result<Exit> {
        let view = loop {
            let view = self.send_waiting(lease, deadline, |seconds| {
                TalkRequest::Wait(WaitParams { turn, seconds })
            })?;
            if view["state"] == "done" || Instant::now() >= deadline {
                break view;
            }
        };

        let is_done = view["state"] == "done";
        match view["text"].as_str() {
            _ if self.args.has("--json") => print(inert_json(&view.to_string()))?,
            Some(text) if is_done => print_answer(text)?,
            Some(_) => {}
            None => warn(format_args!("the answer of turn {turn} is no longer kept")),
        }

        if is_done {
            return Ok(tell_of_done(&view));
        }
        let state = field(&view["state"], usize::MAX);
        say(format_args!("turn {turn} is still {state}"));
        Ok(Exit::LIMIT)
    }

    fn follow(&self) -> Result<Exit> {
        let deadline = self.deadline()?;
        let mut after = self.args.number("--after")?.unwrap_or(0);
        let mut timeline = Timeline::for_stdout();

        loop {
            let page = self.send_waiting(self.lease, deadline, |seconds| {
                TalkRequest::Events(EventsParams { after, seconds })
            })?;
            if page["missed"] == true {
                warn(format_args!(
                    "some records after {after} are no longer kept"
                ));
            }

            let records = page["records"].as_array().map_or(&[][..], Vec::as_slice);
            for record in records {
                self.show_record(record, &mut timeline)?;
            }
            timeline.flush().into_iter().try_for_each(print)?;

            let has_ended = records.iter().any(|record| record["type"] == "stop");
            if has_ended || Instant::now() >= deadline {
                return Ok(Exit::FINISHED);
            }
            after = page["cursor"].as_u64().unwrap_or(after);
        }
    }

    fn show_record(&self, record: &Value, timeline: &mut Timeline) -> Result<()> {
        if self.args.has("--json") {
            return print(inert_json(&record.to_string()));
        }
        if record["type"] != "text" {
            return timeline.lines(record).into_iter().try_for_each(print);
        }

        // The margin keeps the agent's words from passing for ours.
        timeline.flush().into_iter().try_for_each(print)?;
        let mut lines = record["output"].as_str().unwrap_or_default().lines();
        lines.try_for_each(|line| print(format_args!("  | {}", inert(line))))
    }

    fn history(&self) -> Result<Exit> {
        let mut cursor = None;
        loop {
            let page = self.send(TalkRequest::History(HistoryParams {
                cursor,
                limit: None,
            }))?;
            self.show_past_turns(&page)?;

            cursor = page["cursor"].as_str().map(str::to_owned);
            if cursor.is_none() {
                return Ok(Exit::FINISHED);
            }
        }
    }

    fn show_past_turns(&self, page: &Value) -> Result<()> {
        if self.args.has("--json") {
            return print(inert_json(&page.to_string()));
        }

        for turn in page["turns"].as_array().into_iter().flatten() {
            for (margin, key) in [(">", "prompt"), ("  |", "text")] {
                for line in turn[key].as_str().unwrap_or_default().lines() {
                    print(format_args!("{margin} {}", inert(line)))?;
                }
            }
        }
        Ok(())
    }

    fn send(&self, request: TalkRequest) -> Result<Value> {
        control::send(self.socket, &ControlRequest::Talk(request), self.lease)
    }

    /// One long wait towards the deadline, or a pause and a look if the host has no room for that.
    fn send_waiting(
        &self,
        lease: Option<u64>,
        deadline: Instant,
        request: impl Fn(Option<f64>) -> TalkRequest,
    ) -> Result<Value> {
        let send = |time| control::send(self.socket, &ControlRequest::Talk(request(time)), lease);
        let left = deadline.saturating_duration_since(Instant::now());

        match send(Some(left.as_secs_f64().min(TalkRequest::MAX_WAIT_SECONDS))) {
            Err(error) if error.code() == Some("full") => {
                std::thread::sleep(left.min(PAUSE_WHEN_FULL));
                send(None)
            }
            answer => answer,
        }
    }

    fn show_number(&self, result: &Value, key: &str, if_none: &str) -> Result<Exit> {
        match result[key].as_u64() {
            Some(number) => self.show(result, &number.to_string()),
            None => self.show(result, if_none),
        }
    }

    pub(super) fn show(&self, result: &Value, in_words: &str) -> Result<Exit> {
        if self.args.has("--json") {
            print(inert_json(&result.to_string()))?;
        } else {
            print(in_words)?;
        }
        Ok(Exit::FINISHED)
    }

    fn text(&self, action: &str, words: &[&str]) -> Result<String> {
        let text = words.join(" ");
        if text.is_empty() {
            return Err(self.args.mistake(format!("{action} needs a text")));
        }
        Ok(text)
    }

    fn seconds(&self) -> Result<Option<f64>> {
        Ok(self.args.time("--seconds")?.map(|time| time.as_secs_f64()))
    }

    fn deadline(&self) -> Result<Instant> {
        Ok(after(self.args.time("--seconds")?.unwrap_or(Duration::MAX)))
    }
}

fn parse_turn(word: &str) -> Result<u64> {
    word.parse()
        .map_err(|_| Error::invalid(format!("{word:?} is not a turn's number")))
}
