//! What is protected from the start.

use super::*;
use crate::plan::Placeholder;
use crate::view::sample::{NOTHING, Sample};

/// The rows that a sandbox would start with.
fn rows(sample: &Sample, protections: &mut Protections, mounts: &MountTable) -> Vec<String> {
    sample.guards(&protections.first_request(mounts).unwrap().guards)
}

fn hide_named(sample: &Sample, tier: Isolation) -> Result<Protections> {
    let mut protections = Protections::new().unwrap();
    let mounts = sample.mounts(tier, &[("docs", Mount::Read)]);
    protections.hide_named(&sample.asked, &sample.machine, &mounts)?;
    Ok(protections)
}

/// A repository that wants a file with the text `x` at each of these paths.
fn wanting(sample: &Sample, names: &[&str]) -> Repository {
    let mut repository = Repository::default();
    for name in names {
        repository.placeholders.push(Placeholder {
            path: sample.path(name),
            text: Some("x".into()),
        });
    }
    repository
}

fn placeholders(sample: &Sample, request: &GuardRequest) -> Vec<String> {
    let planned = request.placeholders.iter();
    sample.rows(planned.map(|placeholder| (&placeholder.path, &placeholder.text)))
}

#[test]
fn a_read_only_path_in_a_writable_one_has_a_row_and_its_way_is_pinned() {
    let sample = Sample::new();
    let shown = [("ws/a/docs", Mount::Read), ("ws/b/out", Mount::Write)];
    sample.folder("ws/a/docs");
    sample.folder("ws/b/out");
    let mounts = sample.mounts(Isolation::Full, &shown);

    let mut protections = Protections::new().unwrap();
    protections.freeze_read_only_paths(&mounts).unwrap();
    assert_eq!(
        rows(&sample, &mut protections, &mounts),
        ["Pin ws/a", "Freeze ws/a/docs"]
    );
}

#[test]
fn landlock_cannot_keep_a_path_read_only_within_a_writable_one() {
    let sample = Sample::new();
    let pin = |name| {
        let mounts = sample.mounts(Isolation::Landlock, &[(name, Mount::Read)]);
        Protections::new().unwrap().freeze_read_only_paths(&mounts)
    };

    assert_eq!(
        sample.refusal(pin("ws/a/docs")),
        "Invalid: cannot make ws/a/docs read-only: commands can reach it, and Landlock alone \
         cannot prevent that"
    );
    assert!(
        sample
            .refusal(pin("ws/docs"))
            .contains("commands can reach it")
    );
    pin("docs").unwrap();
}

#[test]
fn named_and_private_paths_are_hidden_and_what_lies_in_them_needs_no_row() {
    let mut sample = Sample::new();
    sample.file("ws/keys/one", "");
    sample.asked.hide = vec!["keys/one".into(), "keys".into(), "later".into()];
    sample.asked.private = vec![sample.file("docs/config", "")];

    let mut protections = hide_named(&sample, Isolation::Full).unwrap();

    let mounts = sample.mounts(Isolation::Full, &[("docs", Mount::Read)]);
    let guards = rows(&sample, &mut protections, &mounts);
    assert_eq!(guards, ["Mask docs/config", "Mask ws/keys"]);
}

#[test]
fn landlock_has_no_rows_and_names_what_it_cannot_hide() {
    let mut sample = Sample::new();
    sample.asked.hide = vec![sample.file("docs/key", "")];
    let protections = hide_named(&sample, Isolation::Landlock).unwrap();
    assert_eq!(sample.names(protections.table.hidden()), ["docs/key"]);
    assert!(protections.table.is_empty());

    sample.asked.hide = vec![".env".into()];
    let refusal = sample.refusal(hide_named(&sample, Isolation::Landlock));
    let start = "Invalid: cannot hide ws/.env: commands can reach it";
    assert!(refusal.starts_with(start), "{refusal}");
}

#[test]
fn cargos_credentials_are_hidden_unless_the_owner_gave_them_away() {
    let mut sample = Sample::new();
    let hidden = |sample: &Sample, cargo_home| {
        let mounts = sample.mounts(Isolation::Landlock, &[("usr", Mount::Read)]);
        let mut protections = Protections::new().unwrap();
        let secrets =
            ["credentials", "credentials.toml"].map(|it| sample.path(cargo_home).join(it));
        protections
            .hide_toolchains_secrets(&sample.asked, &secrets, &mounts)
            .unwrap();
        sample.names(protections.table.hidden())
    };

    sample.file("usr/cargo/credentials", "");
    let present_or_not = ["usr/cargo/credentials", "usr/cargo/credentials.toml"];
    assert_eq!(hidden(&sample, "usr/cargo"), present_or_not);

    sample.file("usr/cargo/credentials.toml", "");
    sample.asked.read = sample.paths(["usr/cargo/credentials"]);
    assert_eq!(hidden(&sample, "usr/cargo"), ["usr/cargo/credentials.toml"]);

    sample.file("ws/cargo/credentials", "");
    assert_eq!(hidden(&sample, "ws/cargo"), NOTHING);
}

#[test]
fn the_systems_secrets_have_rows_only_where_there_is_no_landlock() {
    let sample = Sample::new();
    let secrets = [sample.file("etc/shadow", "")];
    let mounts = sample.mounts(Isolation::Full, &[("etc", Mount::Read)]);
    let hide = |abi| {
        let mut protections = Protections::new().unwrap();
        protections
            .hide_system_secrets(&secrets, abi, &mounts)
            .unwrap();
        protections
    };

    assert_eq!(rows(&sample, &mut hide(0), &mounts), ["Mask etc/shadow"]);
    assert_eq!(rows(&sample, &mut hide(6), &mounts), NOTHING);
    assert_eq!(sample.guards(&hide(6).guards), ["Mask etc/shadow"]);
}

#[test]
fn each_placeholder_has_a_row_whoever_made_it_and_missing_folders_are_made() {
    let sample = Sample::new();
    sample.file("ws/a/present", "");
    sample.folder("ws/b");
    sample.set_mode("ws/b", Placeholder::FOLDER_MODE);
    let mut repository = wanting(&sample, &["ws/a/present", "ws/b/c/missing"]);
    repository.frozen.push(sample.file("ws/pointer", ""));

    let mut protections = Protections::new().unwrap();
    let mounts = sample.mounts(Isolation::Full, &[]);
    protections.freeze_repository(repository, &mounts).unwrap();
    let request = protections.first_request(&mounts).unwrap();

    let expected = [
        "Some(\"x\") ws/a/present",
        "None ws/b",
        "None ws/b/c",
        "Some(\"x\") ws/b/c/missing",
    ];
    assert_eq!(placeholders(&sample, &request), expected);
    let expected = [
        "Pin ws/a",
        "Pin ws/b",
        "Pin ws/b/c",
        "Freeze ws/a/present",
        "Freeze ws/b/c/missing",
        "Freeze ws/pointer",
    ];
    assert_eq!(sample.guards(&request.guards), expected);
}

#[test]
fn no_placeholder_is_made_where_commands_cannot_write_or_for_the_workspace() {
    let mut sample = Sample::new();
    sample.asked.hide = vec![sample.folder("ws/hidden")];
    let mut protections = hide_named(&sample, Isolation::Full).unwrap();
    let wanted = ["home/config", "ws", "ws/hidden/config", "ws/config"];

    let mounts = sample.mounts(Isolation::Full, &[]);
    let repository = wanting(&sample, &wanted);
    protections.freeze_repository(repository, &mounts).unwrap();

    let request = protections.first_request(&mounts).unwrap();
    assert_eq!(placeholders(&sample, &request), ["Some(\"x\") ws/config"]);
}
