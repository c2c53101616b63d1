//! The TUI's socket, which is opened when the owner first asks for it.

use super::client;
use super::thread::Thread;
use crate::agents::wiring::Wiring;
use crate::error::{Code, Error, Result};
use crate::host::Tui;
use crate::journal::AnsweredBy;
use crate::net::{SocketFile, admits};
use crate::process::Program;
use crate::stream::Acceptor;
use crate::sys::lock;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// One is served. The others are in their handshake, or on their way out.
const MAX_CONNECTIONS: usize = 4;

/// Dropping it ends the connection and removes the socket.
pub(in crate::agents::codex) struct TuiServer(Arc<Shared>);

struct Shared {
    codex: Program,
    thread: Arc<Thread>,
    socket: Mutex<Socket>,
}

enum Socket {
    NotAskedFor,
    Open {
        file: SocketFile,
        _acceptor: Acceptor,
    },
    Closed,
}

impl TuiServer {
    /// Lets the queue give the TUI's command line. `codex` has the words that start Codex.
    pub(in crate::agents::codex) fn offer(
        wiring: &Wiring,
        codex: Program,
        workspace: &Path,
    ) -> Self {
        let shared = Arc::new(Shared {
            codex,
            thread: Thread::follow(wiring, workspace),
            socket: Mutex::new(Socket::NotAskedFor),
        });

        wiring
            .queue
            .line
            .offer_tui(Arc::<Shared>::downgrade(&shared));
        Self(shared)
    }
}

impl Drop for TuiServer {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Tui for Shared {
    fn listen(&self) -> Result<()> {
        self.open().map(drop)
    }

    fn program(&self) -> Result<Program> {
        let mut address = OsString::from("unix://");
        address.push(self.open()?);

        // In the workspace it would find a `.codex/config.toml` that commands can write.
        let program = self.codex.clone().current_dir("/");
        let program = program.args(["--remote".into(), address]);
        Ok(match self.thread.id_to_resume() {
            Some(id) => program.args(["resume", &id]),
            None => program,
        })
    }

    fn close(&self) {
        *lock(&self.socket) = Socket::Closed;
    }
}

impl Shared {
    fn open(&self) -> Result<PathBuf> {
        let mut socket = lock(&self.socket);
        match &*socket {
            Socket::NotAskedFor => {}
            Socket::Open { file, .. } => return Ok(file.path().into()),
            Socket::Closed => {
                return Err(Error::refusal(Code::Closed, "the conversation is closed"));
            }
        }

        // It lives as long as the socket, so that a question waits for the next TUI.
        let approver = self.thread.gate.approver(AnsweredBy::Tui);
        let thread = self.thread.clone();

        let (file, listener) = thread.gate.listen_privately()?;
        let acceptor = Acceptor::start("tui", listener, MAX_CONNECTIONS, move |stream, stop| {
            if admits(&stream) {
                // A connection that fails has ended, and there is nobody else to tell.
                let _ = client::serve(&thread, &approver, &stream, stop);
            }
        })?;

        let path = file.path().into();
        *socket = Socket::Open {
            file,
            _acceptor: acceptor,
        };
        Ok(path)
    }
}
