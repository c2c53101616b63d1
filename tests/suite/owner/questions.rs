//! What a question shows on a real terminal, and what its answers do.

use crate::command::terminal::Terminal;
use crate::common::*;
use serde_json::{Value, json};
use std::os::unix::net::UnixStream;

const PROMPT: &str = "Allow it? [y/N] ";
const OFFERS_ALWAYS: &str = "a: yes to this same action";

/// `serve` on a terminal of 97 columns and 31 rows.
struct Desk {
    terminal: Terminal,
    place: Place,
}

fn plain_place() -> Place {
    let mut place = Place::new();
    place.env.push(("NO_COLOR", "1".into()));
    place
}

fn asking(pattern: &str) -> Value {
    json!({"on": "shell", "match": pattern, "then": "ask"})
}

impl Desk {
    fn new(rules: Value) -> Self {
        Self::at(plain_place(), rules)
    }

    fn at(place: Place, rules: Value) -> Self {
        Self::with(place, json!({"rules": rules}))
    }

    fn with(place: Place, mut config: Value) -> Self {
        config["journal"] = json!("journal");
        config["control"] = json!("run/control");
        let config = place.config(config);
        let socket = place.path("run/socket");

        let args = [
            "serve",
            "--config",
            &config,
            "--socket",
            socket.to_str().unwrap(),
        ];
        let terminal = Terminal::open(&place, &args);
        until("it listens", || UnixStream::connect(&socket).is_ok());
        Self { terminal, place }
    }

    fn start_in(&self, folder: &str, command: &str) -> UnixStream {
        let params = json!({"command": command, "cwd": folder, "timeout": 80});
        let request =
            json!({"jsonrpc": "2.0", "id": 1, "method": "sandbox/execute", "params": params});

        let mut stream = UnixStream::connect(self.place.path("run/socket")).unwrap();
        stream.set_read_timeout(Some(LONG)).unwrap();
        std::io::Write::write_all(&mut stream, format!("{request}\n").as_bytes()).unwrap();
        stream
    }

    fn start(&self, command: &str) -> UnixStream {
        self.start_in(".", command)
    }

    /// Returns the question, and the call's result.
    #[track_caller]
    fn answer_in(&mut self, folder: &str, command: &str, answer: &str) -> (String, Value) {
        let call = self.start_in(folder, command);
        let shown = question(&mut self.terminal);
        self.terminal.press(&format!("{answer}\r"));
        (shown, reply(&call)["result"].take())
    }

    #[track_caller]
    fn answer(&mut self, command: &str, answer: &str) -> (String, Value) {
        self.answer_in(".", command, answer)
    }
}

#[track_caller]
fn question(terminal: &mut Terminal) -> String {
    terminal.expect("The agent asks ");
    terminal.expect(PROMPT).replace("\r\n", "\n")
}

/// An ACP agent on a terminal, which asks about each of these tool calls.
fn acp_asking(place: &Place, calls: &[Value]) -> Terminal {
    let mut steps = Vec::new();
    for (id, call) in calls.iter().enumerate() {
        let mut call = call.clone();
        call["toolCallId"] = json!(id.to_string());
        steps.push(json!(["ask", call]));
    }
    place.write("ws/script.json", json!({"steps": steps}).to_string());

    let rules = json!([{"on": "write", "match": "*.txt", "then": "ask"}, asking("*")]);
    let config = place.config(json!({"rules": rules, "journal": "journal"}));
    let mock = fixture("scripted_agent.py");
    let agent = mock.to_str().unwrap();
    Terminal::open(
        place,
        &[
            "acp",
            "--config",
            &config,
            "-p",
            "go",
            "--",
            python(),
            agent,
        ],
    )
}

fn edit(old: &str, new: &str) -> Value {
    let diff = json!({"type": "diff", "path": "a.txt", "oldText": old, "newText": new});
    json!({"kind": "edit", "content": [diff]})
}

#[test]
fn a_script_is_shown_as_lines_with_each_rule_that_asks_and_its_folder() {
    let mut desk = Desk::new(json!([asking("rm *"), asking("touch *"), asking("date")]));
    desk.place.outside("mkdir sub");

    let (shown, _) = desk.answer_in("sub", "printf 'a\\nb'\ntouch x\nrm x", "n");

    let folder = desk.place.path("ws/sub");
    let expected = [
        "(#1): shell",
        "    rule   shell \"touch *\"",
        " matches | touch x",
        "    rule   shell \"rm *\"",
        " matches | rm x",
        &format!("  folder | {}", folder.display()),
        r" command | printf 'a\nb'",
        "         | touch x",
        "         | rm x",
        "y: yes",
    ];
    assert_has(shown, &expected.join("\n"));
}

#[test]
fn the_agents_text_never_reaches_the_first_column() {
    let mut desk = Desk::new(json!([asking("*")]));
    let ours = "The agent asks (#9): read";
    let command = format!(": \n{ours}\r{ours}\x1b[G{ours}{}{ours}", " ".repeat(200));

    let (shown, _) = desk.answer(&command, "n");

    assert_eq!(shown.matches(ours).count(), 4, "{shown}");
    assert!(!shown.contains(['\r', '\x1b']), "{shown:?}");
    for row in shown.lines().filter(|row| row.contains(ours)) {
        assert!(
            row.starts_with("         | ") || row.starts_with("         : "),
            "{row}"
        );
    }
    assert!(shown.lines().all(|row| row.len() <= 97), "{shown}");
}

#[test]
fn what_does_not_fit_the_screen_is_counted_and_can_be_paged_through() {
    let mut desk = Desk::new(json!([asking("*")]));
    let lines: Vec<_> = (0..60).map(|number| format!("true {number}")).collect();
    let call = desk.start(&lines.join("\n"));

    let mut shown = question(&mut desk.terminal);
    assert!(shown.lines().count() < 31, "{shown}");
    assert_has(&shown, "(38 rows are left out here)");
    assert_has(&shown, "| true 59\nYou have not seen 38 of its rows.");

    for rest in [Some("You have not seen 14 of"), None] {
        desk.terminal.press("m\r");
        let page = desk.terminal.expect(PROMPT).replace("\r\n", "\n");
        assert_eq!(
            page.contains(rest.unwrap_or("not seen")),
            rest.is_some(),
            "{page}"
        );
        shown.push_str(&page);
    }
    for line in lines {
        assert_eq!(shown.matches(&format!("| {line}\n")).count(), 1, "{line}");
    }

    desk.terminal.press("y\r");
    assert_eq!(reply(&call)["result"]["exitCode"], 0);
}

#[test]
fn the_reason_for_a_no_reaches_the_agent_and_the_journal() {
    let mut desk = Desk::new(json!([asking("*")]));
    let long = "because ".repeat(100) + "so";

    for (answer, reason) in [
        ("n Use the Makefile.", "Use the Makefile."),
        (&format!("No, {long}"), &long),
        ("y if it is safe", "the owner refused it"),
    ] {
        let (_, result) = desk.answer("touch ran", answer);
        assert_eq!(
            result["stderr"],
            format!("agent-socket: denied: {reason}\n")
        );
    }

    assert_eq!(desk.place.column("end", "cause")[0], "Use the Makefile.");
    assert!(!desk.place.path("ws/ran").exists());
}

#[test]
fn always_holds_for_the_same_command_in_the_same_folder_and_is_journalled() {
    let denying = json!({"on": "shell", "match": "rm *", "then": "deny"});
    let mut desk = Desk::new(json!([denying, asking("*")]));
    desk.place.outside("mkdir sub");

    let (shown, _) = desk.answer("echo x >>log", "a");
    assert_has(shown, OFFERS_ALWAYS);
    assert_eq!(reply(&desk.start("echo x >>log"))["result"]["exitCode"], 0);

    desk.answer_in("sub", "echo x >>log", "n");
    desk.answer("echo x >>log ", "n");
    assert_has(reply(&desk.start("echo x >>log; rm log")), "forbids it");

    let place = &desk.place;
    assert_eq!(place.read("ws/log"), "x\nx\n");
    assert_eq!(
        place.column("approval", "decision"),
        ["allow", "allow", "deny", "deny"]
    );
    assert_eq!(place.column("approval", "by")[..2], ["terminal", "earlier"]);
    assert_eq!(
        place.column("approval", "always"),
        ["1", "1", "null", "null"]
    );
    assert_has(
        stdout(&place.run(&["log", "../journal"])),
        "#2 approved (as #1 was)",
    );
}

#[test]
fn a_yes_holds_once() {
    let mut desk = Desk::new(json!([asking("*")]));

    assert_eq!(desk.answer("true", "y").1["exitCode"], 0);
    assert_eq!(desk.answer("true", "n").1["exitCode"], 1);
}

#[test]
fn always_answers_the_same_action_that_waits_already() {
    let mut desk = Desk::new(json!([asking("*")]));
    let calls = [desk.start("true"), desk.start("true")];
    question(&mut desk.terminal);
    until("both are decided", || desk.place.records("call").len() == 2);

    desk.terminal.press("a\r");

    for call in &calls {
        assert_eq!(reply(call)["result"]["exitCode"], 0);
    }
}

#[test]
fn the_lines_of_other_calls_wait_for_the_answer() {
    let mut desk = Desk::new(json!([asking("date")]));
    let _asked = desk.start("date");
    question(&mut desk.terminal);

    reply(&desk.start("echo meanwhile"));
    desk.terminal.press("n later\r");

    assert_eq!(desk.terminal.expect("n later"), "");
    desk.terminal.expect("shell echo meanwhile");
}

#[test]
fn a_warning_waits_for_the_answer_too() {
    if !machine_has("full isolation", works(agent_socket::Isolation::Full)) {
        return;
    }
    let config = json!({"rules": [asking("date")], "network": {"allow": ["localhost:1"]}});
    let mut desk = Desk::with(plain_place(), config);
    let _asked = desk.start("date");
    question(&mut desk.terminal);

    let fetch = "import urllib.request as r; r.urlopen('http://refused.invalid')";
    reply(&desk.start(&format!("{} -c \"{fetch}\"", python())));
    desk.terminal.press("n later\r");

    assert_eq!(desk.terminal.expect("n later"), "");
    desk.terminal.expect("the network refused refused.invalid");
}

#[test]
fn ctl_pending_shows_the_same_and_keeps_its_one_line_for_scripts() {
    let mut desk = Desk::new(json!([asking("date")]));
    let _asked = desk.start("true\ndate");
    let shown = question(&mut desk.terminal);
    let (_, body) = shown.split_once('\n').unwrap();
    let (body, _) = body.split_once("y: yes").unwrap();
    let control = desk.place.path("run/control");
    let args = ["ctl", "--control", control.to_str().unwrap(), "pending"];

    let piped = desk.place.run(&args);
    assert_eq!(stderr(&piped), body);
    assert_eq!(stdout(&piped).lines().count(), 1);
    assert_has(stdout(&piped), " s) true\\ndate\n");

    let on_terminal = Terminal::open(&desk.place, &args).expect_exit(0);
    assert_has(on_terminal.replace("\r\n", "\n"), &format!(" s)\n{body}"));
}

#[test]
fn an_edit_is_a_diff_and_has_colour_unless_that_is_refused() {
    let call = [edit("one\ntwo\n+three\n", "one\n2\n+three\n")];

    let shown = question(&mut acp_asking(&plain_place(), &call));
    assert_has(&shown, "rule   write \"*.txt\"");
    assert_has(
        &shown,
        "         | one\n       - | two\n       + | 2\n         | +three\n",
    );
    assert!(!shown.contains('\x1b'));

    let shown = question(&mut acp_asking(&Place::new(), &call));
    assert_has(
        shown,
        "\x1b[31m       - | two\x1b[m\n\x1b[32m       + | 2\x1b[m\n",
    );
}

#[test]
fn always_holds_for_an_edit_only_with_the_same_content() {
    let place = plain_place();
    let mut terminal = acp_asking(&place, &[edit("a", "b"), edit("a", "b"), edit("a", "c")]);

    question(&mut terminal);
    terminal.press("a\r");
    assert_has(question(&mut terminal), "+ | c");
    terminal.press("n\r");

    assert_has(terminal.expect_exit(0), "allow_onceallow_oncereject_once");
}

#[test]
fn a_write_of_unknown_content_says_so_and_cannot_be_allowed_for_good() {
    let place = plain_place();
    let unsent = json!({"kind": "edit", "locations": [{"path": "a.txt"}]});
    let mut terminal = acp_asking(&place, &[unsent, edit("a", &"b".repeat(300_000))]);

    for _ in 0..2 {
        let shown = question(&mut terminal);
        assert_has(&shown, "Not all is shown");
        assert!(!shown.contains(OFFERS_ALWAYS));

        terminal.press("a\r");
        assert_has(terminal.expect(PROMPT), "it is asked each time");
        terminal.press("n\r");
    }
    assert_has(terminal.expect_exit(0), "reject_oncereject_once");
}

#[test]
fn an_acp_command_shows_its_folder_and_the_rest_of_its_input() {
    let place = plain_place();
    let input = json!({"command": "make", "workdir": "sub", "env": {"A": "1"}, "description": "d"});

    let shown = question(&mut acp_asking(
        &place,
        &[json!({"kind": "execute", "rawInput": input})],
    ));

    assert_has(
        shown,
        "/ws/sub\n command | make\n   input | {\"env\":{\"A\":\"1\"}}\n",
    );
}
