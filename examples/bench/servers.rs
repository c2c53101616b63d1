//! Starting each server that is measured.

use crate::client::{Client, HTTP_TOKEN};
use crate::race::Entrant;
use crate::sandbox_runtime::SandboxRuntime;
use crate::setup::{Bench, source_file};
use serde_json::json;
use std::env;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::Duration;

/// The user and the group of `Kind::Unprivileged`.
pub const NOBODY: u32 = 65534;
/// Short, because the start is timed.
const POLL_INTERVAL: Duration = Duration::from_micros(200);

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    /// The build of this checkout.
    Ours,
    /// Ours, with a config file.
    Configured(&'a Path),
    /// Any build of agent-socket, and a config file.
    BuildWithConfig(&'a Path, &'a Path),
    /// A copy of ours that runs as `NOBODY`, from a folder of that user's.
    Unprivileged(&'a Path),
    /// Another build of agent-socket.
    Baseline(&'a Path),
    /// This program as a host.
    Embedded,
    /// The same, with 2 GiB of its own in use.
    EmbeddedInLargeProcess,
    Asyncio,
    SweRex(&'a Path),
    /// Its library, behind a small server.
    SandboxRuntime(&'a SandboxRuntime),
}

impl Kind<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ours | Self::Configured(_) | Self::BuildWithConfig(..) => "agent-socket",
            Self::Unprivileged(_) => "agent-socket, not root",
            Self::Baseline(_) => "baseline",
            Self::Embedded => "embedded",
            Self::EmbeddedInLargeProcess => "embedded in 2 GiB",
            Self::Asyncio => "asyncio",
            Self::SweRex(_) => "SWE-ReX",
            Self::SandboxRuntime(_) => "sandbox-runtime library",
        }
    }

    /// Chooses where a new server is to listen.
    fn new_client(self, bench: &Bench) -> Client {
        match self {
            Self::SweRex(_) => Client::Http(free_port()),
            Self::Unprivileged(binary) => Client::Socket(new_socket(binary.parent().unwrap())),
            _ => Client::Socket(new_socket(bench.scratch())),
        }
    }

    /// The command line, but for where to listen.
    fn command(self, bench: &Bench) -> Command {
        match self {
            Self::Ours => serve_command(bench, &bench.binary),
            Self::Baseline(binary) => serve_command(bench, binary),
            Self::Configured(config) => Kind::BuildWithConfig(&bench.binary, config).command(bench),
            Self::BuildWithConfig(binary, config) => {
                let mut command = serve_command(bench, binary);
                command.arg("--config").arg(config);
                command
            }
            Self::Unprivileged(binary) => {
                let mut command = serve_command(bench, binary);
                command.uid(NOBODY).gid(NOBODY);
                command
            }
            Self::Embedded => embedded_command(bench, 0),
            Self::EmbeddedInLargeProcess => embedded_command(bench, 2048),
            Self::Asyncio => {
                let mut command = bench.command(&bench.python);
                command.arg(source_file("asyncio_peer.py"));
                command
            }
            Self::SweRex(program) => bench.command(program),
            Self::SandboxRuntime(peer) => peer.server_command(bench),
        }
    }

    /// A server that must tidy up gets a pipe, and stops when that is closed.
    fn stdin(self) -> Stdio {
        match self {
            Self::SandboxRuntime(_) => Stdio::piped(),
            _ => Stdio::null(),
        }
    }
}

/// The servers that speak Vibe's protocol. Ours is first, since ratios are to the first.
pub fn socket_kinds(bench: &Bench) -> Vec<Kind<'_>> {
    let mut kinds = vec![Kind::Ours];
    if let Some(binary) = &bench.baseline {
        kinds.push(Kind::Baseline(binary));
    }
    kinds.push(Kind::Asyncio);
    kinds
}

/// The servers that most sections compare.
pub fn usual_kinds(bench: &Bench) -> Vec<Kind<'_>> {
    let mut kinds = socket_kinds(bench);
    if let Some(program) = &bench.swe_rex {
        kinds.push(Kind::SweRex(program));
    }
    kinds
}

pub fn start_all(bench: &Bench, kinds: &[Kind]) -> Vec<Server> {
    let start = |&kind| Server::start(bench, kind);
    kinds.iter().map(start).collect()
}

/// An entrant for each server, which does `work` with it.
pub fn entrants<'a>(servers: &'a [Server], work: &'a dyn Fn(&Client)) -> Vec<Entrant<'a>> {
    let mut entrants = Vec::new();
    for server in servers {
        entrants.push(Entrant::new(server.name, move || work(&server.client)));
    }
    entrants
}

/// A running server. It is stopped when dropped.
pub struct Server {
    pub name: &'static str,
    pub client: Client,
    process: Child,
}

impl Server {
    /// Returns once it has answered.
    pub fn start(bench: &Bench, kind: Kind) -> Self {
        let client = kind.new_client(bench);
        let mut command = kind.command(bench);
        match &client {
            Client::Socket(path) => {
                command.arg("--socket").arg(path);
                command.arg("--workspace").arg(bench.workspace());
            }
            Client::Http(port) => {
                command.args(["--host", "127.0.0.1", "--port", &port.to_string()]);
                command.args(["--auth-token", HTTP_TOKEN]);
            }
        }
        command
            .stdin(kind.stdin())
            .stdout(Stdio::null())
            .stderr(Stdio::null());

        let mut server = Self {
            name: kind.name(),
            client,
            process: command.spawn().unwrap(),
        };
        while server.client.connect().is_err() {
            let has_ended = server.process.try_wait().unwrap().is_some();
            assert!(!has_ended, "{command:?} has ended");
            sleep(POLL_INTERVAL);
        }

        server.get_a_first_reply(kind);
        server
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    fn get_a_first_reply(&self, kind: Kind) {
        let hello = json!({"protocolVersion": 2});
        match kind {
            Kind::SweRex(_) => self.client.execute("true"),
            // Another user's server replies to us with a refusal.
            Kind::Unprivileged(_) => {
                let refusal = "serves only its owner";
                self.client.ask("agent/initialize", hello, refusal)
            }
            _ => self.client.ask("agent/initialize", hello, "workspace"),
        };
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // `wait` closes the pipe.
        let stops_by_itself = self.process.stdin.is_some();
        if stops_by_itself || self.process.kill().is_ok() {
            let _ = self.process.wait();
        }
    }
}

fn serve_command(bench: &Bench, binary: &Path) -> Command {
    let mut command = bench.command(binary);
    command.args(["serve", "--quiet"]);
    command.args(["--isolation", "full"]);
    command.arg("--python").arg(&bench.python);
    command
}

fn embedded_command(bench: &Bench, ballast_mib: usize) -> Command {
    let mut command = bench.command(env::current_exe().unwrap());
    command.args(["--host", &ballast_mib.to_string()]);
    command
}

fn new_socket(folder: &Path) -> PathBuf {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let number = NEXT.fetch_add(1, Ordering::Relaxed);
    folder.join(format!("socket-{number}"))
}

fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}
