//! `run.json` is the owner's data: old files open, and those that cannot be read are left alone.

use super::support::*;
use crate::common::*;
use serde_json::{Value, json};

fn place_with_version_1() -> Place {
    let place = Place::new();
    let kept = fixture("runs-v1");
    place.outside(&format!(
        "mkdir -p ../{STORE}; cp -r {}/. ../{STORE}",
        kept.display()
    ));
    place
}

#[test]
fn a_store_of_version_1_is_listed() {
    let place = place_with_version_1();

    let runs: Value = serde_json::from_str(&printed(&place, &["ps", "--all", "--json"])).unwrap();
    let expected = json!([
        {"id": "ticket/41", "workspace": "/srv/shop", "agent": "vibe", "state": "unknown",
         "started": "2026-03-03T14:00:00.000Z", "stage": "fix", "conversation": null},
        {"id": "3f9c2a7be01d44c8a6b5d2e7f8091a3c", "workspace": "/srv/shop", "agent": "agent",
         "state": "completed", "started": "2026-03-02T09:30:12.345Z", "stage": null,
         "conversation": "ses_7"},
    ]);
    assert_eq!(runs, expected);

    let table = "\
        ID         STATE      STARTED (UTC)     AGENT  STAGE  WORKSPACE\n\
        ticket/41  unknown    2026-03-03 14:00  vibe   fix    /srv/shop\n\
        3f9c2a7b   completed  2026-03-02 09:30  agent  -      /srv/shop\n";
    assert_eq!(printed(&place, &["ps", "--all"]), table);
}

#[test]
fn a_conversation_of_version_1_is_continued() {
    let place = place_with_version_1();
    place.outside(&format!(
        "sed -i \"s|/srv/shop|$PWD|\" ../{STORE}/*/run.json"
    ));

    let answer = stdout_of(&mut acp(&place, json!({}), &["--continue", "-p", "go"]));

    assert_eq!(answer, "loaded ses_7\n");
}

#[test]
fn a_newer_or_damaged_description_is_named_and_never_removed() {
    let place = Place::new();
    let unreadable = [
        ("cut", r#"{"v":1,"id":"cu"#, "it is damaged"),
        ("empty", "", "it is damaged"),
        (
            "like-ours",
            r#"{"v":3,"id":"a","started":"0","subcommand":"run"}"#,
            "its format is version 3",
        ),
        ("list", "[1]", "it is damaged"),
        ("newer", r#"{"v":2,"id":7}"#, "its format is version 2"),
    ];
    for (name, text, _) in unreadable {
        place.write(&format!("{STORE}/{name}/run.json"), text);
        place.write(&format!("{STORE}/{name}/journal.jsonl"), "records");
    }

    for id in ["newer", "last"] {
        finished_run(&place, json!({"keepRuns": 1}), id);
    }

    assert_eq!(listed(&place, "id"), ["last"]);
    let said = stderr(&place.run(&["ps", "--all"]));
    for (name, text, cause) in unreadable {
        assert_has(&said, &format!("{name}/run.json is left out: {cause}"));
        assert_eq!(place.read(&format!("{STORE}/{name}/run.json")), text);
        assert_eq!(
            place.read(&format!("{STORE}/{name}/journal.jsonl")),
            "records"
        );
    }
}

#[test]
fn unknown_fields_are_passed_over_and_no_text_commands_the_terminal() {
    let place = Place::new();
    let text = "a\u{1b}[2J\u{9b}";
    let described = json!({"v": 1, "id": text, "started": text, "subcommand": "run", "agent": text,
        "workspace": text, "stage": text, "outcome": text, "conversation": text, "later": [1]});
    place.write(&format!("{STORE}/a/run.json"), described.to_string());

    assert_eq!(listed(&place, "conversation"), [text]);
    for args in [&["ps", "--all"][..], &["ps", "--all", "--json"]] {
        assert!(!printed(&place, args).contains(['\u{1b}', '\u{9b}']));
    }
}
