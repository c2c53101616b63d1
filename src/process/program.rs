//! A program of the owner's that runs on the host.

use super::known_file::KnownFile;
use crate::error::{Error, Result};
use crate::plan::Job;
use crate::shell::{find_on_path, is_executable};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{self, Path, PathBuf};
use std::{env, fmt};

/// Where programs are looked up if `PATH` is not set at all.
const DEFAULT_PATH: &str = "/usr/bin:/bin";

/// A program that is started without a shell: a command tool, an MCP server, a transport or an
/// [`Agent`](crate::Agent).
///
/// It is looked up on this process's `PATH`. It runs on the host with this process's environment,
/// except for an ACP agent, which runs in the sandbox with the sandbox's. It never inherits
/// systemd's `NOTIFY_SOCKET`, `LISTEN_*` or `WATCHDOG_*`.
///
/// ```
/// let finder = agent_socket::Program::new("./find-order")
///     .args(["--json"])
///     .current_dir("/srv/shop");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Program {
    /// The program and then its arguments, so it is never empty.
    pub(crate) argv: Vec<OsString>,
    /// What is added to the inherited environment.
    pub(crate) env: BTreeMap<OsString, OsString>,
    inherits_env: bool,
    pub(crate) dir: PathBuf,
    /// Those of its files that lie within commands' reach.
    pub(crate) known_files: Vec<KnownFile>,
}

impl Program {
    /// A program by name or by path.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self {
            argv: vec![program.into()],
            env: BTreeMap::new(),
            inherits_env: true,
            dir: ".".into(),
            known_files: Vec::new(),
        }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.argv.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets an environment variable. The journal treats its value as a secret.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Inherits no variable, and forgets those that were set before. Unless you then set `PATH`, a
    /// name is looked up in `/usr/bin` and `/bin`.
    ///
    /// A host still adds the variables of its own that `docs/tools.md` names.
    pub fn env_clear(mut self) -> Self {
        self.env.clear();
        self.inherits_env = false;
        self
    }

    /// The folder that it runs in, and where a relative path to it starts.
    pub fn current_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir = dir.into();
        self
    }

    /// A variable as the program will have it.
    pub(crate) fn variable(&self, name: &str) -> Option<OsString> {
        match self.env.get(OsStr::new(name)) {
            Some(own) => Some(own.clone()),
            None => env::var_os(name).filter(|_| self.inherits_env),
        }
    }

    /// The `PATH` that the program will have.
    pub(crate) fn path_variable(&self) -> OsString {
        self.variable("PATH").unwrap_or(DEFAULT_PATH.into())
    }

    /// Settles which file will run, so that nothing put on the path later can take its place.
    pub(crate) fn resolve(&mut self) -> Result<PathBuf> {
        self.dir = path::absolute(&self.dir)?;

        let name = Path::new(&self.argv[0]);
        let file = self
            .find_executable(name)
            .map_err(|why| Error::invalid(format!("cannot run {}: {why}", name.display())))?;

        self.argv[0] = file.clone().into();
        Ok(file)
    }

    fn find_executable(&self, name: &Path) -> Result<PathBuf, &'static str> {
        let is_bare_name = name.parent() == Some(Path::new(""));
        let file = if is_bare_name {
            find_on_path(name, &self.path_variable()).ok_or("it is not on PATH")?
        } else {
            // Going through the components drops each `.`, and follows no link.
            self.dir.join(name).components().collect()
        };

        if !self.dir.is_dir() {
            return Err("the folder that it should run in does not exist");
        }
        if !file.exists() {
            return Err("there is no such file");
        }
        if !is_executable(&file) {
            return Err("it is not an executable file (chmod +x)");
        }
        Ok(file)
    }

    /// Call it right before each start, since it refuses a program whose files have been replaced.
    pub(crate) fn job(&self) -> Result<Job> {
        for file in &self.known_files {
            file.check()?;
        }

        let mut variables = BTreeMap::new();
        if self.inherits_env {
            variables.extend(env::vars_os().filter(|(name, _)| !is_for_the_service(name)));
        }
        variables.extend(self.env.clone());
        Ok(Job::exec(&self.dir, self.argv.clone(), &variables))
    }
}

/// With these, a program would speak to systemd in our name, or take our socket for its own.
fn is_for_the_service(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    name == b"NOTIFY_SOCKET" || name.starts_with(b"LISTEN_") || name.starts_with(b"WATCHDOG_")
}

// Without the environment, which may hold keys.
impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Program").field(&self.argv).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;
    use tempfile::TempDir;

    /// A folder that holds the program `tool` and the plain file `notes`.
    fn folder_with_tool() -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        let tool = folder.path().join("tool");
        fs::write(&tool, "").unwrap();
        fs::set_permissions(tool, Permissions::from_mode(0o755)).unwrap();
        fs::write(folder.path().join("notes"), "").unwrap();
        folder
    }

    #[test]
    fn a_name_or_a_relative_path_is_settled_as_one_absolute_path() {
        let folder = folder_with_tool();
        let tool = folder.path().join("tool");
        let by_name = Program::new("tool").env("PATH", folder.path());
        let by_path = Program::new("./tool").current_dir(folder.path());

        for program in [by_name, by_path] {
            let mut program = program.args(["--json"]);
            assert_eq!(program.resolve().unwrap(), tool);
            assert_eq!(program.argv, [tool.as_os_str(), OsStr::new("--json")]);
            assert!(program.dir.is_absolute());
        }
    }

    #[test]
    fn a_program_that_cannot_run_is_refused_with_the_reason() {
        let folder = folder_with_tool();
        let cases = [
            ("tool", ".", "it is not on PATH"),
            (
                "./tool",
                "gone",
                "the folder that it should run in does not exist",
            ),
            ("./gone", ".", "there is no such file"),
            ("./notes", ".", "it is not an executable file (chmod +x)"),
        ];
        for (name, dir, reason) in cases {
            let dir = folder.path().join(dir);
            let mut program = Program::new(name).env("PATH", ".").current_dir(dir);
            let error = program.resolve().unwrap_err();
            assert_eq!(error.to_string(), format!("cannot run {name}: {reason}"));
        }
    }

    #[test]
    fn its_own_variables_replace_inherited_ones_and_are_never_printed() {
        let program = Program::new("tool").env("PATH", "/own");
        assert_eq!(format!("{program:?}"), r#"Program(["tool"])"#);

        let Job::Exec { mut env, .. } = program.job().unwrap() else {
            panic!("it does not run a program");
        };
        env.retain(|assignment| assignment.as_encoded_bytes().starts_with(b"PATH="));
        assert_eq!(env, ["PATH=/own"]);
    }
}
