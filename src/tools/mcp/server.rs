//! A server for the length of a run, whose process is started again when it dies.

use super::connection::Connection;
use super::result::convert;
use crate::call::{Call, after};
use crate::error::{Context, Error, Result};
use crate::process::{Program, Runner};
use crate::stream::Quota;
use crate::sys::lock;
use crate::tools::error::ToolError;
use crate::tools::names::legal_name;
use serde_json::{Map, Value, json};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// The pause between starts is this, doubled for each start that came to nothing.
const BACK_OFF_UNIT: Duration = Duration::from_millis(50);
const MAX_DOUBLINGS: u32 = 9;
/// How long servers get to leave by themselves.
const LEAVE_TIME: Duration = Duration::from_secs(1);

pub(crate) struct Server {
    pub(super) namespace: String,
    program: Program,
    runner: Arc<Runner>,
    /// Held while starting, so that concurrent calls share one start. Unlike a mutex, it can be
    /// waited for with a deadline.
    turn: Arc<Quota>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    connection: Option<Arc<Connection>>,
    last_start: Option<Instant>,
    /// Starts since a call was last answered.
    starts: u32,
}

impl Server {
    /// The process is not started until it is needed.
    pub(crate) fn new(name: &str, program: Program, runner: Arc<Runner>) -> Arc<Self> {
        Arc::new(Self {
            namespace: legal_name(name),
            program,
            runner,
            turn: Quota::new(1),
            state: Mutex::default(),
        })
    }

    /// `name` is the server's own for the tool.
    pub(super) fn call_tool(
        &self,
        name: &str,
        has_output_schema: bool,
        arguments: Map<String, Value>,
        call: &Call,
    ) -> Result<Value, ToolError> {
        let params = json!({"name": name, "arguments": arguments});
        let answer = self
            .connection(call)
            .and_then(|connection| connection.request("tools/call", params, call))
            .context(format_args!("the MCP server {} failed", self.namespace))?;

        // Even an error shows that the server works.
        lock(&self.state).starts = 0;
        convert(answer, has_output_schema)
    }

    /// The running process. If there is none, one is started.
    pub(super) fn connection(&self, call: &Call) -> Result<Arc<Connection>> {
        let Some(_turn) = self.turn.take(1, call.deadline()) else {
            return Err(Error::io("it is still starting"));
        };
        if let Some(connection) = lock(&self.state).live_connection() {
            return Ok(connection);
        }

        let wait = lock(&self.state).wait_before_start();
        if !call.sleep(wait) {
            return Err(Error::io(
                "it keeps dying, and has not been started again yet",
            ));
        }
        let opened = Connection::open(&self.runner, &self.program, call).map(Arc::new);

        // A start that failed counts too.
        let mut state = lock(&self.state);
        state.connection = opened.as_ref().ok().cloned();
        state.last_start = Some(Instant::now());
        state.starts = state.starts.saturating_add(1);
        opened
    }
}

impl State {
    fn live_connection(&mut self) -> Option<Arc<Connection>> {
        if self.connection.as_ref()?.has_ended() {
            self.connection = None;
        }
        self.connection.clone()
    }

    fn wait_before_start(&self) -> Duration {
        let Some(last_start) = self.last_start else {
            return Duration::ZERO;
        };
        back_off(self.starts).saturating_sub(last_start.elapsed())
    }
}

/// A server that has died is started again at once the first time, and then from 0.2 s to 26 s
/// after its last start for as long as it answers nothing.
fn back_off(starts: u32) -> Duration {
    if starts < 2 {
        return Duration::ZERO;
    }
    BACK_OFF_UNIT * 2u32.pow(starts.min(MAX_DOUBLINGS))
}

/// Closes each server's input, as the specification asks, and gives them a moment to leave.
pub(crate) fn close_all(servers: &[Arc<Server>]) {
    let mut connections = Vec::new();
    for server in servers {
        if let Some(connection) = lock(&server.state).connection.take() {
            connection.close_input();
            connections.push(connection);
        }
    }

    let deadline = after(LEAVE_TIME);
    for connection in connections {
        connection.wait_until_gone(deadline);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_starts_with_the_second_death_and_doubles_up_to_a_bound() {
        let pauses = [0, 1, 2, 3, 9, u32::MAX].map(|starts| back_off(starts).as_millis());
        assert_eq!(pauses, [0, 0, 200, 400, 25_600, 25_600]);
    }
}
