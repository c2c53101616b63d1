//! Presses Tab in a real bash. `tests/agents` does the same in zsh and fish.

use super::terminal::Terminal;
use crate::common::{BIN, Place, assert_has, fixture, python, stderr, stdout};
use crate::stages::support::as_each_user;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

/// Ctrl-T shows the line, and clears it.
const START_UP: &str = r#"
source <(agent-socket completions bash)
show() { printf '\n<<%s>>\n' "$READLINE_LINE"; READLINE_LINE=; }
bind -x '"\C-t": show'
PS1='ready '
"#;

fn furnished() -> Place {
    let mut place = Place::new();
    let bin = place.path("bin");
    fs::create_dir(&bin).unwrap();
    symlink(BIN, bin.join("agent-socket")).unwrap();

    let pythons = Path::new(python()).parent().unwrap().display();
    let path = format!("{}:{pythons}:/usr/bin:/bin", bin.display());
    place.env.push(("PATH", path));

    place.outside(&fs::read_to_string(fixture("completions.sh")).unwrap());
    place
}

fn bash(place: &mut Place) -> Terminal {
    place.wrapper = Some("exec bash -i".into());
    place.write("home/.bashrc", START_UP);
    let mut terminal = Terminal::open(place, &[]);
    terminal.expect("ready ");
    terminal
}

/// What follows the command's name once these keys are pressed.
fn line_after(terminal: &mut Terminal, keys: &str) -> String {
    terminal.press(&format!("agent-socket {keys}\x14"));
    terminal.expect("<<agent-socket ");
    let line = terminal.expect(">>");
    terminal.expect("ready ");
    line.trim_end().into()
}

#[test]
fn bash_completes_each_kind_of_word() {
    let mut place = furnished();
    let mut terminal = bash(&mut place);

    let cases = fs::read_to_string(fixture("completions.txt")).unwrap();
    for case in cases.lines().filter(|line| !line.starts_with('#')) {
        let (typed, added) = case.split_once('|').unwrap();
        let line = line_after(&mut terminal, &format!("{typed}\t"));
        assert_eq!(line, format!("{typed}{added}"));
    }
}

#[test]
fn bash_completes_in_the_middle_of_a_line() {
    let mut place = furnished();
    let back = "\x02".repeat(" -- ls".len());

    let line = line_after(
        &mut bash(&mut place),
        &format!("exec --isolation=la -- ls{back}\t"),
    );
    assert_eq!(line, "exec --isolation=landlock -- ls");
}

#[test]
fn bash_evaluates_no_name_and_nothing_that_is_typed() {
    let mut place = furnished();
    let mut terminal = bash(&mut place);

    for typed in ["exec --read bai", "exec --workspace tra", "exec -- ./bai"] {
        let line = line_after(&mut terminal, &format!("{typed}\t"));
        assert_has(line, r"\$\(touch\ ran\)");
    }
    for quote in ["", "'", "\""] {
        line_after(&mut terminal, &format!("exec --workspace {quote}tra\t\t"));
        line_after(&mut terminal, &format!("exec -- {quote}./tra\t\t"));
    }
    line_after(&mut terminal, "exec -- \"$(touch ran)\"\t");
    line_after(&mut terminal, "log --run \t\t");
    line_after(&mut terminal, "exec --read \"$(touch ran)\" --keep-h\t");
    assert!(!place.path("ws/ran").exists());

    // The control: such a name does make the file, if it is evaluated.
    place.outside("eval echo trap*");
    assert!(place.path("ws/ran").exists());
}

#[test]
fn a_live_run_is_offered_by_the_short_id_that_ps_shows() {
    let place = furnished();
    let line = r#"agent-socket ps | cut -d' ' -f1 | tail -1
                  agent-socket completions bash --offer -- ctl --run ''"#;
    let output = place.run(&["run", "--isolation", "none", "--", "sh", "-c", line]);

    assert!(output.status.success(), "{}", stderr(&output));

    let printed = stdout(&output);
    let (id, answer) = printed.split_once('\n').unwrap();
    assert_eq!(answer, format!("words\n{id}\n"));
    assert_eq!(id.len(), 8);
}

#[test]
fn a_stage_offers_those_of_its_pending_paths_that_mean_nothing_to_a_shell() {
    as_each_user(|place| {
        place.outside("mkdir src; touch src/same src/old");
        place.staged(
            "fix",
            r#"rm src/old; mkdir src/.git; touch src/née ./--force 'a b' '$(touch ran)' '~' a:b
               touch "$(printf 'x\nforged')" "$(printf 'x\033[2J')" "$(printf 'x\377')""#,
        );
        let offered = |action, typed| {
            let words = ["stage", action, "fix", typed];
            let mut command = place.command(&["completions", "bash", "--offer", "--"]);
            stdout(&command.args(words).output().unwrap())
        };

        assert_eq!(offered("apply", ""), "words\nsrc/née\nsrc/old\n");
        assert_eq!(offered("changes", "src/o"), "words\nsrc/old\n");
        assert_eq!(offered("apply", "./"), "paths\n");
        assert_eq!(offered("undo", ""), "words\n");
    });
}
