//! Machines and starts that are not the usual ones.

use super::case::*;
use crate::common::*;
use agent_socket::Isolation;
use serde_json::json;
use std::path::Path;

const OLDEST_ABI: u64 = 3;

/// Nests 3,000 closed folders in `TMPDIR`, and prints where that is.
const NEST_FOLDERS: &str = r#"
import os
os.chdir(os.environ["TMPDIR"])
for _ in range(3000):
    os.mkdir("d")
    os.chdir("d")
    os.chmod("..", 0)
print(os.environ["TMPDIR"], end="")
"#;

/// A wrapper that gives these flags to `/proc`, `/tmp` and the workspace, in a mount namespace of
/// its own, and then becomes the user. The sandbox's user namespace finds the flags locked.
fn with_mount_flags(flags: &str, user: u32) -> String {
    format!(
        r#"exec unshare --mount sh -ec '
            mount --bind /tmp /tmp
            mount --bind "$PWD" "$PWD"
            program=$(dirname "$PWD")/agent-socket
            cp "$1" "$program"
            mount --bind "$program" "$program"
            chown -R {user} "$(dirname "$PWD")"
            for at in /proc /tmp "$PWD"; do mount -o remount,bind,{flags} "$at"; done
            cd "$PWD"
            shift
            exec setpriv --reuid {user} --regid {user} --clear-groups "$program" "$@"
        ' sh "$@""#
    )
}

#[test]
fn full_isolation_works_whatever_flags_the_machines_mounts_have() {
    let has_programs = program("unshare").is_some() && program("setpriv").is_some();
    let can_run = is_root() && has_programs && works(Isolation::Full);
    if !machine_has("root, user namespaces, unshare and setpriv", can_run) {
        return;
    }

    for flags in [
        "relatime",
        "noatime",
        "strictatime",
        "relatime,nodiratime",
        "noatime,nodiratime,noexec,nosuid,nodev",
    ] {
        for user in [0, USER] {
            println!("{flags}, user {user}");
            let mut place = Place::new();
            place.wrapper = Some(with_mount_flags(flags, user));
            place.write("ws/.env", "s");
            let config = place.config(json!({"isolation": "full", "hide": [".env"]}));

            let line = "touch file /tmp/file; ! cat .env && cat /proc/1/comm";
            let mut command = place.command(&["exec", "--config", &config, "--", "sh", "-ec"]);
            assert_eq!(stdout_of(command.arg(line)), "agent-sandbox\n");
        }
    }
}

#[test]
fn thousands_of_nested_folders_are_removed_with_few_descriptors() {
    with_landlock_alone(|case| {
        // The warden is outside Landlock, so one ABI will do.
        if case.abi > OLDEST_ABI {
            return;
        }
        case.place.wrapper = Some(r#"ulimit -n 64; exec "$@""#.into());
        let temporary = case.sh(&format!("{} -c '{NEST_FOLDERS}'", python()));

        let scratch = Path::new(&temporary).parent().unwrap();
        assert!(!scratch.exists(), "{scratch:?} is left");
    });
}

#[test]
fn the_host_removes_nested_folders_if_the_warden_was_killed() {
    for tier in available(&[Isolation::Landlock]) {
        let mut place = Place::new();
        place.wrapper = Some(r#"ulimit -n 64; exec "$@""#.into());
        let mut server = place.serve(json!({"isolation": tier}));
        let temporary = server.sh(&format!("{} -c '{NEST_FOLDERS}'", python()));
        let scratch = Path::new(&temporary).parent().unwrap();

        kill(only_child(server.child.id()), "KILL");
        assert!(scratch.exists());

        server.stop();
        assert!(!scratch.exists(), "{scratch:?} is left");
    }
}

#[test]
fn a_stray_marker_of_the_warden_is_named() {
    let mut place = Place::new();
    assert!(place.run(&["--version"]).status.success());

    // The last is the parent's pid, as the true marker is.
    for value in ["1", "", "yes", &std::process::id().to_string()] {
        place.env = vec![("AGENT_SOCKET_WARDEN", value.into())];
        let output = place.run(&["--version"]);
        assert_eq!(output.status.code(), Some(2), "{value:?}");
        assert_has(stderr(&output), "AGENT_SOCKET_WARDEN");
    }
}

#[test]
fn a_file_size_limit_that_stops_the_start_is_named() {
    let mut place = Place::new();
    place.wrapper = Some(r#"ulimit -f 1; exec "$@""#.into());
    assert_has(place.refusal(json!({})), "ulimit -f");

    place.wrapper = Some(r#"ulimit -f 4096; exec "$@""#.into());
    let config = place.config(json!({}));
    stdout_of(&mut place.command(&["exec", "--config", &config, "--", "true"]));
}
