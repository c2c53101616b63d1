//! A command cannot get away from the supervisor, which finds its processes by their tag.

use super::case::DENIED;
use crate::common::*;
use agent_socket::Isolation;
use serde_json::json;

/// Tries to change its tag, writes down how that went, and becomes `sleep MARK`.
const SHED_TAG: &str = r#"
import os, resource, sys
RLIMIT_LOCKS = 10
try:
    resource.prlimit(0, RLIMIT_LOCKS, (5, 5))
    outcome = "shed"
except PermissionError:
    outcome = "refused"
with open("outcome", "w") as file:
    file.write(outcome)
os.execlp("sleep", "sleep", sys.argv[1])
"#;

#[test]
fn a_command_cannot_shed_its_tag() {
    for tier in available(&EVERY_TIER) {
        let place = Place::new();
        place.write("ws/shed.py", SHED_TAG);
        let mut server = place.serve(json!({"isolation": tier, "journal": "journal"}));

        // An orphan in a session of its own, so that only the tag ties it to the call.
        let mark = mark();
        let orphan = format!("(setsid {} shed.py {mark} &)", python());
        let call = server.start_command(&format!("{orphan}; sleep {mark}"));
        until("both sleep", || sleeping(&mark) == 2);

        // A hang-up kills the tree in the same way as a timeout.
        drop(call);
        until("the call has ended", || !place.records("end").is_empty());

        // The tier without a filter is the control.
        if tier == Isolation::None {
            assert_eq!(place.read("ws/outcome"), "shed");
            assert_eq!(sleeping(&mark), 1);
        } else {
            assert_eq!(place.read("ws/outcome"), "refused");
            assert_eq!(sleeping(&mark), 0);
        }

        assert_eq!(server.stop(), Some(0));
        assert_eq!(sleeping(&mark), 0);
    }
}

/// Under Landlock alone a command can kill the supervisor, which ends the sandbox.
#[test]
fn under_full_isolation_a_command_cannot_harm_the_supervisor() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }

    let place = Place::new();
    let server = place.serve(json!({"isolation": "full"}));
    assert_eq!(server.sh("cat /proc/$PPID/comm"), "agent-sandbox\n");

    // The kernel accepts these signals to a namespace's first process, and drops them.
    server.sh("kill -KILL $PPID && kill -STOP $PPID");
    assert_has(server.fails("cat /proc/$PPID/environ"), DENIED);
    assert_has(server.sh("cat /proc/$$/environ"), "PATH=");
}
