//! The system's own files. Whatever a line here tries to open is a stand-in, in namespaces of the
//! test's own, so a sandbox that fails does the machine no harm.

use super::case::*;
use crate::common::*;
use agent_socket::Isolation;
use serde_json::json;

/// Makes the user root of a machine whose `/etc` and `/usr/local` are the place's `etc` and
/// `local`, and whose host name and processes are its own.
const STAND_IN_MACHINE: &str = r#"
exec unshare --map-root-user --mount --uts --pid --kill-child --mount-proc sh -ec '
    mount --bind ../etc /etc
    mount --bind ../local /usr/local
    exec "$@"
' sh "$@"
"#;

/// Prints those of its arguments that are on a writable mount.
const WRITABLE_MOUNTS: &str = "
import os, sys
print(*[path for path in sys.argv[1:] if not os.statvfs(path).f_flag & os.ST_RDONLY])
";

fn machine_has_namespaces() -> bool {
    let has = works(Isolation::Full) && program("unshare").is_some();
    machine_has("user namespaces and unshare", has)
}

#[test]
fn the_systems_secrets_and_the_kernels_settings_are_closed_even_to_root() {
    if !machine_has_namespaces() {
        return;
    }

    everywhere(|case| {
        case.place.write("etc/motd", "open");
        for secret in ["etc/shadow", "etc/ssl/private/key", "local/etc/token"] {
            case.place.write(secret, "s");
        }
        case.place.outside(
            "chmod -R a+rX ../etc ../local
             chmod 640 ../etc/shadow ../local/etc/token
             chmod 700 ../etc/ssl/private",
        );
        case.place.wrapper = Some(STAND_IN_MACHINE.into());

        assert_eq!(case.sh("id -u; cat /etc/motd"), "0\nopen");

        let mut refusals = vec![
            refusal("cat /etc/shadow", DENIED),
            refusal("cat /etc/ssl/private/key", DENIED),
            refusal("cat /usr/local/etc/token", DENIED),
            refusal("touch /etc/new", case.not_writable()),
            refusal("touch /usr/local/new", case.not_writable()),
            refusal("cat /proc/1/environ", DENIED),
        ];
        // The kernel opens its settings only to the real root.
        if case.is_root() {
            let open_setting = ": >>/proc/sys/kernel/hostname";
            refusals.push(refusal(open_setting, case.not_writable()));
        }
        let control = Control::Sandbox(json!({"isolation": "none"}));
        case.refuses(&json!({}), &refusals, control);
    });
}

#[test]
fn an_ordinary_users_own_secrets_in_etc_are_closed_too() {
    let can_run = is_root() && program("setpriv").is_some();
    if !machine_has_namespaces() || !machine_has("root and setpriv", can_run) {
        return;
    }

    everywhere(|case| {
        // The wrapper needs root, and becomes the user itself.
        if case.place.user.is_some() {
            return;
        }
        for name in ["motd", "own", "groups", "folder/key", "roots"] {
            case.place.write(&format!("etc/{name}"), "open");
        }
        case.place.outside(&format!(
            "cp {BIN} ../agent-socket
             chown -R {USER} ..
             cd ../etc
             chmod -R a+rX .
             chown 0:{USER} groups
             chown 0:0 roots
             chmod 640 own groups roots
             chmod 700 folder"
        ));
        case.place.wrapper = Some(format!(
            r#"shift; exec unshare --mount sh -ec '
                mount --bind ../etc /etc
                exec setpriv --reuid {USER} --regid {USER} --clear-groups ../agent-socket "$@"
            ' sh "$@""#
        ));

        assert_eq!(case.sh("cat /etc/motd"), "open");
        let named = json!({"read": ["/etc/own"]});
        assert_eq!(case.sh_with(&named, "cat /etc/own"), "open");

        let refusals = [
            refusal("cat /etc/own", DENIED),
            refusal("cat /etc/groups", DENIED),
            refusal("cat /etc/folder/key", DENIED),
        ];
        let control = Control::Sandbox(json!({"isolation": "none"}));
        case.refuses(&json!({}), &refusals, control);
    });
}

#[test]
fn a_home_in_a_system_folder_is_private_too() {
    if !machine_has_namespaces() {
        return;
    }

    everywhere(|case| {
        case.place.write("etc/motd", "");
        case.place.write("local/app/.ssh/key", "s");
        case.place.write("local/other", "open");
        case.place.env.push(("HOME", "/usr/local/app".into()));
        case.place.wrapper = Some(STAND_IN_MACHINE.into());

        assert_eq!(case.sh("cat /usr/local/other"), "open");

        let refusals = [refusal("cat /usr/local/app/.ssh/key", case.out_of_view())];
        let control = Control::Sandbox(json!({"isolation": "none"}));
        case.refuses(&json!({}), &refusals, control);
    });
}

/// Landlock does not cover `chmod`, so only a read-only mount keeps root from changing a mode.
#[test]
fn the_root_the_devices_and_the_kernels_settings_are_mounted_read_only() {
    with_full_isolation(|case| {
        let read_only = "/ /usr /etc /proc/sys /dev/null /dev/stdin /.agent-socket";
        let line = format!("{} -c '{WRITABLE_MOUNTS}' {read_only} . /tmp", python());
        assert_eq!(case.sh(&line), ". /tmp\n");
    });
}

#[test]
fn the_internal_folder_and_what_only_root_may_use_in_proc_are_closed() {
    with_full_isolation(|case| {
        let complaint = case.sh("ls /dev >/dev/null; ! ls /.agent-socket 2>&1");
        assert_has(complaint, DENIED);

        if case.is_root() {
            // A mask has no permissions at all.
            let roots_own = "find /proc -maxdepth 1 -type f ! -perm -o=r ! -perm 000";
            let roots_own = format!("{roots_own} 2>/dev/null || true");
            assert_ne!(case.place.outside(&roots_own), "");
            assert_eq!(case.sh(&roots_own), "");
        }
    });
}
