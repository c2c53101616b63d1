//! Landlock's rules for a view.

use super::*;
use crate::view::sample::Sample;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// Sorted, since the order in which a folder is listed varies.
fn granted(sample: &Sample, mounts: &MountTable, hidden: &[&str], secrets: &[&str]) -> Vec<String> {
    let hidden = hidden.iter().map(|name| sample.path(name)).collect();
    let secrets: Vec<_> = secrets.iter().map(|name| sample.path(name)).collect();

    let mut grants = for_shown(mounts, &hidden, &secrets);
    grants.sort_by_key(|grant| grant.path.clone());
    sample.grants(&grants)
}

#[test]
fn a_cache_is_writable_only_under_full_isolation() {
    let sample = Sample::new();
    let rows = [("cache", Mount::Cache), ("docs", Mount::Read)];

    let full = granted(&sample, &sample.mounts(Isolation::Full, &rows), &[], &[]);
    assert_eq!(full, ["Write cache", "Read docs", "Write ws"]);
    let landlock = granted(
        &sample,
        &sample.mounts(Isolation::Landlock, &rows),
        &[],
        &[],
    );
    assert_eq!(landlock, ["Read cache", "Read docs", "Write ws"]);
}

#[test]
fn a_folder_with_a_secret_is_granted_piece_by_piece_without_its_links() {
    let sample = Sample::new();
    for name in [
        "etc/hosts",
        "etc/apt/list",
        "etc/ssh/key",
        "etc/ssh/key.pub",
    ] {
        sample.file(name, "");
    }
    sample.link("etc/link", "ssh/key");
    std::fs::write(sample.path("etc").join(OsStr::from_bytes(b"\xff")), "").unwrap();
    let mounts = sample.mounts(Isolation::Full, &[("etc", Mount::Read)]);

    let expected = [
        "List etc",
        "Read etc/apt",
        "Read etc/hosts",
        "List etc/ssh",
        "Read etc/ssh/key.pub",
        "Read etc/\u{fffd}",
        "Write ws",
    ];
    assert_eq!(granted(&sample, &mounts, &[], &["etc/ssh/key"]), expected);
}

#[test]
fn what_is_hidden_is_left_out_only_where_no_mask_covers_it() {
    let sample = Sample::new();
    sample.file("docs/open", "");
    sample.file("docs/keys/shown", "");
    let rows = [("docs", Mount::Read), ("docs/keys/shown", Mount::Read)];
    let granted_in = |tier| granted(&sample, &sample.mounts(tier, &rows), &["docs/keys"], &[]);

    let landlock = ["List docs", "Read docs/open", "Write ws"];
    assert_eq!(granted_in(Isolation::Landlock), landlock);
    let full = ["Read docs", "Read docs/keys/shown", "Write ws"];
    assert_eq!(granted_in(Isolation::Full), full);
}

#[test]
fn a_private_folder_is_not_granted_but_what_is_shown_within_it_is() {
    let sample = Sample::new();
    sample.folder("opt/other");
    sample.folder("opt/app/bin");
    let rows = [
        ("opt", Mount::Read),
        ("opt/app", Mount::Private),
        ("opt/app/bin", Mount::Read),
    ];
    let granted_in = |tier| granted(&sample, &sample.mounts(tier, &rows), &[], &[]);

    let landlock = ["List opt", "Read opt/app/bin", "Read opt/other", "Write ws"];
    assert_eq!(granted_in(Isolation::Landlock), landlock);
    let full = ["Read opt", "Read opt/app/bin", "Write ws"];
    assert_eq!(granted_in(Isolation::Full), full);
}
