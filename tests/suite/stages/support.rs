//! What the tests of stages share: both users, and staged runs of a shell line.

use crate::common::*;
use agent_socket::Isolation;
use std::path::PathBuf;
use std::process::Command;

/// Where a place's stages lie.
pub const STORE: &str = "home/.local/state/agent-socket/stages";

/// Runs the test in a new place as the tests' own user, and again as an ordinary one.
pub fn as_each_user(test: impl Fn(&mut Place)) {
    if !machine_has("isolation Full", works(Isolation::Full)) {
        return;
    }

    let mut users = vec![None];
    if machine_has("root, to try both users", is_root()) {
        users.push(Some(USER));
    }
    for user in users {
        // The harness shows this if the test fails.
        println!("as the user {user:?}");
        let mut place = Place::new();
        place.user = user;
        test(&mut place);
    }
}

/// For the ordinary user, each new command of a place first gives it every file that is not its
/// own yet.
impl Place {
    pub fn stage_folder(&self, name: &str) -> PathBuf {
        self.path(STORE).join(name)
    }

    /// An `exec` of a shell line on the stage, with further flags.
    pub fn staged_command(&self, name: &str, flags: &[&str], line: &str) -> Command {
        let mut command = self.command(&["exec", "--python", python(), "--stage", name]);
        command.args(flags).args(["--", "sh", "-ec", line]);
        command
    }

    /// Runs a line on the stage, and returns its stdout. It must succeed.
    #[track_caller]
    pub fn staged(&self, name: &str, line: &str) -> String {
        stdout_of(&mut self.staged_command(name, &[], line))
    }
}
