//! An agent runs only if its files are those of its pin, and commands cannot change them.

use crate::common::{Place, assert_has, best_tier, fixture, machine_has, python, stderr};
use agent_socket::Isolation;
use serde_json::{Value, json};
use std::os::unix::fs::symlink;
use std::process::Output;

/// The program `codex` is a link to `real`, which leaves the file `ran`. `pin` lists `real` and `part`.
fn installed() -> Option<Place> {
    if !machine_has("isolation", best_tier() != Isolation::None) {
        return None;
    }
    let place = Place::new();
    let ran = place.path("ran");
    let mock = fixture("bad_agent.py");

    let real = place.script(
        "real",
        &format!("touch {ran:?}; exec {} {mock:?}", python()),
    );
    symlink(real, place.path("codex")).unwrap();
    place.write("part", "x".repeat(200_000));
    list(&place, "pin", &["real", "part"]);
    Some(place)
}

fn list(place: &Place, listing: &str, files: &[&str]) {
    let lines = files
        .iter()
        .map(|file| place.outside(&format!("sha256sum {:?}", place.path(file))));
    place.write(listing, lines.collect::<Vec<_>>().join("\n"));
}

fn run(place: &Place, config: Value, program: &str, listing: &str) -> Output {
    let config = place.config(config);
    let mut command = place.command(&["codex", "--config", &config, "-p", "go"]);
    command.arg("--codex").arg(place.path(program));
    command.arg("--pin").arg(place.path(listing));
    command.output().unwrap()
}

#[track_caller]
fn assert_refused(place: &Place, output: &Output, reason: &str) {
    assert_has(stderr(output), reason);
    assert_eq!(output.status.code(), Some(1));
    assert!(!place.path("ran").exists());
}

#[track_caller]
fn assert_runs(place: &Place) {
    let output = run(place, json!({"journal": "journal"}), "codex", "pin");
    assert!(output.status.success(), "{}", stderr(&output));
    assert!(place.path("ran").exists());

    let digest = place.outside(&format!("sha256sum {:?}", place.path("pin")));
    assert_eq!(place.column("conversation", "pin"), [&digest[..64]]);
}

#[test]
fn an_agent_that_differs_from_its_pin_never_runs() {
    let Some(place) = installed() else { return };
    let refuses =
        |listing, reason| assert_refused(&place, &run(&place, json!({}), "codex", listing), reason);

    place.write("extra", "before");
    list(&place, "more", &["real", "extra"]);
    place.write("extra", "after");
    refuses("more", "extra: its SHA-256 is not the listed one");

    std::fs::remove_file(place.path("extra")).unwrap();
    refuses("more", "extra: it cannot be read");
    place.outside(&format!("mkfifo {:?}", place.path("extra")));
    refuses("more", "extra: it is not a regular file");

    list(&place, "less", &["part"]);
    refuses("less", "does not list the agent's program");
    refuses("part", "line 1 is not a SHA-256");
    refuses("missing", "missing: it cannot be read");

    assert_runs(&place);
}

#[test]
fn what_commands_could_change_is_no_pin() {
    let Some(place) = installed() else { return };
    let refuses = |config, program, listing, file: &str| {
        let reason = format!("{file}: commands could change it");
        assert_refused(&place, &run(&place, config, program, listing), &reason);
    };

    list(&place, "ws/pin", &["real"]);
    refuses(json!({}), "codex", "ws/pin", "ws/pin");

    list(&place, "inside", &["real", "ws/pin"]);
    refuses(json!({}), "codex", "inside", "ws/pin");

    symlink(place.path("real"), place.path("ws/link")).unwrap();
    refuses(json!({}), "ws/link", "pin", "ws/link");
    refuses(json!({"isolation": "none"}), "codex", "pin", "pin");

    assert_runs(&place);
}
