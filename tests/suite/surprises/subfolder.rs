//! A start in a subfolder of a repository.

use crate::command::terminal::Terminal;
use crate::common::*;
use agent_socket::Isolation;
use serde_json::json;
use std::process::Output;

fn repository() -> Place {
    let place = Place::new();
    place.outside("git init -q . && mkdir -p api/src");
    place
}

fn exec_in_api(place: &Place, flags: &[&str], line: &str) -> Output {
    let mut command = place.command(&["exec"]);
    command.args(flags).args(["--", "sh", "-c", line]);
    command.current_dir(place.path("ws/api")).output().unwrap()
}

#[track_caller]
fn assert_starts_in(place: &Place, flags: &[&str], folder: &str) {
    let output = exec_in_api(place, flags, "pwd");
    let expected = format!("{}\n", place.path(folder).display());
    assert_eq!(stdout(&output), expected, "{}", stderr(&output));
}

#[test]
fn the_warning_names_the_option_with_which_git_works_in_the_same_folder() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = repository();
    let top = place.workspace().display().to_string();
    let line = "git rev-parse --show-prefix";

    let without = stderr(&exec_in_api(&place, &[], line));
    assert_has(&without, "not a git repository");
    assert_has(&without, &format!("--workspace {top} would make it work"));

    let with = exec_in_api(&place, &["--workspace", &top], line);
    assert_eq!(stdout(&with), "api/\n");
    assert_eq!(stderr(&with), "");
}

#[test]
fn exec_keeps_the_folder_in_every_tier() {
    let place = repository();
    for tier in available(&EVERY_TIER) {
        let tier = json!(tier);
        let flags = ["--workspace", "..", "--isolation", tier.as_str().unwrap()];
        assert_starts_in(&place, &flags, "ws/api");
    }
}

#[test]
fn shell_keeps_the_folder() {
    let mut place = repository();
    place.wrapper = Some(r#"cd api && exec "$@""#.into());

    let mut terminal = Terminal::open(&place, &["shell", "--workspace", ".."]);
    terminal.expect(if is_root() { "# " } else { "$ " });
    terminal.press("pwd; exit\r");
    assert_has(terminal.expect_exit(0), "/ws/api\r\n");
}

#[test]
fn any_other_workspace_starts_at_its_top() {
    let place = repository();
    assert_starts_in(&place, &["--config", &place.config(json!({}))], "ws");
    assert_starts_in(&place, &["--workspace", "src"], "ws/api/src");

    place.outside("rm -rf .git");
    assert_starts_in(&place, &["--workspace", ".."], "ws");
}

#[test]
fn a_command_cannot_steer_where_the_next_one_starts() {
    let place = repository();
    let flags = ["--workspace", ".."];

    exec_in_api(&place, &flags, "mkdir .git");

    assert!(place.path("ws/api/.git").exists());
    assert_starts_in(&place, &flags, "ws/api");
}

#[test]
fn a_hidden_folder_gives_way_to_the_top_with_a_warning() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = repository();
    let flags = ["--workspace", "..", "--hide", "api"];

    assert_starts_in(&place, &flags, "ws");
    let output = exec_in_api(&place, &flags, "true");
    assert_has(stderr(&output), "the current folder is hidden");
}
