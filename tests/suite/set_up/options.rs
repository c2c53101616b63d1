//! The budget's options, and a journal whose folder is missing.

use super::support::{DENIED, assert_fails, exec, has_full_isolation, printed};
use crate::common::{Place, assert_has, stderr};
use serde_json::json;
use std::os::unix::fs::MetadataExt;

#[test]
fn each_budget_option_replaces_its_own_key() {
    let place = Place::new();
    let budget = json!({"calls": 7, "seconds": 700});
    let config = place.config(json!({"journal": "journal", "budget": budget}));

    printed(
        &place,
        &["--config", &config, "--budget-calls", "3"],
        "true",
    );
    printed(
        &place,
        &["--config", &config, "--budget-seconds=900.5"],
        "true",
    );

    let starts = place.records("start");
    let budget_of = |run: usize| starts[run]["policy"]["limits"]["budget"].clone();
    assert_eq!(budget_of(0), json!({"calls": 3, "seconds": 700.0}));
    assert_eq!(budget_of(1), json!({"calls": 7, "seconds": 900.5}));
}

#[test]
fn a_budget_of_seconds_ends_the_run_and_one_that_is_no_number_is_refused() {
    let place = Place::new();

    let output = exec(&place, &["--budget-seconds", "0.2"], "sleep 600");
    assert_has(stderr(&output), "budget");
    assert_eq!(output.status.code(), Some(4));

    for (flag, cause) in [
        ("--budget-calls=many", "--budget-calls takes a whole number"),
        (
            "--budget-seconds=5m",
            "--budget-seconds takes a number of seconds",
        ),
        ("--budget-seconds=0", "--budget-seconds must be above zero"),
    ] {
        assert_fails(&place, &[flag], "true", cause);
    }
}

#[test]
fn a_journals_missing_folders_are_made_for_the_owner_alone() {
    let place = Place::new();
    let config = place.config(json!({"journal": "by/key/journal"}));

    printed(&place, &["--config", &config], "true");
    printed(&place, &["--journal", "../by/flag/journal"], "true");

    for folder in ["by", "by/key", "by/flag"] {
        let mode = place.path(folder).metadata().unwrap().mode();
        assert_eq!(mode & 0o7777, 0o700, "{folder}");
    }
    assert_has(place.read("by/key/journal"), "\"start\"");
    assert_has(place.read("by/flag/journal"), "\"start\"");
}

#[test]
fn they_are_never_made_through_a_link_that_a_command_could_have_left() {
    if !has_full_isolation() {
        return;
    }
    let place = Place::new();
    let flags = ["--journal", "logs/new/journal"];
    printed(&place, &[], "ln -s ../home logs");

    assert_fails(&place, &flags, "true", "a link that commands can change");
    assert!(!place.path("home/new").exists());

    place.outside("rm logs");
    assert_fails(&place, &flags, "cat logs/new/journal", DENIED);

    // The owner's own link is followed.
    place.outside("ln -s home ../link");
    printed(&place, &["--journal", "../link/new/journal"], "true");
    assert!(place.path("home/new/journal").exists());
}
