//! A workspace with one stage, driven through the library.

use super::snapshot::Snapshot;
use crate::common::*;
use agent_socket::{Change, ChangeKind, Host, LocalSandbox, Outcome, Selection, Stage};

pub struct Project {
    pub place: Place,
}

impl Project {
    /// The owner runs `line` to fill the workspace.
    pub fn new(line: &str) -> Self {
        let place = Place::new();
        place.outside(line);
        Self { place }
    }

    pub fn start(&self) -> Host {
        let sandbox = LocalSandbox::builder(self.place.workspace())
            .python(python())
            .stage(self.place.path("stage"));
        let builder = Host::builder().sandbox(sandbox.start().unwrap());
        builder.build().unwrap()
    }

    /// One run, in which the agent runs `line`.
    #[track_caller]
    pub fn run(&self, line: &str) {
        self.run_while(line, "true");
    }

    /// One run, in which the agent runs `line` and then the owner runs `owners_line`.
    #[track_caller]
    pub fn run_while(&self, line: &str, owners_line: &str) {
        let host = self.start();
        let output = host.shell(format!("set -e\n{line}")).output().unwrap();
        assert_eq!(output.exit_code(), 0, "{line}: {output:?}");

        self.place.outside(owners_line);
        host.finish(Outcome::Completed, None).unwrap();
    }

    pub fn stage(&self) -> Stage {
        Stage::open(self.place.path("stage")).unwrap()
    }

    #[track_caller]
    pub fn changes(&self) -> Vec<String> {
        lines(&self.stage().changes(&Selection::new()).unwrap())
    }

    #[track_caller]
    pub fn apply(&self) -> Vec<String> {
        lines(&self.stage().apply(&Selection::new()).unwrap())
    }

    #[track_caller]
    pub fn undo(&self) -> Vec<String> {
        lines(&self.stage().undo(false).unwrap())
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot::of(&self.place.workspace())
    }

    #[track_caller]
    pub fn assert_is(&self, expected: &Snapshot) {
        expected.assert_is_at(&self.place.workspace());
    }
}

/// Such as `A new`, `M old conflict` and `A .git Git`.
pub fn lines(changes: &[Change]) -> Vec<String> {
    changes.iter().map(line).collect()
}

fn line(change: &Change) -> String {
    let letter = match change.kind() {
        ChangeKind::Added => 'A',
        ChangeKind::Deleted => 'D',
        _ => 'M',
    };

    let mut line = format!("{letter} {}", change.path().display());
    if change.is_conflict() {
        line += " conflict";
    }
    if let Some(reason) = change.withheld() {
        line += &format!(" {reason:?}");
    }
    line
}
