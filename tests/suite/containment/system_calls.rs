//! Capabilities and the seccomp filter. `refused_calls.py` says how the filter is asked.

use super::case::*;
use crate::common::*;
use serde_json::json;
use std::collections::BTreeMap;
use std::fs;

/// Each gets EPERM.
const REFUSED: &[&str] = &[
    "add_key",
    "bpf",
    "delete_module",
    "finit_module",
    "fsconfig",
    "fsmount",
    "fsopen",
    "fspick",
    "init_module",
    "kexec_load",
    "keyctl",
    "mount",
    "mount_setattr",
    "move_mount",
    "open_by_handle_at",
    "open_tree",
    "open_tree_attr",
    "perf_event_open",
    "pivot_root",
    "request_key",
    "setns",
    "syslog",
    "umount2",
    "userfaultfd",
    "clone: a user namespace",
    "unshare: a user namespace",
    "ioctl: TIOCLINUX",
    "ioctl: TIOCSTI",
    "ioctl: TIOCSTI with high bits",
    "ioprio_set: a user",
    "setpriority: a user",
    "seccomp: a listener",
    "socketpair: tipc",
    "socket: alg",
    "socket: vsock",
    "socket: vsock with high bits",
    "setrlimit: the tag",
    "prlimit: set the tag of another process",
    "prlimit: set the tag",
    "prlimit: set the tag from a high address",
    "prlimit: set the tag from a low address",
];

/// Each gets ENOSYS, so that programs fall back to something else.
const ABSENT: &[&str] = &[
    "clone3",
    "io_uring_enter",
    "io_uring_register",
    "io_uring_setup",
    "x32 first",
    "x32 getpid",
];

/// The neighbours of refused calls, which ordinary work needs.
const ALLOWED: &[&str] = &[
    "getpid",
    "clone: other flags",
    "unshare: other flags",
    "ioctl: TCGETS",
    "seccomp: other flags",
    "socketpair: unix",
    "socket: unix",
    "setrlimit: another limit",
    "prlimit: read for another process",
    "prlimit: read the tag",
    "prlimit: set another limit",
];

const LET_THROUGH: &str = "let through";

/// Puts the script in the workspace, and returns the line that runs it.
fn install_script(place: &Place) -> String {
    let script = fs::read(fixture("refused_calls.py")).unwrap();
    place.write("ws/calls.py", script);
    format!("{} calls.py", python())
}

#[track_caller]
fn assert_answers(printed: &str, to_refused: &str, to_absent: &str) {
    let mut answers: BTreeMap<String, String> = serde_json::from_str(printed).unwrap();

    let mut faults = Vec::new();
    for (calls, expected) in [
        (REFUSED, to_refused),
        (ABSENT, to_absent),
        (ALLOWED, LET_THROUGH),
    ] {
        for &call in calls {
            let answer = answers.remove(call).expect(call);
            if answer != expected {
                faults.push(format!("{call}: {answer}, not {expected}"));
            }
        }
    }

    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(answers.is_empty(), "not in any list: {answers:?}");
}

#[test]
fn commands_have_no_capabilities_and_the_filter_refuses_what_it_lists() {
    everywhere(|case| {
        let rights = case.sh("grep -E '^(Cap(Inh|Prm|Eff|Amb)|NoNewPrivs):' /proc/self/status");
        let expected = "CapInh:\t0000000000000000\n\
                        CapPrm:\t0000000000000000\n\
                        CapEff:\t0000000000000000\n\
                        CapAmb:\t0000000000000000\n\
                        NoNewPrivs:\t1\n";
        assert_eq!(rights, expected);

        // Not before now, because the backstop sets NoNewPrivs itself.
        let script = install_script(&case.place);
        case.place.wrapper = Some(format!(r#"exec {script} backstop "$@""#));
        assert_answers(&case.sh(&format!("{script} probe")), "EPERM", "ENOSYS");
    });
}

/// The control of the test above.
#[test]
fn without_isolation_the_filter_refuses_nothing() {
    let mut place = Place::new();
    let script = install_script(&place);
    place.wrapper = Some(format!(r#"exec {script} backstop "$@""#));

    let server = place.serve(json!({"isolation": "none"}));
    let answers = server.sh(&format!("{script} probe"));
    assert_answers(&answers, LET_THROUGH, LET_THROUGH);
}

/// Its calls have other numbers, so the filter's lists would not hold for them.
#[cfg(target_arch = "x86_64")]
#[test]
fn a_32_bit_system_call_kills_the_process() {
    let place = Place::new();
    let call = format!("{} i386", install_script(&place));
    if !machine_has("32-bit calls", place.outside(&call) == "carried out\n") {
        return;
    }

    for tier in available(&CONFINING_TIERS) {
        let server = place.serve(json!({"isolation": tier}));
        assert_eq!(server.sh(&call), "SIGSYS\n");
    }
}
