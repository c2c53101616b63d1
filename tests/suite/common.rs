//! Scratch places, servers to test, and waiting for events.

use agent_socket::{Client, Host, HostBuilder, Isolation, LocalSandbox, RpcError, Server};
use serde_json::{Value, json};
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use tempfile::TempDir;

pub const BIN: &str = env!("CARGO_BIN_EXE_agent-socket");
/// Only a failing test ever waits this long.
pub const LONG: Duration = Duration::from_secs(90);
/// Whom the tests become when they are run by root and want an ordinary user.
pub const USER: u32 = 54321;

pub fn until(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < LONG, "it never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Says so when the machine cannot run a test, which under CI is a failure.
#[must_use]
pub fn machine_has(what: &str, has: bool) -> bool {
    assert!(
        has || std::env::var("CI").as_deref() != Ok("true"),
        "this machine lacks {what}"
    );
    if !has {
        let _ = writeln!(
            std::io::stderr(),
            "SKIPPED, wholly or in part: {:?} needs {what}",
            std::thread::current().name().unwrap()
        );
    }
    has
}

pub fn is_root() -> bool {
    std::os::unix::fs::MetadataExt::uid(&fs::metadata("/proc/self").unwrap()) == 0
}

pub fn program(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}

/// The interpreter itself, and not a version manager's shim.
pub fn python() -> &'static str {
    static PYTHON: OnceLock<String> = OnceLock::new();
    PYTHON.get_or_init(|| match Path::new("/usr/bin/python3").exists() {
        true => "/usr/bin/python3".into(),
        false => stdout(
            &Command::new("python3")
                .args(["-c", "import sys; print(sys.executable)"])
                .output()
                .unwrap(),
        )
        .trim()
        .into(),
    })
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/suite/fixtures")
        .join(name)
}

pub fn works(tier: Isolation) -> bool {
    static WORKING: OnceLock<Vec<Isolation>> = OnceLock::new();
    let starts = |tier: &Isolation| {
        LocalSandbox::builder(Place::new().workspace())
            .isolation(*tier)
            .python(python())
            .start()
            .is_ok()
    };
    WORKING
        .get_or_init(|| {
            [Isolation::Full, Isolation::Landlock, Isolation::None]
                .into_iter()
                .filter(starts)
                .collect()
        })
        .contains(&tier)
}

/// For tests that are not about isolation: the best that this machine has.
pub fn best_tier() -> Isolation {
    [Isolation::Full, Isolation::Landlock]
        .into_iter()
        .find(|&tier| works(tier))
        .unwrap_or(Isolation::None)
}

pub fn stdout(output: &Output) -> String {
    String::from_utf8_lossy(&output.stdout).into()
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

#[track_caller]
pub fn assert_has(text: impl std::fmt::Display, wanted: &str) {
    assert!(
        text.to_string().contains(wanted),
        "{wanted:?} is not in:\n{text}"
    );
}

/// A number of seconds for `sleep` that marks the process as this test's.
pub fn mark() -> String {
    static NEXT: Mutex<u32> = Mutex::new(0);
    let mut next = NEXT.lock().unwrap();
    *next += 1;
    format!("600.{:07}{:04}", std::process::id(), *next)
}

fn pids() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// How many `sleep MARK` are alive.
pub fn sleeping(mark: &str) -> usize {
    pids()
        .filter(|pid| {
            fs::read(format!("/proc/{pid}/cmdline"))
                .is_ok_and(|line| line == format!("sleep\0{mark}\0").as_bytes())
        })
        .count()
}

fn stat(pid: u32) -> Vec<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit(')')
        .next()
        .unwrap()
        .split_whitespace()
        .map(String::from)
        .collect()
}

pub fn children(parent: u32) -> Vec<u32> {
    pids()
        .filter(|&pid| stat(pid).get(1) == Some(&parent.to_string()))
        .collect()
}

pub fn is_alive(pid: u32) -> bool {
    stat(pid).first().is_some_and(|state| state != "Z")
}

pub fn kill(pid: u32, signal: &str) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -{signal} {pid}")])
            .status()
            .unwrap()
            .success()
    );
}

/// A scratch folder with a workspace and a home in it.
pub struct Place {
    root: Arc<TempDir>,
    pub user: Option<u32>,
    pub env: Vec<(&'static str, String)>,
    /// A shell line that ends by running the command, as `"$@"`.
    pub wrapper: Option<String>,
}

impl Place {
    pub fn new() -> Self {
        let root = tempfile::Builder::new()
            .prefix("as-")
            .tempdir_in("/tmp")
            .unwrap();
        ["ws", "home"]
            .iter()
            .for_each(|name| fs::create_dir(root.path().join(name)).unwrap());
        Self {
            root: Arc::new(root),
            user: None,
            env: Vec::new(),
            wrapper: None,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn workspace(&self) -> PathBuf {
        self.path("ws")
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// Written by a child, since a descriptor of ours could leak into another test's fork and make it busy.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.write(name, "");
        fs::remove_file(&path).unwrap();
        assert!(
            Command::new("sh")
                .args(["-c", r##"printf '#!/bin/sh\n%s\n' "$1" >"$0""##])
                .arg(&path)
                .arg(body)
                .status()
                .unwrap()
                .success()
        );
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    fn bare(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", self.path("home"))
            .envs(self.env.clone());
        command
            .current_dir(self.workspace())
            .stdin(Stdio::null())
            .process_group(0);
        if let Some(user) = self.user {
            assert!(
                Command::new("chown")
                    .args(["-hR", &format!("{user}:{user}")])
                    .arg(self.root.path())
                    .status()
                    .unwrap()
                    .success()
            );
            command.uid(user).gid(user);
        }
        command
    }

    /// Runs a line outside any sandbox, in the workspace. It must succeed.
    #[track_caller]
    pub fn outside(&self, line: &str) -> String {
        let output = self.bare("sh").args(["-ec", line]).output().unwrap();
        assert!(output.status.success(), "{line}: {}", stderr(&output));
        stdout(&output)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        // An ordinary user may not be able to enter the build folder.
        let copy = self.path("agent-socket");
        if self.user.is_some() && !copy.exists() {
            assert!(
                Command::new("cp")
                    .arg(BIN)
                    .arg(&copy)
                    .status()
                    .unwrap()
                    .success()
            );
        }
        let program = if self.user.is_some() {
            copy.to_str().unwrap()
        } else {
            BIN
        };
        let mut command = self.bare(if self.wrapper.is_some() {
            "sh"
        } else {
            program
        });
        command
            .args(
                self.wrapper
                    .iter()
                    .flat_map(|line| ["-c", line, "sh", program]),
            )
            .args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    /// Writes a config with a workspace, a Python and the best tier, unless it says otherwise.
    pub fn config(&self, mut config: Value) -> String {
        let usual = [
            ("workspace", json!("ws")),
            ("python", json!(python())),
            ("isolation", json!(best_tier())),
        ];
        let count = if config.get("via").is_some() || config.get("workspace") == Some(&Value::Null)
        {
            1
        } else {
            3
        };
        usual.into_iter().take(count).for_each(|(key, value)| {
            _ = config.as_object_mut().unwrap().entry(key).or_insert(value)
        });
        self.write("config.json", config.to_string())
            .to_str()
            .unwrap()
            .into()
    }

    /// What a start with this config is refused with.
    #[track_caller]
    pub fn refusal(&self, config: Value) -> String {
        let output = self.run(&[
            "exec",
            "--config",
            &self.config(config),
            "--",
            "touch",
            "ran",
        ]);
        assert!(
            !output.status.success() && !self.path("ws/ran").exists(),
            "it started"
        );
        stderr(&output)
    }

    #[track_caller]
    pub fn serve(&self, config: Value) -> Served {
        self.serve_with(&["--config", &self.config(config)], "run/socket")
    }

    #[track_caller]
    pub fn serve_with(&self, args: &[&str], socket: &str) -> Served {
        let (socket, log) = (
            self.path(socket),
            fs::File::create(self.path("stderr")).unwrap(),
        );
        let mut child = self
            .command(&[&["serve", "--socket", socket.to_str().unwrap()], args].concat())
            .stderr(log)
            .spawn()
            .unwrap();
        until("the server listens", || {
            assert!(
                child.try_wait().unwrap().is_none(),
                "the server ended: {}",
                self.read("stderr")
            );
            UnixStream::connect(&socket).is_ok()
        });
        Served {
            child,
            agent: Agent {
                socket,
                cwd: self.workspace(),
                _place: self.root.clone(),
            },
        }
    }

    /// A host in this process, with a journal.
    pub fn embed(&self, adjust: impl FnOnce(HostBuilder) -> HostBuilder) -> Embedded {
        let sandbox = LocalSandbox::builder(self.workspace())
            .isolation(best_tier())
            .python(python())
            .start()
            .unwrap();
        self.embed_only(adjust(Host::builder().sandbox(sandbox)))
    }

    pub fn embed_only(&self, builder: HostBuilder) -> Embedded {
        let host = builder.journal(self.path("journal")).build().unwrap();
        let server = Server::bind_private(&host).unwrap();
        Embedded {
            agent: Agent {
                socket: server.path().into(),
                cwd: self.workspace(),
                _place: self.root.clone(),
            },
            host,
            server,
        }
    }

    /// The whole records of one type in the file `journal`; all of them for "".
    pub fn records(&self, kind: &str) -> Vec<Value> {
        let all = self
            .read("journal")
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect::<Vec<Value>>();
        all.into_iter()
            .filter(|record| kind.is_empty() || record["type"] == kind)
            .collect()
    }

    /// One field of each record of a type, as text.
    pub fn column(&self, kind: &str, key: &str) -> Vec<String> {
        self.records(kind)
            .iter()
            .map(|record| {
                record[key]
                    .as_str()
                    .map_or(record[key].to_string(), String::from)
            })
            .collect()
    }
}

/// Plays the agent.
#[derive(Clone)]
pub struct Agent {
    pub socket: PathBuf,
    cwd: PathBuf,
    _place: Arc<TempDir>,
}

pub type Answer = Result<Value, RpcError>;

impl Agent {
    pub fn call(&self, method: &str, params: Value) -> Answer {
        Client::new(&self.socket)
            .timeout(LONG)
            .call(method, params)
            .unwrap()
    }

    pub fn execute(&self, command: &str, timeout: impl Into<Value>) -> Answer {
        self.call(
            "sandbox/execute",
            json!({"command": command, "cwd": self.cwd, "timeout": timeout.into()}),
        )
    }

    /// The stdout of a command that must succeed.
    #[track_caller]
    pub fn sh(&self, command: &str) -> String {
        let result = self.execute(command, 80).unwrap();
        assert_eq!(result["exitCode"], 0, "{command}: {result}");
        result["stdout"].as_str().unwrap().into()
    }

    /// The stderr of a command that must fail.
    #[track_caller]
    pub fn fails(&self, command: &str) -> String {
        let result = self.execute(command, 80).unwrap();
        assert_ne!(result["exitCode"], 0, "{command}: {result}");
        result["stderr"].as_str().unwrap().into()
    }

    pub fn read(&self, path: impl AsRef<Path>) -> Option<Vec<u8>> {
        let result = self
            .call(
                "sandbox/readFile",
                json!({"path": self.cwd.join(path), "maxBytes": 1 << 25}),
            )
            .unwrap();
        result["contentBase64"].as_str().map(|text| {
            base64::Engine::decode(&base64::engine::general_purpose::STANDARD, text).unwrap()
        })
    }

    pub fn tool(&self, name: &str, input: Value) -> Answer {
        self.call(
            "tools/call",
            json!({"callbackId": "c", "toolCallId": "t", "name": name, "input": input}),
        )
    }

    /// Sends bytes, and leaves the connection open.
    pub fn send(&self, bytes: impl AsRef<[u8]>) -> UnixStream {
        let mut stream = UnixStream::connect(&self.socket).unwrap();
        stream.set_read_timeout(Some(LONG)).unwrap();
        let _ = stream.write_all(bytes.as_ref());
        stream
    }

    pub fn start(&self, method: &str, params: Value) -> UnixStream {
        self.send(format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        ))
    }

    pub fn start_command(&self, command: &str) -> UnixStream {
        self.start(
            "sandbox/execute",
            json!({"command": command, "cwd": self.cwd, "timeout": 80}),
        )
    }
}

pub fn reply(stream: &UnixStream) -> Value {
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).unwrap();
    serde_json::from_str(&line).unwrap()
}

/// `agent-socket serve`.
pub struct Served {
    pub child: Child,
    pub agent: Agent,
}

impl Served {
    pub fn stop(&mut self) -> Option<i32> {
        kill(self.child.id(), "TERM");
        self.child.wait().unwrap().code()
    }

    /// A line of `/proc/PID/status`, such as `VmHWM` in KiB.
    pub fn status(&self, name: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        status
            .lines()
            .find_map(|line| {
                line.strip_prefix(name)?
                    .split_whitespace()
                    .nth(1)?
                    .parse()
                    .ok()
            })
            .unwrap()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            self.stop();
        }
    }
}

pub struct Embedded {
    pub host: Host,
    pub server: Server,
    pub agent: Agent,
}

macro_rules! acts_as_agent {
    ($($kind:ty),*) => {$(
        impl std::ops::Deref for $kind {
            type Target = Agent;
            fn deref(&self) -> &Agent {
                &self.agent
            }
        }
    )*};
}
acts_as_agent!(Served, Embedded);
