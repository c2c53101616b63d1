//! Mistakes that would pass in silence, or be hard to trace.

use crate::common::*;
use crate::runs::support::{Live, refused, succeeded};
use serde_json::json;
use std::fs::{self, File};
use std::process::{Command, Output};

fn with_stdin(place: &Place, mut command: Command, bytes: &[u8]) -> Output {
    let file = File::open(place.write("stdin", bytes)).unwrap();
    command.stdin(file).output().unwrap()
}

#[test]
fn vibe_without_auto_approve_gets_a_warning_and_another_program_does_not() {
    let place = Place::new();
    let config = place.config(json!({}));
    let warns = |name: &str, flags: &[&str]| {
        let program = place.script(&format!("bin/{name}"), "true");
        let mut run = place.command(&["run", "--config", &config, "--"]);
        let output = run.arg(program).args(["-p", "go"]).args(flags).output();
        stderr(&succeeded(output.unwrap())).contains("warning: without --auto-approve")
    };

    assert!(warns("vibe", &[]));
    assert!(!warns("vibe", &["--auto-approve"]));
    assert!(!warns("other", &[]));

    place.write("home/.vibe/config.toml", "bypass_tool_permissions = true");
    assert!(!warns("vibe", &[]));
}

#[test]
fn a_prompt_of_a_dash_is_read_from_stdin() {
    let place = Place::new();
    let config = place.config(json!({"describeSandbox": false}));
    let mock = place.write(
        "ws/agent.py",
        fs::read(fixture("talking_agent.py")).unwrap(),
    );
    let acp = |flags: &[&str]| {
        let mut command = place.command(&["acp", "--config", &config]);
        command.args(flags).args(["--", python()]).arg(&mock);
        command
    };

    let output = with_stdin(&place, acp(&["-p", "-"]), "two\nlinés".as_bytes());
    assert_eq!(stdout(&succeeded(output)), "two\nlinés 1\n");

    let too_long = vec![b'x'; (1 << 20) + 1];
    for (bytes, reason) in [
        (&b" \n"[..], "it is empty"),
        (b"\xff", "it is not UTF-8"),
        (&too_long, "it has more than 1 MiB"),
    ] {
        let said = refused(with_stdin(&place, acp(&["-p", "-"]), bytes), 1);
        assert_has(
            said,
            &format!("cannot read the prompt from stdin: {reason}"),
        );
    }

    let is_idle = || stdout(&place.run(&["ctl", "status"])).contains("agent    idle");
    let _kept = Live::once(&place, acp(&["--keep"]), is_idle);
    let ctl = place.command(&["ctl", "prompt", "--wait", "-"]);
    assert_eq!(
        stdout(&succeeded(with_stdin(&place, ctl, b"piped"))),
        "piped 1\n"
    );
}

#[test]
fn a_refusal_that_the_default_config_causes_names_it() {
    let place = Place::new();
    let file = place.write(
        "home/.config/agent-socket/config.json",
        r#"{"hide": [".env"]}"#,
    );
    let said = |words: &[&str]| refused(place.run(words), 1);

    for words in [
        &["exec", "--isolation", "none", "true"][..],
        &["doctor", "--isolation", "none"],
    ] {
        assert_has(said(words), &format!("help: {} sets it", file.display()));
        assert_has(said(words), "--no-config");
    }

    let own_doing = said(&["exec", "--isolation", "none", "--read-only", "true"]);
    assert!(!own_doing.contains("--no-config"), "{own_doing}");
    succeeded(place.run(&["exec", "--isolation", "none", "--no-config", "true"]));
}
