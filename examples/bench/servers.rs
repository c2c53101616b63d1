//! Starting each server, and one request to it. Replies are drained and checked, not parsed.

use serde_json::{Value, json};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub const PYTHON: &str = "/usr/bin/python3";

/// Every program gets the same small environment, so there is no toolchain to discover.
pub fn command(program: impl AsRef<std::ffi::OsStr>, scratch: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("LANG", "C.UTF-8")
        .env("HOME", scratch)
        .env("TMPDIR", scratch);
    command
}

pub fn installed(name: &str) -> Option<PathBuf> {
    let found = std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    found.or_else(|| (println!("missing: {name} is not on PATH"), None).1)
}

enum Address {
    Socket(PathBuf),
    Http(u16),
}

pub struct Server {
    pub child: Child,
    address: Address,
}

pub enum Kind<'a> {
    Ours(&'a Path, &'a [&'a str]),
    /// This program as a host, with that many MiB of its own in use.
    Embedded(usize),
    /// Ours as user 65534, from a folder of that user's.
    Nobody(&'a Path),
    Asyncio,
    Rex(&'a Path),
}

impl Server {
    /// Returns once it has answered.
    pub fn start(kind: &Kind, scratch: &Path) -> Self {
        let (workspace, mut socket) = (
            scratch.join("ws"),
            scratch
                .join(format!("{:?}", Instant::now()).replace(|it: char| !it.is_ascii_digit(), "")),
        );
        let mut address = Address::Socket(socket.clone());
        let program = |program: &Path, args: &[&str]| {
            let mut command = command(program, scratch);
            command
                .args(args)
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            command
        };
        let mut command = match kind {
            Kind::Ours(binary, more) => program(
                binary,
                &[
                    &[
                        "serve",
                        "--quiet",
                        "--isolation",
                        "full",
                        "--python",
                        PYTHON,
                    ],
                    *more,
                ]
                .concat(),
            ),
            Kind::Nobody(binary) => {
                let mut command = program(
                    binary,
                    &[
                        "serve",
                        "--quiet",
                        "--isolation",
                        "full",
                        "--python",
                        PYTHON,
                    ],
                );
                socket = binary.with_file_name(socket.file_name().unwrap());
                address = Address::Socket(socket.clone());
                command.uid(65534).gid(65534);
                command
            }
            Kind::Embedded(mib) => program(
                &std::env::current_exe().unwrap(),
                &["--host", &mib.to_string()],
            ),
            Kind::Asyncio => program(
                PYTHON.as_ref(),
                &[concat!(
                    env!("CARGO_MANIFEST_DIR"),
                    "/examples/bench/asyncio_peer.py"
                )],
            ),
            Kind::Rex(binary) => {
                let port = TcpListener::bind("127.0.0.1:0")
                    .unwrap()
                    .local_addr()
                    .unwrap()
                    .port();
                address = Address::Http(port);
                program(
                    binary,
                    &[
                        "--host",
                        "127.0.0.1",
                        "--port",
                        &port.to_string(),
                        "--auth-token",
                        "bench",
                    ],
                )
            }
        };
        if let Address::Socket(_) = address {
            command
                .arg("--socket")
                .arg(&socket)
                .arg("--workspace")
                .arg(workspace);
        }
        let mut server = Self {
            child: command.spawn().unwrap(),
            address,
        };
        while server.connect().is_none() {
            assert!(
                server.child.try_wait().unwrap().is_none(),
                "{command:?} has ended"
            );
            std::thread::sleep(Duration::from_micros(200));
        }
        // Another user's server replies to us with a refusal.
        let expected = if matches!(kind, Kind::Nobody(_)) {
            "serves only its owner"
        } else {
            "workspace"
        };
        match server.address {
            Address::Socket(_) => {
                server.ask("agent/initialize", json!({"protocolVersion": 2}), expected)
            }
            Address::Http(_) => server.execute("true"),
        };
        server
    }

    fn connect(&self) -> Option<Box<dyn Stream>> {
        Some(match &self.address {
            Address::Socket(path) => Box::new(UnixStream::connect(path).ok()?),
            Address::Http(port) => Box::new(TcpStream::connect(("127.0.0.1", *port)).ok()?),
        })
    }

    pub fn send(&self, method: &str, params: Value) -> Box<dyn Stream> {
        let request = match self.address {
            Address::Socket(_) => {
                format!(
                    "{}\n",
                    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
                )
            }
            Address::Http(_) => {
                let (body, headers) = (
                    params.to_string(),
                    "Host: bench\r\nX-API-Key: bench\r\nConnection: close\r\nContent-Type: application/json",
                );
                format!(
                    "POST /{method} HTTP/1.1\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}",
                    body.len()
                )
            }
        };
        let mut stream = self.connect().unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    /// Returns the reply's length. Its first piece must hold `expected`.
    pub fn receive(&self, mut stream: Box<dyn Stream>, expected: &str) -> usize {
        let (mut buffer, mut total) = ([0; 128 << 10], 0);
        loop {
            let count = stream.read(&mut buffer).unwrap();
            if total == 0 {
                let start = String::from_utf8_lossy(&buffer[..count.min(300)]);
                assert!(start.contains(expected), "{expected} is not in {start}");
            }
            total += count;
            if count == 0
                || matches!(self.address, Address::Socket(_)) && buffer[count - 1] == b'\n'
            {
                return total;
            }
        }
    }

    pub fn ask(&self, method: &str, params: Value, expected: &str) -> usize {
        self.receive(self.send(method, params), expected)
    }

    pub fn execute(&self, command: &str) -> usize {
        match self.address {
            Address::Socket(_) => self.ask(
                "sandbox/execute",
                json!({"command": command, "cwd": "/", "timeout": 60}),
                r#""exitCode":0"#,
            ),
            Address::Http(_) => self.ask(
                "execute",
                json!({"command": command, "shell": true, "cwd": "/", "timeout": 60}),
                "200 OK",
            ),
        }
    }

    pub fn read(&self, path: &Path) -> usize {
        match self.address {
            Address::Socket(_) => self.ask(
                "sandbox/readFile",
                json!({"path": path, "maxBytes": 1 << 30}),
                r#""contentBase64":""#,
            ),
            Address::Http(_) => self.ask("read_file", json!({"path": path}), "200 OK"),
        }
    }
}

pub trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
