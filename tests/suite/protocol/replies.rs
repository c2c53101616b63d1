//! The reply table: what each method says when a call times out, is denied or breaks.

use super::support::{INTERNAL_ERROR, TIMED_OUT, echo_tool, read_any_file};
use crate::common::{Place, assert_has};
use agent_socket::{Call, Decision, Error, ErrorKind, FileContent, Host, Limits, Sandbox};
use serde_json::{Value, json};
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const BREAKDOWN: &str = "the machine fell over";

/// A back end at which every call fails.
#[derive(Default)]
struct BrokenSandbox {
    /// A read is stuck for as long as the test holds this.
    reading: Arc<Mutex<()>>,
}

impl Sandbox for BrokenSandbox {
    fn workspace(&self) -> &Path {
        Path::new("/w")
    }

    fn execute(
        &self,
        _command: &str,
        _cwd: &Path,
        _call: &Call,
        _stdout: &mut dyn Write,
        _stderr: &mut dyn Write,
    ) -> Result<i32, Error> {
        Err(Error::new(ErrorKind::Sandbox, BREAKDOWN))
    }

    fn read_file(&self, _path: &Path, _max_bytes: u64, _: &Call) -> Result<FileContent, Error> {
        let _reading = self.reading.lock();
        Err(Error::new(ErrorKind::Sandbox, BREAKDOWN))
    }
}

#[test]
fn our_own_shorter_limit_is_named_and_the_clients_is_not() {
    let limits = Limits::default().command_time(Duration::from_millis(250));
    let server = Place::new().embed(|host| host.limits(limits));
    let limit_named = |timeout: Value| {
        let error = server.execute("sleep 60", timeout).unwrap_err();
        assert_eq!(error.code(), TIMED_OUT);
        error.data()["timeoutSeconds"].as_f64()
    };

    assert_eq!(limit_named(json!(60)), Some(0.25));
    assert_eq!(limit_named(json!(null)), Some(0.25));
    assert_eq!(limit_named(json!(1e300)), Some(0.25));

    assert_eq!(limit_named(json!(0.1)), None);
    assert_eq!(limit_named(json!(0)), None);
}

#[test]
fn a_denial_is_a_result_for_each_method() {
    let place = Place::new();
    let file = place.write("ws/file", "hi");
    let permit = place.path("permit");
    let policy = move |_: &_| {
        if permit.exists() {
            Decision::allow()
        } else {
            Decision::deny("Not today.")
        }
    };
    let server = place.embed(|host| host.tool(echo_tool()).policy(policy));
    let call_echo = || server.tool("client.echo", json!({"a": 1})).unwrap();

    let stderr = "agent-socket: denied: Not today.\n";
    let expected = json!({"exitCode": 1, "stdout": "", "stderr": stderr});
    assert_eq!(server.execute("touch ran", 60), Ok(expected));
    assert!(!place.path("ws/ran").exists());
    assert_eq!(server.read(&file), None);
    assert_eq!(call_echo()["error"]["message"], "denied: Not today.");

    place.write("permit", "");
    server.sh("touch ran");
    assert!(place.path("ws/ran").exists());
    assert_eq!(server.read(&file).unwrap(), b"hi");
    assert_eq!(call_echo()["output"], json!({"a": 1}));
}

#[test]
fn a_broken_sandbox_is_an_internal_error() {
    let server = Place::new().embed_only(Host::builder().sandbox(BrokenSandbox::default()));

    for answer in [server.execute("true", 5), read_any_file(&server)] {
        let error = answer.unwrap_err();
        assert_eq!(error.code(), INTERNAL_ERROR);
        assert_eq!(error.message(), BREAKDOWN);
    }
}

#[test]
fn a_stuck_read_times_out() {
    let sandbox = BrokenSandbox::default();
    let reading = sandbox.reading.clone();
    let limits = Limits::default().command_time(Duration::from_secs(1));
    let server = Place::new().embed_only(Host::builder().sandbox(sandbox).limits(limits));

    let stuck = reading.lock().unwrap();
    assert_eq!(read_any_file(&server).unwrap_err().code(), TIMED_OUT);

    drop(stuck);
    assert_has(read_any_file(&server).unwrap_err(), BREAKDOWN);
}
