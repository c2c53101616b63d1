//! The program that becomes the warden: `set_helper` and `AGENT_SOCKET_HELPER`.

use crate::common::{
    BIN, LONG, Place, assert_has, best_tier, fixture, machine_has, mark, python, sleeping, stderr,
    stdout, works,
};
use agent_socket::{Error, ErrorKind, Host, Isolation, LocalSandbox, set_helper};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::{env, fs};

const VARIABLE: &str = "AGENT_SOCKET_HELPER";
const OUR_VERSION: &str = concat!("agent-socket ", env!("CARGO_PKG_VERSION"));

/// Files that are no helper, each with what its refusal must say.
fn wrong_helpers(place: &Place) -> Vec<(PathBuf, &'static str)> {
    let saying = |name, answer| place.script(name, &format!("echo {answer}"));
    vec![
        (place.path("missing"), "No such file"),
        (place.write("text", "words"), "Permission denied"),
        (place.path("home"), "Permission denied"),
        (place.script("silent", "exit 1"), "it is not agent-socket"),
        (place.script("flood", "yes"), "it is not agent-socket"),
        (saying("other", "editor 3.1"), "\"editor 3.1\""),
        (
            saying("newer", "agent-socket 99.0.0"),
            "99.0.0, and this is",
        ),
        // The first release answers so, and has another protocol.
        (saying("earlier", OUR_VERSION), "an earlier build"),
    ]
}

/// A helper that notes each of its starts as a warden in the file `NAME.starts`.
fn telling_helper(place: &Place, name: &str) -> PathBuf {
    let body = format!("[ $# = 0 ] && echo started >>\"$0.starts\"\nexec {BIN} \"$@\"");
    place.script(name, &body)
}

fn run_a_command(place: &Place) -> Result<(), Error> {
    let sandbox = LocalSandbox::builder(place.workspace()).isolation(best_tier());
    let host = Host::builder().sandbox(sandbox.start()?).build()?;
    assert_eq!(host.execute("echo hi", LONG)?.stdout(), "hi\n");
    Ok(())
}

#[test]
fn a_variable_that_names_the_wrong_program_is_refused_with_the_path_and_the_versions() {
    let mut place = Place::new();
    let config = place.config(json!({}));

    for (path, cause) in wrong_helpers(&place) {
        place.env = vec![(VARIABLE, path.display().to_string())];
        let output = place.run(&["exec", "--config", &config, "--", "true"]);

        let error = stderr(&output);
        assert_eq!(output.status.code(), Some(1), "{error}");
        assert_has(&error, &format!("{VARIABLE} names {}: ", path.display()));
        assert_has(&error, cause);
        assert_eq!(error.contains(OUR_VERSION), !error.contains("os error"));
    }

    telling_helper(&place, "right");
    place.env = vec![(VARIABLE, "../right".into())];
    let output = place.run(&["exec", "--config", &config, "--", "echo", "hi"]);
    assert_eq!(stdout(&output), "hi\n", "{}", stderr(&output));
    assert_eq!(place.read("right.starts"), "started\n");
}

// A refusal changes nothing, so this may share its process with the other tests.
#[test]
fn set_helper_refuses_the_wrong_program_at_once_and_ends_one_that_hangs() {
    let place = Place::new();
    let mark = mark();
    let mut wrong = wrong_helpers(&place);
    let hanging = place.script("hanging", &format!("exec sleep {mark}"));
    wrong.push((hanging, "did not answer --version within 5 s"));

    for (path, cause) in wrong {
        let error = set_helper(&path).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_has(&error, path.to_str().unwrap());
        assert_has(&error, cause);
    }

    assert_eq!(sleeping(&mark), 0);
    run_a_command(&place).unwrap();
}

#[test]
fn set_helper_wins_over_the_variable_and_holds_until_its_file_changes() {
    const MISSING: &str = "/no-such-helper";

    // The setting is the whole process's, so the test goes on in a process of its own.
    let mut place = Place::new();
    if env::var(VARIABLE).as_deref() != Ok(MISSING) {
        place.env = vec![(VARIABLE, MISSING.into())];
        let mut alone = place.bare_command(env::current_exe().unwrap());
        let output = alone.arg("set_helper_wins_over").output().unwrap();
        assert_has(stdout(&output), "ok. 1 passed");
        return;
    }

    let unset = LocalSandbox::builder(place.workspace())
        .start()
        .unwrap_err();
    assert_eq!(unset.kind(), ErrorKind::Invalid);
    assert_has(unset, MISSING);

    let helper = telling_helper(&place, "helper");
    set_helper(&helper).unwrap();
    set_helper("/bin/true").unwrap_err();
    run_a_command(&place).unwrap();
    assert_has(place.read("helper.starts"), "started");

    fs::rename(telling_helper(&place, "new"), &helper).unwrap();
    let changed = run_a_command(&place).unwrap_err();
    assert_eq!(changed.kind(), ErrorKind::Invalid);
    assert_has(changed, "it was replaced");

    set_helper(&helper).unwrap();
    run_a_command(&place).unwrap();
}

#[test]
fn an_acp_agent_gets_the_helper_as_its_shim_and_cannot_read_the_hosts_executable() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let mut place = Place::new();
    place.outside(&format!(
        "mkdir -p ../app/bin && cp {BIN} ../app/bin/helper"
    ));
    place.write(
        "ws/script.json",
        r#"{"steps": [["call_tool", "client_greet"]]}"#,
    );
    place.write(
        "ws/agent.py",
        fs::read(fixture("scripted_agent.py")).unwrap(),
    );
    let config = place.config(json!({"tools": [{"name": "greet", "command": ["echo", "hi"]}]}));

    // The shim is shown as one file, without the installation around it.
    place.outside("mkdir ../app/ssl && echo secret >../app/ssl/key");
    let line = format!(
        "head -qc 4 {BIN} ../app/ssl/key >seen; exec {} agent.py",
        python()
    );

    let seen_by_the_agent = |place: &Place| {
        let output = place.run(&[
            "acp", "--config", &config, "-p", "go", "--", "sh", "-c", &line,
        ]);
        assert_eq!(stdout(&output).trim(), "hi", "{}", stderr(&output));
        place.read("ws/seen")
    };
    assert_eq!(seen_by_the_agent(&place), "\x7fELF");

    place.env = vec![(VARIABLE, place.path("app/bin/helper").display().to_string())];
    assert_eq!(seen_by_the_agent(&place), "");

    // A script would not find its program in the sandbox, so the command is its own shim.
    let script = telling_helper(&place, "script");
    place.env = vec![(VARIABLE, script.display().to_string())];
    assert_eq!(seen_by_the_agent(&place), "\x7fELF");
}

#[test]
fn a_helper_in_the_workspace_is_read_only_or_the_owner_is_warned() {
    let mut place = Place::new();
    let helper = telling_helper(&place, "ws/helper");
    let line = "echo '# planted' >>helper";
    let plant =
        |place: &Place, tier| place.run(&["exec", "--isolation", tier, "--", "sh", "-c", line]);
    let warning = "commands can rewrite the helper";

    if machine_has("full isolation", works(Isolation::Full)) {
        assert!(plant(&place, "full").status.success());

        place.env = vec![(VARIABLE, helper.display().to_string())];
        let refused = stderr(&plant(&place, "full"));
        assert_has(&refused, "Read-only file system");
        assert!(!refused.contains(warning));
    }

    if machine_has("Landlock", works(Isolation::Landlock)) {
        place.env = vec![(VARIABLE, helper.display().to_string())];
        assert_has(stderr(&plant(&place, "landlock")), warning);
    }
}

#[test]
fn arguments_alone_do_not_turn_an_embedders_program_into_the_shim() {
    let place = Place::new();
    let embedder = env::current_exe().unwrap();
    let says = |program: &Path, variables: &[(&str, &str)]| {
        let mut command = place.bare_command(program);
        command.args(["__shim", "no-such-socket"]);
        let output = command.envs(variables.iter().copied()).output().unwrap();
        stdout(&output) + &stderr(&output)
    };

    // Its `main` is the test harness, which takes the arguments for filters.
    assert_has(says(&embedder, &[]), "running 0 tests");

    let as_shim = "cannot connect to no-such-socket";
    assert_has(says(&embedder, &[("AGENT_SOCKET_SHIM", "any")]), as_shim);
    assert_has(says(Path::new(BIN), &[]), as_shim);
}
