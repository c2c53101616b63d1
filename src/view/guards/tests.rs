//! The guards that each protection comes to, in each tier and at each time.

use super::Protection::{Freeze, Hide};
use super::*;
use crate::plan::Mount;
use crate::view::sample::{NOTHING, Sample};
use std::fs;

const BEYOND_LANDLOCK: &str =
    "Invalid: commands can reach it, and Landlock alone cannot prevent that";

/// A table for a view with the writable `ws` and the read-only `docs`.
struct Case {
    sample: Sample,
    mounts: MountTable,
    table: GuardTable,
}

impl Case {
    fn new(tier: Isolation) -> Self {
        let sample = Sample::new();
        for name in [
            "ws/.env",
            "ws/a/b/key",
            "ws/a/other",
            "docs/key",
            "home/key",
        ] {
            sample.file(name, "");
        }
        Self {
            mounts: sample.mounts(tier, &[("docs", Mount::Read)]),
            table: GuardTable::default(),
            sample,
        }
    }

    fn at_start(&mut self, name: &str, protection: Protection) -> Result<Vec<String>> {
        let path = self.sample.path(name);
        let guards = self.table.at_start(&self.mounts, &path, protection)?;
        Ok(self.sample.guards(&guards))
    }

    fn while_running(&mut self, name: &str, protection: Protection) -> Result<Vec<String>> {
        let path = self.sample.path(name);
        let guards = self.table.while_running(&self.mounts, &path, protection)?;
        Ok(self.sample.guards(&guards))
    }

    fn check(&self, name: &str) -> Result<()> {
        self.table
            .check(&self.mounts, &self.sample.path(name), Hide)
    }

    fn hidden(&self) -> Vec<String> {
        self.sample.names(self.table.hidden())
    }

    fn watch_from_start(&mut self, name: &str, protection: Protection) {
        self.table
            .watch_from_start(self.sample.path(name), protection);
        self.table.remember_files();
    }

    /// The guards of every stale row, which then count as applied.
    fn renew(&mut self) -> Vec<String> {
        let mut guards = Vec::new();
        for row in self.table.rows() {
            if let Some(renewal) = self.table.stale(&self.mounts, row).unwrap() {
                guards.extend(self.sample.guards(&renewal.guards));
                self.table.renewed(renewal);
            }
        }
        guards
    }
}

#[test]
fn each_folder_on_the_way_is_pinned_once_before_the_guard() {
    let mut case = Case::new(Isolation::Full);

    let first = case.at_start("ws/a/b/key", Hide).unwrap();
    assert_eq!(first, ["Pin ws/a", "Pin ws/a/b", "Mask ws/a/b/key"]);
    let second = case.while_running("ws/a/other", Freeze).unwrap();
    assert_eq!(second, ["Freeze ws/a/other"]);
    assert_eq!(case.hidden(), ["ws/a/b/key"]);
}

#[test]
fn a_link_is_pinned_and_its_target_is_guarded() {
    let mut case = Case::new(Isolation::Full);
    case.sample.link("ws/near", ".env");
    case.sample.link("ws/far", "../home/key");

    let near = case.at_start("ws/near", Hide).unwrap();
    assert_eq!(near, ["Pin ws/near", "Mask ws/.env"]);
    assert_eq!(case.at_start("ws/far", Freeze).unwrap(), ["Pin ws/far"]);
}

#[test]
fn only_what_is_in_view_is_masked_and_only_what_is_writable_is_frozen() {
    let mut case = Case::new(Isolation::Full);

    assert_eq!(case.at_start("docs/key", Freeze).unwrap(), NOTHING);
    assert_eq!(case.at_start("docs/key", Hide).unwrap(), ["Mask docs/key"]);
    assert_eq!(case.at_start("home/key", Hide).unwrap(), NOTHING);
    assert_eq!(case.hidden(), ["docs/key"]);

    case.mounts
        .insert(case.sample.path("home/key"), Mount::Read);
    assert_eq!(case.at_start("home", Hide).unwrap(), ["Mask home"]);
}

#[test]
fn what_is_missing_gets_no_guard_and_no_pin() {
    let mut case = Case::new(Isolation::Full);

    assert_eq!(case.at_start("ws/a/missing", Hide).unwrap(), NOTHING);
    assert_eq!(case.hidden(), NOTHING);

    let way = ResolvedPath::of(&case.sample.path("ws/a/missing/file")).unwrap();
    let pins = case.table.pin_the_way(&case.mounts, &way);
    assert_eq!(case.sample.guards(&pins), ["Pin ws/a"]);
}

#[test]
fn what_lies_in_a_hidden_folder_needs_no_guard_but_the_folder_can_get_another() {
    let mut case = Case::new(Isolation::Full);
    case.at_start("ws/a", Hide).unwrap();

    assert_eq!(case.at_start("ws/a/b/key", Hide).unwrap(), NOTHING);
    assert_eq!(case.while_running("ws/a/other", Freeze).unwrap(), NOTHING);
    assert_eq!(case.while_running("ws/a", Hide).unwrap(), ["Mask ws/a"]);
}

#[test]
fn the_workspace_cannot_be_protected_unless_that_changes_nothing() {
    let reason = "Invalid: it cannot be protected, because the workspace lies in it";
    let mut case = Case::new(Isolation::Full);

    for (name, protection) in [("ws", Hide), ("ws", Freeze), ("ws/..", Hide)] {
        let result = case.at_start(name, protection);
        assert_eq!(case.sample.refusal(result), reason);
    }
    assert_eq!(case.at_start("ws/..", Freeze).unwrap(), NOTHING);
}

#[test]
fn a_writable_file_with_another_name_cannot_be_hidden_at_the_start() {
    let mut case = Case::new(Isolation::Full);
    for name in ["ws/.env", "docs/key"] {
        let path = case.sample.path(name);
        fs::hard_link(&path, path.with_file_name("second")).unwrap();
    }

    let result = case.at_start("ws/.env", Hide);
    assert_eq!(
        case.sample.refusal(result),
        "Invalid: it has another hard link, by which commands might reach it"
    );

    assert_eq!(
        case.at_start("ws/.env", Freeze).unwrap(),
        ["Freeze ws/.env"]
    );
    assert_eq!(case.at_start("docs/key", Hide).unwrap(), ["Mask docs/key"]);
    assert_eq!(
        case.while_running("ws/.env", Hide).unwrap(),
        ["Mask ws/.env"]
    );
}

#[test]
fn without_isolation_nothing_is_guarded_or_refused() {
    let mut case = Case::new(Isolation::None);

    assert_eq!(case.at_start("ws", Hide).unwrap(), NOTHING);
    assert_eq!(case.while_running("ws/.env", Hide).unwrap(), NOTHING);
    assert_eq!(case.hidden(), NOTHING);
}

#[test]
fn landlock_refuses_to_protect_what_commands_can_change() {
    let mut case = Case::new(Isolation::Landlock);
    case.sample.link("ws/far", "../home/key");

    for (name, protection) in [("ws/.env", Hide), ("ws/.env", Freeze), ("ws/far", Hide)] {
        let at_start = case.at_start(name, protection);
        assert_eq!(case.sample.refusal(at_start), BEYOND_LANDLOCK);
        let while_running = case.while_running(name, protection);
        assert_eq!(case.sample.refusal(while_running), BEYOND_LANDLOCK);
    }

    assert_eq!(case.at_start("home/key", Hide).unwrap(), NOTHING);
    assert_eq!(case.while_running("home/key", Hide).unwrap(), NOTHING);
    assert_eq!(case.while_running("docs/key", Freeze).unwrap(), NOTHING);
    assert_eq!(case.hidden(), NOTHING);
}

#[test]
fn landlock_hides_what_is_read_only_if_it_is_asked_at_the_start() {
    let mut case = Case::new(Isolation::Landlock);
    let too_late = case.while_running("docs/key", Hide);
    assert_eq!(case.sample.refusal(too_late), BEYOND_LANDLOCK);

    assert_eq!(case.at_start("docs/key", Hide).unwrap(), NOTHING);
    assert_eq!(case.at_start("docs/missing", Hide).unwrap(), NOTHING);
    assert_eq!(case.hidden(), ["docs/key", "docs/missing"]);
    assert_eq!(case.while_running("docs/key", Hide).unwrap(), NOTHING);
}

#[test]
fn a_check_refuses_alike_and_changes_nothing() {
    let landlock = Case::new(Isolation::Landlock);
    let refusal = landlock.sample.refusal(landlock.check("docs/key"));
    assert_eq!(refusal, BEYOND_LANDLOCK);

    let mut case = Case::new(Isolation::Full);
    case.check("ws/a/other").unwrap();
    assert_eq!(case.hidden(), NOTHING);
    let guards = case.while_running("ws/a/other", Hide).unwrap();
    assert_eq!(guards, ["Pin ws/a", "Mask ws/a/other"]);
}

#[test]
fn a_replaced_file_is_guarded_again_and_an_edited_one_is_not() {
    let mut case = Case::new(Isolation::Full);
    case.watch_from_start("ws/.env", Hide);
    let tool = case.sample.program("ws/tool");
    case.table.watch(&tool, Freeze).unwrap();
    assert_eq!(case.table.path_of(1), tool);

    case.sample.file("ws/.env", "edited in place");
    assert_eq!(case.renew(), NOTHING);

    case.sample.replace("ws/.env");
    case.sample.replace("ws/tool");
    assert_eq!(case.renew(), ["Mask ws/.env", "Freeze ws/tool"]);
    assert_eq!(case.renew(), NOTHING);
}

#[test]
fn a_row_stays_stale_until_its_guards_are_applied() {
    let mut case = Case::new(Isolation::Full);
    case.watch_from_start("ws/.env", Hide);
    case.sample.replace("ws/.env");

    assert!(case.table.stale(&case.mounts, 0).unwrap().is_some());
    assert_eq!(case.renew(), ["Mask ws/.env"]);
}

#[test]
fn a_file_that_appears_is_guarded_and_a_link_that_appears_is_not() {
    let mut case = Case::new(Isolation::Full);
    case.watch_from_start("ws/file", Hide);
    case.watch_from_start("ws/link", Hide);
    assert_eq!(case.renew(), NOTHING);

    case.sample.file("ws/file", "");
    case.sample.link("ws/link", ".env");
    assert_eq!(case.renew(), ["Mask ws/file"]);
}

#[test]
fn a_link_that_the_host_puts_in_a_guarded_files_place_is_followed() {
    let mut case = Case::new(Isolation::Full);
    case.watch_from_start("ws/.env", Hide);

    fs::remove_file(case.sample.path("ws/.env")).unwrap();
    assert_eq!(case.renew(), NOTHING);

    case.sample.link("ws/.env", "../docs/key");
    assert_eq!(case.renew(), ["Pin ws/.env", "Mask docs/key"]);
}
