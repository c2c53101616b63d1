//! `shell`, which runs the user's shell on a terminal of its own.

use super::terminal::Terminal;
use crate::common::*;
use agent_socket::Isolation;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

const PROMPT: &str = "ready> ";
const MAIN_SCREEN: &str = "\x1b[?1047l";
const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";

/// A place whose owner has a plain `sh`, and an xterm.
fn owners_place() -> Place {
    let mut place = Place::new();
    place.env = vec![("SHELL", "/bin/sh".into()), ("TERM", "xterm".into())];
    place
}

fn start(place: &Place, mut config: Value) -> Terminal {
    config["env"] = json!({"PS1": PROMPT});
    config["journal"] = json!("journal");
    Terminal::open(place, &["shell", "--config", &place.config(config)])
}

#[track_caller]
fn at_prompt(place: &Place, config: Value) -> Terminal {
    let mut terminal = start(place, config);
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

/// Runs the check at a prompt, in each tier, as this user and as an ordinary one.
fn in_every_setting(check: impl Fn(&mut Terminal, &Place)) {
    let mut users = vec![None];
    if machine_has("root, to become another user", is_root()) {
        users.push(Some(USER));
    }

    for tier in available(&EVERY_TIER) {
        for &user in &users {
            eprintln!("{tier:?}, as {user:?}");
            let mut place = owners_place();
            place.user = user;
            check(&mut at_prompt(&place, json!({"isolation": tier})), &place);
        }
    }
}

#[test]
fn on_a_stage_the_shells_writes_stay_there() {
    if !machine_has("isolation Full", works(Isolation::Full)) {
        return;
    }
    let place = owners_place();
    place.outside("mkdir old; echo kept >old/file");

    let mut terminal = at_prompt(&place, json!({"stage": "fix"}));
    assert_eq!(run(&mut terminal, "mv old new; cat new/file"), "kept");
    terminal.press("exit\r");
    terminal.expect("stage fix: 4 changed");
    assert_eq!(place.outside("ls"), "old\n");
}

#[test]
fn the_shell_names_its_stage_as_it_starts() {
    if !machine_has("isolation Full", works(Isolation::Full)) {
        return;
    }
    let place = owners_place();

    for how in ["new", "resumed"] {
        let mut terminal = start(&place, json!({"stage": "fix"}));
        let shown = terminal.expect(PROMPT);
        assert_has(&shown, &format!("stage fix is {how}"));
        assert_eq!(shown.matches("stage fix").count(), 1, "{shown}");
        terminal.press("exit\r");
        terminal.expect_exit(0);
    }
}

#[test]
fn the_shell_has_a_terminal_like_the_owners_and_never_the_owners_own() {
    in_every_setting(|terminal, _| {
        let identity = "stat -L -c %d:%i";
        let owners = format!("{identity} {}", terminal.path);
        let owners = Place::new().outside(&owners);
        let own = run(terminal, &format!("{identity} $(tty)"));
        assert_ne!(own, owners.trim());

        let held = run(terminal, &format!("{identity} /proc/$$/fd/[012]"));
        assert_eq!(held.lines().collect::<Vec<_>>(), [own.as_str(); 3]);
        assert_eq!(run(terminal, "echo direct >/dev/tty"), "direct");
        assert_eq!(run(terminal, "echo named >/dev/stderr"), "named");

        assert_eq!(run(terminal, "echo $TERM $SHELL"), "xterm /bin/sh");
        assert_eq!(run(terminal, "stty size"), "31 97");
        assert_has(run(terminal, "stty -a"), "erase = ^H");
    });
}

#[test]
fn keys_control_the_shells_jobs_and_its_exit_is_one_journalled_call() {
    in_every_setting(|terminal, place| {
        let mark = mark();
        terminal.press(&format!("sleep {mark}\r"));
        until("it sleeps", || sleeping(&mark) == 1);

        terminal.press(CTRL_Z);
        terminal.expect(PROMPT);
        assert_has(run(terminal, "jobs"), "Stopped");
        run(terminal, "bg");
        assert_has(run(terminal, "jobs"), "Running");

        terminal.press("sh -c 'echo $((6 * 7)); exec cat'\r");
        terminal.expect("42");
        terminal.press(CTRL_C);
        terminal.expect(PROMPT);
        assert_eq!(run(terminal, "echo $?"), "130");
        assert_eq!(sleeping(&mark), 1);

        terminal.press("exit 9\r");
        assert!(!terminal.expect_exit(9).contains(MAIN_SCREEN));
        assert_eq!(sleeping(&mark), 0);
        assert_eq!(place.column("call", "target"), ["/bin/sh"]);
        assert_eq!(place.column("end", "exitCode"), ["9"]);
    });
}

#[test]
fn a_new_size_reaches_the_program_in_the_foreground() {
    let place = owners_place();
    let mut terminal = at_prompt(&place, json!({}));
    place.script(
        "ws/watch",
        "trap 'stty size' WINCH; echo watching; while :; do sleep 0.05; done",
    );
    terminal.press("./watch\r");
    terminal.expect("watching");

    terminal.stty("rows 50");

    terminal.expect("50 97");
}

#[test]
fn all_that_the_shell_prints_before_its_exit_is_shown() {
    let place = owners_place();
    let mut terminal = at_prompt(&place, json!({}));

    terminal.press("exec seq 5000\r");

    let lines: String = (1..=5000).map(|number| format!("{number}\r\n")).collect();
    assert!(terminal.expect_exit(0).ends_with(&lines));
}

#[test]
fn a_job_that_prints_for_ever_does_not_hold_up_the_exit() {
    let place = owners_place();
    let mut terminal = at_prompt(&place, json!({}));

    terminal.press("yes $((6 * 7)) & read go; exit 5\r");
    terminal.expect("42");
    terminal.press("\r");

    terminal.expect_exit(5);
}

#[test]
fn a_signal_ends_the_shell_and_restores_the_terminal() {
    for (signal, code) in [("TERM", 143), ("HUP", 129), ("INT", 130), ("USR1", 138)] {
        let place = owners_place();
        let mut terminal = at_prompt(&place, json!({}));
        assert!(!terminal.has_its_usual_modes());

        kill(terminal.pid, signal);

        assert_has(terminal.expect_exit(code), MAIN_SCREEN);
        assert_eq!(place.column("stop", "outcome"), ["interrupted"]);
    }
}

#[test]
fn an_abort_restores_the_terminal_before_it_is_told() {
    let place = owners_place();
    let mut terminal = at_prompt(&place, json!({"control": "control"}));

    let control = place.path("control");
    let control = control.to_str().unwrap();
    place.run(&["ctl", "--control", control, "abort", "enough"]);

    assert_has(terminal.expect_exit(4), "enough\r\n");
}

#[test]
fn a_shell_that_cannot_start_leaves_the_terminal_as_it_was() {
    let mut place = owners_place();
    start(&place, json!({"workspace": "absent"})).expect_exit(1);

    let denial = json!({"rules": [{"on": "shell", "then": "deny"}]});
    assert_has(start(&place, denial).expect_exit(1), "denied");

    let no_program = place.write("ws/notes", "");
    place.env.push(("SHELL", no_program.display().to_string()));
    assert_has(
        start(&place, json!({})).expect_exit(126),
        "Permission denied",
    );
}

#[test]
fn a_terminal_that_hangs_up_ends_the_shell_even_if_the_signal_is_ignored() {
    for wrapper in [None, Some(r#"trap '' HUP; exec "$@""#.into())] {
        let mut place = owners_place();
        place.wrapper = wrapper;
        let mut terminal = at_prompt(&place, json!({}));

        terminal.hang_up();

        terminal.expect("[exit 129]");
        assert_eq!(place.column("stop", "outcome"), ["interrupted"]);
    }
}

#[test]
fn the_terminal_is_raw_again_after_a_stop() {
    let place = owners_place();
    let terminal = at_prompt(&place, json!({}));

    kill(terminal.pid, "STOP");
    terminal.stty("sane");
    kill(terminal.pid, "CONT");

    until("it is raw", || terminal.stty("-a").contains("-icanon"));
}

#[test]
fn in_the_background_it_leaves_the_terminal_alone_until_it_is_back() {
    let mut place = owners_place();
    // Unlike `dash`, `bash` sends no SIGCONT to a job that runs already.
    let owner = r#"set -m; "$@"; stty sane; bg; echo away; read line; echo "<$line>"; fg"#;
    let owner = place.write("owner.sh", owner);
    place.wrapper = Some(format!(r#"exec bash {} "$@""#, owner.display()));
    let mut terminal = at_prompt(&place, json!({}));
    let is_raw = |terminal: &Terminal| terminal.stty("-a").contains("-icanon");

    kill(only_child(terminal.pid), "TSTP");
    terminal.expect("away");
    assert!(!is_raw(&terminal));
    terminal.press("for the owner\r");
    terminal.expect("<for the owner>");

    until("it is raw", || is_raw(&terminal));
    terminal.press("echo $((6 * 7))\r");
    terminal.expect("42\r\n");
}

#[test]
fn the_command_time_limit_does_not_end_a_shell() {
    let place = owners_place();
    let mut terminal = at_prompt(&place, json!({"limits": {"commandSeconds": 1}}));

    terminal.press("sleep 1.5; exit 6\r");

    terminal.expect_exit(6);
}

#[test]
fn a_rule_can_ask_before_the_shell_starts() {
    let place = owners_place();
    let asking = json!({"rules": [{"on": "shell", "then": "ask"}]});

    for (answer, code) in [("n\r", 1), (CTRL_C, 130)] {
        let mut terminal = start(&place, asking.clone());
        terminal.expect("[y/N]");
        terminal.press(answer);
        assert!(!terminal.expect_exit(code).contains(PROMPT));
    }

    let mut terminal = start(&place, asking);
    assert_has(terminal.expect("Allow it? [y/N]"), "command | /bin/sh\r\n");
    terminal.press("y\r");
    terminal.expect(PROMPT);
    until("it is raw", || !terminal.has_its_usual_modes());
    assert_eq!(run(&mut terminal, "echo hi"), "hi");
}

/// In this shell, `./get URL` asks the proxy, and prints the status of the reply.
fn with_network(place: &Place, network: Value) -> Terminal {
    const GET: &str = "import http.client, os, sys; \
        proxy = http.client.HTTPConnection(os.environ[\"HTTP_PROXY\"][7:]); \
        proxy.request(\"GET\", sys.argv[1]); print(\"status\", proxy.getresponse().status)";

    place.script("ws/get", &format!(r#"exec {} -c '{GET}' "$@""#, python()));
    at_prompt(place, json!({"network": network}))
}

#[test]
fn a_warning_in_a_shell_returns_to_the_first_column_and_the_shell_goes_on() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = owners_place();
    let mut terminal = with_network(&place, json!({"allow": []}));

    // It prints nothing itself, so that nothing can mingle with the warning.
    terminal.press("./get http://other.example.org/ >status; read code; exit $code\r");
    terminal.expect("warning: the network refused other.example.org:80");
    let rest = terminal.expect("\n");
    assert!(rest.ends_with('\r'), "{rest:?}");
    terminal.expect("--allow other.example.org:80 would allow it\r\n");
    assert!(!terminal.has_its_usual_modes());

    terminal.press("3\r");
    terminal.expect_exit(3);
    assert_eq!(place.read("ws/status"), "status 403\n");
}

#[test]
fn a_question_in_a_shell_is_readable_and_the_shell_goes_on_after_any_answer() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = owners_place();
    let mut terminal = with_network(&place, json!({"ask": true}));

    for (answer, status) in [("n\r", 403), (CTRL_C, 403), ("y\r", 204)] {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = server.local_addr().unwrap();
        terminal.press(&format!("./get http://{address}/\r"));

        terminal.expect(&format!("server | {address}\r\n"));
        terminal.expect("Allow it? [y/N] ");
        terminal.press(answer);
        if status == 204 {
            let (mut client, _) = server.accept().unwrap();
            let request = BufReader::new(&client).lines().map(Result::unwrap);
            request.take_while(|line| !line.is_empty()).for_each(drop);
            write!(client, "HTTP/1.1 204 No Content\r\n\r\n").unwrap();
        }
        terminal.expect(&format!("status {status}\r\n"));
        terminal.expect(PROMPT);

        // The answer has not reached the shell, whose last command is still the request.
        assert!(!terminal.has_its_usual_modes());
        terminal.press("echo \"<$?>\"\r");
        terminal.expect("<0>\r\n");
    }

    terminal.press("exit 3\r");
    terminal.expect_exit(3);
}

#[test]
fn a_shell_outside_the_view_gives_way_to_sh_and_the_warning_names_the_option() {
    if !machine_has("a sandbox", best_tier() != Isolation::None) {
        return;
    }
    let mut place = owners_place();
    let own_shell = place.script("home/shells/mine", "exit 42");
    place.env.push(("SHELL", own_shell.display().to_string()));
    let folder = place.path("home/shells");

    let mut terminal = start(&place, json!({}));
    let warning = terminal.expect(PROMPT);
    assert_has(&warning, "/bin/sh runs in place of your shell");
    assert_has(&warning, &format!("--read {}", folder.display()));
    terminal.press("exit\r");
    terminal.expect_exit(0);

    start(&place, json!({"read": [folder]})).expect_exit(42);
}

#[test]
fn without_a_terminal_or_its_foreground_a_shell_is_refused() {
    let mut place = owners_place();
    let output = place.run(&["shell"]);
    assert_has(stderr(&output), "shell needs a terminal");
    assert_has(stderr(&output), "exec --stdin");
    assert_eq!(output.status.code(), Some(1));

    place.wrapper = Some(r#"set -m; "$@" </dev/tty & wait $!"#.into());
    let shown = start(&place, json!({})).expect_exit(1);
    assert_has(shown, "shell needs the foreground");
}

#[test]
fn what_is_unread_at_the_end_does_not_reach_the_owners_shell() {
    let mut place = owners_place();
    place.wrapper = Some(r#""$@"; echo over; read next; echo "next: <$next>""#.into());
    let mut terminal = at_prompt(&place, json!({}));
    terminal.press("stty raw -echo; echo $((6 * 7)); sleep 600\r");
    terminal.expect("42");

    // Nothing inside reads, so this backs up into the owner's terminal.
    let unread = "import fcntl, sys, termios; \
                  print(any(fcntl.ioctl(open(sys.argv[1]), termios.FIONREAD, bytes(4))))";
    let mut has_unread = Command::new(python());
    has_unread.args(["-c", unread, &terminal.path]);
    until("the input backs up", || {
        terminal.press(&"x".repeat(2000));
        stdout_of(&mut has_unread) == "True\n" && stdout_of(&mut has_unread) == "True\n"
    });
    kill(only_child(terminal.pid), "TERM");

    terminal.expect("over");
    terminal.press("\r");
    terminal.expect("next: <>");
}
