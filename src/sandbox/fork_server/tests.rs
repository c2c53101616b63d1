//! Servers that break the protocol. Each costs a cold start, and nothing else.

use crate::call::{Call, Forkable, ServerStart, after};
use crate::sandbox::{Isolation, LocalSandbox, Sandbox};
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

const COMMAND: &str = "echo cold";

/// The steps of the protocol, for the servers below to put together.
const STEPS: &str = "
import os, socket, time
with open('starts', 'a') as log: log.write('.')
host = socket.socket(fileno=0)
steps = host.recv(999)
caller = socket.socket(fileno=socket.recv_fds(host, 1, 1)[1][0])
def fork():
    if os.fork(): time.sleep(600)
def become_orphan():
    fork()
    parent = os.getpid()
    if os.fork(): os._exit(0)
    while os.getppid() == parent: pass
def offer():
    proof, _ = socket.socketpair()
    socket.send_fds(caller, [b'o'], [proof.fileno()])
    return socket.recv_fds(caller, 1, 3)[1]
def serve():
    _, stdout, _ = offer()
    caller.send(b't')
    os.write(stdout, b'forked\\n')
exec(steps)
";

struct Fixture {
    sandbox: LocalSandbox,
    workspace: tempfile::TempDir,
}

impl Fixture {
    fn new() -> Self {
        let workspace = tempfile::tempdir().unwrap();
        let builder = LocalSandbox::builder(&workspace).isolation(Isolation::None);
        let sandbox = builder.python("python3").warm_helper(true).start().unwrap();
        Self { sandbox, workspace }
    }

    /// What [`COMMAND`] prints, with a server that takes these steps.
    fn output(&self, steps: &str, timeout: Duration) -> String {
        let cwd: &Path = self.workspace.path();
        let forkable = Forkable {
            instead_of: COMMAND.into(),
            cwd: cwd.into(),
            input: Vec::new(),
            server: Some(ServerStart {
                command: "python3 -I -c 'import os; exec(os.read(0, 9999))'".into(),
                program: STEPS,
                settings: steps.into(),
            }),
        };
        let call = Call::new(after(timeout), None, Some(forkable));

        let mut stdout = Vec::new();
        let sandbox = &self.sandbox;
        let code = sandbox.execute(COMMAND, cwd, &call, &mut stdout, &mut io::sink());
        assert_eq!(code.unwrap(), 0);
        String::from_utf8(stdout).unwrap()
    }
}

const AMPLE: Duration = Duration::from_secs(60);

#[test]
fn only_a_fork_that_has_fallen_to_the_supervisor_becomes_a_job() {
    let output = |steps| Fixture::new().output(steps, AMPLE);

    assert_eq!(output("become_orphan(); serve()"), "forked\n");
    assert_eq!(output("fork(); serve()"), "cold\n");
    assert_eq!(output("serve()"), "cold\n");
}

#[test]
fn a_call_starts_cold_if_its_fork_leaves_without_taking_it() {
    let output = Fixture::new().output("become_orphan(); offer()", AMPLE);
    assert_eq!(output, "cold\n");
}

#[test]
fn a_call_starts_cold_if_its_fork_stalls_without_taking_it() {
    let output = Fixture::new().output("become_orphan(); offer(); time.sleep(600)", AMPLE);
    assert_eq!(output, "cold\n");
}

#[test]
fn a_call_that_has_little_time_leaves_the_server_to_later_calls() {
    let serve_the_second = "caller = socket.socket(fileno=socket.recv_fds(host, 1, 1)[1][0])";
    let steps = format!("first = caller; {serve_the_second}; become_orphan(); serve()");

    let fixture = Fixture::new();
    assert_eq!(fixture.output(&steps, Duration::from_secs(4)), "cold\n");
    assert_eq!(fixture.output(&steps, AMPLE), "forked\n");
}

#[test]
fn a_call_starts_cold_if_the_server_floods_it_or_is_silent() {
    let flood = "while True: caller.send(b'o' * 9999)";
    assert_eq!(Fixture::new().output(flood, AMPLE), "cold\n");

    let output = Fixture::new().output("time.sleep(600)", Duration::from_secs(4));
    assert_eq!(output, "cold\n");
}

#[test]
fn a_server_that_never_worked_is_not_started_again_at_once() {
    let fixture = Fixture::new();
    for _ in 0..2 {
        assert_eq!(fixture.output("pass", AMPLE), "cold\n");
    }

    let starts = fs::read_to_string(fixture.workspace.path().join("starts"));
    assert_eq!(starts.unwrap(), ".");
}
