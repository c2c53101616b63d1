//! Approvals that last: the owner has allowed this same action until the run ends.
//!
//! They answer only a call that is asked about, so they never stand against a denial.

use crate::action::{Action, ActionKind, Via};
use crate::effect::Effect;
use crate::sha256;
use serde_json::json;
use std::collections::HashMap;

#[cfg(feature = "cli")]
const MAX_ACTIONS: usize = 1024;

/// Two actions have the same one only if all that we know of them is the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Fingerprint(String);

impl Fingerprint {
    /// `None` where two actions could look the same to us, and differ.
    pub(super) fn of(action: &Action) -> Option<Self> {
        // What typed text does depends on the process, and on all that was typed before.
        let is_typed = action.via == Via::ProcessWrite;
        // Any yes to the network lasts already.
        let is_of_other_kind = matches!(action.kind, ActionKind::Unknown | ActionKind::Network);
        if is_typed || is_of_other_kind || action.effects.contains(&Effect::Untold) {
            return None;
        }

        // Taken apart, so that a new field cannot be forgotten here.
        let Action {
            kind,
            via,
            target,
            inner_lines,
            input,
            caller,
            folder,
            effects,
            wrapping,
            added_cd: _,
            prepares_command: _,
            counted: _,
        } = action;
        let all = json!([
            kind,
            via,
            target,
            inner_lines,
            input,
            caller,
            folder,
            effects,
            wrapping
        ]);
        Some(Self(sha256::hex(all.to_string().as_bytes())))
    }
}

/// Each with the call at which the owner gave it.
#[derive(Default)]
pub(super) struct Standing(HashMap<Fingerprint, u64>);

impl Standing {
    pub(super) fn given_at(&self, action: &Fingerprint) -> Option<u64> {
        self.0.get(action).copied()
    }

    /// Returns false if there is no room for another.
    #[cfg(feature = "cli")]
    pub(super) fn add(&mut self, action: Fingerprint, call: u64) -> bool {
        let has_room = self.0.len() < MAX_ACTIONS;
        if has_room {
            self.0.insert(action, call);
        }
        has_room
    }
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::*;

    fn command(line: &str) -> Action {
        Action::by_route(ActionKind::Shell, Via::Bash, line)
    }

    #[test]
    fn any_difference_makes_another_action() {
        let changes: [fn(&mut Action); 6] = [
            |action| action.target.push(' '),
            |action| action.kind = ActionKind::Tool,
            |action| action.folder = Some("/w/sub".into()),
            |action| action.input = Some("{}".into()),
            |action| action.effects.push(Effect::Mkdir),
            |action| action.wrapping.push_str("zsh"),
        ];

        let original = Fingerprint::of(&command("make")).unwrap();
        assert!(Fingerprint::of(&command("make")).unwrap() == original);
        for change in changes {
            let mut action = command("make");
            change(&mut action);
            assert!(Fingerprint::of(&action).unwrap() != original);
        }
    }

    #[test]
    fn what_we_do_not_know_whole_cannot_be_remembered() {
        let changes: [fn(&mut Action); 3] = [
            |action| action.via = Via::ProcessWrite,
            |action| action.kind = ActionKind::Unknown,
            |action| action.effects.push(Effect::Untold),
        ];

        for change in changes {
            let mut action = command("make");
            change(&mut action);
            assert!(Fingerprint::of(&action).is_none());
        }
    }

    #[test]
    fn a_full_memory_takes_no_more_and_forgets_nothing() {
        let print = |number: u64| Fingerprint::of(&command(&number.to_string())).unwrap();
        let mut standing = Standing::default();

        assert!((0..1024).all(|number| standing.add(print(number), number)));
        assert!(!standing.add(print(1024), 1024));
        assert_eq!(standing.given_at(&print(1024)), None);
        assert_eq!(standing.given_at(&print(0)), Some(0));
    }
}
