//! Whatever fills the journal's disk, every turn still gets its `done`, and the run its `stop`.

use super::kept::Kept;
use crate::common::{Place, machine_has, program, works};
use agent_socket::Isolation;
use serde_json::json;
use std::fs::File;
use std::io;

const WITH_SMALL_DISK: &str = r#"
mkdir ../disk
exec unshare -Urm sh -c 'mount -t tmpfs -o size=512k none ../disk && exec "$@"' sh "$@"
"#;

/// Ends a conversation whose queue is full, and gives the message of its `abort` record.
fn abort_message_after(end: impl FnOnce(&Kept)) -> String {
    let mut place = Place::new();
    place.wrapper = Some(WITH_SMALL_DISK.into());
    let config = json!({"journal": "disk/journal"});
    let mut kept = Kept::acp_in(place, "talking_agent.py", config, &[]);
    kept.begin("boast");
    for _ in 0..64 {
        kept.prompt("next");
    }

    // The disk is mounted only in the host's namespace, and lasts while this is open.
    let path = kept.place.path("disk/journal");
    let journal = File::open(format!("/proc/{}/root{}", kept.child.id(), path.display()));
    end(&kept);
    kept.exit_code();
    let place = &kept.place;
    place.write("journal", io::read_to_string(journal.unwrap()).unwrap());

    assert_eq!(place.records("done").len(), 65);
    assert_eq!(place.column("stop", "outcome"), ["cancelled"]);
    place.assert_verifies("journal", None);
    place.column("abort", "message").concat()
}

fn can_mount_a_disk() -> bool {
    let can_run = works(Isolation::Full) && program("unshare").is_some();
    machine_has("user namespaces and unshare", can_run)
}

#[test]
fn an_aborts_message_is_cut_only_if_the_disk_has_no_room_for_it() {
    if !can_mount_a_disk() {
        return;
    }

    for (sent, recorded) in [(10_000, 10_000), (1_000_000, 300)] {
        let abort = json!({"command": "abort", "message": "x".repeat(sent)});
        let message = abort_message_after(|kept| drop(kept.ask(abort)));
        assert_eq!(message.len(), recorded);
    }
}

#[test]
fn what_an_agent_reports_cannot_take_the_room_of_the_turns_ends() {
    if !can_mount_a_disk() {
        return;
    }

    let message = abort_message_after(|kept| drop(kept.place.write("ws/go", "")));
    assert!(message.contains("No space"), "{message}");
}
