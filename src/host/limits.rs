//! The host's bounds and budgets.

use super::Lane;
use crate::error::{Error, Result};
use serde_json::{Value, json};
use std::time::Duration;

/// Bounds on time, work and memory. `docs/limits.md` says what happens at each.
///
/// ```
/// use agent_socket::Limits;
/// use std::time::Duration;
///
/// let limits = Limits::appliance().command_time(Duration::from_secs(120)).call_budget(500);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Limits {
    pub(crate) command: Duration,
    pub(crate) tool: Duration,
    pub(crate) approval: Duration,
    pub(crate) transfer: Duration,
    /// Long, short and tool.
    pub(crate) workers: [usize; 3],
    pub(crate) connections: usize,
    pub(crate) request: usize,
    /// Stdout and stderr.
    pub(crate) output: [usize; 2],
    pub(crate) call_budget: Option<u64>,
    pub(crate) time_budget: Option<Duration>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            command: Duration::from_secs(3600),
            tool: Duration::from_secs(600),
            approval: Duration::from_secs(3600),
            transfer: Duration::from_secs(30),
            workers: [32, 16, 32],
            connections: 512,
            request: 16 << 20,
            output: [8 << 20, 2 << 20],
            call_budget: None,
            time_budget: None,
        }
    }
}

impl Limits {
    /// For a small machine: 4 workers a lane, 192 connections, 4 MiB requests, and 7 MiB and
    /// 256 KiB of output, which still holds the largest answer of Vibe's helper.
    pub fn appliance() -> Self {
        Self {
            workers: [4; 3],
            connections: 192,
            request: 4 << 20,
            output: [7 << 20, 256 << 10],
            ..Self::default()
        }
    }

    /// The longest that a command may take, whatever it asks for. The default is an hour.
    pub fn command_time(self, command: Duration) -> Self {
        Self { command, ..self }
    }

    /// The longest that a tool call may take. The default is ten minutes.
    pub fn tool_time(self, tool: Duration) -> Self {
        Self { tool, ..self }
    }

    /// The longest that a call waits for approval, within its own timeout. The default is an hour.
    pub fn approval_time(self, approval: Duration) -> Self {
        Self { approval, ..self }
    }

    /// The longest that a client may take to send a request, or to read a reply. The default is 30 s.
    pub fn transfer_time(self, transfer: Duration) -> Self {
        Self { transfer, ..self }
    }

    /// How many shell commands run at once. The default is 32.
    pub fn long_workers(mut self, count: usize) -> Self {
        self.workers[Lane::Long as usize] = count;
        self
    }

    /// How many file operations and polls run at once. The default is 16.
    pub fn short_workers(mut self, count: usize) -> Self {
        self.workers[Lane::Short as usize] = count;
        self
    }

    /// How many tool calls run at once. The default is 32.
    pub fn tool_workers(mut self, count: usize) -> Self {
        self.workers[Lane::Tool as usize] = count;
        self
    }

    /// Connections served at once, an eighth of them kept for short calls. The default is 512.
    pub fn connections(self, connections: usize) -> Self {
        Self {
            connections,
            ..self
        }
    }

    /// The longest request line. The default is 16 MiB.
    pub fn request_bytes(self, request: usize) -> Self {
        Self { request, ..self }
    }

    /// How much of a command's output is kept. The default is 8 MiB and 2 MiB, and they may add up
    /// to 10 MiB at most, which escaped sixfold still fits the line that Vibe reads.
    pub fn output_bytes(self, stdout: usize, stderr: usize) -> Self {
        Self {
            output: [stdout, stderr],
            ..self
        }
    }

    /// Aborts the run when the model asks for one operation more than this.
    pub fn call_budget(self, calls: u64) -> Self {
        Self {
            call_budget: Some(calls),
            ..self
        }
    }

    /// Aborts the run this long after the host was built.
    pub fn time_budget(self, time: Duration) -> Self {
        Self {
            time_budget: Some(time),
            ..self
        }
    }

    /// How many long calls, tool calls and questions may hold a connection.
    pub(super) fn room(&self) -> usize {
        self.connections - self.connections / 8
    }

    /// Every connection with a small request and a full output, and the large requests, each held
    /// three times: as a line, as parameters and as an action.
    #[cfg(feature = "cli")]
    pub(crate) fn worst_case_bytes(&self) -> u64 {
        let [connections, request, output] = [
            self.connections,
            self.request,
            self.output[0] + self.output[1],
        ]
        .map(|it| it as u64);
        connections
            .saturating_mul(output + (768 << 10))
            .saturating_add(9 * request)
    }

    pub(super) fn check(&self) -> Result<()> {
        let times = [
            ("command", self.command),
            ("tool", self.tool),
            ("approval", self.approval),
            ("transfer", self.transfer),
        ];
        let fault = match times.iter().find(|(_, time)| time.is_zero()) {
            Some((name, _)) => format!("the {name} time must be above zero"),
            None if !self.workers.iter().all(|count| (1..=4096).contains(count)) => {
                "each lane needs 1 to 4096 workers".into()
            }
            None if self.connections < 8 => "at least 8 connections are needed".into(),
            None if !(1024..=64 << 20).contains(&self.request) => {
                "the request limit must be between 1 KiB and 64 MiB".into()
            }
            None if self.output[0].saturating_add(self.output[1]) > 10 << 20 => {
                "stdout and stderr may add up to 10 MiB at most".into()
            }
            None => return Ok(()),
        };
        Err(Error::invalid(format!("bad limits: {fault}")))
    }

    pub(crate) fn describe(&self) -> Value {
        json!({
            "commandSeconds": self.command.as_secs_f64(), "toolSeconds": self.tool.as_secs_f64(),
            "approvalSeconds": self.approval.as_secs_f64(), "workers": self.workers, "connections": self.connections,
            "requestBytes": self.request, "outputBytes": self.output,
            "budget": {"calls": self.call_budget, "seconds": self.time_budget.map(|time| time.as_secs_f64())},
        })
    }
}
