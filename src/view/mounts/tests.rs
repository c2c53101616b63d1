//! What the mount table takes, and what it answers.

use super::*;
use crate::view::sample::Sample;

#[test]
fn the_nearest_row_decides_and_a_private_folder_shows_nothing() {
    let sample = Sample::new();
    let rows = [("ws/docs", Mount::Read), ("ws/docs/own", Mount::Private)];
    let mounts = sample.mounts(Isolation::Full, &rows);

    for (name, is_shown, is_writable, is_replaceable) in [
        ("ws", true, true, false),
        ("ws/file", true, true, true),
        ("ws/docs", true, false, true),
        ("ws/docs/file", true, false, false),
        ("ws/docs/own/file", false, false, false),
        ("ws2", false, false, false),
    ] {
        let path = sample.path(name);
        assert_eq!(mounts.is_shown(&path), is_shown, "{name}");
        assert_eq!(mounts.is_writable(&path), is_writable, "{name}");
        assert_eq!(mounts.is_replaceable(&path), is_replaceable, "{name}");
    }
}

#[test]
fn a_folder_is_partly_shown_if_anything_in_it_is() {
    let sample = Sample::new();
    let mounts = sample.mounts(Isolation::Full, &[("home/.cargo/bin", Mount::Read)]);

    assert!(mounts.is_partly_shown(&sample.path("home")));
    assert!(mounts.is_partly_shown(&sample.path("ws/file")));
    assert!(!mounts.is_partly_shown(&sample.path("home/.ssh")));
}

#[test]
fn a_path_is_exposed_if_its_end_or_any_step_can_be_changed() {
    let sample = Sample::new();
    let mounts = sample.mounts(Isolation::Full, &[]);

    assert!(mounts.is_exposed(&sample.path("ws")));
    assert!(mounts.is_exposed(&sample.link("home/in", "../ws")));
    assert!(mounts.is_exposed(&sample.link("ws/out", "../home")));
    assert!(!mounts.is_exposed(&sample.path("home")));
    assert!(!mounts.is_exposed(&sample.path("ws/../home")));
    assert!(mounts.is_exposed(&sample.link("circle", "circle")));
}

#[test]
fn a_named_path_is_shown_at_its_target_and_its_links_are_kept() {
    let sample = Sample::new();
    let mut mounts = sample.mounts(Isolation::Full, &[]);
    sample.folder("data");

    mounts
        .show(&sample.link("link", "data"), Mount::Read)
        .unwrap();

    assert_eq!(sample.rows(mounts.shown()), ["Read data", "Write ws"]);
    assert_eq!(sample.rows(mounts.links()), ["\"data\" link"]);
}

#[test]
fn a_named_path_must_exist() {
    let sample = Sample::new();
    let mut mounts = sample.mounts(Isolation::Full, &[]);

    let refusal = sample.refusal(mounts.show(&sample.path("data"), Mount::Read));
    assert_eq!(refusal, "Io: No such file or directory (os error 2)");
    mounts.show(&sample.folder("data"), Mount::Read).unwrap();
}

#[test]
fn the_sandboxes_own_folders_cannot_be_named_but_a_device_can() {
    let sample = Sample::new();
    let mut mounts = sample.mounts(Isolation::Full, &[]);

    for own in ["/", "/dev", "/proc", "/proc/version"] {
        let refusal = sample.refusal(mounts.show(Path::new(own), Mount::Read));
        assert_eq!(
            refusal,
            "Invalid: the sandbox has its own /, /dev and /proc"
        );
    }
    mounts.show(Path::new("/dev/null"), Mount::Write).unwrap();
}

#[test]
fn what_work_needs_is_shown_with_its_links() {
    let sample = Sample::new();
    let mut mounts = sample.mounts(Isolation::Full, &[]);
    sample.folder("usr/bin");

    mounts.show_if_present(&sample.link("bin", "usr/bin"), Mount::Read);

    assert_eq!(sample.rows(mounts.shown()), ["Read usr/bin", "Write ws"]);
    assert_eq!(sample.rows(mounts.links()), ["\"usr/bin\" bin"]);
}

#[test]
fn what_is_missing_or_unfit_is_passed_over() {
    let sample = Sample::new();
    let mut mounts = sample.mounts(Isolation::Full, &[]);

    mounts.show_if_present(&sample.link("dangling", "missing"), Mount::Read);
    mounts.show_if_present(&sample.link("circle", "circle"), Mount::Read);
    for own in ["/", "/dev/null", "/proc/version"] {
        mounts.show_if_present(Path::new(own), Mount::Read);
    }

    assert_eq!(sample.rows(mounts.shown()), ["Write ws"]);
    assert!(mounts.links().is_empty());
}

#[test]
fn only_a_cache_gets_a_row_within_what_is_shown_and_only_within_the_read_only() {
    let sample = Sample::new();
    let mut mounts = sample.mounts(Isolation::Full, &[("usr", Mount::Read)]);

    mounts.show_if_present(&sample.folder("usr/lib"), Mount::Read);
    mounts.show_if_present(&sample.folder("usr/cache"), Mount::Cache);
    mounts.show_if_present(&sample.folder("ws/lib"), Mount::Read);
    mounts.show_if_present(&sample.folder("ws/cache"), Mount::Cache);

    let expected = ["Read usr", "Cache usr/cache", "Write ws"];
    assert_eq!(sample.rows(mounts.shown()), expected);
}
