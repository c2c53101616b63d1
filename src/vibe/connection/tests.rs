//! Helper calls over a socket, through the gate, to a back end and back.

mod forks;

use super::*;
use crate::action::{ActionKind, Decision};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::host::{Host, HostBuilder};
use crate::sandbox::{FileContent, Isolation, LocalSandbox, LocalSandboxBuilder, Sandbox};
use crate::vibe::samples::*;
use serde_json::{Value, json};
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};
use tempfile::TempDir;

/// What a helper prints when the model's command exits with 3.
const HELPER_ANSWER: &str = r#"{"ok":true,"result":{"returncode":3}}"#;

/// A back end that runs nothing. It prints [`HELPER_ANSWER`], and on stderr whether the call can
/// be forked. Its one file is an upload.
struct Scripted {
    local: Option<LocalSandbox>,
}

impl Sandbox for Scripted {
    fn workspace(&self) -> &Path {
        Path::new("/work")
    }

    fn python(&self) -> &str {
        PYTHON
    }

    fn local(&self) -> Option<&LocalSandbox> {
        self.local.as_ref()
    }

    fn execute(
        &self,
        _command: &str,
        _cwd: &Path,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32> {
        stdout.write_all(HELPER_ANSWER.as_bytes())?;
        if call.forkable().is_some() {
            stderr.write_all(b"forkable")?;
        }
        Ok(0)
    }

    fn read_file(&self, path: &Path, _max_bytes: u64, _call: &Call) -> Result<FileContent> {
        if path != Path::new(UPLOAD) {
            return Err(Error::sandbox("the sandbox is gone"));
        }
        Ok(pack(r#"{"command":"make"}"#).into_bytes().into())
    }
}

struct Served {
    host: Host,
    records: Arc<Mutex<Vec<Value>>>,
}

impl Served {
    fn new(builder: HostBuilder) -> Self {
        let records = Arc::new(Mutex::new(Vec::new()));
        let heard = records.clone();
        let builder = builder.on_record(move |record| heard.lock().unwrap().push(record.clone()));

        Self {
            host: builder.build().unwrap(),
            records,
        }
    }

    /// Returns the whole reply.
    fn execute_in(&self, cwd: &str, command: &str) -> Value {
        self.execute_with(json!({"command": command, "cwd": cwd, "timeout": 60}))
    }

    fn execute_with(&self, params: Value) -> Value {
        let request =
            json!({"jsonrpc": "2.0", "id": 1, "method": "sandbox/execute", "params": params});
        let (mut client, stream) = UnixStream::pair().unwrap();
        writeln!(client, "{request}").unwrap();

        let service = Service::new(self.host.gate().clone(), &KNOWN);
        service.serve(&stream, &Event::new().unwrap());
        stream.shutdown(Shutdown::Write).unwrap();
        serde_json::from_reader(client).unwrap()
    }

    fn result_of(&self, command: &str) -> Value {
        self.execute_in("/", command)["result"].take()
    }

    /// Ends the run, and returns one field of each record of a type.
    fn column(&self, record_type: &str, field: &str) -> Vec<Value> {
        self.host.shutdown(Duration::ZERO).unwrap();

        let records = self.records.lock().unwrap();
        let of_type = records
            .iter()
            .filter(|record| record["type"] == record_type);
        of_type.map(|record| record[field].clone()).collect()
    }
}

fn scripted(local: Option<LocalSandbox>) -> HostBuilder {
    Host::builder().sandbox(Scripted { local })
}

fn local_builder(workspace: &TempDir) -> LocalSandboxBuilder {
    LocalSandbox::builder(workspace)
        .isolation(Isolation::None)
        .python(PYTHON)
        .warm_helper(true)
}

#[test]
fn the_rules_see_the_models_command_and_the_journal_its_exit_code() {
    let served = Served::new(scripted(None).rule(ActionKind::Shell, "rm *", Decision::deny("no")));

    let refusal = r#"{"ok":false,"error":"denied: no"}"#;
    assert_eq!(served.result_of(&bash_call("rm x"))["stdout"], refusal);
    assert_eq!(served.result_of(&bash_call("ls"))["stdout"], HELPER_ANSWER);

    assert_eq!(served.column("call", "target"), ["rm x", "ls"]);
    assert_eq!(served.column("end", "exitCode"), [Value::Null, json!(3)]);
}

#[test]
fn an_upload_is_read_through_the_gate_in_a_call_of_its_own() {
    let served = Served::new(scripted(None));
    let line = upload_call("bash", UPLOAD);
    assert_eq!(served.result_of(&line)["stdout"], HELPER_ANSWER);

    assert_eq!(served.column("call", "target"), ["upload check", "make"]);
    assert_eq!(served.column("call", "op"), ["housekeeping", "shell"]);

    let bytes_in = served.column("end", "bytesIn");
    assert_eq!(bytes_in[0], 0);
    assert!(bytes_in[1].as_u64().unwrap() > line.len() as u64);
}

#[test]
fn a_call_does_not_run_if_the_reading_of_its_upload_is_stopped() {
    let served = Served::new(scripted(None));
    let reply = served.execute_in("/", &upload_call("bash", &format!("{UPLOAD}0")));

    let error = json!({"code": -32603, "message": "the sandbox is gone"});
    assert_eq!(reply["error"], error);
    assert_eq!(served.column("call", "target"), ["upload check"]);
}

#[test]
fn a_tilde_is_the_home_of_the_local_sandbox() {
    let workspace = TempDir::new().unwrap();
    // Short, because the journal blanks a variable's value from eight bytes on.
    let local = local_builder(&workspace).env("HOME", "/home/u");
    let served = Served::new(scripted(Some(local.start().unwrap())));

    served.result_of(&file_call("read_file", json!({"path": "~/key"})));
    assert_eq!(served.column("call", "target"), ["/home/u/key"]);
}

#[test]
fn a_fork_is_described_only_where_a_local_sandbox_could_use_it() {
    let workspace = TempDir::new().unwrap();
    let is_forkable = |local: Option<LocalSandboxBuilder>, cwd: &str| {
        let served = Served::new(scripted(local.map(|local| local.start().unwrap())));
        served.execute_in(cwd, &bash_call("ls"))["result"]["stderr"] == "forkable"
    };
    let local = || local_builder(&workspace);

    assert!(is_forkable(Some(local()), "/"));
    assert!(!is_forkable(Some(local()), "/work"));
    assert!(!is_forkable(None, "/"));
}
