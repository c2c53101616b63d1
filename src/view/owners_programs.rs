//! Finds the programs that are asked about the owner's set-up, such as their git.
//!
//! These run outside the sandbox. So no command may have had a say in them, nor in what they find
//! on their path.

use super::machine::Machine;
use super::mounts::MountTable;
use crate::shell::is_executable;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub(super) const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
pub(super) const MAX_ANSWER_BYTES: usize = 1 << 20;

/// For a path that has no such program.
const SYSTEM_FOLDERS: [&str; 2] = ["/usr/bin", "/bin"];

/// The first safe program of this name, with no variable but `HOME` and a safe `PATH`.
pub(super) fn command(name: &str, machine: &Machine, mounts: &MountTable) -> Option<Command> {
    let is_safe = |path: &Path| !mounts.may_be_planted(path);

    let path = machine.variable("PATH").unwrap_or_default();
    let mut folders: Vec<PathBuf> = env::split_paths(path).collect();
    folders.extend(SYSTEM_FOLDERS.map(|folder| machine.system_path(folder)));
    folders.retain(|folder| folder.is_absolute() && is_safe(folder));

    let mut programs = folders.iter().map(|folder| folder.join(name));
    let program = programs.find(|program| is_executable(program) && is_safe(program))?;

    // A version manager's shim would obey the files in its current folder.
    let mut command = Command::new(program);
    command.current_dir("/").env_clear();
    command.env("HOME", &machine.home);
    command.env("PATH", env::join_paths(folders).ok()?);
    Some(command)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Mount;
    use crate::view::options::Isolation;
    use crate::view::sample::Sample;

    #[test]
    fn no_program_or_folder_that_commands_could_have_written_is_used() {
        let mut sample = Sample::new();
        let kept = "home/.local/state/agent-socket/homes/a/home/bin";
        let folders = sample.paths(["ws", "ws/bin", "out", kept, "linked"]);
        for folder in ["ws", "ws/bin", "out", kept] {
            sample.program(&format!("{folder}/git"));
        }
        sample.link("linked/git", sample.path("ws/git"));
        sample.set_variable("PATH", env::join_paths(folders).unwrap());

        let rows = [("ws", Mount::Read), ("out", Mount::Write)];
        let homes = sample.path("home/.local/state/agent-socket/homes");
        let mounts = sample.mounts(Isolation::Full, &rows).with_kept_homes(homes);
        assert!(command("git", &sample.machine, &mounts).is_none());

        let git = sample.program("usr/bin/git");
        let found = command("git", &sample.machine, &mounts).unwrap();
        assert_eq!(found.get_program(), git);
        let (_, path) = found.get_envs().find(|(name, _)| *name == "PATH").unwrap();
        assert_eq!(sample.text(path.unwrap().display()), "linked:usr/bin:bin");
    }
}
