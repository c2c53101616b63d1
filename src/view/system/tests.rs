//! What commands get of the system's files.

use super::*;
use crate::view::sample::{NOTHING, Sample};

fn shown(sample: &Sample, tier: Isolation, named: &[(&str, Mount)]) -> Vec<String> {
    let mut mounts = sample.mounts(tier, named);
    show_devices(&sample.machine, &mut mounts);
    show_folders(&sample.asked, &sample.machine, &mut mounts);
    sample.rows(mounts.shown())
}

fn secrets(sample: &Sample, rows: &[(&str, Mount)]) -> Vec<String> {
    let mounts = sample.mounts(Isolation::Full, rows);
    let mut secrets = super::secrets(&sample.asked, &sample.machine, &mounts);
    secrets.sort();
    sample.names(secrets)
}

fn closed_file(sample: &Sample, name: &str) {
    sample.file(name, "");
    sample.set_mode(name, 0o600);
}

#[test]
fn system_folders_are_shown_and_opt_is_not_shown_to_root() {
    let mut sample = Sample::new();
    for name in ["usr", "etc", "opt", "var", "srv"] {
        sample.folder(name);
    }
    let expected = ["Read etc", "Read opt", "Read usr", "Write ws"];
    assert_eq!(shown(&sample, Isolation::Full, &[]), expected);

    sample.machine.uid = 0;
    let expected = ["Read etc", "Read usr", "Write ws"];
    assert_eq!(shown(&sample, Isolation::Full, &[]), expected);
}

#[test]
fn only_the_landlock_tier_shares_devices_and_only_the_harmless_ones() {
    let sample = Sample::new();
    sample.file("dev/null", "");
    sample.file("dev/sda", "");

    let expected = ["Write dev/null", "Write ws"];
    assert_eq!(shown(&sample, Isolation::Landlock, &[]), expected);
    assert_eq!(shown(&sample, Isolation::Full, &[]), ["Write ws"]);
}

#[test]
fn the_resolvers_file_is_followed_only_with_the_hosts_network() {
    let mut sample = Sample::new();
    sample.link("etc/resolv.conf", sample.file("run/resolv.conf", ""));
    let followed = ["Read etc", "Read run/resolv.conf", "Write ws"];

    assert_eq!(
        shown(&sample, Isolation::Full, &[]),
        ["Read etc", "Write ws"]
    );
    assert_eq!(shown(&sample, Isolation::Landlock, &[]), followed);
    sample.asked.network = Some(Network::Host);
    assert_eq!(shown(&sample, Isolation::Full, &[]), followed);
}

#[test]
fn a_home_in_a_system_folder_is_replaced_if_it_is_the_users_own_and_was_not_named() {
    let mut sample = Sample::new();
    let kept = ["Read usr", "Write ws"];
    sample.machine.uid = sample.owner();
    sample.folder("usr/app");
    assert_eq!(shown(&sample, Isolation::Full, &[]), kept);

    sample.machine.home = sample.path("usr");
    assert_eq!(shown(&sample, Isolation::Full, &[]), kept);

    sample.machine.home = sample.path("usr/app");
    let replaced = ["Read usr", "Private usr/app", "Write ws"];
    assert_eq!(shown(&sample, Isolation::Full, &[]), replaced);
    assert_eq!(
        shown(&sample, Isolation::Full, &[("usr", Mount::Read)]),
        kept
    );

    sample.machine.uid += 1;
    assert_eq!(shown(&sample, Isolation::Full, &[]), kept);
}

#[test]
fn what_others_cannot_read_or_enter_is_a_secret_for_its_owner_and_for_root() {
    let mut sample = Sample::new();
    sample.file("etc/hosts", "");
    sample.folder("etc/ssh");
    for name in [
        "etc/ssh/key",
        "etc/closed/key",
        "usr/local/etc/key",
        "usr/key",
    ] {
        closed_file(&sample, name);
    }
    sample.set_mode("etc/closed", 0o704);
    sample.folder("etc/unlisted");
    sample.set_mode("etc/unlisted", 0o751);
    sample.link("etc/link", "ssh/key");
    assert_eq!(secrets(&sample, &[]), NOTHING);

    for uid in [sample.owner(), 0] {
        sample.machine.uid = uid;
        let expected = ["etc/closed", "etc/ssh/key", "usr/local/etc/key"];
        assert_eq!(secrets(&sample, &[]), expected);
    }
}

#[test]
fn what_the_owner_named_or_made_writable_is_no_secret() {
    let mut sample = Sample::new();
    sample.machine.uid = 0;
    sample.folder("etc/app");
    for name in ["etc/read", "etc/write", "etc/shadow", "etc/app/key"] {
        closed_file(&sample, name);
    }
    sample.asked.workspace = sample.folder("etc/closed/ws");
    sample.set_mode("etc/closed", 0o700);

    // Naming the folder that a secret lies in does not give the secret away.
    sample.asked.read = sample.paths(["etc/read", "etc"]);
    sample.asked.write = sample.paths(["etc/write"]);
    assert_eq!(
        secrets(&sample, &[("etc/app", Mount::Write)]),
        ["etc/shadow"]
    );
}

#[test]
fn root_gets_a_guard_on_each_of_the_kernels_files_in_proc() {
    let mut sample = Sample::new();
    sample.folder("proc/12");
    sample.folder("proc/sys");
    sample.file("proc/ipv6", "");
    sample.link("proc/self", "12");
    closed_file(&sample, "proc/kcore");
    let guards = proc_guards(&sample.machine);
    assert_eq!(sample.guards(&guards), ["Freeze /proc/sys"]);

    sample.machine.uid = 0;
    let mut guards = sample.guards(&proc_guards(&sample.machine));
    guards.sort();
    assert_eq!(
        guards,
        ["Freeze /proc/ipv6", "Freeze /proc/sys", "Mask /proc/kcore"]
    );
}
