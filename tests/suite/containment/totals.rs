//! What is refused of the limits on totals. `tests/guest/run` shows them at work, in a machine of
//! its own, because a test must not change this one's cgroups.

use crate::common::*;
use agent_socket::{ErrorKind, LocalSandbox};
use serde_json::json;
use std::fs;

const LIMITS: [&str; 2] = ["totalMemoryMiB", "cpuPercent"];

#[test]
fn a_total_without_a_cgroup_that_works_is_refused() {
    let place = Place::new();
    // It has the files of a cgroup, and none would have any effect.
    place.write("fake/cgroup.controllers", "cpu memory\n");
    place.write("fake/cgroup.procs", "");
    place.write("fake/cgroup.subtree_control", "");

    for (isolation, cgroup, cause) in [
        ("auto", None, "without a cgroup v2 folder"),
        ("none", None, "without a cgroup v2 folder"),
        ("full", Some("missing"), "No such file"),
        ("full", Some("fake"), "another kind of file system"),
        ("full", Some("fake/cgroup.procs"), "another kind"),
        ("none", Some("fake"), "commands could leave it"),
    ] {
        for limit in LIMITS {
            let config = json!({"isolation": isolation, "cgroup": cgroup, "limits": {limit: 64}});
            let refusal = place.refusal(config);
            assert_has(&refusal, &format!("\"limits.{limit}\" cannot be enforced"));
            assert_has(&refusal, "cgroup v2");
            assert_has(&refusal, cause);
        }
    }

    assert_eq!(fs::read_dir(place.path("fake")).unwrap().count(), 3);
    assert_eq!(place.read("fake/cgroup.subtree_control"), "");
    let control = json!({"isolation": "none"});
    assert_eq!(place.serve(control).sh("echo fine"), "fine\n");
}

#[test]
fn a_cgroup_is_checked_though_no_total_is_set() {
    let place = Place::new();
    let refusal = place.refusal(json!({"cgroup": "ws"}));

    let folder = place.workspace();
    let cause = format!("\"cgroup\" cannot be enforced through {}", folder.display());
    assert_has(refusal, &cause);
}

#[test]
fn a_total_is_refused_if_it_is_zero_or_the_sandbox_is_not_local() {
    let place = Place::new();
    for limit in LIMITS {
        let refusal = place.refusal(json!({"limits": {limit: 0}}));
        assert_has(refusal, &format!("\"limits.{limit}\" must be above zero"));

        let refusal = place.refusal(json!({"via": ["env"], "limits": {limit: 64}}));
        assert_has(refusal, &format!("{limit}\" cannot be enforced together"));
    }

    let refusal = place.refusal(json!({"via": ["env"], "cgroup": "ws"}));
    assert_has(refusal, "\"cgroup\" cannot be enforced together");
}

#[test]
fn the_builder_names_both_totals_in_its_refusal() {
    let place = Place::new();
    let builder = LocalSandbox::builder(place.workspace());
    let limited = builder.total_memory_mib(64).cpu_percent(50);

    for builder in [limited.clone(), limited.cgroup(place.workspace())] {
        let error = builder.start().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);

        let keys = r#""limits.totalMemoryMiB" and "limits.cpuPercent""#;
        assert_has(error.to_string(), keys);
        assert_has(error.to_string(), "cgroup v2");
    }
}
