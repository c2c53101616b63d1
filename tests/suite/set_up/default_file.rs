//! When the default file is read, and `init`, which writes it.

use super::support::{DEFAULT_FILE, DENIED, assert_fails, exec, has_full_isolation, printed};
use crate::common::{LONG, Place, USER, assert_has, is_root, machine_has, stderr, stdout};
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
    assert_fails(&place, &[], "true", "a link on the way leads nowhere");
    assert_fails(&place, &[], "true", "--no-config");
    printed(&place, &["--no-config"], "true");
}

#[test]
fn a_closed_folder_on_its_way_is_passed_over_only_if_it_is_another_users() {
    if !machine_has("root, to try both users", is_root()) {
        return;
    }
    let mut place = Place::new();
    place.write("dotfiles/config/agent/config.json", "{}");
    place.outside("mkdir ~/.config; ln -s ../../dotfiles/config/agent ~/.config/agent-socket");
    place.user = Some(USER);

    place.outside("chmod 000 ../dotfiles/config");
    assert_fails(&place, &[], "true", "dotfiles/config is closed");
    assert_fails(&place, &[], "true", "--no-config");

    let roots = Place::new();
    roots.outside("chmod 700 ~");
    place.env = vec![("HOME", roots.path("home").display().to_string())];
    let output = exec(&place, &[], "true");
    assert!(output.status.success(), "{}", stderr(&output));
    assert_has(stderr(&output), "is left out");
}

#[test]
fn another_users_is_left_out_and_roots_is_obeyed() {
    if !machine_has("root, to try both users", is_root()) {
        return;
    }
    let place = Place::new();
    let file = place.write(DEFAULT_FILE, r#"{"env": {"A": "default"}}"#);
    let file = file.display();

    let mut users = Place::new();
    users.user = Some(USER);
    users.env = vec![("HOME", place.path("home").display().to_string())];
    place.outside("chmod -R a+rX ..");
    assert_eq!(printed(&users, &[], "echo $A"), "default");

    // A link of theirs could choose any file of root's.
    for change in [
        format!("chown {USER} {file}"),
        format!("cp {file} ../roots; ln -sf $PWD/../roots {file}; chown -h {USER} {file}"),
    ] {
        place.outside(&change);
        let output = exec(&place, &[], "echo $A");
        assert_eq!(stdout(&output), "\n");
        assert_has(stderr(&output), "belongs to another user");
    }
}

#[test]
fn one_that_all_users_can_write_is_refused() {
    let place = Place::new();
    let file = place.write(DEFAULT_FILE, "{}");

    for path in [&file, file.parent().unwrap()] {
        place.outside(&format!("chmod o+w {}", path.display()));
        assert_fails(&place, &[], "true", "all users can write");

        place.outside(&format!("chmod o-w {}", path.display()));
        printed(&place, &[], "true");
    }
}

#[test]
fn a_checkout_that_stands_in_for_the_home_does_not_choose_the_settings() {
    let mut place = Place::new();
    place.outside("mkdir sub ../beside; ln -s ws ../link");
    let config = r#"{"env": {"A": "checkout"}, "workspace": "../../../beside"}"#;
    place.write("ws/.config/agent-socket/config.json", config);

    for (variable, folder) in [
        ("HOME", "ws"),
        ("HOME", "link"),
        ("XDG_CONFIG_HOME", "ws/.config"),
    ] {
        place.env = vec![(variable, place.path(folder).display().to_string())];
        assert_eq!(printed(&place, &[], "echo $A"), "checkout");

        place.outside("git init -q");
        for flags in [&[][..], &["--workspace=sub"]] {
            assert_fails(&place, flags, "true", "lies in the git checkout");
            assert_fails(&place, flags, "true", "--config, or give --no-config");
        }
        assert_eq!(printed(&place, &["--no-config"], "echo $A"), "");
        place.outside("rm -rf .git");
    }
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
