//! The two kinds of server under test: the command, and a host in the test's own process.

use super::agent::Agent;
use super::process_table::kill;
use agent_socket::{Host, Server};
use std::fs;
use std::ops::Deref;
use std::process::Child;

/// `agent-socket serve`, with an agent to call it.
pub struct Served {
    pub child: Child,
    pub agent: Agent,
}

impl Served {
    /// Asks the server to shut down, and returns its exit code.
    pub fn stop(&mut self) -> Option<i32> {
        kill(self.child.id(), "TERM");
        self.child.wait().unwrap().code()
    }

    /// A number from `/proc/PID/status`, such as `VmHWM` in KiB.
    pub fn status(&self, name: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(name)).unwrap();
        let number = line.split_whitespace().nth(1).unwrap();
        number.parse().unwrap()
    }
}

impl Deref for Served {
    type Target = Agent;

    fn deref(&self) -> &Agent {
        &self.agent
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let is_running = self.child.try_wait().unwrap().is_none();
        if is_running {
            self.stop();
        }
    }
}

/// A host and its server in this process, with an agent to call them.
pub struct Embedded {
    pub host: Host,
    pub server: Server,
    pub agent: Agent,
}

impl Deref for Embedded {
    type Target = Agent;

    fn deref(&self) -> &Agent {
        &self.agent
    }
}
