//! A program of the owner's that runs on the host.

use crate::error::{Error, Result};
use crate::plan::Job;
use crate::shell::{find_on_path, is_executable};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// A program that runs on the host, without a shell: a command tool, an MCP server or a transport.
///
/// It inherits this process's environment, and is looked up on its `PATH`.
///
/// ```
/// let finder = agent_socket::Program::new("./find-order").args(["--json"]).current_dir("/srv/shop");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Program {
    pub(crate) argv: Vec<OsString>,
    /// What is added to the inherited environment.
    pub(crate) env: BTreeMap<OsString, OsString>,
    pub(crate) dir: PathBuf,
}

impl Program {
    /// A program by name or by path.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self {
            argv: vec![program.into()],
            env: BTreeMap::new(),
            dir: ".".into(),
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

    /// The folder that it runs in, and where a relative path to it starts.
    pub fn current_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir = dir.into();
        self
    }

    pub(crate) fn path_variable(&self) -> OsString {
        self.env
            .get(OsStr::new("PATH"))
            .cloned()
            .or_else(|| std::env::var_os("PATH"))
            .unwrap_or("/usr/bin:/bin".into())
    }

    /// Settles which file will run, so that nothing put on the path later can take its place.
    pub(crate) fn resolve(&mut self) -> Result<PathBuf> {
        self.dir = std::path::absolute(&self.dir)?;
        let name = Path::new(&self.argv[0]);
        let found = match name.parent() == Some(Path::new("")) {
            true => find_on_path(name, &self.path_variable()).ok_or("it is not on PATH"),
            false => Ok(self.dir.join(name).components().collect()),
        };
        let found = found.and_then(|path: PathBuf| {
            match (self.dir.is_dir(), path.exists(), is_executable(&path)) {
                (false, ..) => Err("the folder that it should run in does not exist"),
                (_, false, _) => Err("there is no such file"),
                (_, _, false) => Err("it is not an executable file (chmod +x)"),
                _ => Ok(path),
            }
        });
        let path =
            found.map_err(|why| Error::invalid(format!("cannot run {}: {why}", name.display())))?;
        self.argv[0] = path.clone().into();
        Ok(path)
    }

    pub(crate) fn job(&self) -> Job {
        let mut env = BTreeMap::new();
        env.extend(std::env::vars_os().chain(self.env.clone()));
        Job::exec(&self.dir, self.argv.clone(), &env)
    }
}

// Without the environment, which may hold keys.
impl std::fmt::Debug for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("Program").field(&self.argv).finish()
    }
}

/// A configured variable's value, unless it is plainly a path or a list of them.
pub(crate) fn secret(value: &OsStr) -> Option<String> {
    let is_path = std::env::split_paths(value).any(|path| path.is_absolute() && path.exists());
    (!is_path || value.to_string_lossy().contains("://")).then(|| value.to_string_lossy().into())
}
