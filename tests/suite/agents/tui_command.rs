//! `codex --tui` and `ctl tui`, with a mock TUI that tidies nothing up.

use super::kept::Kept;
use crate::command::terminal::Terminal;
use crate::common::*;
use serde_json::json;

const MAIN_SCREEN: &str = "\x1b[?1047l";

struct Shown {
    terminal: Terminal,
    place: Place,
    /// That of the daemon which the TUI has started.
    mark: String,
}

fn show(flags: &[&str]) -> Shown {
    let mut place = Place::new();
    let mark = mark();
    place.env = vec![("MARK", mark.clone()), ("TERM", "xterm".into())];

    let line = format!(
        "exec {} {} \"$@\"",
        python(),
        fixture("tui_codex.py").display()
    );
    let codex = place.script("codex", &line);
    let config = place.config(json!({"journal": "journal", "control": "control"}));
    let args = [
        "codex",
        "--tui",
        "--config",
        &config,
        "--codex",
        codex.to_str().unwrap(),
    ];

    let mut terminal = Terminal::open(&place, &[&args, flags].concat());
    terminal.expect("in / with ['--remote', 'unix://");
    until("the daemon runs", || sleeping(&mark) == 1);
    assert!(!terminal.has_its_usual_modes());
    Shown {
        terminal,
        place,
        mark,
    }
}

impl Shown {
    #[track_caller]
    fn ctl(&self, words: &[&str]) -> String {
        stdout_of(
            self.place
                .command(&["ctl", "--control", "../control"])
                .args(words),
        )
    }

    /// Returns what was shown last.
    #[track_caller]
    fn ends_with(&mut self, code: i32) -> String {
        let shown = self.terminal.expect_exit(code);
        assert_eq!(sleeping(&self.mark), 0);
        shown
    }
}

#[test]
fn quitting_closes_even_under_a_lease_and_no_live_line_is_printed() {
    let mut shown = show(&[]);
    shown.ctl(&["prompt", "hello", "--wait"]);
    shown.ctl(&["lease", "--seconds", "600"]);
    shown.terminal.press("0");

    let last = shown.ends_with(0);
    assert_has(&last, "conversation: t");
    assert_has(&last, "journal head: ");
    assert!(
        !last.contains("turn 1") && !last.contains(MAIN_SCREEN),
        "{last:?}"
    );
    assert_eq!(shown.place.column("close", "by"), ["tui"]);
}

#[test]
fn with_keep_quitting_only_detaches() {
    let mut shown = show(&["--keep"]);
    shown.terminal.press("0");
    until("the terminal is back", || {
        shown.terminal.has_its_usual_modes()
    });

    assert_has(shown.ctl(&["prompt", "hello", "--wait"]), "the answer");
    shown.ctl(&["close"]);
    shown.ends_with(0);
}

#[test]
fn any_other_end_restores_the_terminal_and_leaves_no_process() {
    type End = fn(&mut Shown);
    let ends: [(End, i32, &str); 5] = [
        (|shown| shown.terminal.press("7"), 2, "with the status 7"),
        (|shown| kill(shown.terminal.pid, "TERM"), 3, "interrupted"),
        (|shown| kill(shown.terminal.pid, "USR1"), 3, "interrupted"),
        (
            |shown| drop(shown.ctl(&["abort", "enough"])),
            4,
            "aborted: enough",
        ),
        (|shown| drop(shown.ctl(&["close"])), 0, "conversation: t"),
    ];

    for (end, code, last_words) in ends {
        let mut shown = show(&[]);
        end(&mut shown);
        let last = shown.ends_with(code);
        assert_has(last.split_once(MAIN_SCREEN).unwrap().1, last_words);
    }
}

#[test]
fn a_hang_up_or_a_killed_host_leaves_no_process() {
    let mut shown = show(&[]);
    shown.terminal.hang_up();
    shown.terminal.expect("[exit 3]");
    assert_eq!(sleeping(&shown.mark), 0);

    let shown = show(&[]);
    kill(shown.terminal.pid, "KILL");
    until("the daemon is gone", || sleeping(&shown.mark) == 0);
}

#[test]
fn both_need_a_terminal() {
    let kept = Kept::codex("tui_codex.py");
    for refused in [kept.try_ctl(&["tui"]), kept.place.run(&["codex", "--tui"])] {
        assert_has(stderr(&refused), "needs a terminal");
        assert_eq!(refused.status.code(), Some(1));
    }
    assert_has(kept.ctl(&["tui", "--json"]), "--remote");
}

#[test]
fn verbose_is_refused_since_there_are_no_live_lines() {
    let place = Place::new();
    let open_with = |flag| Terminal::open(&place, &["codex", "--tui", flag, "--config", "no"]);

    assert_has(
        open_with("--verbose").expect_exit(1),
        "--tui excludes --verbose, because the TUI leaves no room for live lines",
    );
    // The control gets as far as the config.
    assert_has(
        open_with("--quiet").expect_exit(1),
        "cannot read the config",
    );
}
