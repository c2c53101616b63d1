//! Answers the requests that concern a conversation.

use super::sequels::{Sequel, Sequels, Visit};
use super::talk_request::{EventsParams, PromptParams, TalkRequest, WaitParams};
use crate::call::after;
use crate::error::{Code, Error, Result};
use crate::host::{Asker, Gate, TurnRequest};
use crate::journal::AskedBy;
use crate::stream::{Quota, Share};
use crate::sys::fd::{self, Watch};
use serde_json::{Value, json};
use std::ffi::OsString;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Half of the socket's connections, so that `abort` finds one.
const MAX_WAITS: usize = 16;
/// How often a wait looks whether its client is still there.
const CLIENT_CHECK_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Talk {
    gate: Gate,
    waits: Arc<Quota>,
    pub(super) sequels: Arc<Sequels>,
}

/// The sender of one request.
pub(super) struct Client<'a> {
    pub(super) stream: &'a UnixStream,
    pub(super) lease: Option<u64>,
    pub(super) visit: &'a Visit,
}

impl Client<'_> {
    fn asker(&self, key: Option<String>) -> Asker {
        Asker {
            key,
            lease: self.lease,
            ..AskedBy::Ctl.into()
        }
    }

    fn has_left(&self) -> bool {
        fd::is_ready(Watch::closed(Some(self.stream.as_fd())))
    }
}

impl Talk {
    pub(super) fn new(gate: &Gate) -> Self {
        Self {
            gate: gate.clone(),
            waits: Quota::new(MAX_WAITS),
            sequels: Arc::default(),
        }
    }

    /// Returns the result as JSON.
    pub(super) fn answer(&self, request: TalkRequest, client: &Client) -> Result<String> {
        let queue = self.gate.conversation()?;

        let result = match request {
            TalkRequest::Prompt(mut params) => {
                let asker = client.asker(params.key.take());
                let accepted = queue.prompt(&asker, turn_request(params)?)?;
                client.visit.expect(Sequel::Wait(accepted.turn.number));
                turn_result(Some(accepted.turn.number), accepted.repeated)
            }
            TalkRequest::Steer(params) => {
                let accepted = queue.steer(&client.asker(params.key), None, params.text)?;
                turn_result(Some(accepted.turn), accepted.repeated)
            }
            TalkRequest::Interrupt(params) => {
                let accepted = queue.interrupt(&client.asker(params.key), params.turn)?;
                turn_result(accepted.turn, accepted.repeated)
            }
            TalkRequest::Wait(params) => self.wait(&params, client)?,
            TalkRequest::Events(params) => return self.events(&params, client),
            TalkRequest::History(params) => {
                let _place = self.take_waiting_place()?;
                json!(queue.history(params.cursor.as_deref(), params.limit)?)
            }
            TalkRequest::Lease(params) => {
                let force = params.force.unwrap_or(false);
                json!({"lease": queue.lease(duration(params.seconds)?, client.lease, force)?})
            }
            TalkRequest::Tui => {
                let _place = self.take_waiting_place()?;
                json!({"argv": words_of(&queue.tui_program()?.argv)?})
            }
            TalkRequest::Close => {
                queue.close(&client.asker(None))?;
                Value::Null
            }
        };
        Ok(result.to_string())
    }

    fn wait(&self, params: &WaitParams, client: &Client) -> Result<Value> {
        let queue = self.gate.conversation()?;
        let ticket = queue.ticket(params.turn)?;
        client.visit.fulfils(Sequel::Wait(params.turn));

        self.wait_for(params.seconds, client, |most| {
            queue.wait(&ticket, most).is_some()
        })?;

        let view = queue.view(&ticket);
        if view["state"] != "done" {
            client.visit.expect(Sequel::Wait(params.turn));
        }
        Ok(view)
    }

    fn events(&self, params: &EventsParams, client: &Client) -> Result<String> {
        let ring = self.gate.ring()?;
        client.visit.fulfils(Sequel::Events(params.after));

        self.wait_for(params.seconds, client, |most| ring.wait(params.after, most))?;

        let page = ring.page(params.after);
        if !page.is_last {
            client.visit.expect(Sequel::Events(page.cursor));
        }

        // The lines are JSON already, and would take ten times the memory if they were parsed.
        let lines = page.lines.iter();
        let records: Vec<_> = lines
            .map(|line| String::from_utf8_lossy(line.trim_ascii_end()))
            .collect();
        Ok(format!(
            r#"{{"records":[{}],"cursor":{},"missed":{}}}"#,
            records.join(","),
            page.cursor,
            page.missed
        ))
    }

    /// Returns when `happens_within` says so, when the time is up, or when the client has left.
    fn wait_for(
        &self,
        seconds: Option<f64>,
        client: &Client,
        happens_within: impl Fn(Duration) -> bool,
    ) -> Result<()> {
        let time = waiting_time(seconds)?;
        if time.is_zero() || happens_within(Duration::ZERO) {
            return Ok(());
        }

        let _place = self.take_waiting_place()?;
        let deadline = after(time);
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let is_over = left.is_zero() || client.has_left();
            if is_over || happens_within(left.min(CLIENT_CHECK_INTERVAL)) {
                return Ok(());
            }
        }
    }

    /// Whatever waits for the agent must hold one of these meanwhile.
    fn take_waiting_place(&self) -> Result<Share> {
        self.waits
            .take(1, Instant::now())
            .ok_or_else(|| Error::refusal(Code::Full, format!("{MAX_WAITS} clients wait already")))
    }
}

fn turn_request(params: PromptParams) -> Result<TurnRequest> {
    Ok(TurnRequest {
        text: params.text,
        time_limit: params.seconds.map(duration).transpose()?,
        images: params.images.unwrap_or_default(),
        goal_tokens: params.goal_tokens,
        effort: params.effort,
        output_schema: params.output_schema,
        ..TurnRequest::default()
    })
}

fn words_of(argv: &[OsString]) -> Result<Vec<&str>> {
    let words: Option<_> = argv.iter().map(|word| word.to_str()).collect();
    words.ok_or_else(|| Error::invalid("the path of Codex or of its socket is not UTF-8"))
}

fn turn_result(turn: Option<u64>, repeated: bool) -> Value {
    if repeated {
        return json!({"turn": turn, "repeated": true});
    }
    json!({"turn": turn})
}

fn duration(seconds: f64) -> Result<Duration> {
    if seconds < 0.0 {
        return Err(Error::invalid("\"seconds\" must not be negative"));
    }
    // More than a `Duration` holds is as good as for ever.
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

fn waiting_time(seconds: Option<f64>) -> Result<Duration> {
    let seconds = seconds.unwrap_or(0.0);
    let most = TalkRequest::MAX_WAIT_SECONDS;
    if seconds > most {
        return Err(Error::invalid(format!("\"seconds\" must be 0 to {most}")));
    }
    duration(seconds)
}
