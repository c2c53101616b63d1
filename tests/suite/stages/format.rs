//! A stage that was stored in format 1 keeps opening. Never edit the fixture.

use super::project::Project;
use crate::common::*;
use agent_socket::{Selection, StageState};
use std::fs;

const PENDING: [&str; 4] = [
    "D deleted conflict",
    "M edited",
    "A replaced/new",
    "D replaced/old conflict",
];

/// It has one commit, and one apply, of `applied` and `link`.
fn stored_project() -> Project {
    let project = Project::new("true");

    // They are read here, since an ordinary user's programs may not reach them.
    let script = include_str!("../fixtures/unpack_stage.py");
    let archive = include_bytes!("../fixtures/stage-v1.tar.gz");
    let archive = project.place.write("stage-v1.tar.gz", archive);

    let mut unpack = project.place.bare_command(python());
    unpack.args(["-c", script]).arg(archive);
    stdout_of(unpack.current_dir(project.place.path("")));
    project
}

#[test]
fn a_stage_of_format_1_is_listed_undone_fetched_resumed_and_applied() {
    in_each_users_process(|| {
        let project = stored_project();
        assert_eq!(project.changes(), PENDING);
        assert_eq!(project.undo(), ["M applied", "D link"]);
        assert_eq!(project.place.read("ws/applied"), "old\n");

        project.stage().fetch("refs/stages/old").unwrap();
        let subjects = project.place.outside("git log --format=%s stages/old");
        assert_eq!(subjects, "Second\nFirst\n");

        project.run("test -z \"$(git status --short)\"; git cat-file -e HEAD~:deleted");
        let force = Selection::new().force(true);
        project.stage().apply(&force).unwrap();
        let status = "git reset -q stages/old; git status --short";
        assert_eq!(project.place.outside(status), "");
    });
}

#[test]
fn an_interrupted_apply_of_format_1_is_recovered() {
    in_each_users_process(|| {
        let project = stored_project();
        fs::remove_file(project.place.path("stage/undo/1/done")).unwrap();
        fs::remove_file(project.place.path("ws/link")).unwrap();
        assert_eq!(project.stage().state().unwrap(), StageState::Interrupted);

        assert_eq!(project.undo(), ["M applied"]);
        assert_eq!(project.stage().state().unwrap(), StageState::Idle);
    });
}
