//! `keepRuns`.

use super::support::*;
use crate::common::*;
use serde_json::json;
use std::os::unix::fs::symlink;
use std::process::Stdio;

#[test]
fn the_runs_that_ended_last_stay_and_so_does_every_live_one() {
    let place = Place::new();
    let two = json!({"keepRuns": 2});
    let mut long = Live::run(&place, two.clone(), &["--run-id", "long"]);
    drop(Live::run(&place, two.clone(), &["--run-id", "killed"]));

    for id in ["a", "b", "c"] {
        finished_run(&place, two.clone(), id);
    }
    assert_eq!(folder_names(&place), ["b", "c", "long"]);

    long.stop();
    assert_eq!(folder_names(&place), ["c", "long"]);
}

#[test]
fn pruning_follows_no_link_and_removes_no_file_of_the_owners() {
    let place = Place::new();
    finished_run(&place, json!({"journal": "journal"}), "named");
    finished_run(&place, json!({}), "noted");
    finished_run(&place, json!({}), "moved");
    place.write(&format!("{STORE}/noted/notes"), "mine");
    place.outside(&format!("mv ../{STORE}/moved ../moved"));
    symlink(place.path("moved"), place.path(&format!("{STORE}/moved"))).unwrap();

    finished_run(&place, json!({"keepRuns": 1}), "new");

    assert_eq!(folder_names(&place), ["moved", "new", "noted"]);
    assert_eq!(listed(&place, "id"), ["new"]);
    assert_eq!(place.read(&format!("{STORE}/noted/notes")), "mine");
    place.assert_verifies("journal", None);
    place.assert_verifies("moved/journal.jsonl", None);
}

#[test]
fn runs_with_one_id_start_end_and_prune_at_once_while_others_look() {
    let place = Place::new();
    let config = json!({"keepRuns": 2, "readOnly": true});
    let flags = ["--run-id", "same", "--quiet"];
    let mut run = run_line(&place, config, &flags, "true");
    run.stderr(Stdio::piped());

    for _ in 0..3 {
        let mut hosts: Vec<_> = (0..8).map(|_| run.spawn().unwrap()).collect();
        while hosts
            .iter_mut()
            .any(|host| host.try_wait().unwrap().is_none())
        {
            let seen = succeeded(place.run(&["ps", "--all"]));
            assert!(!stdout(&seen).contains("unknown"), "{}", stdout(&seen));
            assert!(!stderr(&seen).contains("warning"), "{}", stderr(&seen));

            let log = place.run(&["log", "--run", "same"]);
            assert!(matches!(log.status.code(), Some(0 | 1)), "{}", stderr(&log));
        }

        for host in hosts {
            let said = stderr(&succeeded(host.wait_with_output().unwrap()));
            assert!(!said.contains("run"), "{said}");
        }
        assert_eq!(listed(&place, "state"), ["completed", "completed"]);
        assert_eq!(folder_names(&place).len(), 2);
    }
}
