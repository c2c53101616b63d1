//! What nobody has asked for does not stop a run, or hold it up.

use super::support::*;
use crate::command::terminal::Terminal;
use crate::common::*;
use agent_socket::Isolation;
use serde_json::json;

const WITH_SMALL_STORE: &str = r#"
mkdir -p ../home/.local
exec unshare -Urm sh -c 'mount -t tmpfs -o size=64k none ../home/.local && exec "$@"' sh "$@"
"#;

#[test]
fn a_store_that_cannot_be_made_is_a_warning_unless_keep_needs_it() {
    let place = Place::new();
    place.write(STORE, "a file");

    let output = finished_run(&place, json!({}), "a");
    assert_has(stdout(&output), r#""exitCode":0"#);
    assert_has(stderr(&output), "warning: this run is not kept");

    let said = refused(acp(&place, json!({}), &["--keep"]).output().unwrap(), 1);
    assert_has(said, "--keep has no socket for its prompts");
    assert_eq!(place.read(STORE), "a file");
}

#[test]
fn no_store_is_made_in_another_users_home() {
    if !machine_has("root, to give a home away", is_root()) {
        return;
    }
    let place = Place::new();
    place.outside(&format!("chown {USER} ~"));

    let said = stderr(&finished_run(&place, json!({}), "a"));

    assert_has(&said, "this run is not kept");
    assert_has(&said, "home belongs to another user");
    assert_eq!(place.outside("ls -A ~"), "");
}

#[test]
fn a_full_disk_ends_only_a_run_whose_journal_was_named() {
    let can_mount = works(Isolation::Full) && program("unshare").is_some();
    if !machine_has("user namespaces and unshare", can_mount) {
        return;
    }
    let mut place = Place::new();
    place.wrapper = Some(WITH_SMALL_STORE.into());
    let fill = calling("seq 100000");
    let line = format!(
        "{fill} >/dev/null; {fill} >/dev/null; {}",
        calling("echo went on")
    );

    let mut config = json!({"journalContents": true});
    let output = succeeded(
        run_line(&place, config.clone(), &[], &line)
            .output()
            .unwrap(),
    );
    assert_has(stdout(&output), "went on");
    let warning = "the run goes on without its journal: No space";
    assert_eq!(stderr(&output).matches(warning).count(), 1);

    config["journal"] = json!("home/.local/named");
    let output = run_line(&place, config, &[], &line).output().unwrap();
    assert_has(refused(output, 4), "the journal cannot be written");
}

#[test]
fn a_run_goes_on_when_the_owner_removes_the_store() {
    let place = Place::new();
    let line = format!("rm -r ../{STORE}; {}", calling("echo went on"));

    let output = succeeded(run_line(&place, json!({}), &[], &line).output().unwrap());

    assert_has(stdout(&output), "went on");
    assert_has(stderr(&output), "warning: cannot note the run's end");
    assert!(!place.path(STORE).exists());
}

#[test]
fn an_unattended_question_is_denied_at_once() {
    let place = Place::new();
    let asks = json!({"rules": [{"on": "shell", "then": "ask"}]});

    let output = succeeded(acp(&place, asks, &["-p", "ask"]).output().unwrap());

    assert_eq!(stdout(&output), "no\n");
    assert_has(stderr(&output), "will be denied");
    assert_has(printed(&place, &["log", "--json"]), r#""by":"nobody""#);
}

#[test]
fn ctl_can_answer_a_question_that_waits_for_the_terminal() {
    let place = Place::new();
    let config = place.config(json!({"rules": [{"on": "shell", "then": "ask"}]}));
    let line = calling("expr 40 + 2");
    let args = [
        "run", "--config", &config, "--", "sh", "-c", &line, BIN, "{socket}",
    ];
    let mut terminal = Terminal::open(&place, &args);

    until("it asks", || {
        stdout(&place.run(&["ctl", "pending"])).starts_with("#1")
    });
    printed(&place, &["ctl", "approve", "1"]);

    assert_has(terminal.expect_exit(0), r#""stdout":"42\n""#);
}
