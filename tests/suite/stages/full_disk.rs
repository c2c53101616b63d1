//! Apply and undo on a disk that runs full. The workspace is a small tmpfs, so this is a copy
//! across file systems too.

use super::snapshot::Snapshot;
use crate::common::*;
use agent_socket::Isolation;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

/// A place whose programs run in a mount namespace, in which the workspace is a disk of 1 MiB.
struct SmallDisk {
    place: Place,
    /// It keeps the namespace, until its stdin is closed.
    keeper: Child,
}

impl SmallDisk {
    fn new() -> Option<Self> {
        let has_programs = program("unshare").is_some() && program("nsenter").is_some();
        let can_run = machine_has("full isolation", works(Isolation::Full))
            && machine_has("unshare and nsenter", has_programs);
        if !can_run {
            return None;
        }

        let mut place = Place::new();
        let keep = r#"mount -t tmpfs -o size=1m,mode=755 small "$0" && echo ready && exec cat"#;
        let mut unshare = place.bare_command("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-c", keep]);
        unshare.arg(place.workspace()).stdin(Stdio::piped());
        let mut keeper = unshare.stdout(Stdio::piped()).spawn().unwrap();

        let mut said = BufReader::new(keeper.stdout.take().unwrap()).lines();
        assert_eq!(said.next().unwrap().unwrap(), "ready");

        let enter = format!("nsenter -t {} -U -m --preserve-credentials", keeper.id());
        let workspace = place.workspace();
        let workspace = workspace.display();
        place.wrapper = Some(format!(r#"exec {enter} env -C {workspace} "$@""#));
        Some(Self { place, keeper })
    }

    /// Runs a line of the owner's.
    fn outside(&self, line: &str) {
        let wrapper = self.place.wrapper.as_deref().unwrap();
        let mut shell = self.place.bare_command("sh");
        stdout_of(shell.args(["-c", wrapper, "sh", "sh", "-ec", line]));
    }

    fn grow(&self) {
        self.outside("mount --options-mode ignore -o remount,size=8m $PWD");
    }

    fn run(&self, line: &str) {
        let args = ["exec", "--stage", "s", "--", "sh", "-ec", line];
        stdout_of(&mut self.place.command(&args));
    }

    #[track_caller]
    fn stage(&self, action: &str) -> String {
        stdout_of(&mut self.place.command(&["stage", action, "s"]))
    }

    fn snapshot(&self) -> Snapshot {
        let workspace = self.place.workspace();
        let inside = format!("/proc/{}/root{}", self.keeper.id(), workspace.display());
        Snapshot::of(inside.as_ref())
    }

    /// It fails for lack of room, and leaves the workspace and the list of changes as they were.
    #[track_caller]
    fn runs_full(&self, action: &str) -> String {
        let before = self.snapshot();
        let changes = self.stage("changes");

        let output = self.place.run(&["stage", action, "s"]);
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        assert_has(stderr(&output), "No space left on device");

        assert_eq!(before.differences(&self.snapshot()), [""; 0]);
        assert_eq!(self.stage("changes"), changes);
        stderr(&output)
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        self.keeper.wait().unwrap();
    }
}

/// Writes a file of this many KiB.
const FILL: &str = "fill() { yes $1 $2 | head -c $2k >$1; }\n";

#[test]
fn a_full_disk_during_apply_leaves_the_workspace_as_it_was() {
    let Some(disk) = SmallDisk::new() else {
        return;
    };

    // The room that `a` and `gone` free goes to `b`, and a rollback must take it back first.
    disk.outside(&format!(
        "{FILL} fill a 400; fill b 8; fill c 8; fill gone 400"
    ));
    disk.run(&format!("{FILL} rm gone; fill a 8; fill b 800; fill c 400"));
    assert_has(
        disk.runs_full("apply"),
        "nothing was applied: cannot write c",
    );

    disk.grow();
    assert_eq!(disk.stage("apply"), "M a\nM b\nM c\nD gone\n");
}

#[test]
fn a_full_disk_during_undo_leaves_the_apply_standing() {
    let Some(disk) = SmallDisk::new() else {
        return;
    };
    disk.outside(&format!("{FILL} fill a 8; fill gone 600"));
    disk.run(&format!("{FILL} rm gone; fill a 16; fill new 8"));
    disk.stage("apply");

    disk.outside(&format!("{FILL} fill owners 600"));
    assert_has(
        disk.runs_full("undo"),
        "nothing was undone: cannot write gone",
    );

    disk.grow();
    assert_eq!(disk.stage("undo"), "M a\nA gone\nD new\n");
}

#[test]
fn without_room_for_the_undo_record_nothing_is_applied() {
    let Some(disk) = SmallDisk::new() else {
        return;
    };
    disk.grow();
    disk.outside(&format!("{FILL} fill a 2000"));
    disk.run("echo small >a");

    let undo = "../home/.local/state/agent-socket/stages/s/undo";
    disk.outside(&format!(
        "mkdir -p {undo}; mount -t tmpfs -o size=1m small {undo}"
    ));
    assert_has(disk.runs_full("apply"), "cannot save a for undo");

    disk.outside(&format!("umount {undo}"));
    assert_eq!(disk.stage("apply"), "M a\n");
}
