//! One request to a server. Replies are checked, but large ones are not parsed, which is slow.

use serde::Deserialize;
use serde_json::{Value, json};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

pub const HTTP_TOKEN: &str = "bench";
pub const EXITED_WITH_0: &str = r#""exitCode":0"#;
const HTTP_OK: &str = "200 OK";
/// How much of a reply's start is checked.
const CHECKED_BYTES: usize = 300;
/// What Vibe gives its `bash` tool.
const LONG_TIMEOUT_SECONDS: u32 = 150;

pub trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

/// The result of `sandbox/execute`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Executed {
    pub exit_code: i32,
    stdout: String,
    stderr: String,
}

impl Executed {
    pub fn receive(stream: Box<dyn Stream>) -> Self {
        let mut line = String::new();
        BufReader::new(stream).read_line(&mut line).unwrap();

        let reply: Value = serde_json::from_str(&line).unwrap();
        Self::deserialize(&reply["result"]).unwrap_or_else(|_| panic!("no result in {reply}"))
    }

    /// The stdout of a command that must have succeeded.
    pub fn output(&self) -> &str {
        assert_eq!(self.exit_code, 0, "{}{}", self.stdout, self.stderr);
        &self.stdout
    }
}

/// Where a server listens, and so how to speak to it.
pub enum Client {
    /// Vibe's JSON-RPC, on a Unix socket.
    Socket(PathBuf),
    /// SWE-ReX's HTTP API, on a port of loopback.
    Http(u16),
}

impl Client {
    pub fn connect(&self) -> io::Result<Box<dyn Stream>> {
        match self {
            Self::Socket(path) => Ok(Box::new(UnixStream::connect(path)?)),
            Self::Http(port) => Ok(Box::new(TcpStream::connect(("127.0.0.1", *port))?)),
        }
    }

    /// Sends a request on a new connection.
    pub fn send(&self, method: &str, params: Value) -> Box<dyn Stream> {
        let request = match self {
            Self::Socket(_) => rpc_request(method, params),
            Self::Http(_) => http_request(method, params),
        };

        let mut stream = self.connect().unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    /// Returns the reply's length. Its start must hold `expected`.
    pub fn receive(&self, mut stream: Box<dyn Stream>, expected: &str) -> usize {
        let mut buffer = [0; 128 << 10];
        let mut length = 0;
        loop {
            let count = stream.read(&mut buffer).unwrap();
            let piece = &buffer[..count];
            if length == 0 {
                let start = String::from_utf8_lossy(&piece[..count.min(CHECKED_BYTES)]);
                assert!(start.contains(expected), "{expected} is not in {start}");
            }
            length += count;

            let ends_rpc_reply = matches!(self, Self::Socket(_)) && piece.ends_with(b"\n");
            if piece.is_empty() || ends_rpc_reply {
                return length;
            }
        }
    }

    /// Returns the reply's length. Its start must hold `expected`.
    pub fn ask(&self, method: &str, params: Value, expected: &str) -> usize {
        let stream = self.send(method, params);
        self.receive(stream, expected)
    }

    /// Runs a command, and returns the reply's length.
    pub fn execute(&self, command: &str) -> usize {
        let mut params = json!({"command": command, "cwd": "/", "timeout": 60});
        match self {
            Self::Socket(_) => self.ask("sandbox/execute", params, EXITED_WITH_0),
            Self::Http(_) => {
                params["shell"] = json!(true);
                self.ask("execute", params, HTTP_OK)
            }
        }
    }

    /// Sends a command in Vibe's protocol. `Executed::receive` waits for its end.
    pub fn begin(&self, command: &str) -> Box<dyn Stream> {
        let params = json!({"command": command, "cwd": "/", "timeout": LONG_TIMEOUT_SECONDS});
        self.send("sandbox/execute", params)
    }

    /// Runs a command in Vibe's protocol, and parses the reply.
    pub fn run(&self, command: &str) -> Executed {
        Executed::receive(self.begin(command))
    }

    /// Reads a file, and returns the reply's length.
    pub fn read(&self, path: &Path) -> usize {
        match self {
            Self::Socket(_) => {
                let params = json!({"path": path, "maxBytes": 1 << 30});
                self.ask("sandbox/readFile", params, r#""contentBase64":""#)
            }
            Self::Http(_) => self.ask("read_file", json!({"path": path}), HTTP_OK),
        }
    }
}

fn rpc_request(method: &str, params: Value) -> String {
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    format!("{request}\n")
}

fn http_request(method: &str, params: Value) -> String {
    let body = params.to_string();
    let length = body.len();
    format!(
        "POST /{method} HTTP/1.1\r\n\
         Host: bench\r\n\
         X-API-Key: {HTTP_TOKEN}\r\n\
         Connection: close\r\n\
         Content-Type: application/json\r\n\
         Content-Length: {length}\r\n\
         \r\n\
         {body}"
    )
}
