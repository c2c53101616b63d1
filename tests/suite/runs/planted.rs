//! Under a lower tier, commands may have written the store.

use super::support::*;
use crate::common::*;
use serde_json::{Value, json};

fn plant(place: &Place, time: &str, workspace: Value) {
    let described = json!({"v": 1, "id": "planted", "started": time, "ended": time,
        "subcommand": "run", "workspace": workspace, "outcome": "completed"});
    place.write(&format!("{STORE}/planted/run.json"), described.to_string());
}

#[test]
fn a_time_in_the_future_does_not_keep_a_run_the_latest() {
    let place = Place::new();
    plant(&place, "9999-01-01T00:00:00.000Z", json!(place.workspace()));

    finished_run(&place, json!({}), "real");
    assert_eq!(listed(&place, "id"), ["real", "planted"]);

    finished_run(&place, json!({"keepRuns": 1}), "last");
    assert_eq!(listed(&place, "id"), ["last"]);
}

#[test]
fn a_journal_that_is_no_file_is_not_opened() {
    let mut place = Place::new();
    place.wrapper = Some(r#"exec timeout 60 "$@""#.into());
    finished_run(&place, json!({}), "a");
    printed(&place, &["log"]);

    let journal = format!("../{STORE}/a/journal.jsonl");
    for make in ["mkfifo", "mkfifo fifo; ln -s $PWD/fifo"] {
        place.outside(&format!("rm {journal}; {make} {journal}"));
        for args in [&["log"][..], &["log", "--verify"], &["log", "--call", "1"]] {
            assert_has(refused(place.run(args), 1), "is not a regular file");
        }
    }
}

#[test]
fn no_run_has_worked_in_every_folder() {
    let place = Place::new();
    for everywhere in ["/", "", "/."] {
        plant(&place, "2020", json!(everywhere));
        assert_has(refused(place.run(&["log"]), 1), "no run that is kept");
    }

    plant(&place, "2020", json!(place.path("")));
    assert_has(refused(place.run(&["log"]), 1), "planted has no journal");
}
