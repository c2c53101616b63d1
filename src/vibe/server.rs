//! The agent socket: its file, and the threads that accept its connections.

use super::connection::Service;
use super::known;
use crate::error::Result;
use crate::host::{Gate, Host};
use crate::net::SocketFile;
use crate::stream::Acceptor;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Serves a [`Host`] on a Unix socket, from threads of its own, to processes of the same user.
///
/// It is for a Vibe that something else starts. Such a Vibe is told of an abort, but not killed.
/// [`Host::run`] starts and contains one.
///
/// Dropping it is a [`shutdown`](Self::shutdown) without grace, and so ends the host's run.
///
/// ```no_run
/// # use agent_socket::*;
/// let host = Host::builder().sandbox(LocalSandbox::builder("/srv/project").start()?).build()?;
/// let server = Server::bind_private(&host)?;
/// std::process::Command::new("vibe")
///     .args(["-p", "Fix the tests.", "--agent-socket"])
///     .arg(server.path())
///     .status()?;
/// server.shutdown(std::time::Duration::from_secs(5))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Server {
    host: Host,
    path: PathBuf,
    /// The socket's file, if we made it. Dropping this removes it.
    file: Option<SocketFile>,
    acceptor: Acceptor,
}

impl Server {
    /// Listens on a new socket in a new private folder, and removes both at the end.
    pub fn bind_private(host: &Host) -> Result<Self> {
        let (file, listener) = host.gate().listen_privately()?;
        Self::start(host, listener, file.path().into(), Some(file))
    }

    /// Listens at `path`, which appears only once it accepts. Missing folders are made with mode
    /// 0700. A dead socket of this user's is replaced, and anything else at the path is an error.
    pub fn bind(host: &Host, path: impl AsRef<Path>) -> Result<Self> {
        let (file, listener) = host.gate().listen_at(path.as_ref())?;
        Self::start(host, listener, file.path().into(), Some(file))
    }

    /// Serves on a socket that is bound already, and leaves its file alone.
    pub fn from_listener(host: &Host, listener: UnixListener) -> Result<Self> {
        let address = listener.local_addr()?;

        // An abstract socket has no path, and so no file to keep from commands.
        let path = address.as_pathname().unwrap_or(Path::new(""));
        if path.exists() {
            host.gate().hide(path)?;
        }
        Self::start(host, listener, path.into(), None)
    }

    fn start(
        host: &Host,
        listener: UnixListener,
        path: PathBuf,
        file: Option<SocketFile>,
    ) -> Result<Self> {
        let acceptor = accept(host.gate(), listener)?;
        Ok(Self {
            host: host.clone(),
            path,
            file,
            acceptor,
        })
    }

    /// The socket's path, for `vibe --agent-socket`.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Stops listening, and [shuts the host down](Host::shutdown).
    pub fn shutdown(mut self, grace: Duration) -> Result<()> {
        self.stop(grace)
    }

    fn stop(&mut self, grace: Duration) -> Result<()> {
        // The socket stays for the grace: an agent that lost it would hang up on its running calls.
        let closed = self.host.shutdown(grace);

        self.file = None;
        self.acceptor.stop();
        closed
    }
}

/// Answers Vibe's requests until the result is dropped, which leaves the run open.
pub(super) fn accept(gate: &Gate, listener: UnixListener) -> Result<Acceptor> {
    let service = Service::new(gate.clone(), &known::VIBE);
    let max_connections = gate.limits().connections;

    let acceptor = Acceptor::start(
        "connection",
        listener,
        max_connections,
        move |stream, stop| service.serve(&stream, stop),
    )?;
    Ok(acceptor)
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.stop(Duration::ZERO);
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("Server").field(&self.path).finish()
    }
}
