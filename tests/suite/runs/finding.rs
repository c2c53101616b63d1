//! `ps`, and which run `ctl` and `log` take.

use super::support::*;
use crate::common::*;
use serde_json::json;

#[test]
fn ctl_takes_the_one_live_run_that_holds_the_current_folder() {
    let place = Place::new();
    place.write("ws/deep/file", "");
    place.write("ws-2/file", "");
    assert_has(
        refused(place.run(&["ctl", "status"]), 1),
        "no run is live in this folder",
    );

    let _beside = Live::run(
        &place,
        json!({"workspace": "ws-2"}),
        &["--run-id", "beside"],
    );
    let _ours = Live::run(&place, json!({}), &["--run-id", "ours"]);
    for (folder, id) in [("ws/deep", "ours"), ("ws-2", "beside")] {
        let status = stdout_of(
            place
                .command(&["ctl", "status"])
                .current_dir(place.path(folder)),
        );
        assert_has(status, &format!("run      {id}"));
    }

    let _second = Live::run(&place, json!({}), &["--run-id", "second"]);
    let said = refused(place.run(&["ctl", "abort"]), 1);
    assert!(said.contains("ours") && said.contains("second"), "{said}");
    assert!(!said.contains("beside"), "{said}");
    assert_has(
        printed(&place, &["ctl", "--run", "o", "status"]),
        "state    running",
    );
}

#[test]
fn a_start_of_an_id_must_be_unique_unless_it_is_a_whole_id() {
    let place = Place::new();
    for id in ["job-1", "job-10", "job-20"] {
        finished_run(&place, json!({}), id);
    }

    for (start, id) in [("job-1", "job-1"), ("job-2", "job-20")] {
        let shown = printed(&place, &["log", "--json", "--run", start]);
        assert_has(shown, &format!(r#""run":"{id}""#));
    }
    assert_has(
        refused(place.run(&["log", "--run", "job"]), 1),
        "several ids begin",
    );
    assert_has(
        refused(place.run(&["log", "--run", "x"]), 1),
        "no run's id begins",
    );
    assert_has(printed(&place, &["log", "--json"]), r#""run":"job-20""#);
}

#[test]
fn of_runs_that_share_an_id_ctl_takes_the_live_one_of_this_folder() {
    let place = Place::new();
    place.write("other/file", "");
    finished_run(&place, json!({}), "same");
    let note = ["ctl", "--run", "same", "note", "meant"];
    let said = refused(place.run(&note), 2);
    assert_has(&said, "is over: its state is completed");
    assert_has(&said, "`agent-socket log --run same`");

    let _ours = Live::run(&place, json!({"journal": "journal"}), &["--run-id", "same"]);
    let _other = Live::run(&place, json!({"workspace": "other"}), &["--run-id", "same"]);
    printed(&place, &note);
    assert_eq!(place.column("note", "text"), ["meant"]);

    let from_outside = place.command(&note).current_dir("/").output().unwrap();
    assert_has(refused(from_outside, 1), "they share an id");
}

#[test]
fn ctl_finds_a_named_socket_too() {
    let place = Place::new();
    let _live = Live::run(&place, json!({}), &["--control", "../named"]);

    assert_has(printed(&place, &["ctl", "status"]), "state    running");
    assert_has(
        printed(&place, &["ctl", "--control", "../named", "status"]),
        "running",
    );
}

#[test]
fn the_socket_works_however_deep_the_store_lies() {
    let mut place = Place::new();
    let deep = place.path(&"d".repeat(200));
    place
        .env
        .push(("XDG_STATE_HOME", deep.display().to_string()));

    let live = Live::run(&place, json!({}), &[]);

    assert_has(printed(&place, &["ctl", "status"]), "state    running");
    assert!(!live.said().contains("warning"), "{}", live.said());
}

#[test]
fn a_run_is_named_in_one_way_only() {
    let place = Place::new();
    for args in [
        &["ctl", "--run", "a", "--control", "b", "status"][..],
        &["log", "--run", "a", "file"],
        &["shell", "--run", "a", "--read-only"],
    ] {
        assert_has(refused(place.run(args), 1), "--run excludes");
    }
    assert_has(refused(place.run(&["log"]), 1), "no run that is kept");
}

#[test]
fn keep_takes_its_prompts_and_answers_on_the_automatic_socket() {
    let place = Place::new();
    let asks = json!({"rules": [{"on": "shell", "then": "ask"}]});
    let mut live = Live::kept(&place, asks, "talk");
    assert_eq!(listed(&place, "conversation"), ["first"]);

    assert_eq!(printed(&place, &["ctl", "prompt", "ask"]), "1\n");
    until("it asks", || {
        printed(&place, &["ctl", "pending"]).starts_with("#1")
    });
    printed(&place, &["ctl", "approve", "1"]);
    assert_eq!(printed(&place, &["ctl", "wait", "1"]), "yes\n");

    printed(&place, &["ctl", "close"]);
    assert_eq!(live.exit_code(), Some(0));
    assert!(!live.said().contains("will be denied"), "{}", live.said());
}

#[test]
fn log_shows_one_of_the_runs_that_share_an_id_and_a_journal() {
    let place = Place::new();
    place.write("beside/file", "");
    for (workspace, word) in [("ws", "first"), ("ws", "second"), ("beside", "third")] {
        let config = json!({"workspace": workspace, "journal": "journal"});
        let line = calling(&format!("echo {word}"));
        stdout_of(&mut run_line(&place, config, &["--run-id", "same"], &line));
    }

    for form in ["--json", "--call=1"] {
        let shown = printed(&place, &["log", "--run", "same", form]);
        let is_shown = ["first", "second", "third"].map(|word| shown.contains(word));
        assert_eq!(is_shown, [false, true, false], "{shown}");
    }
}
