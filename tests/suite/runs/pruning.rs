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
fn another_workspaces_number_removes_only_its_own_runs() {
    let place = Place::new();
    place.write("beside/file", "");
    let one_beside = json!({"workspace": "beside", "keepRuns": 1});
    for id in ["a", "b"] {
        finished_run(&place, json!({"keepRuns": 1000}), id);
    }

    for id in ["x", "y"] {
        finished_run(&place, one_beside.clone(), id);
    }
    assert_eq!(folder_names(&place), ["a", "b", "y"]);

    finished_run(&place, json!({"keepRuns": 1000}), "c");
    assert_eq!(folder_names(&place), ["a", "b", "c"]);

    finished_run(&place, json!({"keepRuns": 2}), "d");
    assert_eq!(folder_names(&place), ["c", "d"]);
}

#[test]
fn the_default_number_removes_no_run_that_had_a_higher_one() {
    for (config, kept) in [(json!({"keepRuns": 1000}), 122), (json!({}), 100)] {
        let place = Place::new();
        finished_run(&place, config, "old");
        let described = place.read(&format!("{STORE}/old/run.json"));
        for copy in 0..120 {
            place.write(&format!("{STORE}/{copy}/run.json"), &described);
        }

        finished_run(&place, json!({}), "new");

        assert_eq!(folder_names(&place).len(), kept);
    }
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
