//! Which runs are kept, and what their folders hold.

use super::support::*;
use crate::common::*;
use serde_json::{Value, json};
use std::os::unix::fs::PermissionsExt;

#[test]
fn a_run_leaves_a_private_folder_with_its_description_and_its_journal() {
    let place = Place::new();
    let line = format!("{}; exit 7", calling("echo hello"));

    let said = refused(run_line(&place, json!({}), &[], &line).output().unwrap(), 7);

    let [id] = &folder_names(&place)[..] else {
        panic!("there is not one folder");
    };
    let folder = format!("{STORE}/{id}");
    assert_eq!(
        place.outside(&format!("ls ../{folder}")),
        "journal.jsonl\nrun.json\n"
    );
    assert_eq!(
        place.path(&folder).metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );

    let described: Value =
        serde_json::from_str(&place.read(&format!("{folder}/run.json"))).unwrap();
    assert_eq!(described["id"], **id);
    assert_eq!(described["workspace"], json!(place.workspace()));
    assert_eq!(described["outcome"], "failed");
    assert_eq!(described["exitCode"], 7);

    assert_has(printed(&place, &["log"]), "echo hello");
    assert_has(
        printed(&place, &["log", "--json"]),
        &format!(r#""run":"{id}""#),
    );
    place.assert_verifies(&format!("{folder}/journal.jsonl"), None);
    assert!(
        !said.contains("journal head") && !said.contains("warning"),
        "{said}"
    );
}

#[test]
fn the_journals_settings_apply_to_the_automatic_one() {
    let place = Place::new();
    let key = place.write("key", "k".repeat(32));
    let config = json!({"journalKey": key, "journalContents": true, "journalSync": true});

    succeeded(
        run_line(&place, config, &[], &calling("expr 40 + 2"))
            .output()
            .unwrap(),
    );

    assert_has(printed(&place, &["log", "--json"]), r#""stdout":"42\n""#);
    printed(&place, &["log", "--verify", "--key", key.to_str().unwrap()]);
    refused(place.run(&["log", "--verify"]), 2);
}

#[test]
fn a_named_journal_is_the_only_one_and_log_shows_one_run_of_it() {
    let place = Place::new();
    for id in ["one", "two"] {
        let line = calling(&format!("echo from-{id}"));
        let mut run = run_line(
            &place,
            json!({"journal": "journal"}),
            &["--run-id", id],
            &line,
        );
        assert_has(stderr(&succeeded(run.output().unwrap())), "journal head");
    }

    assert!(
        place
            .path(&format!("{STORE}/one/journal.jsonl"))
            .is_symlink()
    );
    for form in [&[][..], &["--call", "1"], &["--report"]] {
        let shown = printed(&place, &[&["log", "--run", "on"], form].concat());
        assert!(
            shown.contains("from-one") && !shown.contains("from-two"),
            "{shown}"
        );
    }
}

#[test]
fn with_keep_runs_0_nothing_is_made() {
    let place = Place::new();
    let off = json!({"keepRuns": 0});

    finished_run(&place, off.clone(), "a");
    assert!(!place.path("home/.local").exists());

    let said = refused(acp(&place, off, &["--keep"]).output().unwrap(), 1);
    assert_has(said, "--keep needs --control");
}

#[test]
fn serve_is_kept_only_if_the_key_is_set_and_exec_never() {
    let place = Place::new();
    place.serve(json!({})).stop();
    let config = place.config(json!({"keepRuns": 5}));
    printed(&place, &["exec", "--config", &config, "--", "true"]);
    assert!(!place.path(STORE).exists());

    let mut served = place.serve(json!({"keepRuns": 5}));
    assert_has(printed(&place, &["ctl", "status"]), "running");
    served.stop();
    assert_eq!(listed(&place, "state"), ["stopped"]);
}

#[test]
fn a_run_with_only_tools_belongs_to_the_folder_where_it_was_started() {
    let place = Place::new();
    let tools = json!([{"name": "date", "command": ["date"]}]);
    let _served = place.serve(json!({"keepRuns": 5, "workspace": null, "tools": tools}));

    assert_eq!(listed(&place, "workspace"), [Value::Null]);
    assert_has(printed(&place, &["ctl", "status"]), "running");
}

#[test]
fn a_start_that_fails_leaves_no_run() {
    let place = Place::new();
    place.write("notes", "not a journal");

    let output = run_line(&place, json!({"journal": "notes"}), &[], "true").output();

    assert_has(refused(output.unwrap(), 1), "not a journal");
    assert_eq!(folder_names(&place), [""; 0]);
}

#[test]
fn any_id_gets_a_folder_of_its_own_in_the_store() {
    let place = Place::new();
    let long = "é".repeat(64);
    let ids = [
        "..", "../../up", "/tmp/x", "a/b", "-x", &long, "same", "same",
    ];

    for id in ids {
        assert!(!stderr(&finished_run(&place, json!({}), id)).contains("warning"));
        let shown = printed(&place, &["log", "--json", &format!("--run={id}")]);
        assert_has(shown, &format!(r#""run":"{id}""#));
    }

    assert_eq!(folder_names(&place).len(), ids.len());
    assert_eq!(place.outside(&format!("ls ../{STORE}/..")), "runs\n");
    assert!(listed(&place, "id").iter().rev().eq(ids.iter()));
}

#[test]
fn a_killed_host_is_unknown_and_a_signalled_one_is_interrupted() {
    let place = Place::new();
    let mut signalled = Live::run(&place, json!({}), &[]);
    let killed = Live::run(&place, json!({}), &[]);
    assert_eq!(listed(&place, "state"), ["running", "running"]);

    signalled.stop();
    drop(killed);

    assert_eq!(listed(&place, "state"), ["unknown", "interrupted"]);
    assert_eq!(printed(&place, &["ps", "--json"]), "[]\n");
}

#[test]
fn a_second_run_that_writes_the_same_workspace_warns() {
    let place = Place::new();
    place.write("other/file", "");
    let mut first = Live::run(&place, json!({}), &["--run-id", "first"]);
    let warns = |config| stderr(&finished_run(&place, config, "second")).contains("--stage NAME");

    let said = stderr(&finished_run(&place, json!({}), "second"));
    assert_has(
        said,
        "warning: the run first is changing this workspace too",
    );
    assert!(warns(json!({})));

    assert!(!warns(json!({"workspace": "other"})));
    assert!(!warns(json!({"readOnly": true})));
    if machine_has("full isolation", works(agent_socket::Isolation::Full)) {
        assert!(!warns(json!({"stage": "apart"})));
    }
    first.stop();
    assert!(!warns(json!({})));
}
