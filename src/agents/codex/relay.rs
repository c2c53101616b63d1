//! The relay between Codex and its executor in the sandbox. Each command and each change to a file
//! passes the gate on its way, and a method that is not known does not pass at all.

use super::command_executor::{ExecServer, ExecutorSupply};
use super::forwarder::Forwarder;
use crate::agents::gateway::{Gateway, OpenRequest};
use crate::agents::process::AgentProcess;
use crate::error::{Error, Result};
use crate::protocol::peer::{Message, Peer};
use crossbeam_channel::{Receiver, select};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

/// How long Codex may leave a message unread. A command may print faster than a busy Codex reads.
const CODEX_READ_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Relay {
    from_codex: Receiver<Message>,
    executor: AgentProcess,
    forwarder: Arc<Forwarder>,
}

impl Relay {
    pub(super) fn start(
        gateway: Arc<Gateway>,
        to_codex: UnixStream,
        exec_server: Arc<ExecServer>,
    ) -> Result<Self> {
        let (mut codex, from_codex) = Peer::start(to_codex.try_clone()?, to_codex, None)?;
        codex.patience = CODEX_READ_TIMEOUT;

        let trace = exec_server.trace.clone();
        let executor = AgentProcess::start(&exec_server.runner, &exec_server.job, trace)?;
        let forwarder = Forwarder {
            gateway,
            codex: Arc::new(codex),
            main_executor: executor.peer.clone(),
            supply: ExecutorSupply::new(exec_server),
            commands: Arc::default(),
        };

        Ok(Self {
            from_codex,
            executor,
            forwarder: Arc::new(forwarder),
        })
    }

    /// Relays until one side goes. It is an error if that is the executor.
    pub(super) fn run(self) -> Result<()> {
        let result = self.relay_messages();

        self.executor.kill();
        self.forwarder.commands.end_all();
        result
    }

    fn relay_messages(&self) -> Result<()> {
        loop {
            select! {
                recv(self.from_codex) -> message => match message {
                    Ok(message) => self.on_codex_message(message),
                    Err(_) => return Ok(()),
                },
                recv(self.executor.incoming) -> message => match message {
                    Ok(message) => self.on_executor_message(message),
                    Err(_) => return Err(Error::sandbox(self.executor.why_gone())),
                },
            }
        }
    }

    fn on_codex_message(&self, message: Message) {
        let Some(id) = message.id else {
            // A notification does not meet the gate, so only this harmless one passes.
            if message.method == "initialized" {
                self.executor.peer.notify(&message.method, message.params);
                self.forwarder.supply.start_spare();
            }
            return;
        };

        if message.method == "initialize" {
            self.forwarder.supply.set_greeting(message.params.clone());
        }

        let request = OpenRequest {
            id,
            weight: message.weight,
        };
        let forwarder = self.forwarder.clone();
        let Forwarder { gateway, codex, .. } = &*self.forwarder;
        let scope = gateway.scope();
        gateway.serve(codex, request, move || {
            Some(forwarder.forward(&scope, &message.method, message.params))
        });
    }

    fn on_executor_message(&self, message: Message) {
        // The executor is in the sandbox, and may ask nothing of Codex, which is outside.
        if message.id.is_some() {
            self.executor.peer.decline(message);
            return;
        }

        self.forwarder.codex.notify(&message.method, message.params);
    }
}
