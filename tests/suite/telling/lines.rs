//! The opening line and the summary.

use super::support::*;
use crate::command::terminal::Terminal;
use crate::common::*;
use crate::runs::support::{acp, succeeded};
use serde_json::json;

/// Runs the line that a summary suggests, as a shell would.
#[track_caller]
fn paste_next(place: &Place, said: &str) -> String {
    let next = said.lines().find_map(|line| line.strip_prefix("next: "));
    place.outside(next.expect(said))
}

#[test]
fn the_opening_says_what_is_writable_and_how_far_the_network_goes() {
    if !has_full_isolation() {
        return;
    }
    let place = Place::new();
    place.outside("mkdir ~/shop ~/a ~/b");

    for (flags, expected) in [
        ("", "writes ~/shop; network off (--allow opens it)"),
        (
            "--read-only --ask-network",
            "only reads ~/shop; network only if you approve",
        ),
        (
            "--read-only --write ~/a --allow 127.0.0.1:9",
            "reads ~/shop, writes ~/a; network to 127.0.0.1:9",
        ),
        (
            "--write ~/a --write ~/b",
            "writes ~/shop, ~/a and 1 more; network off",
        ),
        ("--read ~/shop", "only reads ~/shop; network off"),
        ("--read-only --write ~/shop", "writes ~/shop; network off"),
        ("--stage fix", "writes ~/shop (new stage fix); network off"),
        (
            "--stage fix",
            "writes ~/shop (resumed stage fix); network off",
        ),
        (
            "--isolation none",
            "writes anywhere (isolation none); network open",
        ),
    ] {
        let mut flags: Vec<_> = flags.split_whitespace().collect();
        flags.extend(["--run-id", "job"]);
        let said = stderr(&run(&place, json!({"workspace": "~/shop"}), &flags, &[]));
        assert_has(said, &format!("run job: {expected}"));
    }
}

#[test]
fn the_opening_names_a_worktrees_git_folder_if_it_is_writable() {
    if !has_full_isolation() {
        return;
    }
    let place = Place::new();
    place.outside(
        "git init -q ~/shop; cd ~/shop
         git -c user.name=a -c user.email=a@b commit -q --allow-empty -m first
         git worktree add -q ../fix",
    );
    let said = |flags| stderr(&run(&place, json!({"workspace": "~/fix"}), flags, &[]));

    assert_has(said(&[]), "writes ~/fix and ~/shop/.git;");
    assert_has(said(&["--read-only"]), "only reads ~/fix;");
    assert_has(said(&["--stage", "s"]), "writes ~/fix (new stage s);");
}

#[test]
fn the_summary_names_denials_and_hosts_and_its_advice_works() {
    if !has_full_isolation() {
        return;
    }
    let place = Place::new();
    let (_server, address, connect) = server_to_ask_for(&place);
    let config = json!({"rules": no_pushes(), "network": {"allow": ["127.0.0.1:9"]}});
    let commands = ["push it", &connect, &connect];

    let said = stderr(&run(
        &place,
        config.clone(),
        &["--run-id", "my $job"],
        &commands,
    ));
    let summary = format!(
        "run my $job completed: 3 calls, 1 denied\n  \
         denied   shell push it (Only I push.)\n  \
         refused  {address}; to allow it: --allow {address}\n\
         next: {BIN} log --run 'my $job'\n"
    );
    assert!(said.ends_with(&summary), "{said}");
    assert_has(paste_next(&place, &said), "push it");

    let allowed = run(&place, config, &["--allow", &address], &commands);
    assert_has(stdout(&allowed), "200 Connection established");
    assert!(!stderr(&allowed).contains("refused"));
}

#[test]
fn the_summary_is_short_narrow_and_inert_whatever_was_denied() {
    let place = Place::new();
    let long = format!("push \x1b[2J {}", "語".repeat(2000));
    let said = stderr(&run(
        &place,
        json!({"rules": no_pushes()}),
        &[],
        &[&*long; 6],
    ));

    let (_, summary) = said.split_once("completed: 6 calls, 6 denied\n").unwrap();
    let rows: Vec<_> = summary.lines().collect();
    let [denials @ .., more, _next] = &rows[..] else {
        panic!("{summary}");
    };
    assert_eq!((denials.len(), *more), (3, "  denied   3 more"));

    for row in denials {
        assert_has(row, r"push \u{1b}[2J 語");
        assert!(row.ends_with("… (Only I push.)"), "{row}");
        assert!(row.chars().count() + row.matches('語').count() <= 80);
    }
}

#[test]
fn only_a_command_that_works_is_suggested() {
    let place = Place::new();
    let unkept = json!({"keepRuns": 0});

    let said = stderr(&run(&place, unkept.clone(), &[], &["true"]));
    assert!(said.ends_with(" completed: 1 call\n"), "{said}");

    let said = stderr(&run(
        &place,
        unkept,
        &["--journal", "../it's"],
        &["echo hi"],
    ));
    assert_has(paste_next(&place, &said), "echo hi");
    assert!(said.lines().last().unwrap().starts_with("journal head: "));
}

#[test]
fn a_stage_is_counted_once_and_its_changes_come_next() {
    if !has_full_isolation() {
        return;
    }
    let place = Place::new();

    let said = stderr(&run(&place, json!({}), &["--stage", "fix"], &["touch new"]));
    assert_has(&said, "\nstage fix: 1 changed\n");
    assert_eq!(said.matches("stage changes").count(), 1);
    assert!(!said.contains("is new;"));
    assert_has(paste_next(&place, &said), "A new");
}

#[test]
fn quiet_leaves_only_the_conversation_and_exec_says_nothing() {
    let place = Place::new();
    let said = |flags: &[&str]| stderr(&succeeded(acp(&place, json!({}), flags).output().unwrap()));

    assert_has(
        said(&["-p", "go"]),
        " completed: 0 calls\nconversation: first\nnext: ",
    );
    assert_eq!(said(&["-p", "go", "--quiet"]), "conversation: first\n");
    assert_eq!(stderr(&run(&place, json!({}), &["--quiet"], &["true"])), "");

    let config = place.config(json!({}));
    assert_eq!(
        stderr(&place.run(&["exec", "--config", &config, "--", "true"])),
        ""
    );
}

#[test]
fn serve_opens_and_closes_too() {
    let place = Place::new();
    let config = place.config(json!({}));
    let mut server = place.serve_with(&["--config", &config, "--run-id", "job"], "socket");
    server.sh("true");
    server.stop();

    let said = place.read("stderr");
    assert!(said.starts_with("run job: writes "), "{said}");
    assert!(said.ends_with("run job stopped: 1 call\n"), "{said}");
}

#[test]
fn on_a_terminal_the_opening_and_doctor_keep_to_its_width() {
    if !has_full_isolation() {
        return;
    }
    let mut place = Place::new();
    place.wrapper = Some(r#"stty cols 80 rows 24; exec "$@""#.into());
    let config = place.config(json!({}));

    let mut terminal = Terminal::open(
        &place,
        &[
            "run",
            "--config",
            &config,
            "--stage",
            "a-long-name",
            "--",
            "true",
        ],
    );
    terminal.expect("(new stage a-long-name);\r\n  network off");
    terminal.expect_exit(0);

    let shown = Terminal::open(&place, &["doctor", "--config", &config]).expect_exit(0);
    for row in shown.lines().filter(|row| row.trim().contains(' ')) {
        assert!(row.trim_end().chars().count() <= 80, "{row}");
    }
    assert_has(shown, &format!("\n{}", " ".repeat(16)));
}

#[test]
fn a_long_reason_gets_a_row_of_its_own() {
    let config = json!({"rules": [{"on": "shell", "then": "ask"}]});
    let said = stderr(&run(&Place::new(), config, &[], &["git push"]));

    let reason = "(it needs the owner's approval, and nobody can be asked)";
    assert_has(
        said,
        &format!("  denied   shell git push\n           {reason}\n"),
    );
}
