//! An `exec-server` for one command alone.
//!
//! An executor can kill only a command's process group, which a child can leave. The sandbox can
//! kill all that came from one job. So each command gets an executor, and so a job, of its own.

use crate::agents::leftovers::Leftovers;
use crate::call::{Call, after};
use crate::error::{Error, Result};
use crate::process::{Child, Job, REPLY_TIMEOUT, Runner};
use crate::protocol::peer::{Message, Peer, Trace};
use crate::sys::lock;
use crate::sys::signal::SIGHUP;
use crossbeam_channel::Receiver;
use serde_json::{Value, json};
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(60);
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

/// How `codex exec-server` is started in the sandbox.
pub(super) struct ExecServer {
    pub(super) runner: Arc<Runner>,
    pub(super) job: Job,
    pub(super) trace: Trace,
}

/// Dropping it kills it with all that its command has started, and waits for that.
pub(super) struct CommandExecutor {
    pub(super) peer: Arc<Peer>,
    pub(super) incoming: Receiver<Message>,
    pub(super) job: Child,
}

/// Hands out executors that are ready for a command.
pub(super) struct ExecutorSupply {
    exec_server: Arc<ExecServer>,
    /// The parameters of Codex's `initialize`, which each executor must be given.
    greeting: Mutex<Value>,
    /// It loads while the model thinks, so that the next command need not wait for that.
    spare: Mutex<Option<CommandExecutor>>,
}

impl CommandExecutor {
    fn start(exec_server: &ExecServer) -> Result<Self> {
        let (our_end, its_end) = UnixStream::pair()?;
        // Whatever keeps it from starting, the relay's own executor has met and reported.
        let stderr = File::options().write(true).open("/dev/null")?;

        let stdio = [its_end.as_fd(), stderr.as_fd(), its_end.as_fd()];
        let job = exec_server.runner.launch(&exec_server.job, &stdio)?;
        let trace = exec_server.trace.clone();
        let (peer, incoming) = Peer::start(our_end.try_clone()?, our_end, trace)?;

        Ok(Self {
            peer: Arc::new(peer),
            incoming,
            job,
        })
    }

    fn greet(&self, greeting: Value) -> Result<()> {
        let pending = self
            .peer
            .request("initialize", greeting, after(REPLY_TIMEOUT));
        let Ok(Ok(_)) = pending.answer.recv_timeout(HANDSHAKE_TIMEOUT) else {
            return Err(Error::sandbox("the command's executor did not start"));
        };

        self.peer.notify("initialized", json!({}));
        Ok(())
    }

    /// Ends the executor, and leaves the daemons of its command to the turn's fate.
    pub(super) fn retire(mut self, leftovers: &Leftovers) {
        // At the end of its input, or at SIGTERM, it would kill the command's process group. SIGHUP
        // ends it on the spot. Its input stays open until then.
        self.job.signal(SIGHUP);

        // Its exit must be read. A channel that is closed with a message unread is reset, and the
        // supervisor would then kill the tree. If it does not exit, it stays as one more daemon.
        let _ = self.job.step(&mut [], &Call::within(EXIT_TIMEOUT));
        leftovers.add(self.job);
    }
}

impl ExecutorSupply {
    pub(super) fn new(exec_server: Arc<ExecServer>) -> Self {
        Self {
            exec_server,
            greeting: Mutex::default(),
            spare: Mutex::default(),
        }
    }

    pub(super) fn set_greeting(&self, greeting: Value) {
        *lock(&self.greeting) = greeting;
    }

    pub(super) fn start_spare(&self) {
        let mut spare = lock(&self.spare);
        if spare.is_none() {
            // If this fails, `take` tries again and has somebody to tell.
            *spare = CommandExecutor::start(&self.exec_server).ok();
        }
    }

    pub(super) fn take(&self) -> Result<CommandExecutor> {
        let greeting = lock(&self.greeting).clone();

        // An earlier command may have killed the spare.
        let spare = lock(&self.spare).take();
        if let Some(spare) = spare
            && spare.greet(greeting.clone()).is_ok()
        {
            return Ok(spare);
        }

        let fresh = CommandExecutor::start(&self.exec_server)?;
        fresh.greet(greeting)?;
        Ok(fresh)
    }
}
