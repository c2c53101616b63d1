//! The host's bounds and budgets.

use super::lane::PerLane;
use crate::error::{Error, Result};
use crate::stream::DEFAULT_OUTPUT_BYTES;
use serde_json::{Value, json};
use std::time::Duration;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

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
    pub(super) workers: PerLane<usize>,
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
            workers: PerLane {
                long: 32,
                short: 16,
                tool: 32,
            },
            connections: 512,
            request: 16 * MIB,
            output: DEFAULT_OUTPUT_BYTES,
            call_budget: None,
            time_budget: None,
        }
    }
}

impl Limits {
    /// Requests above this size take turns.
    pub(crate) const SMALL_REQUEST_BYTES: usize = 256 * KIB;
    /// Large requests hold this many times the request limit between them.
    pub(crate) const LARGE_REQUESTS_AT_ONCE: usize = 3;

    /// For a small machine: 4 workers a lane, 192 connections, 4 MiB requests, and 7 MiB and
    /// 256 KiB of output, which still holds the largest answer of Vibe's helper.
    pub fn appliance() -> Self {
        Self {
            workers: PerLane {
                long: 4,
                short: 4,
                tool: 4,
            },
            connections: 192,
            request: 4 * MIB,
            output: [7 * MIB, 256 * KIB],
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

    /// The longest that a client may take to send a request, or to read a reply. The default is
    /// 30 s.
    pub fn transfer_time(self, transfer: Duration) -> Self {
        Self { transfer, ..self }
    }

    /// How many shell commands run at once. The default is 32.
    pub fn long_workers(mut self, count: usize) -> Self {
        self.workers.long = count;
        self
    }

    /// How many file operations and polls run at once. The default is 16.
    pub fn short_workers(mut self, count: usize) -> Self {
        self.workers.short = count;
        self
    }

    /// How many tool calls run at once. The default is 32.
    pub fn tool_workers(mut self, count: usize) -> Self {
        self.workers.tool = count;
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

    /// How many long calls, tool calls and questions may hold a connection. The rest are kept for
    /// short calls.
    pub(super) fn connections_for_waiting(&self) -> usize {
        self.connections - self.connections / 8
    }

    /// The most that buffers can hold at once.
    #[cfg(feature = "cli")]
    pub(crate) fn worst_case_bytes(&self) -> u64 {
        // A request is held as a line, as parameters and as an action.
        const COPIES: usize = 3;

        let [stdout, stderr] = self.output;
        let each_connection = stdout + stderr + COPIES * Self::SMALL_REQUEST_BYTES;
        let large_requests = COPIES * Self::LARGE_REQUESTS_AT_ONCE * self.request;

        let all_connections = self.connections.saturating_mul(each_connection);
        all_connections.saturating_add(large_requests) as u64
    }

    pub(super) fn check(&self) -> Result<()> {
        let bad = |fault: &str| Err(Error::invalid(format!("bad limits: {fault}")));

        let times = [
            ("command", self.command),
            ("tool", self.tool),
            ("approval", self.approval),
            ("transfer", self.transfer),
        ];
        for (name, time) in times {
            if time.is_zero() {
                return bad(&format!("the {name} time must be above zero"));
            }
        }

        let PerLane { long, short, tool } = self.workers;
        if ![long, short, tool]
            .iter()
            .all(|count| (1..=4096).contains(count))
        {
            return bad("each lane needs 1 to 4096 workers");
        }

        // With fewer, the eighth that is kept for short calls would be none.
        if self.connections < 8 {
            return bad("at least 8 connections are needed");
        }

        if !(KIB..=64 * MIB).contains(&self.request) {
            return bad("the request limit must be between 1 KiB and 64 MiB");
        }

        let [stdout, stderr] = self.output;
        if stdout.saturating_add(stderr) > 10 * MIB {
            return bad("stdout and stderr may add up to 10 MiB at most");
        }
        Ok(())
    }

    /// As the journal's `start` record has them.
    pub(super) fn describe(&self) -> Value {
        json!({
            "commandSeconds": self.command.as_secs_f64(),
            "toolSeconds": self.tool.as_secs_f64(),
            "approvalSeconds": self.approval.as_secs_f64(),
            "workers": [self.workers.long, self.workers.short, self.workers.tool],
            "connections": self.connections,
            "requestBytes": self.request,
            "outputBytes": self.output,
            "budget": {
                "calls": self.call_budget,
                "seconds": self.time_budget.map(|time| time.as_secs_f64()),
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bound_is_accepted_at_its_edge_and_refused_past_it() {
        type Set = fn(Limits, usize) -> Limits;
        let seconds: Set = |limits, count| limits.tool_time(Duration::from_secs(count as u64));
        let stdout: Set = |limits, bytes| limits.output_bytes(bytes, MIB);

        let edges: [(Set, usize, usize, &str); 8] = [
            (seconds, 1, 0, "the tool time must be above zero"),
            (Limits::long_workers, 1, 0, "1 to 4096 workers"),
            (Limits::short_workers, 1, 0, "1 to 4096 workers"),
            (Limits::tool_workers, 4096, 4097, "1 to 4096 workers"),
            (Limits::connections, 8, 7, "at least 8 connections"),
            (Limits::request_bytes, 1024, 1023, "between 1 KiB"),
            (Limits::request_bytes, 64 << 20, (64 << 20) + 1, "64 MiB"),
            (stdout, 9 << 20, (9 << 20) + 1, "10 MiB at most"),
        ];
        for (set, last_good, first_bad, reason) in edges {
            assert_eq!(set(Limits::default(), last_good).check(), Ok(()));

            let refusal = set(Limits::default(), first_bad).check().unwrap_err();
            assert!(refusal.to_string().contains(reason), "{refusal}");
        }
    }
}
