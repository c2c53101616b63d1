//! `doctor` names what is behind each setting, for people and for programs.

use super::support::DEFAULT_FILE;
use crate::common::{Place, assert_has, stdout};
use serde_json::{Value, json};

fn examine(place: &Place, flags: &[&str]) -> (Value, Option<i32>) {
    let output = place.run(&[&["doctor", "--json"], flags].concat());
    let report = serde_json::from_slice(&output.stdout).unwrap();
    (report, output.status.code())
}

fn about<'a>(report: &'a Value, topic: &str) -> Vec<&'a Value> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings.filter(|found| found["topic"] == topic).collect()
}

#[test]
fn each_setting_has_its_file_or_option_and_never_its_value() {
    let place = Place::new();
    let project = json!({"env": {"B": "hunter2"}, "passEnv": ["D"]});
    let config = json!({
        "env": {"A": "hunter2", "B": "hunter2"},
        "journal": "journal",
        "passEnv": ["C"],
        "projects": {"../../../ws": project, "~/gone": {"keepHome": true}},
    });
    let file = place.write(DEFAULT_FILE, config.to_string());
    let file = file.display();
    let flags = ["--journal", "../journal", "--budget-calls", "5"];

    let text = stdout(&place.run(&[&["doctor"], &flags[..]].concat()));
    let settings = text.lines().filter_map(|line| line.strip_prefix("setting"));
    assert_eq!(
        settings.map(str::trim).collect::<Vec<_>>(),
        [
            &format!("env.A from {file}"),
            &format!("env.B from {file}, project ../../../ws"),
            &format!("passEnv from {file}"),
            &format!("passEnv from {file}, project ../../../ws"),
            "journal from --journal",
            "budget.calls from --budget-calls",
        ]
    );
    assert_has(
        &text,
        &format!("no such project {}", place.path("home/gone").display()),
    );

    let (report, _) = examine(&place, &flags);
    let of_the_project = about(&report, "setting")[1];
    assert_eq!(of_the_project["key"], "env.B");
    assert_eq!(of_the_project["file"], file.to_string());
    assert_eq!(of_the_project["project"], "../../../ws");
    assert!(!(text + &report.to_string()).contains("hunter2"));
}

#[test]
fn the_json_has_every_line_of_the_text_and_the_warnings() {
    let place = Place::new();
    let config = place.config(json!({"passEnv": ["A*"]}));
    let text = stdout(&place.run(&["doctor", "--config", &config]));

    let (report, code) = examine(&place, &["--config", &config]);

    assert_eq!(code, Some(0));
    assert_eq!(report["v"], 1);
    assert_eq!(report["ok"], true);
    assert_has(report["warnings"].to_string(), "passes nothing");
    assert_eq!(about(&report, "config")[0]["items"], json!([config]));
    assert_eq!(about(&report, "ptys")[0]["state"], "ok");
    assert_eq!(about(&report, "totals")[0]["state"], "notEnforced");
    for line in text.lines() {
        assert!(!about(&report, line[..16].trim()).is_empty(), "{line}");
    }
}

#[test]
fn a_failure_is_json_too_with_the_same_exit_code() {
    let place = Place::new();

    let (report, code) = examine(&place, &["--journal", "../home"]);
    assert_eq!((&report["ok"], code), (&json!(false), Some(2)));
    assert_eq!(about(&report, "journal")[0]["state"], "failed");

    place.write(DEFAULT_FILE, "{\"hdie\": []}");
    let (report, code) = examine(&place, &[]);
    assert_eq!((&report["ok"], code), (&json!(false), Some(1)));
    assert_has(report["error"].to_string(), "line 1: unknown key");
}
