//! The gate alone, in front of a back end that starts no process.

use super::*;
use crate::action::{FileAccess, Via};
use crate::call::Call;
use crate::error::{Error, ErrorKind};
use crate::host::{Host, HostBuilder};
use crate::outcome::{CallEnd, CallOutcome};
use crate::sandbox::Sandbox;
use crate::sys::lock;
use crate::tools::ToolError;
use crossbeam_channel::{Receiver, unbounded};
use serde_json::{Value, json};
use std::io::Write;
use std::os::fd::AsFd;
use std::sync::Mutex;
use std::thread::scope;

/// Only a failing test ever waits this long.
const LONG: Duration = Duration::from_secs(20);

/// Notes all that it is asked to do. A command's text says how it goes.
struct Pretend(Arc<Mutex<Vec<String>>>);

impl Sandbox for Pretend {
    fn workspace(&self) -> &Path {
        Path::new("/w")
    }

    fn execute(
        &self,
        command: &str,
        _cwd: &Path,
        call: &Call,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32> {
        stdout.write_all(b"out")?;
        stderr.write_all(b"e")?;
        lock(&self.0).push(command.into());

        match command {
            "hang" => while call.sleep(LONG) {},
            "refuse" => return Err(Error::new(ErrorKind::Denied, "no room")),
            "break" => return Err(Error::io("it broke")),
            "panic" => panic!("in the {command}"),
            _ => {}
        }
        Ok(0)
    }

    fn read_file(&self, path: &Path, _max_bytes: u64, _call: &Call) -> Result<FileContent> {
        match path.to_str() {
            Some("/w/missing") => Err(Error::io("no such file")),
            Some("/w/broken") => Err(Error::sandbox("it broke")),
            _ => Ok(b"12345".to_vec().into()),
        }
    }

    fn abort(&self) {
        lock(&self.0).push("(abort)".into());
    }
}

struct Bench {
    host: Host,
    records: Receiver<Value>,
    effects: Arc<Mutex<Vec<String>>>,
}

impl Bench {
    fn new(adjust: impl FnOnce(HostBuilder) -> HostBuilder) -> Self {
        let effects = Arc::default();
        let (tell, records) = unbounded();
        let builder = Host::builder()
            .sandbox(Pretend(Arc::clone(&effects)))
            .on_record(move |record| drop(tell.send(record.clone())));
        Self {
            host: adjust(builder).build().unwrap(),
            records,
            effects,
        }
    }

    fn gate(&self) -> &Gate {
        self.host.gate()
    }

    fn execute(&self, request: CallRequest) -> Result<Output, Stopped> {
        let execution = Execution::new(request.action.target.clone(), "/w");
        self.gate().execute(request, execution)
    }

    /// Why the call had no result, or `None` if it had one.
    fn error_of(&self, request: CallRequest) -> Option<CallError> {
        self.execute(request).err().map(|stopped| stopped.error)
    }

    fn effects(&self) -> Vec<String> {
        lock(&self.effects).clone()
    }

    fn wait_until(&self, has_happened: impl Fn(&Self) -> bool) {
        let deadline = crate::call::after(LONG);
        while !has_happened(self) {
            assert!(std::time::Instant::now() < deadline, "it never happened");
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// These fields of the next record of this type, joined by spaces.
    fn next(&self, kind: &str, keys: &[&str]) -> String {
        loop {
            let record = self.records.recv_timeout(LONG).unwrap();
            if record["type"] == kind {
                let fields: Vec<_> = keys.iter().map(|key| record[key].to_string()).collect();
                return fields.join(" ").replace('"', "");
            }
        }
    }
}

fn request(kind: ActionKind, target: &str) -> CallRequest<'static> {
    CallRequest::new(
        Action::by_route(kind, Via::Execute, target),
        Lane::Long,
        LONG,
    )
}

fn shell(line: &str) -> CallRequest<'static> {
    request(ActionKind::Shell, line)
}

fn housekeeping(name: &str) -> CallRequest<'static> {
    request(ActionKind::Housekeeping, name)
}

fn denied(reason: &str) -> Option<CallError> {
    Some(CallError::Denied(reason.into()))
}

fn aborted(message: &str) -> Option<CallError> {
    Some(CallError::Aborted(message.into()))
}

fn asking(builder: HostBuilder) -> HostBuilder {
    builder.rule(ActionKind::Shell, "ask*", Decision::ask())
}

#[test]
fn a_denied_call_is_recorded_and_never_reaches_the_back_end() {
    let bench = Bench::new(|host| host.rule(ActionKind::Shell, "rm*", Decision::deny("No.")));

    assert_eq!(bench.error_of(shell("rm a")), denied("No."));
    assert_eq!(
        bench.next("call", &["call", "decision", "reason"]),
        "1 deny No."
    );
    assert_eq!(bench.next("end", &["call", "outcome"]), "1 denied");

    assert_eq!(bench.error_of(shell("ls")), None);
    assert_eq!(
        bench.next("end", &["call", "outcome", "bytesOut"]),
        "2 ok 4"
    );
    assert_eq!(bench.effects(), ["ls"]);
}

#[test]
fn a_call_is_in_the_file_before_it_has_an_effect() {
    let folder = tempfile::tempdir().unwrap();
    let journal = folder.path().join("journal");
    let bench = Bench::new(|host| host.journal(&journal));

    let admitted = bench.gate().admit(shell("the line")).unwrap();
    let written = std::fs::read_to_string(&journal).unwrap();
    assert!(written.contains(r#""target":"the line""#), "{written}");

    // Nobody has said how it went.
    drop(admitted);
    assert_eq!(bench.next("end", &["outcome"]), "unknown");
}

#[test]
fn the_stricter_of_the_rules_and_the_policy_holds() {
    let bench = Bench::new(|host| {
        let rules = asking(host).rule(ActionKind::Shell, "rm*", Decision::deny("the rule"));
        rules.policy(|action| match action.target() {
            "rm panic" | "ls panic" => panic!("out of cheese"),
            "ls no" | "ask no" => Decision::deny("the policy"),
            _ => Decision::allow(),
        })
    });

    assert_eq!(bench.error_of(shell("ls")), None);
    assert_eq!(bench.error_of(shell("ls no")), denied("the policy"));
    assert_eq!(bench.error_of(shell("ask no")), denied("the policy"));
    assert_eq!(bench.error_of(shell("rm panic")), denied("the rule"));

    let nobody = "it needs the owner's approval, and nobody can be asked";
    assert_eq!(bench.error_of(shell("ask")), denied(nobody));

    let failed = "the policy failed: it panicked: out of cheese";
    assert_eq!(bench.error_of(shell("ls panic")), denied(failed));
    assert_eq!(bench.effects(), ["ls"]);
}

#[test]
fn a_policy_is_not_asked_about_housekeeping_nor_about_what_it_could_not_read() {
    let refusing = Bench::new(|host| host.policy(|_| Decision::deny("the policy")));
    assert_eq!(refusing.error_of(housekeeping("poll")), None);

    let allowing = Bench::new(|host| host.policy(|_| Decision::allow()));
    let unknown = || request(ActionKind::Unknown, "wrapped");
    let reason = "the call could not be decoded for the policy";
    assert_eq!(allowing.error_of(unknown()), denied(reason));

    assert_eq!(Bench::new(|host| host).error_of(unknown()), None);
}

#[test]
fn a_policy_that_hangs_costs_the_calls_timeout_and_is_recorded() {
    let (_release, released) = unbounded::<()>();
    let bench = Bench::new(|host| {
        host.policy(move |_| {
            let _ = released.recv();
            Decision::allow()
        })
    });

    let timeout = Duration::from_millis(20);
    let request = CallRequest {
        timeout,
        ..shell("ls")
    };
    assert_eq!(bench.error_of(request), Some(CallError::TimedOut(timeout)));
    assert_eq!(
        bench.next("call", &["decision", "reason"]),
        "deny no decision: timed out after 0.02 s"
    );
    assert_eq!(bench.effects(), [""; 0]);
}

#[test]
fn only_the_first_answer_to_a_question_counts() {
    let bench = Bench::new(asking);
    let approver = bench.host.approver();

    scope(|scope| {
        let refused = scope.spawn(|| bench.error_of(shell("ask first")));
        let (id, action) = approver.wait().unwrap();
        assert_eq!(action.target(), "ask first");
        approver.deny(id, "Not that.").unwrap();
        let late = approver.approve(id).unwrap_err();
        assert_eq!(late.to_string(), "no call 1 is waiting for approval");
        assert_eq!(refused.join().unwrap(), denied("Not that."));

        let allowed = scope.spawn(|| bench.error_of(shell("ask second")));
        approver.approve(approver.wait().unwrap().0).unwrap();
        assert_eq!(allowed.join().unwrap(), None);
    });

    assert_eq!(bench.next("approval", &["decision", "by"]), "deny embedder");
    assert_eq!(
        bench.next("approval", &["decision", "by"]),
        "allow embedder"
    );
    assert_eq!(bench.effects(), ["ask second"]);
}

#[test]
fn a_question_that_gets_no_answer_is_a_denial() {
    let limits = Limits::default().approval_time(Duration::from_millis(20));
    let bench = Bench::new(|host| asking(host).limits(limits));
    let _approver = bench.host.approver();

    let reason = "it needs the owner's approval, and none came in time";
    assert_eq!(bench.error_of(shell("ask")), denied(reason));
    assert_eq!(bench.next("approval", &["decision", "by"]), "deny timeout");
}

#[test]
fn a_question_is_denied_when_the_last_approver_leaves_or_the_run_drains() {
    for by in ["nobody", "drain"] {
        let bench = Bench::new(asking);
        let approver = bench.host.approver();

        scope(|scope| {
            scope.spawn(|| bench.execute(shell("ask")).unwrap_err());
            approver.wait().unwrap();
            match by {
                "nobody" => drop(approver),
                _ => bench.host.drain(),
            }
            assert_eq!(
                bench.next("approval", &["decision", "by"]),
                format!("deny {by}")
            );
        });
    }
}

#[test]
fn the_budget_counts_only_what_the_model_did_and_then_aborts_the_run() {
    let bench = Bench::new(|host| host.limits(Limits::default().call_budget(2)));

    assert_eq!(bench.error_of(housekeeping("poll")), None);
    assert_eq!(bench.error_of(shell("routine").into_routine()), None);
    let retried =
        Execution::new("retried", "/w").judged_by(|_| CallEnd::new(CallOutcome::Retry, None));
    bench.gate().execute(shell("retried"), retried).unwrap();
    assert_eq!(bench.host.status().calls(), 0);

    assert_eq!(bench.error_of(shell("one")), None);
    assert_eq!(bench.error_of(shell("two")), None);
    assert_eq!(bench.error_of(housekeeping("poll")), None);

    let spent = "the budget of 2 calls is spent";
    assert_eq!(bench.error_of(shell("three")), aborted(spent));
    assert_eq!(bench.error_of(housekeeping("poll")), aborted(spent));
    assert_eq!(bench.effects().last().unwrap(), "(abort)");
    assert_eq!(
        json!(bench.host.status())["totals"],
        json!({"ok": 2, "aborted": 1})
    );
}

#[test]
fn a_routine_read_is_housekeeping_unless_a_rule_stops_it() {
    let bench = Bench::new(|host| host.rule(ActionKind::Read, "*.key", Decision::deny("No.")));

    for (path, op) in [("/w/AGENTS.md", "housekeeping"), ("/w/a.key", "read")] {
        let action = Action::on_file(FileAccess::Read, Via::ReadFile, Path::new(path));
        let request = CallRequest::new(action, Lane::Short, LONG).into_routine();
        drop(bench.gate().admit(request));
        assert_eq!(bench.next("call", &["op"]), op);
    }
}

#[test]
fn a_drain_denies_new_work_lets_polls_through_and_ends_with_the_last_call() {
    let bench = Bench::new(|host| host);
    let running = bench.gate().admit(shell("build")).unwrap();
    let _poll = bench.gate().admit(housekeeping("poll")).unwrap();

    bench.host.drain();
    assert_eq!(bench.error_of(shell("ls")), denied(DRAINING));
    assert_eq!(bench.error_of(housekeeping("poll")), None);
    assert_eq!(bench.gate().end_message(), None);

    drop(running);
    assert_eq!(
        bench.gate().end_message().unwrap(),
        "the owner drained the run"
    );
}

#[test]
fn a_hang_up_or_an_abort_stops_the_work_and_keeps_its_output() {
    let bench = Bench::new(|host| host);
    let (hangup, caller) = std::io::pipe().unwrap();

    scope(|scope| {
        let request = CallRequest {
            hangup: Some(hangup.as_fd()),
            ..shell("hang")
        };
        let abandoned = scope.spawn(|| bench.execute(request).unwrap_err());
        let other = scope.spawn(|| bench.execute(shell("hang")).unwrap_err());
        bench.wait_until(|bench| bench.effects().len() == 2);

        drop(caller);
        let stopped = abandoned.join().unwrap();
        assert_eq!(stopped.error, CallError::Cancelled);
        assert_eq!(stopped.output.stdout(), "out");
        assert_eq!(bench.host.status().running(), 1);

        bench.host.abort("first");
        bench.host.abort("second");
        assert_eq!(Some(other.join().unwrap().error), aborted("first"));
    });
    assert_eq!(bench.effects(), ["hang", "hang", "(abort)"]);
}

#[test]
fn a_call_that_times_out_in_the_queue_never_runs() {
    let bench = Bench::new(|host| host.limits(Limits::default().long_workers(1)));
    let (hangup, caller) = std::io::pipe().unwrap();

    scope(|scope| {
        let request = CallRequest {
            hangup: Some(hangup.as_fd()),
            ..shell("hang")
        };
        scope.spawn(|| bench.execute(request));
        bench.wait_until(|bench| bench.effects().len() == 1);

        let timeout = Duration::from_millis(20);
        let queued = CallRequest {
            timeout,
            ..shell("late")
        };
        assert_eq!(bench.error_of(queued), Some(CallError::TimedOut(timeout)));

        // Another lane is free all the while.
        let short = CallRequest {
            lane: Lane::Short,
            ..shell("short")
        };
        assert_eq!(bench.error_of(short), None);
        drop(caller);
    });

    assert_eq!(bench.error_of(shell("next")), None);
    assert_eq!(bench.effects(), ["hang", "short", "next"]);
}

#[test]
fn waiting_calls_leave_an_eighth_of_the_connections_to_short_ones() {
    let bench = Bench::new(|host| asking(host).limits(Limits::default().connections(8)));
    let approver = bench.host.approver();

    // Its clock started long enough ago for the room to be checked at once.
    let since = std::time::Instant::now() - Duration::from_secs(1);
    let old = |lane| CallRequest {
        since,
        lane,
        ..shell("ask")
    };
    let short = CallRequest {
        lane: Lane::Short,
        ..shell("short")
    };
    let _short = bench.gate().admit(short).unwrap();
    let _long: Vec<_> = (0..6)
        .map(|_| bench.gate().admit(shell("long")).unwrap())
        .collect();

    scope(|scope| {
        let seventh = scope.spawn(|| bench.error_of(old(Lane::Long)));
        let (id, _) = approver.wait().unwrap();

        let reason = "no room to wait: too many calls are in the queue";
        assert_eq!(bench.error_of(old(Lane::Long)), denied(reason));
        assert_eq!(bench.error_of(old(Lane::Short)), denied(reason));
        let poll = CallRequest {
            since,
            lane: Lane::Short,
            ..housekeeping("poll")
        };
        assert_eq!(bench.error_of(poll), None);

        approver.approve(id).unwrap();
        assert_eq!(seventh.join().unwrap(), None);
    });
}

#[test]
fn a_back_ends_failures_are_told_apart() {
    let bench = Bench::new(|host| host);
    let broken = |cause: &str| Some(CallError::Broken(cause.into()));

    assert_eq!(bench.error_of(shell("refuse")), denied("no room"));
    assert_eq!(bench.error_of(shell("break")), broken("it broke"));
    assert_eq!(
        bench.error_of(shell("panic")),
        broken("it panicked: in the panic")
    );
    assert_eq!(bench.gate().end_message(), None);
}

#[test]
fn a_file_that_cannot_be_read_is_no_error_unless_the_sandbox_broke() {
    let bench = Bench::new(|host| host);
    let read = |path: &str, max_bytes| {
        let content =
            bench
                .gate()
                .read_file(request(ActionKind::Read, path), path.into(), max_bytes);
        content.map(|content| content.is_some())
    };
    let end = || bench.next("end", &["outcome", "bytesOut", "cause"]);

    assert_eq!(read("/w/a", 3), Ok(true));
    assert_eq!(end(), "ok 3 null");
    assert_eq!(read("/w/missing", 3), Ok(false));
    assert_eq!(end(), "failed 0 no such file");
    assert_eq!(
        read("/w/broken", 3),
        Err(CallError::Broken("it broke".into()))
    );
    assert_eq!(end(), "broken 0 it broke");
}

#[test]
fn a_tool_that_panics_or_is_missing_is_an_answer_and_one_may_abort() {
    let panics = Tool::new("t", "panics", |(): (), _: &Call| -> Result<(), ToolError> {
        panic!("oh")
    });
    let aborts = Tool::new("t", "aborts", |(): (), call: &Call| {
        call.abort("enough");
        Ok(())
    });
    let bench = Bench::new(|host| host.tool(panics).tool(aborts));
    let call = |name| bench.gate().call_tool(request(ActionKind::Tool, name));

    let panicked = ToolError::new("the tool failed: it panicked: oh").code("panic");
    assert_eq!(call("t.panics").unwrap().result, Err(panicked));
    assert_eq!(
        call("t.other").unwrap().result.unwrap_err().code.unwrap(),
        "unknown_tool"
    );

    assert_eq!(call("t.aborts").err(), aborted("enough"));
    assert_eq!(bench.next("abort", &["by"]), "tool");
}

#[test]
fn whoever_approves_sees_a_whole_call_and_others_its_start() {
    let bench = Bench::new(asking);
    let approver = bench.host.approver();
    let with_input = |line: &str| {
        let mut request = shell(&format!("{line} {}", "x".repeat(600)));
        request.action.input = Some("the input".into());
        request
    };

    let _queued = bench.gate().admit(with_input("run")).unwrap();
    let status = scope(|scope| {
        scope.spawn(|| bench.execute(with_input("ask")));
        let (id, _) = approver.wait().unwrap();
        let status = json!(bench.host.status());
        approver.deny(id, "").unwrap();
        status
    });

    let length = |list: &str| status[list][0]["target"].as_str().unwrap().len();
    assert_eq!(length("queued"), 500);
    assert_eq!(status["queued"][0]["input"], Value::Null);
    assert_eq!(length("pending"), 604);
    assert_eq!(status["pending"][0]["input"], "the input");
}

#[test]
fn a_shutdown_waits_its_grace_and_says_whether_the_run_was_aborted() {
    let bench = Bench::new(|host| host);
    let running = bench.gate().admit(shell("build")).unwrap();

    scope(|scope| {
        let shutdown = scope.spawn(|| bench.host.shutdown(LONG));
        bench.wait_until(|bench| json!(bench.host.status())["draining"] == true);
        assert_eq!(bench.gate().end_message(), None);

        drop(running);
        assert_eq!(shutdown.join().unwrap(), Ok(()));
    });
    assert_eq!(bench.next("stop", &["outcome"]), "stopped");
    assert_eq!(
        bench.error_of(shell("ls")),
        aborted("the host was shut down")
    );

    let bench = Bench::new(|host| host);
    bench.host.abort("enough");
    bench.host.shutdown(Duration::ZERO).unwrap();
    assert_eq!(bench.next("stop", &["outcome"]), "cancelled");
}

#[test]
fn an_abort_kills_before_it_waits_for_the_journal_and_is_recorded_before_the_ends() {
    let bench = Bench::new(|host| host);

    scope(|threads| {
        let running = threads.spawn(|| bench.error_of(shell("hang")));
        bench.wait_until(|bench| bench.effects() == ["hang"]);

        let slow_write = lock(&bench.gate().run().recording);
        threads.spawn(|| bench.host.abort("Stop."));
        bench.wait_until(|bench| bench.effects() == ["hang", "(abort)"]);
        bench.wait_until(|bench| bench.gate().run().lanes.long.busy() == 0);

        drop(slow_write);
        assert_eq!(running.join().unwrap(), aborted("Stop."));
    });

    assert_eq!(bench.next("abort", &["message"]), "Stop.");
    assert_eq!(bench.next("end", &["outcome"]), "aborted");
}

#[test]
fn rules_that_run_out_of_time_give_no_leave() {
    let bench = Bench::new(|mut host| {
        for number in 0..200 {
            let pattern = format!("*{}{number}*", "a;".repeat(500));
            host = host.rule(ActionKind::Shell, pattern, Decision::deny("No."));
        }
        host
    });
    assert_eq!(bench.error_of(shell("a;")), None);
    assert_eq!(bench.next("call", &["decision"]), "allow");

    // Without a clock, even the first rule would take minutes.
    let timeout = Duration::from_millis(100);
    let slow = CallRequest {
        timeout,
        ..shell(&"a;".repeat(3 << 20))
    };
    assert_eq!(bench.error_of(slow), Some(CallError::TimedOut(timeout)));
    assert_eq!(bench.next("call", &["decision"]), "deny");
    assert_eq!(bench.effects(), ["a;"]);
}

#[test]
fn what_prepares_a_command_runs_only_where_no_command_can_be_refused() {
    let is_admitted = |adjust: fn(HostBuilder) -> HostBuilder| {
        let mut request = housekeeping("login-env");
        request.action.prepares_command = true;

        let error = Bench::new(adjust).error_of(request);
        assert!(error.is_none() || error == denied("it is left to a command that is allowed"));
        error.is_none()
    };

    assert!(is_admitted(|host| host));
    assert!(is_admitted(|host| host.rule(
        ActionKind::Write,
        "*",
        Decision::ask()
    )));
    assert!(!is_admitted(asking));
    assert!(!is_admitted(|host| host.policy(|_| Decision::allow())));
}

#[test]
fn a_line_that_the_target_stands_for_meets_the_rules() {
    let bench = Bench::new(|host| host.rule(ActionKind::Shell, "a | b", Decision::deny("No.")));
    let mut request = shell("X=1 a | b");
    request.action.inner_lines = vec!["a | b".into()];

    assert_eq!(bench.error_of(request), denied("No."));
    assert_eq!(bench.error_of(shell("X=1 a | b")), None);
}

#[test]
fn a_call_that_its_front_end_refuses_is_recorded_as_denied() {
    let folder = tempfile::tempdir().unwrap();
    let journal = folder.path().join("journal");
    let bench = Bench::new(|host| host.journal(&journal));
    let mut request = shell("a");
    request.refusal = Some("It is lost.");

    assert_eq!(bench.error_of(request), denied("It is lost."));
    let records = std::fs::read_to_string(&journal).unwrap();
    assert!(records.contains(r#""reason":"It is lost.""#), "{records}");

    assert_eq!(bench.error_of(shell("a")), None);
}

#[test]
fn a_call_is_not_admitted_if_its_approval_cannot_be_recorded() {
    let folder = tempfile::tempdir().unwrap();
    let journal = folder.path().join("journal");
    let bench = Bench::new(|host| asking(host).journal(&journal));
    let approver = bench.host.approver();

    // Only admitted, as for an agent that does the work itself.
    let refusal_after = |meanwhile: &dyn Fn()| {
        scope(|threads| {
            let call = threads.spawn(|| bench.gate().admit(shell("ask")).err());
            let (id, _) = approver.wait().unwrap();
            meanwhile();
            approver.approve(id).unwrap();
            call.join().unwrap()
        })
    };
    assert_eq!(refusal_after(&|| {}), None);

    let put_a_folder_in_its_place = || {
        std::fs::rename(&journal, folder.path().join("moved")).unwrap();
        std::fs::create_dir(&journal).unwrap();
    };
    let refusal = refusal_after(&put_a_folder_in_its_place).unwrap();
    assert!(
        refusal
            .to_string()
            .contains("the journal cannot be written")
    );
}

#[test]
fn a_policy_sees_the_models_line_and_the_journal_its_folder_too() {
    let bench = Bench::new(|host| host.policy(|action| Decision::deny(action.target())));
    let mut start = shell("git push");
    start.action.show_folder("/w/web");

    assert_eq!(bench.error_of(start), denied("git push"));
    assert_eq!(bench.next("call", &["target"]), "cd /w/web && git push");
}
