//! What is protected from the start.

use super::*;
use crate::view::sample::{NOTHING, Sample};

fn watched(sample: &Sample, protections: &Protections) -> Vec<String> {
    let table = &protections.table;
    sample.names(table.rows().map(|row| table.path_of(row)))
}

fn hide_named(sample: &Sample, tier: Isolation) -> Result<Protections> {
    let mut protections = Protections::default();
    let mounts = sample.mounts(tier, &[("docs", Mount::Read)]);
    protections.hide_named(&sample.asked, &mounts)?;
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

fn placeholders(sample: &Sample, protections: &Protections) -> Vec<String> {
    let planned = protections.placeholders.iter();
    sample.rows(planned.map(|placeholder| (&placeholder.path, &placeholder.text)))
}

#[test]
fn the_way_to_a_read_only_path_in_a_writable_one_is_pinned() {
    let sample = Sample::new();
    let rows = [("ws/a/docs", Mount::Read), ("ws/b/out", Mount::Write)];
    sample.folder("ws/a/docs");
    sample.folder("ws/b/out");
    let mounts = sample.mounts(Isolation::Full, &rows);

    let mut protections = Protections::default();
    protections.pin_read_only_paths(&mounts).unwrap();
    assert_eq!(sample.guards(&protections.guards), ["Pin ws/a"]);
}

#[test]
fn landlock_cannot_keep_a_path_read_only_within_a_writable_one() {
    let sample = Sample::new();
    let pin = |name| {
        let mounts = sample.mounts(Isolation::Landlock, &[(name, Mount::Read)]);
        Protections::default().pin_read_only_paths(&mounts)
    };

    assert_eq!(
        sample.refusal(pin("ws/a/docs")),
        "Invalid: cannot make ws/a/docs read-only: commands can reach it, and Landlock alone \
         cannot prevent that"
    );
    pin("docs").unwrap();
}

#[test]
fn named_and_private_paths_are_hidden_outermost_first_and_all_are_watched() {
    let mut sample = Sample::new();
    sample.file("ws/keys/one", "");
    sample.asked.hide = vec!["keys/one".into(), "keys".into(), "later".into()];
    sample.asked.private = vec![sample.file("docs/config", "")];

    let protections = hide_named(&sample, Isolation::Full).unwrap();

    let guards = sample.guards(&protections.guards);
    assert_eq!(guards, ["Mask docs/config", "Mask ws/keys"]);
    let expected = ["docs/config", "ws/keys", "ws/keys/one", "ws/later"];
    assert_eq!(watched(&sample, &protections), expected);
}

#[test]
fn landlock_watches_nothing_and_names_what_it_cannot_hide() {
    let mut sample = Sample::new();
    sample.asked.hide = vec![sample.file("docs/key", "")];
    let protections = hide_named(&sample, Isolation::Landlock).unwrap();
    assert_eq!(sample.names(protections.table.hidden()), ["docs/key"]);
    assert_eq!(watched(&sample, &protections), NOTHING);

    sample.asked.hide = vec![".env".into()];
    let refusal = sample.refusal(hide_named(&sample, Isolation::Landlock));
    let start = "Invalid: cannot hide ws/.env: commands can reach it";
    assert!(refusal.starts_with(start), "{refusal}");
}

#[test]
fn a_star_is_refused_unless_a_file_has_that_name() {
    let mut sample = Sample::new();
    sample.asked.hide = vec!["*.key".into()];
    assert_eq!(
        sample.refusal(hide_named(&sample, Isolation::Full)),
        "Invalid: cannot hide ws/*.key: there are no wildcards"
    );

    sample.file("ws/*.key", "");
    let protections = hide_named(&sample, Isolation::Full).unwrap();
    assert_eq!(sample.guards(&protections.guards), ["Mask ws/*.key"]);
}

#[test]
fn cargos_credentials_are_hidden_unless_the_owner_gave_them_away() {
    let mut sample = Sample::new();
    let hidden = |sample: &Sample, cargo_home| {
        let mounts = sample.mounts(Isolation::Landlock, &[("usr", Mount::Read)]);
        let mut protections = Protections::default();
        protections
            .hide_cargo_credentials(&sample.asked, &sample.path(cargo_home), &mounts)
            .unwrap();
        sample.names(protections.table.hidden())
    };

    sample.file("usr/cargo/credentials", "");
    assert_eq!(hidden(&sample, "usr/cargo"), ["usr/cargo/credentials"]);

    sample.file("usr/cargo/credentials.toml", "");
    sample.asked.read = sample.paths(["usr/cargo/credentials"]);
    assert_eq!(hidden(&sample, "usr/cargo"), ["usr/cargo/credentials.toml"]);

    sample.file("ws/cargo/credentials", "");
    assert_eq!(hidden(&sample, "ws/cargo"), NOTHING);
}

#[test]
fn the_systems_secrets_are_watched_only_where_there_is_no_landlock() {
    let sample = Sample::new();
    let secrets = [sample.file("etc/shadow", "")];
    let mounts = sample.mounts(Isolation::Full, &[("etc", Mount::Read)]);

    for (abi, expected) in [(0, &["etc/shadow"][..]), (6, &[])] {
        let mut protections = Protections::default();
        protections
            .hide_system_secrets(&secrets, abi, &mounts)
            .unwrap();

        assert_eq!(sample.guards(&protections.guards), ["Mask etc/shadow"]);
        assert_eq!(watched(&sample, &protections), expected);
    }
}

#[test]
fn the_outermost_missing_part_of_a_path_gets_the_placeholder() {
    let sample = Sample::new();
    sample.file("ws/a/present", "");
    let wanted = ["ws/a/present", "ws/a/missing", "ws/b/c/missing"];
    let mut repository = wanting(&sample, &wanted);
    repository.frozen.push(sample.file("ws/pointer", ""));

    let mut protections = Protections::default();
    let mounts = sample.mounts(Isolation::Full, &[]);
    protections.freeze_repository(repository, &mounts).unwrap();

    assert_eq!(
        placeholders(&sample, &protections),
        [
            "Some(\"x\") ws/a/present",
            "Some(\"x\") ws/a/missing",
            "None ws/b"
        ]
    );
    let expected = [
        "Freeze ws/a/present",
        "Freeze ws/pointer",
        "Pin ws/a",
        "Freeze ws/a/missing",
        "Freeze ws/b",
    ];
    assert_eq!(sample.guards(&protections.guards), expected);
    let expected = [
        "ws/a/present",
        "ws/a/missing",
        "ws/b/c/missing",
        "ws/pointer",
    ];
    assert_eq!(watched(&sample, &protections), expected);
}

#[test]
fn no_placeholder_is_made_where_commands_cannot_write_or_for_the_workspace() {
    let mut sample = Sample::new();
    sample.asked.hide = vec![sample.folder("ws/hidden")];
    let mut protections = hide_named(&sample, Isolation::Full).unwrap();
    let wanted = [
        "home/config",
        "ws",
        "ws/hidden",
        "ws/hidden/config",
        "ws/config",
    ];

    let mounts = sample.mounts(Isolation::Full, &[]);
    let repository = wanting(&sample, &wanted);
    protections.freeze_repository(repository, &mounts).unwrap();

    assert_eq!(
        placeholders(&sample, &protections),
        ["Some(\"x\") ws/config"]
    );
}
