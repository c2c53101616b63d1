//! The owner's own commands: `Host::shell` and `Host::inspect`.

use crate::common::{LONG, Place, assert_has, machine_has, mark, sleeping, stdout, until, works};
use agent_socket::{
    ActionKind, Decision, Error, ErrorKind, Host, Isolation, Limits, Output, Program,
    RemoteSandbox, Shell,
};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

const SIGINT: i32 = 2;

/// Runs a line that sleeps under this mark on another thread, and returns once it does.
fn start(shell: Shell, mark: &str) -> JoinHandle<Result<Output, Error>> {
    let running = thread::spawn(|| shell.output());
    until("it sleeps", || sleeping(mark) == 1);
    running
}

#[track_caller]
fn assert_fails(result: Result<Output, Error>, kind: ErrorKind, cause: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert_has(error, cause);
}

#[test]
fn rules_policies_and_the_budget_bind_a_shell_and_not_an_inspection() {
    let place = Place::new();
    let server = place.embed(|host| {
        host.rule(ActionKind::Shell, "echo ruled", Decision::deny("A rule."))
            .policy(|action| match action.target() {
                "echo judged" => Decision::deny("A policy."),
                _ => Decision::allow(),
            })
            .limits(Limits::default().call_budget(3))
    });
    let host = &server.host;
    let inspect = |line| host.inspect(line).output().unwrap().stdout().to_owned();

    assert_eq!(inspect("echo ruled"), "ruled\n");
    assert_eq!(inspect("echo judged"), "judged\n");
    assert_eq!(host.status().calls(), 0);

    let shell = |line| host.shell(line).output();
    assert_fails(shell("echo ruled"), ErrorKind::Denied, "A rule.");
    assert_fails(shell("echo judged"), ErrorKind::Denied, "A policy.");
    assert_eq!(shell("exit 7").unwrap().exit_code(), 7);
    assert_fails(shell("true"), ErrorKind::Aborted, "budget of 3 calls");

    assert_eq!(inspect("pwd"), format!("{}\n", place.workspace().display()));
    assert_eq!(
        place.column("call", "via").join(" "),
        "inspect inspect exec exec exec exec inspect"
    );
    assert_eq!(place.column("end", "outcome").last().unwrap(), "ok");

    let timeline = stdout(&place.run(&["log", place.path("journal").to_str().unwrap()]));
    assert_has(timeline, "(inspect) pwd");
}

#[test]
fn an_inspection_is_confined() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    let server = place.embed(|host| host);
    server.host.abort("enough");
    let read = |name| {
        let line = format!("cat {}", place.write(name, "text").display());
        server.host.inspect(line).output().unwrap()
    };

    assert_has(read("outside").stderr(), "No such file");
    assert_eq!(read("ws/inside").stdout(), "text");
}

#[test]
fn an_inspection_works_after_an_abort_and_until_the_shutdown_here_and_far_away() {
    let place = Place::new();
    let far_place = Place::new();
    let far = RemoteSandbox::builder(Program::new("env"), far_place.workspace().to_str().unwrap());
    let local = place.embed(|host| host);
    let remote = far_place.embed_only(Host::builder().sandbox(far.start().unwrap()));

    for host in [&local.host, &remote.host] {
        let daemon = mark();
        let line = format!("echo work >file; sleep {daemon} &");
        host.shell(line).output().unwrap();
        until("the daemon sleeps", || sleeping(&daemon) == 1);
        host.abort("enough");

        assert_fails(host.shell("true").output(), ErrorKind::Aborted, "enough");
        let seen = host.inspect("cat file").output().unwrap();
        assert_eq!(seen.stdout(), "work\n");
        until("the daemon is gone", || sleeping(&daemon) == 0);

        let mark = mark();
        let running = start(host.inspect(format!("sleep {mark}")), &mark);
        host.shutdown(Duration::ZERO).unwrap();
        assert_fails(running.join().unwrap(), ErrorKind::Aborted, "shut down");
        assert_eq!(sleeping(&mark), 0);

        let late = host.inspect("true").output();
        assert_fails(late, ErrorKind::Aborted, "shut down");
    }
    assert_eq!(place.column("", "type").last().unwrap(), "stop");
}

#[test]
fn a_running_inspection_outlasts_a_spent_budget_and_not_the_owners_abort() {
    let place = Place::new();
    let server = place.embed(|host| host.limits(Limits::default().call_budget(1)));
    let host = &server.host;
    let line = "touch began; until [ -e go ]; do sleep 0.05; done; echo whole";

    let patient = host.inspect(line);
    let patient = thread::spawn(|| patient.output());
    until("it has begun", || place.path("ws/began").exists());
    host.shell("true").output().unwrap();
    assert_fails(host.shell("true").output(), ErrorKind::Aborted, "budget");
    place.write("ws/go", "");
    assert_eq!(patient.join().unwrap().unwrap().stdout(), "whole\n");

    let mark = mark();
    let running = start(host.inspect(format!("sleep {mark}")), &mark);
    host.abort("Stop.");
    assert_fails(running.join().unwrap(), ErrorKind::Aborted, "Stop.");
    assert_eq!(sleeping(&mark), 0);
}

#[test]
fn a_drain_lets_an_inspection_in() {
    let place = Place::new();
    let server = place.embed(|host| host);
    let host = &server.host;
    let mark = mark();
    let running = start(host.shell(format!("sleep {mark}")), &mark);
    host.drain();

    assert_fails(host.shell("true").output(), ErrorKind::Denied, "is ending");
    assert_eq!(host.inspect("echo in").output().unwrap().stdout(), "in\n");

    host.interrupt(SIGINT);
    running.join().unwrap().unwrap_err();
}

#[test]
fn an_inspection_that_cannot_be_recorded_does_not_run() {
    let place = Place::new();
    let server = place.embed(|host| host);
    server.host.abort("enough");
    server.host.inspect("touch first").output().unwrap();

    fs::remove_file(place.path("journal")).unwrap();
    fs::create_dir(place.path("journal")).unwrap();
    let refused = server.host.inspect("touch second").output();

    assert_fails(refused, ErrorKind::Aborted, "journal cannot be written");
    assert!(place.path("ws/first").exists());
    assert!(!place.path("ws/second").exists());
}

#[test]
fn output_is_copied_while_the_command_runs_and_past_the_limit() {
    let place = Place::new();
    let server = place.embed(|host| host.limits(Limits::default().output_bytes(1024, 1024)));
    let (reader, writer) = io::pipe().unwrap();
    let line = r"echo early; until [ -e go ]; do sleep 0.05; done; seq 50000; printf '\351' >&2";

    let errors = File::create(place.path("errors")).unwrap();
    let shell = server.host.shell(line).stdout(writer).stderr(errors);
    let running = thread::spawn(|| shell.output());

    let mut lines = BufReader::new(reader).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "early");
    place.write("ws/go", "");
    assert_eq!(lines.count(), 50000);

    let output = running.join().unwrap().unwrap();
    assert!(output.stdout().starts_with("early\n1\n"));
    assert_has(output.stdout(), "bytes cut here");
    assert_eq!(fs::read(place.path("errors")).unwrap(), b"\xe9");
}

/// Does this for each write.
struct WriterThat<F>(F);

impl<F: FnMut() -> io::Result<()>> Write for WriterThat<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0().map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_writer_that_fails_or_panics_stops_the_command_and_not_the_run() {
    let place = Place::new();
    let server = place.embed(|host| host);
    let mark = mark();
    let shell = || server.host.shell(format!("echo out; sleep {mark}"));

    let full = WriterThat(|| Err(io::Error::other("it is full")));
    let failed = shell().stdout(full).output();
    assert_eq!(
        failed.as_ref().unwrap_err().output().unwrap().stdout(),
        "out\n"
    );
    assert_fails(failed, ErrorKind::Io, "it is full");

    let panicked = shell().stdout(WriterThat(|| panic!("on purpose"))).output();
    assert_fails(panicked, ErrorKind::Io, "on purpose");

    assert_eq!(sleeping(&mark), 0);
    assert_eq!(place.column("end", "outcome"), ["cancelled", "cancelled"]);
    assert_eq!(server.sh("echo alive"), "alive\n");
}

#[test]
fn an_interrupt_kills_the_command_though_its_writer_is_stuck_and_leaves_the_host_open() {
    let place = Place::new();
    let server = place.embed(|host| host);
    let host = &server.host;
    host.interrupt(SIGINT);

    for describe in [Host::shell, Host::inspect] {
        let mark = mark();
        let (tell, is_stuck) = mpsc::channel();
        let (_release, released) = mpsc::channel::<()>();
        let stuck = WriterThat(move || {
            tell.send(()).unwrap();
            released.recv().map_err(io::Error::other)
        });
        let shell: Shell = describe(host, format!("echo out; sleep {mark}"));
        let running = start(shell.stdout(stuck), &mark);
        is_stuck.recv_timeout(LONG).unwrap();

        host.interrupt(SIGINT);

        let stopped = running.join().unwrap();
        assert_eq!(sleeping(&mark), 0);
        assert_eq!(
            stopped.as_ref().unwrap_err().output().unwrap().stdout(),
            "out\n"
        );
        assert_fails(stopped, ErrorKind::Aborted, "interrupted");
    }
    assert_eq!(host.status().ended(), None);
    assert_eq!(server.sh("echo alive"), "alive\n");
}

#[test]
fn the_shorter_of_its_timeout_and_the_hosts_limit_holds() {
    let place = Place::new();
    let limits = Limits::default().command_time(Duration::from_secs(1));
    let server = place.embed(|host| host.limits(limits));
    let sleep = || server.host.inspect("sleep 1000");

    let short = sleep().timeout(Duration::from_millis(100)).output();
    assert_fails(short, ErrorKind::TimedOut, "after 0.1 s");
    assert_fails(sleep().timeout(LONG).output(), ErrorKind::TimedOut, "1 s");
    assert_fails(sleep().output(), ErrorKind::TimedOut, "after 1 s");
}

#[test]
fn a_host_without_a_sandbox_says_so() {
    let tool = agent_socket::Tool::command("", "cat", Program::new("cat"));
    let host = Host::builder().tool(tool).build().unwrap();

    for shell in [host.shell("true"), host.inspect("true")] {
        assert_fails(shell.output(), ErrorKind::Invalid, "no sandbox");
    }
}
