//! A person can tell what has cancelled a run.

use super::support::*;
use crate::common::*;
use serde_json::json;

#[test]
fn the_summary_the_result_and_ps_tell_an_abort_from_a_spent_budget() {
    let place = Place::new();
    // With one id and one journal, only the times tell the two runs apart.
    let flags = [
        "--run-id",
        "job",
        "--journal",
        "../journal",
        "--result",
        "../result",
    ];

    let mut aborted = Live::run(&place, json!({}), &flags);
    printed(&place, &["ctl", "abort"]);
    aborted.exit_code();
    assert_has(aborted.said(), "run job cancelled (owner): 0 calls");
    assert_has(place.read("result"), r#""abortedBy":"owner""#);

    let line = format!("{0}; {0}", calling("true"));
    let mut spending = run_line(&place, json!({"budget": {"calls": 1}}), &flags, &line);
    let said = stderr(&spending.output().unwrap());
    assert_has(said, "run job cancelled (budget): ");
    assert_has(place.read("result"), r#""abortedBy":"budget""#);

    let table = printed(&place, &["ps", "--all"]);
    let rows: Vec<_> = table.lines().collect();
    assert_has(rows[1], "cancelled (budget)");
    assert_has(rows[2], "cancelled (owner)");
    assert_eq!(listed(&place, "state"), ["cancelled", "cancelled"]);

    place.outside("rm ../journal");
    assert_has(printed(&place, &["ps", "--all"]), "job  cancelled  ");
}
