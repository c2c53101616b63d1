//! `acp` with no prompt, on a real terminal.

use crate::command::terminal::Terminal;
use crate::common::{Place, assert_has, fixture, kill, python, stderr, until};
use serde_json::json;

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const QUESTION: &str = "Allow it? [y/N] ";

fn open(place: &Place) -> Terminal {
    let rules = json!([{"on": "shell", "then": "ask"}]);
    let config =
        place.config(json!({"journal": "journal", "journalContents": true, "rules": rules}));
    let mock = fixture("talking_agent.py");

    let args = [
        "acp",
        "--config",
        &config,
        "--",
        python(),
        mock.to_str().unwrap(),
    ];
    let mut terminal = Terminal::open(place, &args);
    terminal.expect("Ctrl-D ends.");
    terminal.expect("> ");
    terminal
}

#[test]
fn each_line_is_a_turn_and_its_answer_comes_inert_and_in_parts() {
    let place = Place::new();
    let mut terminal = open(&place);

    terminal.press("one\r\rtwo\x1b[2J\r");
    terminal.expect("one 1\r\n");
    terminal.expect("two\\u{1b}[2J 2\r\n> ");

    terminal.press("split slowly\r");
    terminal.expect("it is slowl");
    // What was accepted before the close still runs.
    terminal.press(&format!("last\r{CTRL_D}"));
    until("it closes", || !place.records("close").is_empty());
    place.write("ws/go", "");

    assert_has(terminal.expect_exit(0), "y.\r\nlast 4\r\n");
}

#[test]
fn ctrl_c_interrupts_the_turn_and_not_the_conversation() {
    let place = Place::new();
    let mut terminal = open(&place);

    terminal.press("wait\r");
    terminal.expect("waiting");
    terminal.press(CTRL_C);
    terminal.expect("interrupted\r\n> ");

    terminal.press(CTRL_C);
    terminal.expect("Ctrl-D closes\r\n> ");
    terminal.press("fail\ragain\r");
    terminal.expect("no luck");
    terminal.expect("again 3");

    kill(terminal.pid, "TERM");
    terminal.expect_exit(3);
}

#[test]
fn what_is_typed_for_a_question_is_never_a_prompt() {
    let place = Place::new();
    let mut terminal = open(&place);

    terminal.press("ask\rqueued\r");
    terminal.expect(QUESTION);
    terminal.press("y\r");
    terminal.expect("selected");
    terminal.expect("queued 2\r\n> ");

    terminal.press("ask\r");
    terminal.expect(QUESTION);
    terminal.press(&format!("y{CTRL_C}"));
    terminal.expect("interrupted\r\n> ");

    terminal.press("ask\r");
    terminal.expect(QUESTION);
    terminal.press(CTRL_D);
    terminal.expect_exit(0);

    assert_eq!(
        place.column("prompt", "input"),
        ["ask", "queued", "ask", "ask"]
    );
    let decisions = place.column("approval", "decision");
    assert_eq!(decisions.iter().filter(|word| *word == "allow").count(), 1);
}

#[test]
fn a_line_that_the_terminal_has_cut_is_not_sent() {
    let place = Place::new();
    let mut terminal = open(&place);

    terminal.press(&format!("{}\r", "x".repeat(5000)));
    terminal.expect("may have cut a line that long");
    terminal.press(&format!("{}\r", "x".repeat(4094)));
    terminal.expect("x 1\r\n");

    terminal.hang_up();
    terminal.expect("[exit ");
    assert_eq!(place.column("prompt", "bytesIn"), ["4094"]);
    assert_eq!(place.records("stop").len(), 1);
}

#[test]
fn the_death_of_the_agent_ends_the_loop() {
    let place = Place::new();
    let mut terminal = open(&place);

    place.write("ws/go", "");
    terminal.press("die\r");
    assert_has(terminal.expect_exit(2), "out of cheese");
}

#[test]
fn without_a_terminal_a_prompt_is_needed() {
    let refused = Place::new().run(&["acp", "--", "true"]);
    assert_has(stderr(&refused), "a prompt is needed");
    assert_eq!(refused.status.code(), Some(1));
}
