//! The same seeded edits, made on a stage and directly in a copy of the workspace.
//!
//! `AGENT_SOCKET_STAGE_TREES` and `AGENT_SOCKET_STAGE_SEED` set a long run.

use super::edits;
use super::project::{Project, lines};
use super::snapshot::{Item, Snapshot};
use crate::common::*;
use agent_socket::{ErrorKind, Selection};

const DEFAULT_TREES: u64 = 4;
const RUNS_ON_A_TREE: usize = 5;

fn for_each_seed(test: fn(&mut Dice)) {
    let first = number_from("AGENT_SOCKET_STAGE_SEED", 1);
    let trees = number_from("AGENT_SOCKET_STAGE_TREES", DEFAULT_TREES);

    in_each_users_process(|| {
        for seed in first..first + trees {
            println!("seed {seed}");
            test(&mut Dice(seed));
        }
    });
}

#[test]
fn apply_equals_the_same_edits_made_directly_and_undo_restores_each_tree() {
    for_each_seed(|dice| {
        let project = Project::new(&edits::script(dice, 40));
        project.place.outside("cp -a . ../direct");
        let mut history = Vec::new();

        for _ in 0..RUNS_ON_A_TREE {
            let direct = edit_both(&project, dice);
            apply_some(&project, &direct, &mut history, dice);
        }

        while let Some(earlier) = history.pop() {
            project.undo();
            project.assert_is(&earlier);
        }
        let nothing_left = project.stage().undo(false).unwrap_err();
        assert_has(nothing_left, "no apply to undo");
    });
}

/// Returns the tree that the direct edits have made.
fn edit_both(project: &Project, dice: &mut Dice) -> Snapshot {
    let script = edits::script(dice, 12);
    println!("{script}");

    let before = project.snapshot();
    project.run(&script);
    project.assert_is(&before);

    project.place.outside(&format!("cd ../direct\n{script}"));
    let direct = Snapshot::of(&project.place.path("direct"));
    assert_eq!(project.changes(), before.differences(&direct));
    direct
}

/// Applies nothing, one path or all, and may undo that. `history` has the tree before each apply
/// that stands.
fn apply_some(project: &Project, direct: &Snapshot, history: &mut Vec<Snapshot>, dice: &mut Dice) {
    for _ in 0..dice.below(3) {
        let before = project.snapshot();
        let pending = before.differences(direct);
        if pending.is_empty() {
            assert_eq!(project.apply(), [""; 0]);
            return;
        }

        let is_by_path = dice.below(2) == 0;
        let mut selection = Selection::new();
        if is_by_path {
            selection = selection.path(&pending[dice.below(pending.len())][2..]);
        }
        let shown = lines(&project.stage().changes(&selection).unwrap());
        println!("apply {selection:?}");

        // Exactly what was shown arrives, and exactly the rest stays pending.
        assert_eq!(lines(&project.stage().apply(&selection).unwrap()), shown);
        let after = project.snapshot();
        assert_eq!(before.differences(&after), shown);
        assert_eq!(project.changes(), after.differences(direct));
        assert!(is_by_path || after == *direct);

        if dice.below(3) == 0 {
            println!("undo");
            assert_eq!(project.undo(), after.differences(&before));
            project.assert_is(&before);
            assert_eq!(project.changes(), pending);
        } else {
            history.push(before);
        }
    }
}

#[test]
fn whatever_the_owner_writes_outlasts_every_apply_and_undo_that_is_not_forced() {
    for_each_seed(|dice| {
        let project = Project::new(&edits::script(dice, 40));

        for round in 0..RUNS_ON_A_TREE {
            let during_the_run = owners_edit(dice, &format!("during {round}"));
            project.run_while(&edits::script(dice, 6), &during_the_run);

            let after_the_run = owners_edit(dice, &format!("after {round}"));
            project.place.outside(&after_the_run);
            let applied = apply_or_force(&project, round);

            project.place.outside(&owners_edit(dice, "latest"));
            if applied {
                try_to_undo(&project);
            }
            project.place.outside("grep -rl latest . | xargs rm -f");
        }
    });
}

fn owners_edit(dice: &mut Dice, text: &str) -> String {
    let path = edits::path(dice);
    format!("(echo owner {text} >{path}) 2>/dev/null || true")
}

/// The owner's files whose text ends like this.
fn owners_files(snapshot: &Snapshot, ending: &str) -> Vec<(String, Item)> {
    let is_owners = |item: &Item| match item {
        Item::File { text, .. } => text.starts_with("owner") && text.trim().ends_with(ending),
        _ => false,
    };
    let all = snapshot.0.clone().into_iter();
    all.filter(|(_, item)| is_owners(item)).collect()
}

/// Returns whether an apply stands. The agent has seen what the owner wrote in earlier rounds,
/// and may change that.
fn apply_or_force(project: &Project, round: usize) -> bool {
    let before = project.snapshot();
    let ending = format!(" {round}");

    let refusal = match project.stage().apply(&Selection::new()) {
        Ok(applied) => {
            let kept = owners_files(&project.snapshot(), &ending);
            assert_eq!(kept, owners_files(&before, &ending));
            return !applied.is_empty();
        }
        Err(refusal) => refusal,
    };
    assert_eq!(refusal.kind(), ErrorKind::Conflict, "{refusal}");
    project.assert_is(&before);

    // What force overwrites comes back, and is in conflict again.
    let conflicts = project.changes();
    let force = Selection::new().force(true);
    project.stage().apply(&force).unwrap();
    project.undo();
    project.assert_is(&before);
    assert_eq!(project.changes(), conflicts);

    project.stage().apply(&force).unwrap();
    true
}

fn try_to_undo(project: &Project) {
    let before = project.snapshot();
    if let Err(refusal) = project.stage().undo(false) {
        assert_eq!(refusal.kind(), ErrorKind::Conflict, "{refusal}");
        project.assert_is(&before);
    }

    let kept = owners_files(&project.snapshot(), "latest");
    assert_eq!(kept, owners_files(&before, "latest"));
}
