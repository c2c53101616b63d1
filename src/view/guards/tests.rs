//! The guards that each protection comes to, in each tier and at each time.

use super::Protection::{Freeze, Hide};
use super::*;
use crate::plan::Mount;
use crate::view::sample::{NOTHING, Sample};
use std::fs::{self, File};

const BEYOND_LANDLOCK: &str =
    "Invalid: commands can reach it, and Landlock alone cannot prevent that";

/// A table for a view with the writable `ws` and the read-only `docs`. Nothing is mounted, so the
/// host's root stands in for the sandbox's.
struct Case {
    sample: Sample,
    mounts: MountTable,
    root: File,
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
            root: File::open("/").unwrap(),
            table: GuardTable::default(),
            sample,
        }
    }

    fn sight(&self) -> Sight<'_> {
        Sight {
            mounts: &self.mounts,
            root: &self.root,
        }
    }

    fn with_table<T>(&mut self, work: impl FnOnce(&mut GuardTable, Sight) -> T) -> T {
        let sight = Sight {
            mounts: &self.mounts,
            root: &self.root,
        };
        work(&mut self.table, sight)
    }

    fn at_start(&mut self, name: &str, protection: Protection) -> Result<Vec<String>> {
        let path = self.sample.path(name);
        self.with_table(|table, sight| table.at_start(sight, &path, protection))?;
        Ok(self.renew())
    }

    fn while_running(&mut self, name: &str, protection: Protection) -> Result<Vec<String>> {
        let path = self.sample.path(name);
        self.with_table(|table, sight| table.while_running(sight, &path, protection))?;
        Ok(self.renew())
    }

    fn check(&self, name: &str) -> Result<()> {
        self.table
            .check(self.sight(), &self.sample.path(name), Hide)
    }

    fn hidden(&self) -> Vec<String> {
        self.sample.names(self.table.hidden())
    }

    fn is_true(&self) -> bool {
        self.table.is_true(self.sight())
    }

    /// The guards that the table asks for, which then count as applied.
    fn renew(&mut self) -> Vec<String> {
        let request = self.with_table(GuardTable::renewal).unwrap();

        let mut findings = Vec::new();
        for guard in &request.guards {
            findings.push(match self.sight().look(guard.path()).unwrap() {
                Some(found) => Finding::Guarded(found.identity),
                None => Finding::Absent,
            });
        }

        self.table.record(&request, &findings).unwrap();
        assert!(self.is_true());
        self.sample.guards(&request.guards)
    }

    /// Like `renew`, for a change that the table must have noticed.
    #[track_caller]
    fn notices(&mut self) -> Vec<String> {
        assert!(!self.is_true());
        self.renew()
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

    case.sample.file("ws/a/missing", "");
    assert_eq!(case.notices(), ["Pin ws/a", "Mask ws/a/missing"]);
}

#[test]
fn what_lies_in_a_hidden_folder_needs_no_guard() {
    let mut case = Case::new(Isolation::Full);
    case.at_start("ws/a", Hide).unwrap();

    assert_eq!(case.at_start("ws/a/b/key", Hide).unwrap(), NOTHING);
    assert_eq!(case.while_running("ws/a/other", Freeze).unwrap(), NOTHING);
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
    case.at_start("ws/.env", Hide).unwrap();
    case.while_running("ws/a/other", Freeze).unwrap();

    case.sample.file("ws/.env", "edited in place");
    assert!(case.is_true());

    case.sample.replace("ws/.env");
    case.sample.replace("ws/a/other");
    assert_eq!(case.notices(), ["Freeze ws/a/other", "Mask ws/.env"]);
}

#[test]
fn a_replaced_folder_is_pinned_again_though_its_file_is_the_same() {
    let mut case = Case::new(Isolation::Full);
    case.at_start("ws/a/other", Freeze).unwrap();

    let path = |name| case.sample.path(name);
    fs::rename(path("ws/a"), path("ws/old")).unwrap();
    fs::rename(
        path("ws/old/other"),
        case.sample.folder("ws/a").join("other"),
    )
    .unwrap();
    assert_eq!(case.notices(), ["Pin ws/a"]);
}

#[test]
fn a_row_is_unknown_until_a_finding_says_otherwise() {
    let mut case = Case::new(Isolation::Full);
    case.at_start("ws/.env", Hide).unwrap();
    case.sample.replace("ws/.env");

    let request = case.with_table(GuardTable::renewal).unwrap();
    assert!(!case.is_true());

    let recorded = case
        .table
        .record(&request, &[Finding::Unknown("why".into())]);
    assert_eq!(
        case.sample.refusal(recorded),
        "Io: cannot protect ws/.env: why"
    );
    assert_eq!(case.notices(), ["Mask ws/.env"]);
}

#[test]
fn a_link_that_appears_in_an_empty_place_is_not_followed_and_a_later_file_is_guarded() {
    let mut case = Case::new(Isolation::Full);
    case.at_start("ws/later", Hide).unwrap();

    case.sample.link("ws/later", ".");
    assert_eq!(case.notices(), NOTHING);

    case.sample.replace("ws/later");
    assert_eq!(case.notices(), ["Mask ws/later"]);
}

#[test]
fn a_link_that_the_owner_puts_in_a_guarded_files_place_is_followed() {
    let mut case = Case::new(Isolation::Full);
    case.at_start("ws/.env", Hide).unwrap();

    fs::remove_file(case.sample.path("ws/.env")).unwrap();
    assert_eq!(case.notices(), NOTHING);

    case.sample.link("ws/.env", "../docs/key");
    assert_eq!(case.notices(), ["Pin ws/.env", "Mask docs/key"]);
}

#[test]
fn a_link_that_needs_no_pin_is_followed_anew_when_the_owner_changes_it() {
    let mut case = Case::new(Isolation::Full);
    let link = case.sample.link("home/current", "../docs/key");
    case.at_start("home/current", Hide).unwrap();

    fs::remove_file(link).unwrap();
    case.sample.link("home/current", "../ws/.env");
    assert_eq!(case.notices(), ["Mask ws/.env"]);
}

#[test]
fn a_protection_that_is_taken_back_leaves_no_row() {
    let mut case = Case::new(Isolation::Full);
    let count = case.table.count();
    case.while_running("ws/.env", Hide).unwrap();

    case.table.forget_since(count);
    case.sample.replace("ws/.env");
    assert_eq!(case.renew(), NOTHING);
    assert_eq!(case.hidden(), NOTHING);
}
