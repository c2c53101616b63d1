//! When the default file is read, and `init`, which writes it.

use super::support::{DEFAULT_FILE, DENIED, assert_fails, exec, has_full_isolation, printed};
use crate::common::{LONG, Place, assert_has, stderr, stdout};
use crate::library::copy::is_run_in_a_copy;
use agent_socket::Config;
use std::os::unix::fs::MetadataExt;

#[test]
fn it_is_read_unless_a_file_is_named_or_none_is_wanted() {
    let mut place = Place::new();
    place.write(DEFAULT_FILE, r#"{"env": {"A": "default"}}"#);
    place.write("named.json", r#"{"env": {"B": "named"}}"#);
    place.write("xdg/agent-socket/config.json", r#"{"env": {"A": "xdg"}}"#);
    place.write("ws/agent-socket/config.json", r#"{"env": {"A": "ws"}}"#);
    let both = "echo $A$B";

    assert_eq!(printed(&place, &[], both), "default");
    assert_eq!(printed(&place, &["--no-config"], both), "");
    assert_eq!(
        printed(&place, &["--config", "../named.json"], both),
        "named"
    );

    place.env = vec![("XDG_CONFIG_HOME", place.path("xdg").display().to_string())];
    assert_eq!(printed(&place, &[], both), "xdg");

    // These would have a file of the workspace's read.
    for unusable in ["", "."] {
        place.env = vec![("XDG_CONFIG_HOME", unusable.into())];
        assert_eq!(printed(&place, &[], both), "default");
    }
}

#[test]
fn one_that_cannot_be_used_is_never_passed_over_in_silence() {
    let place = Place::new();
    let file = place.write(DEFAULT_FILE, "{\n\"hdie\": []}");
    let name = file.display();

    assert_fails(&place, &[], "true", &format!("{name}, line 2: unknown key"));
    printed(&place, &["--no-config"], "true");

    place.outside(&format!("rm {name}; mkfifo {name}"));
    assert_fails(&place, &[], "true", "is not a regular file");

    place.outside(&format!("rm {name}; ln -s moved {name}"));
    let output = exec(&place, &[], "true");
    assert!(output.status.success());
    assert_has(stderr(&output), "a link on the way leads nowhere");
}

#[test]
fn the_library_never_reads_it() {
    let place = Place::new();
    place.write(DEFAULT_FILE, r#"{"env": {"A": "default"}}"#);
    place.write("named.json", "{}");
    if is_run_in_a_copy(&place) {
        return;
    }

    for config in [Config::default(), Config::load("../named.json").unwrap()] {
        let host = config.builder(|sandbox| sandbox).unwrap().build().unwrap();
        assert_eq!(host.execute("echo A=$A", LONG).unwrap().stdout(), "A=\n");
    }
}

#[test]
fn init_writes_a_private_file_that_loads_and_never_overwrites_one() {
    let place = Place::new();
    let file = place.path(DEFAULT_FILE);

    let output = place.run(&["init"]);
    assert_eq!(stdout(&output), format!("{}\n", file.display()));
    assert_eq!(file.metadata().unwrap().mode() & 0o7777, 0o600);
    printed(&place, &[], "true");

    place.write(DEFAULT_FILE, "mine");
    let output = place.run(&["init"]);
    assert_has(stderr(&output), "it exists already");
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(place.read(DEFAULT_FILE), "mine");

    place.outside(&format!("ln -sf \"$PWD/target\" {}", file.display()));
    assert_has(stderr(&place.run(&["init"])), "it exists already");
    assert!(!place.path("ws/target").exists());
}

#[test]
fn what_init_suggests_works_and_is_quiet_where_there_is_nothing_to_hide() {
    if !has_full_isolation() {
        return;
    }
    let place = Place::new();
    place.run(&["init"]);
    place.write(
        DEFAULT_FILE,
        place.read(DEFAULT_FILE).replace("// \"", "\""),
    );

    assert_eq!(stderr(&exec(&place, &[], "echo kept >~/note")), "");
    assert_eq!(printed(&place, &[], "cat ~/note"), "kept");
    assert_has(stderr(&place.run(&["doctor"])), "matches nothing");

    place.write("ws/api/.env", "secret");
    assert_fails(&place, &[], "cat api/.env", DENIED);
    assert_eq!(printed(&place, &["--no-config"], "cat api/.env"), "secret");
}
