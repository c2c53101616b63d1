//! A test's scratch folder: its files, and the programs and servers that are started in it.

use super::agent::Agent;
use super::machine::{BIN, best_tier, python};
use super::server::{Embedded, Served};
use super::text::{stderr, stdout_of};
use super::wait::until;
use agent_socket::{Host, HostBuilder, LocalSandbox, Server};
use serde_json::{Value, json};
use std::fs::{self, File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;
use tempfile::TempDir;

/// A scratch folder with a workspace, `ws`, and a home, `home`, in it.
pub struct Place {
    root: Arc<TempDir>,
    /// Whom programs run as, if not as the test's own user.
    pub user: Option<u32>,
    /// Programs' variables, besides `PATH` and `HOME`, which these may replace.
    pub env: Vec<(&'static str, String)>,
    /// A shell line that ends by running the command, as `"$@"`.
    pub wrapper: Option<String>,
}

/// Files. Their names are relative to the scratch folder.
impl Place {
    pub fn new() -> Self {
        // A short path, so that sockets fit under it.
        let root = tempfile::Builder::new()
            .prefix("as-")
            .tempdir_in("/tmp")
            .unwrap();
        for name in ["ws", "home"] {
            fs::create_dir(root.path().join(name)).unwrap();
        }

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

    /// Writes a file, and the folders on the way to it.
    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// Writes an executable shell script.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();

        // A child writes it. A descriptor of ours could leak into another test's fork, and a file
        // that is open for writing cannot be run.
        let write_script = r#"printf '#!/bin/sh\n%s\n' "$1" >"$0""#;
        let mut writer = Command::new("sh");
        writer.args(["-c", write_script]).arg(&path).arg(body);
        stdout_of(&mut writer);

        fs::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// The text of a file that must exist.
    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        match self.read_if_present(name) {
            Some(text) => text,
            None => panic!("there is no file {name:?}"),
        }
    }

    /// For a test that waits for a file, or expects that there is none.
    #[track_caller]
    pub fn read_if_present(&self, name: &str) -> Option<String> {
        match fs::read(self.path(name)) {
            // A journal that was cut may end in the middle of a character.
            Ok(bytes) => Some(String::from_utf8_lossy(&bytes).into()),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => panic!("cannot read {name:?}: {error}"),
        }
    }

    /// The whole records of one type in the file `journal`, which must exist; all of them for "".
    #[track_caller]
    pub fn records(&self, kind: &str) -> Vec<Value> {
        let mut records = Vec::new();
        for line in self.read("journal").lines() {
            // A line may be torn, or still being written.
            let Ok(record) = serde_json::from_str::<Value>(line) else {
                continue;
            };
            if kind.is_empty() || record["type"] == kind {
                records.push(record);
            }
        }
        records
    }

    /// One field of each record of a type, as text.
    #[track_caller]
    pub fn column(&self, kind: &str, key: &str) -> Vec<String> {
        let mut column = Vec::new();
        for record in self.records(kind) {
            column.push(match &record[key] {
                Value::String(text) => text.clone(),
                other => other.to_string(),
            });
        }
        column
    }

    /// Writes a config with a workspace, a Python and the best tier, unless it says otherwise.
    /// Returns its path.
    pub fn config(&self, mut config: Value) -> String {
        let is_remote = config.get("via").is_some();
        let has_no_sandbox = config.get("workspace") == Some(&Value::Null);

        let keys = config.as_object_mut().unwrap();
        keys.entry("workspace").or_insert(json!("ws"));
        if !is_remote && !has_no_sandbox {
            keys.entry("python").or_insert(json!(python()));
            keys.entry("isolation").or_insert(json!(best_tier()));
        }

        let path = self.write("config.json", config.to_string());
        path.to_str().unwrap().into()
    }
}

/// Programs. They start in the workspace, and inherit no variable from the test. So the default
/// config and the state folder are those of the scratch home.
impl Place {
    /// Runs a line outside any sandbox. It must succeed.
    #[track_caller]
    pub fn outside(&self, line: &str) -> String {
        stdout_of(self.bare_command("sh").args(["-ec", line]))
    }

    /// For a test that gives programs the real home, which may hold a default config and runs.
    pub fn keep_our_folders_out_of_the_home(&mut self) {
        for (name, folder) in [("XDG_CONFIG_HOME", "config"), ("XDG_STATE_HOME", "state")] {
            let folder = self.path(folder).display().to_string();
            self.env.push((name, folder));
        }
    }

    /// `agent-socket` with these arguments, under the wrapper if there is one.
    pub fn command(&self, args: &[&str]) -> Command {
        let binary = self.reachable_binary();
        let mut command = match &self.wrapper {
            Some(wrapper) => {
                let mut shell = self.bare_command("sh");
                shell.args(["-c", wrapper, "sh"]).arg(binary);
                shell
            }
            None => self.bare_command(binary),
        };
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    /// What a start with this config is refused with.
    #[track_caller]
    pub fn refusal(&self, config: Value) -> String {
        let config = self.config(config);
        let output = self.run(&["exec", "--config", &config, "--", "touch", "ran"]);

        assert!(!output.status.success(), "it started");
        assert!(!self.path("ws/ran").exists(), "the command ran");
        stderr(&output)
    }

    /// Any program, as the place's user and with its variables.
    pub fn bare_command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", self.path("home"))
            .envs(self.env.clone())
            .current_dir(self.workspace())
            .stdin(Stdio::null())
            // A signal to the program's group must not reach the tests.
            .process_group(0);

        if let Some(user) = self.user {
            self.give_files_to(user);
            command.uid(user).gid(user);
        }
        command
    }

    fn give_files_to(&self, user: u32) {
        // The user's own are left alone, since a stage takes a new ctime for the owner's edit.
        let id = user.to_string();
        let mut find = Command::new("find");
        find.arg(self.root.path()).arg("-ignore_readdir_race");
        find.args(["(", "!", "-uid", &id, "-o", "!", "-gid", &id, ")"]);
        stdout_of(find.args(["-exec", "chown", "-h", &format!("{id}:{id}"), "{}", "+"]));
    }

    /// An ordinary user may not be able to enter the build folder, and so gets a copy.
    fn reachable_binary(&self) -> PathBuf {
        if self.user.is_none() {
            return BIN.into();
        }

        let copy = self.path("agent-socket");
        if !copy.exists() {
            // By a child, for the same reason as in `script`.
            stdout_of(Command::new("cp").arg(BIN).arg(&copy));
        }
        copy
    }
}

/// Servers.
impl Place {
    /// Starts `agent-socket serve` with this config. What it prints goes to the file `stderr`.
    #[track_caller]
    pub fn serve(&self, config: Value) -> Served {
        self.serve_with(&["--config", &self.config(config)], "run/socket")
    }

    #[track_caller]
    pub fn serve_with(&self, args: &[&str], socket: &str) -> Served {
        let socket = self.path(socket);
        let log = File::create(self.path("stderr")).unwrap();
        let mut command = self.command(&["serve", "--socket", socket.to_str().unwrap()]);
        let mut child = command.args(args).stderr(log).spawn().unwrap();

        until("the server listens", || {
            let has_ended = child.try_wait().unwrap().is_some();
            assert!(!has_ended, "the server ended: {}", self.read("stderr"));
            UnixStream::connect(&socket).is_ok()
        });

        Served {
            child,
            agent: self.agent(socket),
        }
    }

    /// A host in this process, with a sandbox of the best tier and a journal.
    pub fn embed(&self, adjust: impl FnOnce(HostBuilder) -> HostBuilder) -> Embedded {
        let sandbox = LocalSandbox::builder(self.workspace())
            .isolation(best_tier())
            .python(python())
            .start()
            .unwrap();
        self.embed_only(adjust(Host::builder().sandbox(sandbox)))
    }

    /// A host in this process, with a journal and otherwise only what the builder has.
    pub fn embed_only(&self, builder: HostBuilder) -> Embedded {
        let host = builder.journal(self.path("journal")).build().unwrap();
        let server = Server::bind_private(&host).unwrap();
        let agent = self.agent(server.path().into());
        Embedded {
            host,
            server,
            agent,
        }
    }

    pub fn agent(&self, socket: PathBuf) -> Agent {
        Agent::new(socket, self.workspace(), self.root.clone())
    }
}
