//! `Host::run` with stand-ins for Codex and ACP agents, and the sandbox that they need.

use super::copy::is_run_in_a_copy;
use crate::common::{
    LONG, Place, assert_has, best_tier, fixture, machine_has, python, until, works,
};
use agent_socket::{
    Agent, Call, Config, Error, ErrorKind, Host, HostBuilder, Isolation, LocalSandbox,
    LocalSandboxBuilder, Outcome, Program, Tool,
};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

fn stand_in(name: &str) -> Program {
    Program::new(python()).args([fixture(name)])
}

fn acp(place: &Place, program: Program) -> Agent {
    Agent::acp(program).state(place.path("state")).prompt("go")
}

/// Its user's home lies in the workspace, where only hiding keeps it from commands.
fn codex(place: &Place, program: Program) -> Agent {
    let home = match best_tier() {
        Isolation::Landlock => "codex",
        _ => "ws/codex",
    };
    let program = program.env("CODEX_HOME", place.path(home));
    Agent::codex(program).state(place.path("ours")).prompt("go")
}

fn sandbox(place: &Place) -> LocalSandboxBuilder {
    LocalSandbox::builder(place.workspace()).isolation(best_tier())
}

fn builder(place: &Place, sandbox: LocalSandboxBuilder) -> HostBuilder {
    let builder = Host::builder().sandbox(sandbox.start().unwrap());
    builder.journal(place.path("journal"))
}

fn host_for(place: &Place, agent: &Agent) -> Host {
    builder(place, sandbox(place).agent(agent)).build().unwrap()
}

#[track_caller]
fn assert_invalid(error: Error, cause: &str) {
    assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
    assert_has(error, cause);
}

#[test]
fn codex_and_an_acp_agent_take_turns_on_one_host_and_their_tokens_add_up() {
    let place = Place::new();
    let program = stand_in("counting_agent.py").env("GREETING", "hello");
    let acp = acp(&place, program.clone().args(["acp"]));
    let codex = codex(&place, program.args(["-c", "a=b"]));
    let sandbox = sandbox(&place).agent(&acp).agent(&codex);
    let host = builder(&place, sandbox).build().unwrap();

    let first = host.run(acp).unwrap();
    let second = host.run(codex).unwrap();
    host.finish(second.outcome(), None).unwrap();

    assert_eq!(first.outcome(), Outcome::Completed, "{first:?}");
    assert_eq!(first.answer(), "acp hello");
    assert_eq!(first.conversation(), Some("s"));
    assert_eq!(first.usage().input_tokens(), Some(30));
    assert_eq!(first.exit_code(), None);

    assert_eq!(second.outcome(), Outcome::Completed, "{second:?}");
    assert!(
        second
            .answer()
            .starts_with("app-server -c a=b -c projects=")
    );
    assert_eq!(second.usage().input_tokens(), Some(70));

    assert_eq!(place.column("result", "conversation"), ["s", "t"]);
    let usage = &place.records("stop")[0]["usage"];
    assert_eq!(usage["inputTokens"], 100);
    assert_eq!(usage["outputTokens"], 10);
}

#[test]
fn an_acp_agent_reaches_a_closure_through_a_shim_that_never_runs_our_main() {
    let place = Place::new();
    place.write(
        "ws/script.json",
        r#"{"steps": [["call_tool", "shop_stock"]]}"#,
    );
    let agent = acp(&place, stand_in("scripted_agent.py"));
    let stock = Tool::new("shop", "stock", |_: Value, _: &Call| Ok("3 apples"));
    let host = builder(&place, sandbox(&place).agent(&agent)).tool(stock);

    let report = host.build().unwrap().run(agent).unwrap();

    assert_eq!(report.answer(), "3 apples", "{report:?}");
}

#[test]
fn an_interrupt_or_an_abort_ends_the_turn_with_the_answer_so_far() {
    let place = Place::new();
    let agent = acp(&place, stand_in("counting_agent.py")).prompt("wait");
    let host = host_for(&place, &agent);
    let stopped_by = |stop: fn(&Host)| {
        thread::scope(|scope| {
            let running = scope.spawn(|| host.run(agent.clone()).unwrap());
            let waiting = place.path("ws/waiting");
            until("the agent waits", || std::fs::remove_file(&waiting).is_ok());
            stop(&host);
            running.join().unwrap()
        })
    };

    let interrupted = stopped_by(|host| host.interrupt(2));
    assert_eq!(interrupted.outcome(), Outcome::Interrupted);
    assert_eq!(interrupted.answer(), "-");

    let aborted = stopped_by(|host| host.abort("enough"));
    assert_eq!(aborted.outcome(), Outcome::Cancelled);
    assert_eq!(aborted.cause(), Some("enough"));
    assert_eq!(aborted.usage().output_tokens(), Some(3));
}

#[test]
fn a_failed_turn_is_a_report_with_its_kind_and_the_trace_has_its_lines() {
    let place = Place::new();
    let agent = acp(&place, stand_in("bad_agent.py")).trace(place.path("trace"));

    let report = host_for(&place, &agent).run(agent.prompt("die")).unwrap();

    assert_eq!(report.outcome(), Outcome::Failed);
    assert_eq!(report.kind(), Some("transport"));
    assert_has(report.cause().unwrap(), "out of cheese");
    assert_has(place.read("trace"), "session/prompt");
}

#[test]
fn an_agent_is_refused_a_sandbox_that_was_not_built_for_it() {
    let place = Place::new();
    let program = stand_in("counting_agent.py");
    let acp = acp(&place, program.clone());
    let host = host_for(&place, &acp);

    let elsewhere = acp.clone().state(place.path("other"));
    for other in [codex(&place, program), elsewhere] {
        assert_invalid(host.run(other).unwrap_err(), "not built for this agent");
    }
    let vibe = Agent::vibe(Program::new("true"));
    assert_invalid(host.run(vibe.clone()).unwrap_err(), "another kind of agent");

    assert_eq!(host.run(acp.clone()).unwrap().outcome(), Outcome::Completed);
    drop(host);
    let for_both = sandbox(&place).python(python()).agent(&acp).agent(&vibe);
    let host = builder(&place, for_both).build().unwrap();
    assert_eq!(host.run(vibe).unwrap().outcome(), Outcome::Completed);
}

#[test]
fn a_setting_that_the_agent_cannot_follow_is_refused() {
    let place = Place::new();
    let program = stand_in("counting_agent.py");
    let agent = acp(&place, program.clone());
    let host = host_for(&place, &agent);

    let cases = [
        (agent.clone().model("small"), "`model` cannot be used"),
        (agent.clone().inherit_stdio(true), "`inherit_stdio` cannot"),
        (agent.stall(Duration::ZERO), "above zero"),
        (
            Agent::acp(program).state(place.path("state")),
            "needs a prompt",
        ),
        (Agent::codex(Program::new("/missing")), "install Codex"),
    ];
    for (agent, cause) in cases {
        assert_invalid(host.run(agent).unwrap_err(), cause);
    }
    assert_eq!(place.column("result", "kind"), ["setup"; 5]);
}

#[test]
fn codexs_credentials_are_hidden_only_where_the_sandbox_was_built_for_it() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    place.write("ws/codex/auth.json", "the key");
    let agent = codex(&place, stand_in("counting_agent.py"));
    let read_in = |sandbox| {
        let host = builder(&place, sandbox).build().unwrap();
        host.execute("cat codex/auth.json 2>&1", LONG).unwrap()
    };

    assert_has(
        read_in(sandbox(&place).agent(&agent)).stdout(),
        "cat: codex/auth.json: ",
    );
    assert_eq!(read_in(sandbox(&place)).stdout(), "the key");
}

#[test]
fn what_a_sandbox_cannot_provide_stops_its_start() {
    let place = Place::new();
    let agent = acp(&place, stand_in("counting_agent.py"));
    let with_agent = sandbox(&place).agent(&agent);
    let bridge = |sandbox: LocalSandboxBuilder, port, variable| {
        sandbox.model_bridge(port, "http://127.0.0.1:1", variable)
    };

    let second = agent.clone().state(place.path("other"));
    let cases = [
        (with_agent.clone().agent(&second), "each need a home"),
        (bridge(sandbox(&place), 8400, "PATH"), "only an ACP agent"),
        (bridge(with_agent.clone(), 0, "PATH"), "must not be 0"),
        (bridge(with_agent, 8400, "NOT_SET"), "does not hold a key"),
    ];
    for (sandbox, cause) in cases {
        assert_invalid(sandbox.start().unwrap_err(), cause);
    }

    let remote = Config::load(place.config(json!({"via": ["sh"]}))).unwrap();
    let refusal = remote.builder(|sandbox| sandbox.agent(&agent)).unwrap_err();
    assert_invalid(refusal, "needs a local sandbox");
}

/// Answers two requests on loopback, and returns their heads.
fn serve_as_upstream(listener: TcpListener) -> String {
    let mut heads = String::new();
    for stream in listener.incoming().take(2) {
        let mut stream = stream.unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        heads.extend(lines.take_while(|line| !line.is_empty()));
        let reply = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
        stream.write_all(reply).unwrap();
    }
    heads
}

#[test]
fn the_model_bridge_adds_the_key_in_each_run_and_is_closed_between_them() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    const VARIABLE: &str = "MODEL_KEY";
    let key = "sk-of-this-test";
    let mut place = Place::new();
    place.env = vec![(VARIABLE, key.into())];
    if is_run_in_a_copy(&place) {
        return;
    }

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let upstream = thread::spawn(|| serve_as_upstream(listener));

    let script = json!({"steps": [["ask_bridge", {"port": 8400, "withKey": false}]]});
    place.write("ws/script.json", script.to_string());
    let agent = acp(&place, stand_in("scripted_agent.py"));
    let sandbox = sandbox(&place).model_bridge(8400, address, VARIABLE);
    let host = builder(&place, sandbox.agent(&agent)).build().unwrap();

    for _ in 0..2 {
        assert_eq!(host.run(agent.clone()).unwrap().answer(), "200");
    }
    let heads = upstream.join().unwrap();
    assert_eq!(
        heads.matches(&format!("Bearer {key}")).count(),
        2,
        "{heads}"
    );

    let connect = "import socket; socket.create_connection(('127.0.0.1', 8400))";
    let line = format!("echo ${VARIABLE}; {} -c \"{connect}\"", python());
    let between = host.execute(&line, LONG).unwrap();
    assert_ne!(between.stdout().trim(), key);
    assert_has(between.stderr(), "Connection refused");

    host.note(key).unwrap();
    assert_eq!(place.column("note", "text"), ["[secret]"]);
}
