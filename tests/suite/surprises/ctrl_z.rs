//! Ctrl-Z, typed at a shell with job control.

use crate::command::terminal::Terminal;
use crate::common::*;
use serde_json::json;

const NOTICE: &str = "Ctrl-Z pauses nothing: the run goes on.";
const PROMPT: &str = "ready> ";
/// It waits for the file `go`. The terminal's echo of it has neither of the words that it prints.
const WORK: &str = "echo be''gun; until [ -e go ]; do sleep 0.05; done; echo fini''shed";

/// An interactive shell, in which `$AS` is the command.
fn owners_shell(place: &mut Place) -> Terminal {
    place.write("ws/work.sh", WORK);
    place.wrapper = Some(format!(r#"AS=$1 PS1='{PROMPT}' exec sh -i"#));

    let mut terminal = Terminal::open(place, &[]);
    terminal.expect(PROMPT);
    terminal
}

#[track_caller]
fn assert_ends_with(terminal: &mut Terminal, code: i32) {
    let shown = terminal.expect(PROMPT);
    assert!(!shown.contains("Stopped"), "{shown}");
    terminal.press("echo code=$?.\r");
    terminal.expect(&format!("code={code}."));
}

#[test]
fn the_work_goes_on_and_a_line_says_so() {
    for line in [
        "$AS exec -- sh work.sh",
        "$AS run -- ../vibe",
        // The key stops `cat`.
        "$AS exec -- sh work.sh 2>&1 | cat",
    ] {
        let mut place = Place::new();
        place.script("vibe", WORK);
        let mut terminal = owners_shell(&mut place);
        terminal.press(&format!("{line}\r"));
        terminal.expect("begun");

        for _ in 0..2 {
            terminal.press("\x1a");
            terminal.expect(NOTICE);
        }
        place.write("ws/go", "");
        terminal.expect("finished");

        // dash does not notice that `cat` has been continued, and may call the job stopped.
        if !line.ends_with("cat") {
            assert_ends_with(&mut terminal, 0);
        }
    }
}

#[test]
fn a_server_and_a_waiting_agent_go_on_until_ctrl_c() {
    let agent = format!("{} {}", python(), fixture("counting_agent.py").display());
    let keep = "--keep --control ../control";

    for (line, code) in [
        ("$AS serve --control ../control".into(), 0),
        (format!("$AS acp {keep} -- {agent}"), 3),
        (format!("$AS codex {keep} --codex ../codex"), 3),
    ] {
        let mut place = Place::new();
        place.script(
            "codex",
            &format!("exec {} {}", python(), fixture("bad_agent.py").display()),
        );
        let mut terminal = owners_shell(&mut place);
        terminal.press(&format!("{line}\r"));

        let ask = || {
            let mut ctl = place.bare_command(BIN);
            ctl.args(["ctl", "--control", "../control", "status"]);
            ctl.output().unwrap().status.success()
        };
        until("it answers", ask);

        terminal.press("\x1a");
        terminal.expect(NOTICE);
        assert!(ask(), "{line}");

        terminal.press("\x03");
        assert_ends_with(&mut terminal, code);
    }
}

#[test]
fn a_job_in_the_background_is_not_stopped_for_writing() {
    let mut place = Place::new();
    let mut terminal = owners_shell(&mut place);
    place.write("ws/go", "");

    terminal.press("stty tostop; sh work.sh & wait; jobs; kill -9 %1\r");
    terminal.expect("Stopped");
    terminal.press("$AS exec -- sh work.sh &\r");
    terminal.expect("finished");
}

#[test]
fn commands_and_agents_inherit_no_blocked_or_ignored_signal() {
    let place = Place::new();
    let show = "exec grep -E '^Sig(Blk|Ign)' /proc/self/status";
    let expected = "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n";

    for tier in available(&EVERY_TIER) {
        let config = place.config(json!({"isolation": tier}));
        let output = place.run(&["exec", "--config", &config, "--", "sh", "-c", show]);
        assert_eq!(stdout(&output), expected);
    }
    let output = place.run(&["run", "--", "sh", "-c", show]);
    assert_eq!(stdout(&output), expected);
}
