//! The options that repeat, and add to the config's lists.

use crate::common::{Place, assert_has, machine_has, stderr, stdout, works};
use agent_socket::Isolation;
use serde_json::json;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

#[test]
fn options_add_to_the_configs_lists() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    for name in ["a", "b", "home/c", "out/d", "ws/e", "ws/f", "ws/g"] {
        place.write(name, &name[name.len() - 1..]);
    }
    let config = place.config(json!({"read": ["a"], "hide": ["e"]}));
    let run = |options: &[&str]| {
        let line = "cat ../a ../b ../home/c ../out/d e f g; echo new >../out/d";
        let mut exec = place.command(&["exec", "--config", &config]);
        exec.current_dir(place.path("out")).args(options);
        stdout(&exec.args(["sh", "-c", line]).output().unwrap())
    };
    assert_eq!(run(&[]), "afg");
    assert_eq!(place.read("out/d"), "d");

    let options = "--read ../b --read=~/c --write . --hide f";
    assert_eq!(run(&options.split(' ').collect::<Vec<_>>()), "abcdg");
    assert_eq!(place.read("out/d"), "new\n");
}

#[test]
fn a_path_in_an_option_need_not_be_utf8() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    let shown = OsStr::from_bytes(b"../shown\xff");
    let hidden = OsStr::from_bytes(b"hidden\xff");
    fs::write(place.workspace().join(shown), "shown").unwrap();
    fs::write(place.workspace().join(hidden), "hidden").unwrap();

    let mut exec = place.command(&["exec", "--read"]);
    exec.arg(shown).arg("--hide").arg(hidden);
    let output = exec.args(["sh", "-c", "cat ../shown* *"]).output().unwrap();

    assert_eq!(stdout(&output), "shown");
    assert_has(stderr(&output), "Permission denied");
}

#[test]
fn an_option_that_nothing_would_enforce_is_refused() {
    let place = Place::new();
    let config = place.config(json!({"via": ["env"]}));

    let output = place.run(&["exec", "--config", &config, "--hide", ".env", "true"]);

    assert_has(
        stderr(&output),
        r#""hide" cannot be enforced together with"#,
    );
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn a_pattern_that_the_shell_has_expanded_does_not_become_the_command() {
    let place = Place::new();
    place.script("ws/b/.env", "touch ran");
    let run = |line: &str| place.run(&line.split(' ').collect::<Vec<_>>());

    for flag in ["--hide", "--read", "--write", "--mcp-config"] {
        let output = run(&format!("exec {flag} . b/.env --read-only -- true"));
        let cause = format!(r#"{flag} takes one value, but "b/.env" follows it"#);
        assert_has(stderr(&output), &cause);
        assert_eq!(output.status.code(), Some(1));
        assert_eq!(place.read_if_present("ws/ran"), None);
    }

    for options in [
        "--workspace .",
        "--write . --",
        "--write=.",
        "--write . --quiet",
    ] {
        let output = run(&format!("exec {options} echo log -- path"));
        assert_eq!(stdout(&output), "log -- path\n", "{}", stderr(&output));
    }
}
