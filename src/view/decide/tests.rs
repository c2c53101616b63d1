//! Whole plans, for each tier.

use super::*;
use crate::plan::{Ceiling, View};
use crate::sys::rights::Resource;
use crate::view::options::Network;
use crate::view::sample::{NOTHING, Sample};
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;

const GIB: u64 = 1 << 30;

fn view_of(sample: &Sample) -> View {
    let (plan, _) = sample.decide(Isolation::Full).unwrap();
    plan.view.unwrap()
}

fn shown(sample: &Sample) -> Vec<String> {
    let (_, decision) = sample.decide(Isolation::Full).unwrap();
    sample.rows(decision.mounts.shown())
}

#[test]
fn full_isolation_gives_the_workspace_the_system_and_private_folders() {
    let sample = Sample::new();
    sample.link("bin", "usr/bin");
    sample.folder("usr/bin");

    let (plan, _) = sample.decide(Isolation::Full).unwrap();

    assert!(plan.confined);
    assert_eq!(plan.scratch, None);
    assert_eq!(sample.links(&plan.links), ["\"usr/bin\" bin"]);
    let files = sample.names(plan.files.iter().map(|file| &file.path));
    assert_eq!(files, ["home/.gitconfig", "home/.agent-socket-ignore"]);
    let grants = [
        "Write ws",
        "Read usr",
        "Write /tmp",
        "Write /var/tmp",
        "Write /dev/shm",
        "Write home",
        "List /",
        "Write /dev",
        "Write /proc",
    ];
    assert_eq!(sample.grants(&plan.grants), grants);

    let view = plan.view.unwrap();
    assert_eq!(view.sealed.as_ref(), Some(&sample.machine.root));
    let mounts = [
        "Private /dev/shm",
        "Private /tmp",
        &format!("Private {}", sample.machine.root.display()),
        "Private home",
        "Read usr",
        "Write ws",
        "Private /var/tmp",
    ];
    let planned = view.mounts.iter().map(|mount| (&mount.path, mount.kind));
    assert_eq!(sample.rows(planned), mounts);
    assert_eq!(sample.guards(&view.guards), ["Freeze /proc/sys"]);
    assert_eq!(view.private_bytes, GIB);
}

#[test]
fn the_landlock_tier_has_grants_and_no_view() {
    let mut sample = Sample::new();
    sample.folder("usr");
    sample.folder("ws/.git");
    sample.file("dev/null", "");
    sample.set_variable("TMPDIR", sample.folder("tmp"));

    let (plan, decision) = sample.decide(Isolation::Landlock).unwrap();

    assert!(plan.confined);
    assert!(plan.view.is_none());
    assert!(decision.guards.is_empty());
    let scratch = sample.text(plan.scratch.unwrap().display());
    let grants = [
        "Write ws",
        "Read usr",
        &format!("Write {scratch}/tmp"),
        &format!("Write {scratch}/home"),
        "Write dev/null",
        "Read /proc",
    ];
    assert_eq!(sample.grants(&plan.grants), grants);
}

#[test]
fn without_isolation_there_are_only_limits_and_a_scratch_folder() {
    let mut sample = Sample::new();
    sample.asked.file_mib = Some(1024);

    let (plan, decision) = sample.decide(Isolation::None).unwrap();

    assert!(!plan.confined);
    assert!(plan.view.is_none());
    assert_eq!(plan.landlock_abi, 0);
    assert_eq!(sample.grants(&plan.grants), NOTHING);
    assert_eq!(plan.files, []);
    assert_eq!(plan.limits, [Ceiling::new(Resource::FileSize, GIB)]);
    assert!(plan.scratch.is_some());
    assert_eq!(decision.env[&OsString::from("HOME")], sample.path("home"));
}

#[test]
fn landlock_is_used_from_its_second_version() {
    let mut sample = Sample::new();

    for (offered, used) in [(0, 0), (1, 0), (2, 2), (9, 9)] {
        sample.machine.landlock_abi = offered;
        let (plan, _) = sample.decide(Isolation::Full).unwrap();
        assert_eq!(plan.landlock_abi, used);
    }
}

#[test]
fn the_network_is_private_unless_the_hosts_is_asked_for() {
    let mut sample = Sample::new();

    for (network, is_private) in [
        (None, true),
        (Some(Network::Off), true),
        (Some(Network::Allow(vec!["example.org:443".into()])), true),
        (Some(Network::Host), false),
    ] {
        sample.asked.network = network;
        assert_eq!(view_of(&sample).private_network, is_private);
    }
}

#[test]
fn named_paths_are_shown_as_asked_and_read_wins_over_write() {
    let mut sample = Sample::new();
    sample.asked.write = vec![sample.folder("out"), sample.folder("both")];
    sample.asked.read = vec![sample.folder("docs"), sample.folder("both")];
    sample.asked.home = Some(sample.folder("lasting"));

    let expected = [
        "Read both",
        "Read docs",
        "Write lasting",
        "Write out",
        "Write ws",
    ];
    assert_eq!(shown(&sample), expected);
}

#[test]
fn a_git_folder_outside_is_as_writable_as_the_workspace() {
    let mut sample = Sample::new();
    sample.file("ws/.git", "gitdir: ../store");
    sample.file("store/config", "[core]\nworktree = ../ws");
    assert_eq!(shown(&sample), ["Write store", "Write ws"]);

    sample.asked.read_only = true;
    assert_eq!(shown(&sample), ["Read store", "Read ws"]);
    assert!(view_of(&sample).rows.placeholders.is_empty());
}

#[test]
fn every_kind_of_guard_reaches_the_plan() {
    let mut sample = Sample::new();
    sample.machine.uid = 0;
    sample.asked.read = vec![sample.folder("ws/a/docs")];
    sample.asked.hide = vec![sample.file("ws/.env", "")];
    sample.program("usr/cargo/bin/cargo");
    sample.file("usr/cargo/credentials", "");
    sample.set_variable("PATH", sample.path("usr/cargo/bin"));
    sample.set_variable("CARGO_HOME", sample.path("usr/cargo"));
    sample.file("etc/shadow", "");
    sample.set_mode("etc/shadow", 0o600);
    sample.file("ws/.git/config", "");
    sample.folder("proc/sys");

    let view = view_of(&sample);

    // The sample lies in /tmp, where commands could rename its folder.
    let rows = [
        &format!("Pin {}", sample.machine.root.display()),
        "Pin ws/.git",
        "Pin ws/a",
        "Freeze ws/.git/commondir",
        "Freeze ws/.git/config",
        "Freeze ws/.git/hooks",
        "Freeze ws/a/docs",
        "Mask usr/cargo/credentials",
        "Mask ws/.env",
    ];
    assert_eq!(sample.guards(&view.rows.guards), rows);
    assert_eq!(view.rows.placeholders.len(), 3);
    let without_rows = ["Mask etc/shadow", "Freeze /proc/sys"];
    assert_eq!(sample.guards(&view.guards), without_rows);
}

#[test]
fn a_path_that_cannot_be_used_is_named_with_its_role() {
    let missing = "No such file or directory (os error 2)";
    let mut sample = Sample::new();
    let refusal = |sample: &Sample| sample.refusal(sample.decide(Isolation::Full));

    sample.asked.read = sample.paths(["docs"]);
    let expected = format!("Invalid: cannot use the \"read\" path docs: {missing}");
    assert_eq!(refusal(&sample), expected);

    sample.asked.write = sample.paths(["out"]);
    let expected = format!("Invalid: cannot use the \"write\" path out: {missing}");
    assert_eq!(refusal(&sample), expected);

    sample.asked.workspace = sample.path("project");
    let expected = format!("Invalid: cannot use the workspace project: {missing}");
    assert_eq!(refusal(&sample), expected);

    for name in ["docs", "out", "project"] {
        sample.folder(name);
    }
    assert_eq!(shown(&sample), ["Read docs", "Write out", "Write project"]);
}

#[test]
fn the_workspace_is_a_folder_and_is_known_by_its_real_path() {
    let mut sample = Sample::new();
    sample.asked.workspace = sample.file("file", "");
    assert_eq!(
        sample.refusal(sample.decide(Isolation::None)),
        "Invalid: cannot use the workspace file: Not a directory (os error 20)"
    );

    sample.asked.workspace = sample.link("link", "ws");
    let (_, decision) = sample.decide(Isolation::None).unwrap();
    assert_eq!(decision.mounts.workspace(), sample.path("ws"));
}

#[test]
fn what_the_tier_cannot_enforce_gets_no_plan() {
    let mut sample = Sample::new();
    sample.asked.read_only = true;

    assert_eq!(
        sample.refusal(sample.decide(Isolation::None)),
        "Invalid: \"readOnly\" cannot be enforced with isolation none"
    );
    assert_eq!(shown(&sample), ["Read ws"]);
}

#[test]
fn a_link_in_a_read_only_folder_is_the_owners_even_within_a_writable_one() {
    let mut sample = Sample::new();
    let link = sample.link("out/kept/link", "../../home");
    sample.asked.write = vec![sample.path("out"), link];
    let refusal = sample.refusal(sample.decide(Isolation::Full));
    assert!(
        refusal.ends_with("a link that commands can change"),
        "{refusal}"
    );

    sample.asked.read = vec![sample.path("out/kept")];
    assert!(shown(&sample).contains(&"Write home".to_owned()));
}

#[test]
fn a_link_that_commands_can_change_opens_nothing_new_in_any_order() {
    let mut sample = Sample::new();
    let link = sample.link("out/link", "../home");
    let out = sample.path("out");
    let expected = "Invalid: cannot use the \"write\" path out/link: it leads through out/link, a \
                    link that commands can change";

    for tier in [Isolation::Full, Isolation::Landlock] {
        for order in [[&link, &out], [&out, &link]] {
            sample.asked.write = order.map(PathBuf::clone).into();
            assert_eq!(sample.refusal(sample.decide(tier)), expected);
        }
    }
    sample.decide(Isolation::None).unwrap();

    // What is shown anyway may be named so, unless that would make it writable.
    sample.asked.read = sample.paths(["home"]);
    assert_eq!(sample.refusal(sample.decide(Isolation::Full)), expected);
    sample.asked.write = vec![out];
    sample.asked.read = vec![link.clone(), sample.path("home")];
    assert_eq!(shown(&sample), ["Read home", "Write out", "Write ws"]);

    sample.asked.write.clear();
    sample.asked.read = vec![link];
    assert_eq!(shown(&sample), ["Read home", "Write ws"]);
}

#[test]
fn nothing_within_a_stage_has_a_grant_that_a_link_could_turn_elsewhere() {
    let mut sample = Sample::new();
    sample.file("proc/self/mountinfo", "");
    let workspace = fs::metadata(sample.path("ws")).unwrap();
    sample.machine.uid = workspace.uid();
    sample.machine.gid = workspace.gid();
    sample.asked.read = vec![sample.folder("ws/docs")];
    let has_grant = |sample: &Sample| {
        let (plan, _) = sample.decide(Isolation::Full).unwrap();
        sample.grants(&plan.grants).contains(&"Read ws/docs".into())
    };
    assert!(has_grant(&sample));

    sample.asked.stage = Some(sample.path("stage"));
    assert!(!has_grant(&sample));
}
