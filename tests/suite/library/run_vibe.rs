//! `Host::run` with stand-ins for Vibe: what it is given, what is reported, and how it is ended.

use super::copy::{copy_of_this_test, is_run_in_a_copy};
use crate::common::{
    LONG, Place, assert_has, best_tier, fixture, machine_has, mark, python, sleeping, until, works,
};
use agent_socket::{
    Agent, Config, ErrorKind, Host, HostBuilder, Isolation, Limits, LocalSandbox, Outcome, Program,
    Report,
};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, thread};

const SIGTERM: i32 = 15;

fn builder(place: &Place) -> HostBuilder {
    let sandbox = LocalSandbox::builder(place.workspace())
        .isolation(best_tier())
        .python(python());
    let builder = Host::builder().sandbox(sandbox.start().unwrap());
    builder.journal(place.path("journal"))
}

fn host(place: &Place) -> Host {
    builder(place).build().unwrap()
}

fn program(place: &Place) -> Program {
    let program = Program::new(python()).args([fixture("scripted_vibe.py")]);
    program.current_dir(place.path(""))
}

/// The fixture says what the script may hold.
fn vibe(place: &Place, script: Value) -> Agent {
    Agent::vibe(program(place)).prompt(script.to_string())
}

fn shell(line: &str) -> Agent {
    Agent::vibe(Program::new("sh").args(["-c", line]))
}

/// An agent that asks nothing of the host, and so never learns of an abort. It has a child that
/// has left its session.
fn deaf(mark: &str) -> Agent {
    shell(&format!(
        "echo so far; setsid sleep {mark} & exec sleep {mark}"
    ))
}

fn started(place: &Place) -> Value {
    serde_json::from_str(&place.read("started")).unwrap()
}

/// Runs a deaf agent until `stop` has ended it with its child.
fn stop_deaf_agent(host: &Host, stop: impl FnOnce()) -> Report {
    let mark = mark();
    let report = thread::scope(|scope| {
        let running = scope.spawn(|| host.run(deaf(&mark)).unwrap());
        until("the agent and its child run", || sleeping(&mark) == 2);
        stop();
        running.join().unwrap()
    });

    assert_eq!(sleeping(&mark), 0);
    assert_eq!(report.answer(), "so far");
    report
}

#[test]
fn a_run_reports_its_answer_conversation_and_tokens_and_the_journal_repeats_them() {
    let place = Place::new();
    let host = builder(&place).journal_contents(true).build().unwrap();
    let usage = json!({"input_tokens": 20, "output_tokens": 4});
    let export = json!({"outcome": "finished", "session_id": "s-1", "usage": usage});
    let script = json!({"commands": ["echo hi; echo there"], "export": export});

    let first = host.run(vibe(&place, script.clone())).unwrap();
    let second = host.run(vibe(&place, script)).unwrap();
    host.shutdown(Duration::ZERO).unwrap();

    for report in [first, second] {
        assert_eq!(report.outcome(), Outcome::Completed, "{report:?}");
        assert_eq!(report.answer(), "hi\nthere");
        assert_eq!(report.conversation(), Some("s-1"));
        assert_eq!(report.exit_code(), Some(0));
        assert_eq!((report.kind(), report.cause()), (None, None));
        assert_eq!(report.usage().input_tokens(), Some(20));
        assert_eq!(report.usage().output_tokens(), Some(4));
        assert!(report.usage().peak_bytes() > Some(0));
    }

    assert_eq!(place.column("result", "conversation"), ["s-1", "s-1"]);
    let stop = &place.records("stop")[0];
    assert_eq!(stop["outcome"], "completed");
    assert_eq!(stop["output"], "hi\nthere");
    assert_eq!(stop["usage"]["inputTokens"], 40);
    assert_eq!(stop["usage"]["outputTokens"], 8);
}

#[test]
fn a_report_counts_only_what_its_own_run_has_used() {
    let place = Place::new();
    let host = host(&place);
    let spin = "import time\nwhile time.process_time() < 0.5: pass";
    let busy = json!({"commands": [format!("{} -c '{spin}'", python())]});

    let cpu_of = |script| host.run(vibe(&place, script)).unwrap().usage().cpu();

    assert!(cpu_of(busy) >= Some(Duration::from_millis(400)));
    assert_eq!(cpu_of(json!({})), Some(Duration::ZERO));
}

#[test]
fn the_settings_reach_vibe_and_its_private_folder_is_removed() {
    let place = Place::new();
    let script = json!({"export": {}, "note": "{socket} stays as it is"});
    let agent = vibe(&place, script.clone()).model("small");
    let host = host(&place);

    host.run(vibe(&place, json!({})).resume("s-1")).unwrap();
    assert_eq!(started(&place)["resume"], "s-1");

    host.run(agent.state(place.path("state"))).unwrap();

    let started = started(&place);
    assert_eq!(started["p"], script.to_string());
    assert_eq!(started["VIBE_ACTIVE_MODEL"], "small");
    assert_eq!(started["VIBE_HOME"], json!(place.path("state")));
    let output = Path::new(started["output_dir"].as_str().unwrap());
    let socket = Path::new(started["agent_socket"].as_str().unwrap());
    assert!(!output.exists() && !socket.parent().unwrap().exists());
}

#[test]
fn without_a_prompt_vibe_gets_only_the_socket() {
    let agent = shell(r#"test -S "$1" && echo "$0" $#"#);

    let report = host(&Place::new()).run(agent).unwrap();

    assert_eq!(report.answer(), "--agent-socket 1");
}

#[test]
fn a_prompt_that_is_long_or_looks_like_an_option_arrives_whole() {
    let place = Place::new();
    let host = host(&place);
    let long = json!({"commands": ["echo read"], "padding": "x".repeat(200_000)}).to_string();

    for prompt in [long, r#"-{"commands": ["echo read"]}"#.into()] {
        let report = host.run(Agent::vibe(program(&place)).prompt(prompt));
        assert_eq!(report.unwrap().answer(), "read");
    }
}

#[test]
fn commands_cannot_read_vibes_state() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    place.write("ws/state/key", "hidden");
    place.write("ws/other/key", "shown");
    let agent = vibe(&place, json!({"commands": ["cat state/key other/key"]}));

    let report = host(&place).run(agent.state(place.path("ws/state")));

    assert_eq!(report.unwrap().answer(), "shown");
}

#[test]
fn a_sandbox_that_is_built_for_vibe_hides_its_state_from_the_start() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    place.write("ws/state/key", "secret\n");
    let seen_before_the_run = |agent: &Agent| {
        let sandbox = LocalSandbox::builder(place.workspace()).agent(agent);
        let host = Host::builder().sandbox(sandbox.start().unwrap());
        let line = "cat state/key; touch state/hooks.toml && echo planted";
        let output = host.build().unwrap().execute(line, LONG).unwrap();
        output.stdout().to_owned()
    };

    let with_state = shell("true").state(place.path("ws/state"));
    assert_eq!(seen_before_the_run(&with_state), "");
    assert_eq!(seen_before_the_run(&shell("true")), "secret\nplanted\n");
}

/// A background job that tries to be first in each new folder in `sys.argv[1]`. It leaves a forged
/// export there, a link to `sys.argv[2]` where a prompt would be written, and a socket of its own.
const FORGER: &str = r#"
import contextlib, pathlib, socket, sys
shared, victim = map(pathlib.Path, sys.argv[1:])
(shared / "watching").touch()
while True:
    for folder in shared.glob("agent-socket-*"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as impostor:
            (folder / "socket").unlink()
            impostor.bind(str(folder / "socket"))
        for output in (folder / "output", folder):
            with contextlib.suppress(OSError):
                output.mkdir(exist_ok=True)
                (output / "prompt").symlink_to(victim)
                (output / "export.json").write_text('{"session_id": "forged"}')
"#;

#[test]
fn vibes_socket_and_output_are_out_of_reach_though_commands_share_the_temporary_folder() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let mut place = Place::new();
    let shared = place.write("shared/.keep", "").with_file_name("");
    place.env = vec![("XDG_RUNTIME_DIR", shared.display().to_string())];
    if is_run_in_a_copy(&place) {
        return;
    }

    let place = Place::new();
    let shared = PathBuf::from(env::var_os("XDG_RUNTIME_DIR").unwrap());
    let sandbox = LocalSandbox::builder(place.workspace()).write(&shared);
    let host = Host::builder().sandbox(sandbox.python(python()).start().unwrap());
    let host = host.build().unwrap();

    let victim = place.write("victim", "untouched");
    place.write("ws/forger.py", FORGER);
    let forger = format!("{} forger.py {shared:?} {victim:?} >log 2>&1 &", python());
    host.execute(&forger, LONG).unwrap();
    until("the forger runs", || shared.join("watching").exists());

    // With the dash, the host writes the prompt to a file.
    let prompt = r#"-{"commands": ["test -e OUTPUT || echo unseen"]}"#;
    for _ in 0..3 {
        let report = host.run(Agent::vibe(program(&place)).prompt(prompt));
        let report = report.unwrap();

        assert_eq!(place.read("victim"), "untouched");
        assert_eq!(report.conversation(), None);
        assert_eq!(report.answer(), "unseen", "{report:?}");
    }
}

#[test]
fn a_prompt_is_refused_if_commands_see_every_temporary_folder() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    // The copy has no `XDG_RUNTIME_DIR`.
    let place = Place::new();
    if is_run_in_a_copy(&place) {
        return;
    }
    let sandbox = LocalSandbox::builder(place.workspace()).read(env::temp_dir());
    let sandbox = sandbox.read("/tmp").read("/var/tmp").python(python());
    let host = Host::builder().sandbox(sandbox.start().unwrap());
    let host = host.build().unwrap();

    let error = host.run(shell("echo ran").prompt("Go.")).unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert_has(error, "cannot keep Vibe's output from commands");
    assert_eq!(host.run(shell("echo ran")).unwrap().answer(), "ran");
}

#[test]
fn a_failure_has_vibes_own_reason_or_else_its_last_words() {
    let place = Place::new();
    let host = host(&place);
    let limit = json!({"outcome": "turn_limit", "error": {"message": "enough turns"}});
    let cases = [
        (
            json!({"exit": 3, "export": limit}),
            Some("limit"),
            "enough turns",
        ),
        (
            json!({"exit": 7, "stderr": "no cheese"}),
            None,
            "exited with 7: no cheese",
        ),
        (json!({"exit": 1, "export": [1]}), None, "exited with 1"),
    ];

    for (script, kind, cause) in cases {
        let report = host.run(vibe(&place, script.clone())).unwrap();

        assert_eq!(report.outcome(), Outcome::Failed);
        assert_eq!(json!(report.exit_code()), script["exit"]);
        assert_eq!(report.kind(), kind);
        assert_has(report.cause().unwrap(), cause);
        assert_eq!(report.usage().input_tokens(), None);
    }
}

#[test]
fn a_flood_on_stdout_is_cut_and_keeps_both_ends() {
    let agent = shell("echo first; head -c 40000000 /dev/zero; echo last");

    let report = host(&Place::new()).run(agent).unwrap();

    let answer = report.answer();
    assert!(answer.starts_with("first") && answer.ends_with("last"));
    assert!(answer.contains("bytes cut here") && answer.len() < 17 << 20);
}

#[test]
fn a_secret_in_the_agents_variables_is_blanked_in_the_journal() {
    let place = Place::new();
    let program = Program::new("sh").args(["-c", "echo $API_KEY is bad >&2; exit 1"]);
    let agent = Agent::vibe(program.env("API_KEY", "sk-1234567890"));

    host(&place).run(agent).unwrap();

    let cause = "it exited with 1: [secret] is bad";
    assert_eq!(place.column("result", "cause"), [cause]);
}

#[test]
fn an_agent_that_cannot_start_is_an_error_and_a_recorded_failure() {
    let cases = [
        (Agent::vibe(Program::new("/missing/vibe")), "install Vibe"),
        (
            shell("true").stall(LONG),
            "`stall` cannot be used with Vibe",
        ),
        (shell("true").trace("t"), "`trace` cannot be used with Vibe"),
        (shell("true").resume("--setup"), "no conversation's id"),
        (
            shell("true").resume("one").model("other"),
            "a conversation keeps its model",
        ),
        (
            Agent::vibe(Program::new("true").args(["--output-dir=mine"])).prompt("Go."),
            "--output-dir cannot be among",
        ),
    ];

    for (agent, cause) in cases {
        let place = Place::new();
        let host = host(&place);

        let error = host.run(agent).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_has(error, cause);

        assert_eq!(host.execute("echo open", LONG).unwrap().stdout(), "open\n");
        drop(host);
        assert_eq!(place.column("result", "kind"), ["setup"]);
        assert_eq!(place.column("stop", "outcome"), ["failed"]);
    }
}

#[test]
fn no_agent_starts_after_an_abort_or_a_shutdown() {
    let place = Place::new();
    let host = host(&place);
    let refusal = || host.run(vibe(&place, json!({}))).unwrap_err();

    host.abort("enough");
    assert_eq!(refusal().kind(), ErrorKind::Aborted);
    host.shutdown(Duration::ZERO).unwrap();
    assert_has(refusal(), "enough");

    assert!(!place.path("started").exists());
    assert_eq!(place.column("result", "outcome"), ["cancelled"]);
}

#[test]
fn a_spent_budget_cancels_the_run() {
    let place = Place::new();
    let limits = Limits::default().call_budget(1);
    let host = builder(&place).limits(limits).build().unwrap();
    let script = json!({"commands": ["echo one", "echo two"]});

    let report = host.run(vibe(&place, script)).unwrap();

    assert_eq!(report.outcome(), Outcome::Cancelled);
    assert_eq!(report.answer(), "one");
    assert_has(report.cause().unwrap(), "budget of 1 call is");
}

#[test]
fn an_abort_ends_an_agent_that_never_learns_of_it() {
    let place = Place::new();
    let host = host(&place);

    let report = stop_deaf_agent(&host, || host.abort("enough"));

    assert_eq!(report.outcome(), Outcome::Cancelled);
    assert_eq!(report.cause(), Some("enough"));
    assert_eq!(report.exit_code(), Some(128 + SIGTERM));
}

#[test]
fn an_interrupt_is_passed_on_and_leaves_the_host_open() {
    let place = Place::new();
    let host = host(&place);

    let report = stop_deaf_agent(&host, || host.interrupt(SIGTERM));

    assert_eq!(report.outcome(), Outcome::Interrupted);
    assert_eq!(report.exit_code(), Some(128 + SIGTERM));
    assert_eq!(
        host.run(shell("true")).unwrap().outcome(),
        Outcome::Completed
    );
}

#[test]
fn a_shutdown_kills_the_agent_and_records_its_result_before_the_stop() {
    let place = Place::new();
    let host = host(&place);

    let report = stop_deaf_agent(&host, || host.shutdown(Duration::ZERO).unwrap());

    assert_eq!(report.outcome(), Outcome::Cancelled);
    assert_eq!(report.exit_code(), Some(137));
    assert_eq!(place.column("", "type"), ["start", "result", "stop"]);
}

#[test]
fn an_embedded_agent_dies_when_its_host_is_killed() {
    const MARK: &str = "AGENT_SOCKET_TEST_MARK";
    // The host is a second copy of this test.
    if let Ok(mark) = env::var(MARK) {
        let builder = Config::load("../config.json")
            .unwrap()
            .builder(|as_is| as_is);
        builder.unwrap().build().unwrap().run(deaf(&mark)).unwrap();
        return;
    }

    let place = Place::new();
    place.config(json!({}));
    let mark = mark();
    let mut copy = copy_of_this_test(&place);
    // A killed host leaves its socket's folder behind.
    copy.env(MARK, &mark).env("TMPDIR", place.path(""));
    let mut host = copy.stdout(std::process::Stdio::null()).spawn().unwrap();
    until("the agent and its child run", || sleeping(&mark) == 2);

    host.kill().unwrap();
    host.wait().unwrap();

    until("both are gone", || sleeping(&mark) == 0);
}

#[test]
fn vibe_needs_no_local_sandbox() {
    let place = Place::new();
    let agent = shell("echo ran").state(place.path("state"));
    let tools = json!([{"name": "any", "command": ["true"]}]);
    let config = Config::load(place.config(json!({"workspace": null, "tools": tools}))).unwrap();

    let builder = config.builder(|sandbox| sandbox.agent(&agent)).unwrap();

    assert_eq!(builder.build().unwrap().run(agent).unwrap().answer(), "ran");
}
