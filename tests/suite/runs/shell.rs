//! `shell --run`.

use super::support::*;
use crate::command::terminal::Terminal;
use crate::common::*;
use crate::stages::support::as_each_user;
use agent_socket::Isolation;
use serde_json::{Value, json};

const PROMPT: &str = "ready> ";

fn serve(place: &mut Place, mut config: Value) -> Served {
    place.env.push(("TERM", "xterm".into()));
    config["env"] = json!({"PS1": PROMPT});
    config["journal"] = json!("journal");
    config["keepRuns"] = json!(1);
    place.serve_with(
        &["--config", &place.config(config), "--run-id", "live"],
        "run/socket",
    )
}

#[track_caller]
fn at_prompt(place: &Place) -> Terminal {
    let mut terminal = Terminal::open(place, &["shell", "--run", "li"]);
    terminal.expect(PROMPT);
    terminal
}

/// Types a line, and returns what it prints.
#[track_caller]
fn run(terminal: &mut Terminal, line: &str) -> String {
    terminal.press(&format!("{line}\r"));
    // The line's own echo.
    terminal.expect("\n");
    terminal.expect(PROMPT).trim().into()
}

#[test]
fn it_opens_in_that_sandbox_on_a_terminal_like_the_owners() {
    for tier in available(&EVERY_TIER) {
        let mut place = Place::new();
        let served = serve(&mut place, json!({"isolation": tier}));
        served.sh("mktemp >where; echo private >$(cat where)");

        let mut terminal = at_prompt(&place);
        assert_eq!(
            run(&mut terminal, "cat $(cat where); rm $(cat where)"),
            "private"
        );
        assert_eq!(run(&mut terminal, "echo $TERM $(stty size)"), "xterm 31 97");
        assert_has(run(&mut terminal, "stty -a"), "erase = ^H");

        let owners = place.outside(&format!("stat -c %d:%i {}", terminal.path));
        assert_ne!(
            run(&mut terminal, "stat -Lc %d:%i /dev/stdin"),
            owners.trim()
        );

        terminal.stty("rows 40");
        until("the size follows", || {
            run(&mut terminal, "stty size") == "40 97"
        });
        terminal.press("exit 7\r");
        terminal.expect_exit(7);
    }
}

#[test]
fn it_is_an_inspection_which_no_rule_budget_or_earlier_abort_stops() {
    let mut place = Place::new();
    let rules = json!([{"on": "shell", "then": "deny"}]);
    let _served = serve(&mut place, json!({"rules": rules, "budget": {"calls": 1}}));

    let mut first = at_prompt(&place);
    printed(&place, &["ctl", "abort", "that will do"]);
    assert_has(first.expect_exit(4), "the run was aborted: that will do");

    let mut second = at_prompt(&place);
    second.press("exit\r");
    second.expect_exit(0);
    assert_eq!(place.column("call", "via"), ["inspect", "inspect"]);
    assert_eq!(place.column("end", "outcome"), ["aborted", "ok"]);
}

#[test]
fn it_ends_with_its_client_and_leaves_the_run_alone() {
    let mut place = Place::new();
    let served = serve(&mut place, json!({}));
    let leave: [fn(&mut Terminal); 3] = [
        |terminal| kill(terminal.pid, "KILL"),
        |terminal| terminal.hang_up(),
        |terminal| {
            kill(terminal.pid, "TERM");
            terminal.expect_exit(143);
        },
    ];

    for leave in leave {
        let mark = mark();
        let mut terminal = at_prompt(&place);
        run(&mut terminal, &format!("trap '' HUP; sleep {mark} &"));
        until("it sleeps", || sleeping(&mark) == 1);

        leave(&mut terminal);
        until("it is dead", || sleeping(&mark) == 0);
        served.sh("true");
    }
}

#[test]
fn it_ends_with_its_host_and_gives_the_terminal_back() {
    for (signal, code, cause) in [("TERM", 4, "shut down"), ("KILL", 2, "host has gone")] {
        let mut place = Place::new();
        let served = serve(&mut place, json!({}));
        let mut terminal = at_prompt(&place);

        kill(served.child.id(), signal);

        assert_has(terminal.expect_exit(code), cause);
    }
}

#[test]
fn a_shell_that_commands_cannot_read_gives_way_to_sh() {
    if available(&CONFINING_TIERS).is_empty() {
        return;
    }
    let mut place = Place::new();
    let _served = serve(&mut place, json!({}));
    let own = place.script("bin/own", "echo own");
    place.env.push(("SHELL", own.display().to_string()));

    let mut terminal = Terminal::open(&place, &["shell", "--run", "live"]);

    assert_has(
        terminal.expect(PROMPT),
        "/bin/sh runs in place of your shell",
    );
}

#[test]
fn shells_cannot_take_all_of_the_sockets_connections() {
    let mut place = Place::new();
    let _served = serve(&mut place, json!({"limits": {"longWorkers": 16}}));
    let _open: Vec<_> = (0..8).map(|_| at_prompt(&place)).collect();

    let mut ninth = Terminal::open(&place, &["shell", "--run", "live"]);

    assert_has(ninth.expect_exit(1), "8 shells are open already");
}

#[test]
fn zsh_finds_the_file_that_keeps_its_menu_away_and_a_kept_one_stays() {
    if !machine_has("isolation Full", works(Isolation::Full)) {
        return;
    }
    let mut place = Place::new();
    // Only its name counts.
    let zsh = place.script("ws/zsh", "exec sh");
    place.env.push(("SHELL", zsh.display().to_string()));

    for expected in ["0", "5"] {
        let mut served = serve(&mut place, json!({"keepHome": true}));
        let mut terminal = at_prompt(&place);
        assert_eq!(run(&mut terminal, "wc -c <~/.zlogin"), expected);

        run(&mut terminal, "echo mine >~/.zlogin");
        terminal.press("exit\r");
        terminal.expect_exit(0);
        assert_eq!(served.stop(), Some(0));
    }
}

#[test]
fn a_kept_zsh_file_stays_although_a_command_has_closed_the_home() {
    as_each_user(|place| {
        place.env.push(("SHELL", "/bin/zsh".into()));
        let in_kept_run = |command| {
            let config = json!({"keepHome": true});
            stdout_of(&mut run_line(place, config, &[], &calling(command)))
        };

        in_kept_run("wc -c <~/.zlogin >size; echo mine >~/.zlogin; chmod 0 ~");
        assert_eq!(place.read("ws/size"), "0\n");

        in_kept_run("chmod 700 ~; cat ~/.zlogin >found");
        assert_eq!(place.read("ws/found"), "mine\n");
    });
}
