//! The checks of a cgroup folder, each on ordinary files. `tests/guest` has the real ones.

use super::*;
use crate::plan::Mount;
use crate::view::sample::Sample;

#[track_caller]
fn assert_refused(result: Result<()>, cause: &str) {
    let refusal = result.unwrap_err().to_string();
    assert!(refusal.contains(cause), "{refusal}");
}

#[test]
fn only_the_controllers_of_the_limits_that_are_set_are_needed() {
    let sample = Sample::new();
    sample.file("group/cgroup.controllers", "cpuset memory pids\n");
    let folder = sample.path("group");

    let mut totals = Totals {
        memory_bytes: Some(1),
        cpu_percent: None,
    };
    check_controllers(&folder, totals).unwrap();

    totals.cpu_percent = Some(1);
    let checked = check_controllers(&folder, totals);
    assert_refused(checked, "the cpu controller is not delegated");
}

#[test]
fn only_the_topmost_cgroup_may_have_processes() {
    let sample = Sample::new();
    let folder = sample.path("group");
    sample.file("group/cgroup.procs", "1\n");
    check_holds_no_process(&folder).unwrap();

    sample.file("group/cgroup.type", "domain\n");
    assert_refused(check_holds_no_process(&folder), "processes of its own");

    sample.file("group/cgroup.procs", "");
    check_holds_no_process(&folder).unwrap();
}

#[test]
fn a_writable_folder_above_at_or_in_a_mount_of_cgroups_is_refused() {
    let sample = Sample::new();
    let place = sample.path("sys/cgroup");
    let line = format!("30 20 0:26 / {} rw - cgroup2 none rw\n", place.display());
    sample.file("proc/self/mountinfo", &line);
    let check_with = |path, mount| {
        let mounts = sample.mounts(Isolation::Full, &[(path, mount)]);
        check_no_cgroup_is_writable(&sample.machine, &mounts)
    };

    for path in ["sys", "sys/cgroup", "sys/cgroup/other"] {
        assert_refused(check_with(path, Mount::Write), "lift their limits");
        check_with(path, Mount::Read).unwrap();
    }
    check_with("sys/beside", Mount::Write).unwrap();
}

#[test]
fn mounts_of_cgroup_v2_are_found_whatever_their_tags_and_names() {
    let table = b"1 0 8:1 / / rw shared:1 - ext4 cgroup2 rw\n\
        2 1 0:2 / /one rw shared:2 master:3 - cgroup2 none rw\n\
        3 1 0:3 / /old rw - cgroup none rw,cpu\n\
        4 1 0:2 /part /a\\040b\\011c\\012d\\134040 rw - cgroup2 none rw\n";

    let expected = ["/one", "/a b\tc\nd\\040"].map(PathBuf::from);
    assert_eq!(places_of_version_two(table), expected);
}

#[test]
fn a_link_that_commands_can_change_names_no_cgroup() {
    let mut sample = Sample::new();
    sample.folder("group");
    sample.asked.cgroup = Some(sample.link("ws/link", "../group"));

    let decided = sample.decide(Isolation::Full).map(drop);
    assert_refused(decided, "a link that commands can change");
}
