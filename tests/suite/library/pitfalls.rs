//! Uses of the API in which an embedder could lose a restriction, or a fact, without noticing.

use crate::common::{
    LONG, Place, assert_has, best_tier, machine_has, python, stderr, until, works,
};
use agent_socket::{
    Action, ActionKind, Call, Decision, Error, ErrorKind, FileContent, Host, Isolation,
    LocalSandbox, Program, Sandbox, Tool, ToolError,
};
use serde_json::{Value, json};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

fn deny_if_it_has(word: &'static str) -> impl Fn(&Action) -> Decision {
    move |action| {
        if action.target().contains(word) {
            return Decision::deny(format!("no {word}"));
        }
        Decision::allow()
    }
}

#[test]
fn two_policies_both_decide_and_the_stricter_holds() {
    let place = Place::new();
    let server = place.embed(|host| {
        host.policy(deny_if_it_has("apples"))
            .policy(deny_if_it_has("pears"))
    });

    assert_has(server.fails("echo apples"), "no apples");
    assert_has(server.fails("echo pears"), "no pears");
    assert_eq!(server.sh("echo plums"), "plums\n");
}

#[test]
fn a_path_rule_covers_a_folder_and_knows_the_home_and_links() {
    let place = Place::new();
    for name in ["vendor/deep/file", "real/file", "vendor.txt"] {
        place.write(&format!("ws/{name}"), "text");
    }
    symlink(place.path("ws/real"), place.path("link")).unwrap();
    let through_link = format!("{}/", place.path("link").display());
    let in_home = std::env::home_dir().unwrap().join("no-such-folder/file");

    let server = place.embed(|mut host| {
        for pattern in ["vendor/", &through_link, "~/no-such-folder/"] {
            host = host.rule(ActionKind::Read, pattern, Decision::deny("No."));
        }
        host
    });

    assert_eq!(server.read(place.path("ws/vendor/deep/file")), None);
    assert_eq!(server.read(place.path("ws/real/file")), None);
    assert_eq!(server.read(in_home), None);
    assert_eq!(server.read(place.path("ws/vendor.txt")).unwrap(), b"text");
    assert_eq!(
        place.column("call", "decision"),
        ["deny", "deny", "deny", "allow"]
    );
}

/// Shuts a host down while this is the closure of its tool `shop.slow`, and is running.
fn shut_down_during(body: impl Fn(&Call) + Send + Sync + 'static) -> Result<(), Error> {
    let (tell, has_begun) = mpsc::channel();
    let slow = Tool::new("shop", "slow", move |(): (), call: &Call| {
        tell.send(()).unwrap();
        body(call);
        Ok(())
    });
    let idle = Tool::new("shop", "idle", |(): (), _: &Call| Ok(()));
    let place = Place::new();
    let server = place.embed_only(Host::builder().tool(idle).tool(slow));

    thread::scope(|scope| {
        scope.spawn(|| server.agent.tool("shop.slow", json!({})).unwrap_err());
        has_begun.recv_timeout(LONG).unwrap();
        server.host.shutdown(Duration::ZERO)
    })
}

#[test]
fn a_shutdown_waits_for_a_closure_and_names_one_that_does_not_end() {
    let (tell, has_ended) = mpsc::channel();
    let tidy_up = move |call: &Call| {
        call.sleep(LONG);
        thread::sleep(Duration::from_millis(200));
        tell.send(()).unwrap();
    };
    shut_down_during(tidy_up).unwrap();
    has_ended.try_recv().unwrap();

    let began = Instant::now();
    let error = shut_down_during(|_| thread::sleep(LONG)).unwrap_err();
    assert!(began.elapsed() >= Duration::from_secs(5));
    assert_has(
        error,
        "still running 5 s after it was cancelled: shop.slow\n",
    );
}

#[test]
fn a_lowered_landlock_abi_is_warned_of_and_one_that_is_no_number_is_refused() {
    if !machine_has("isolation Landlock", works(Isolation::Landlock)) {
        return;
    }
    let mut place = Place::new();
    let config = place.config(json!({"journal": "journal"}));
    let mut exec_with = |abi: &str| {
        place.env = vec![("AGENT_SOCKET_LANDLOCK_ABI", abi.into())];
        let output = place.run(&["exec", "--config", &config, "--", "true"]);
        (output.status.code(), stderr(&output))
    };

    assert_eq!(exec_with("999"), (Some(0), String::new()));

    let (code, warning) = exec_with("1");
    assert_eq!(code, Some(0));
    assert_has(warning, "warning: AGENT_SOCKET_LANDLOCK_ABI lowers");

    let (code, error) = exec_with("one");
    assert_eq!(code, Some(1));
    assert_has(error, "AGENT_SOCKET_LANDLOCK_ABI must be a whole number");
    assert_has(&place.column("start", "warnings")[1], "LANDLOCK_ABI");
}

#[test]
fn an_error_has_what_the_command_had_printed_and_equality_ignores_that() {
    let place = Place::new();
    let server = place.embed(|host| host);
    let run = |line, seconds| {
        let timeout = Duration::from_secs(seconds);
        server.host.execute(line, timeout).unwrap_err()
    };

    let (loud, silent) = thread::scope(|scope| {
        let silent = scope.spawn(|| run("sleep 1000", 3));
        let loud = run("echo out; echo err >&2; sleep 1000", 3);
        (loud, silent.join().unwrap())
    });
    let output = loud.output().unwrap();
    assert_eq!([output.stdout(), output.stderr()], ["out\n", "err\n"]);
    assert_eq!(output.exit_code(), 137);
    assert_eq!(silent.output(), None);
    assert_eq!(loud, silent);

    // More than a pipe holds, so that some of it has been read by the time of the abort.
    let aborted = thread::scope(|scope| {
        let running = scope.spawn(|| run("seq 500000; touch printed; sleep 1000", 1000));
        until("it has printed", || place.path("ws/printed").exists());
        server.host.abort("enough");
        running.join().unwrap()
    });
    assert!(aborted.output().unwrap().stdout().starts_with("1\n2\n"));
    assert_eq!(aborted, Error::new(ErrorKind::Aborted, "enough"));
    assert_ne!(aborted, loud);
}

#[test]
fn a_tool_can_be_called_without_a_host() {
    let call = Call::within(LONG);
    let halve = Tool::new("math", "halve", |number: u32, _: &Call| match number {
        0 => panic!("on purpose"),
        1 => Err(ToolError::new("odd")),
        _ => Ok(number / 2),
    });
    let failure = |input| halve.call(input, &call).unwrap_err();

    assert_eq!(halve.call(json!(8), &call), Ok(json!(4)));
    assert_eq!(failure(json!(1)), ToolError::new("odd"));
    assert_has(failure(json!("eight")), "bad input");
    assert_has(failure(json!(0)), "it panicked: on purpose");

    let command = |name| Tool::command("", "program", Program::new(name));
    let input = json!({"a": 1});
    assert_eq!(command("cat").call(input.clone(), &call), Ok(input));
    let missing = command("no-such-program").call(json!({}), &call);
    assert_has(missing.unwrap_err(), "it is not on PATH");
}

#[test]
fn an_action_can_be_made_to_test_a_policy_with() {
    for (kind, given, target) in [
        (ActionKind::Read, "/w/src/../.env", "/w/.env"),
        (ActionKind::Write, "./src/../../up", "../up"),
        (ActionKind::Shell, "cat a/../b", "cat a/../b"),
    ] {
        let action = Action::new(kind, given);
        assert_eq!((action.kind(), action.target()), (kind, target));
        assert_eq!(action.input(), None);
    }

    let action = Action::new(ActionKind::Tool, "shop.stock").with_input(r#"{"id":7}"#);
    assert_eq!(action.input(), Some(r#"{"id":7}"#));
}

#[test]
fn a_tool_without_input_takes_an_empty_object_and_nothing_more() {
    let ping = Tool::new("net", "ping", |(): (), _: &Call| Ok("pong"));
    let place = Place::new();
    let server = place.embed_only(Host::builder().tool(ping));
    let answer = |input| server.tool("net.ping", input).unwrap();

    assert_has(answer(json!({})), "pong");
    assert_has(answer(Value::Null), "pong");
    assert_has(answer(json!({"a": 1})), "invalid_input");

    let optional = Tool::new("", "optional", |number: Option<u32>, _: &Call| Ok(number));
    let refused = optional.call(json!({}), &Call::within(LONG));
    assert_has(refused.unwrap_err(), "bad input");
}

/// Answers each method in a way of its own, and notes those that have no answer.
struct Telling(Arc<Mutex<Vec<&'static str>>>);

// This compiles only while the crate has no implementation for every `Box<T>`.
impl Sandbox for Box<Telling> {
    fn workspace(&self) -> &Path {
        Path::new("/telling")
    }

    fn python(&self) -> &str {
        "own-python"
    }

    fn execute(
        &self,
        _command: &str,
        _cwd: &Path,
        _call: &Call,
        _stdout: &mut dyn Write,
        _stderr: &mut dyn Write,
    ) -> Result<i32, Error> {
        Ok(42)
    }

    fn read_file(&self, _path: &Path, _max: u64, _call: &Call) -> Result<FileContent, Error> {
        Ok(b"own file".to_vec().into())
    }

    fn abort(&self) {
        self.0.lock().unwrap().push("abort");
    }

    fn close(&self) -> Result<(), Error> {
        self.0.lock().unwrap().push("close");
        Ok(())
    }

    fn describe(&self) -> Value {
        json!("own description")
    }

    fn secrets(&self) -> Vec<String> {
        vec!["own-secret".into()]
    }
}

#[test]
fn a_boxed_sandbox_passes_on_every_method() {
    let place = Place::new();
    let noted = Arc::default();
    let boxed: Box<dyn Sandbox> = Box::new(Box::new(Telling(Arc::clone(&noted))));
    assert_eq!(Sandbox::workspace(&boxed), Path::new("/telling"));
    assert_eq!(Sandbox::python(&boxed), "own-python");
    assert_eq!(Sandbox::describe(&boxed), "own description");
    assert_eq!(Sandbox::secrets(&boxed), ["own-secret"]);

    let server = place.embed_only(Host::builder().sandbox(boxed));
    assert_eq!(server.host.execute("", LONG).unwrap().exit_code(), 42);
    assert_eq!(server.read("/any").unwrap(), b"own file");
    server.host.abort("enough");
    server.host.shutdown(Duration::ZERO).unwrap();
    assert_eq!(*noted.lock().unwrap(), ["abort", "close"]);

    let local = LocalSandbox::builder(place.workspace()).isolation(best_tier());
    let boxed: Box<dyn Sandbox> = Box::new(local.python(python()).start().unwrap());
    assert!(Sandbox::local(&boxed).is_some());
}

#[test]
fn a_cleared_environment_has_only_what_is_set_afterwards() {
    let names_seen_by = |program: Program| {
        let printed = Tool::command("", "env", program).call(json!({}), &Call::within(LONG));
        let printed = printed.unwrap();
        let lines = printed.as_str().unwrap().lines();
        let names = lines.filter_map(|line| Some(line.split_once('=')?.0.to_owned()));
        names.collect::<Vec<_>>()
    };
    let program = Program::new("env").env("BEFORE", "1");

    let inherited = names_seen_by(program.clone());
    assert!(inherited.contains(&"BEFORE".into()) && inherited.contains(&"PATH".into()));

    let cleared = names_seen_by(program.env_clear().env("AFTER", "1"));
    assert_eq!(cleared, ["AFTER", "AGENT_SOCKET_CALLER"]);
}
