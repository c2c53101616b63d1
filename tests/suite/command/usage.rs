//! Help, and what a mistake on the command line is answered with.

use crate::common::{Place, assert_has, stderr, stdout};

const SUBCOMMANDS: [&str; 14] = [
    "run",
    "serve",
    "exec",
    "shell",
    "call",
    "doctor",
    "ctl",
    "log",
    "stage",
    "codex",
    "acp",
    "init",
    "ps",
    "completions",
];

/// `line` is split at spaces.
#[track_caller]
fn assert_mistake(line: &str, hint: &str) {
    let args: Vec<&str> = line.split_whitespace().collect();
    let output = Place::new().run(&args);

    assert_has(stderr(&output), hint);
    assert_eq!(output.status.code(), Some(1));
}

#[track_caller]
fn assert_accepted(line: &str) {
    let args: Vec<&str> = line.split_whitespace().collect();
    let output = Place::new().run(&args);

    assert!(output.status.success(), "{}", stderr(&output));
}

#[test]
fn every_subcommand_is_listed_and_has_help() {
    let place = Place::new();
    let overview = stdout(&place.run(&["--help"]));

    for name in SUBCOMMANDS {
        assert_has(&overview, &format!("  {name} "));

        let help = stdout(&place.run(&[name, "--help"]));
        assert_has(help, &format!("Usage: agent-socket {name}"));
    }
}

#[test]
fn the_version_is_the_crates() {
    let output = Place::new().run(&["--version"]);

    assert_has(stdout(&output), env!("CARGO_PKG_VERSION"));
}

#[test]
fn a_misspelt_word_gets_the_nearest_one() {
    assert_mistake("srve", "did you mean serve?");
    assert_mistake("serve --sokcet x", "did you mean --socket?");
}

#[test]
fn a_missing_or_spare_word_is_named() {
    assert_mistake("", "a subcommand is needed");
    assert_mistake("serve --socket", "--socket needs a value");
    assert_mistake("serve folder", "does not take the argument");
}

#[test]
fn a_value_that_cannot_be_used_gets_its_cause() {
    assert_accepted("exec --isolation none --workspace . -- true");

    assert_mistake(
        "exec --isolation some -- true",
        "auto, full, landlock or none",
    );
    assert_mistake(
        "exec --workspace absent -- true",
        "workspace absent: No such file",
    );
    assert_mistake(
        "exec --isolation none --python /absent -- true",
        "/absent: there is no such file",
    );
    assert_mistake("call --socket x method {", "not JSON");
}

#[test]
fn a_missing_vibe_gets_the_way_to_install_it() {
    assert_mistake("run -- vibe -p hi", "install mistral-vibe");
}

#[test]
fn an_option_that_would_do_nothing_is_refused_and_not_listed() {
    let help = |name| stdout(&Place::new().run(&[name, "--help"]));
    assert_has(help("run"), "--verbose");

    for name in ["exec", "shell", "doctor"] {
        let cause = format!("--verbose has no effect on {name}");
        assert_mistake(&format!("{name} --verbose"), &cause);
        assert!(!help(name).contains("--verbose"));
    }
    assert_mistake("doctor --run-id a", "--run-id has no effect on doctor");
    assert_mistake("ctl drain --as me", "--as is only for approve, deny, note");
}

#[test]
fn an_idle_option_that_was_released_is_accepted_and_not_listed() {
    let place = Place::new();
    assert!(!stdout(&place.run(&["doctor", "--help"])).contains("--quiet"));

    let output = place.run(&["doctor", "--quiet", "--isolation", "none"]);
    assert_has(stdout(&output), "workspace");
}

#[test]
fn a_wrong_action_gets_the_right_ones() {
    assert_mistake("ctl", "ctl needs an action: status, pending");
    assert_mistake("ctl aprove 1", "did you mean approve?");
    assert_mistake("ctl --control x approve", "approve takes ID");
    assert_mistake("ctl --control x status now", "status takes no argument");
    assert_mistake("completions", "completions needs a shell: bash");
    assert_mistake("completions powershell", "the shells are bash, zsh, fish");
    assert_mistake("completions bash zsh", "takes one shell");
}

#[test]
fn a_word_in_the_wrong_place_is_shown_its_own() {
    assert_mistake("apply fix", "did you mean `agent-socket stage apply`?");
    assert_mistake("approve 1", "did you mean `agent-socket ctl approve`?");
    assert_mistake("log 1", "--call 1");
}

#[test]
fn a_restriction_after_the_program_gets_a_warning_unless_two_dashes_come_first() {
    let run = |words: &str| {
        let line = format!("exec --isolation none {words}");
        let output = Place::new().run(&Vec::from_iter(line.split(' ')));
        assert!(output.status.success(), "{}", stderr(&output));
        output
    };

    for (words, name) in [
        ("-p x --stage fix", "--stage"),
        ("--read-only", "--read-only"),
        ("--hide=.env", "--hide"),
    ] {
        let output = run(&format!("echo {words}"));
        assert_eq!(stdout(&output).trim_end(), words);
        assert_has(stderr(&output), &format!("{name} goes to \"echo\""));
    }

    for words in ["-- echo --hide", "echo -- --hide", "echo --quiet"] {
        assert!(!stderr(&run(words)).contains("goes to"), "{words}");
    }
}
