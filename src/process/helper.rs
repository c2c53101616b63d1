//! Chooses the program that becomes the warden: a helper that the owner has named, or our own.

use super::helper_version::ask_version;
use super::known_file::KnownFile;
use crate::error::{Context, Error, Result};
use crate::jail::obstacle_to_own_program;
use crate::plan::{COMMAND_VERSION, WARDEN_VERSION};
use crate::sys::entry::is_privileged_exec;
use crate::sys::lock;
use std::env;
use std::path::{self, Path, PathBuf};
use std::sync::Mutex;
#[cfg(any(feature = "agents", feature = "cli"))]
use std::sync::atomic::{AtomicBool, Ordering};

const VARIABLE: &str = "AGENT_SOCKET_HELPER";
const OWN_PROGRAM: &str = "/proc/self/exe";
const WHAT_TO_NAME: &str = "the agent-socket command of the same version";

/// The one that [`set_helper`] has named.
static SET: Mutex<Option<Helper>> = Mutex::new(None);
/// The one that the variable named last, so that each start need not check it again.
static FROM_VARIABLE: Mutex<Option<Helper>> = Mutex::new(None);
/// Unlike an embedder's program, the command holds nothing that an agent must not read.
#[cfg(any(feature = "agents", feature = "cli"))]
static IS_COMMAND: AtomicBool = AtomicBool::new(false);

/// A program that has said that it is of our version.
struct Helper {
    /// As the owner gave it.
    name: PathBuf,
    path: PathBuf,
    file: KnownFile,
}

/// Names the `agent-socket` command that this process is to start its sandboxes with, in place of a
/// second copy of your own executable.
///
/// It holds for the whole process from now on, and wins over the variable `AGENT_SOCKET_HELPER`.
/// The path is not looked up on `PATH`. The program is run at once, to ask its version. Unless that
/// is the library's own, this fails with [`Invalid`](crate::ErrorKind::Invalid) and changes nothing.
///
/// The helper runs with your rights, so keep it where commands cannot write. If its file changes,
/// no sandbox starts until you name it again.
///
/// ```no_run
/// agent_socket::set_helper("/usr/local/bin/agent-socket")?;
/// # Ok::<(), agent_socket::Error>(())
/// ```
pub fn set_helper(path: impl Into<PathBuf>) -> Result<()> {
    refuse_privileged_exec()?;
    let name = path.into();

    let helper = Helper::check(&name).context(format_args!("the helper {}", name.display()))?;
    *lock(&SET) = Some(helper);
    Ok(())
}

/// The program to start as the warden.
pub(crate) fn warden_program() -> Result<PathBuf> {
    refuse_privileged_exec()?;
    if let Some(helper) = &*lock(&SET) {
        return helper.unchanged_path();
    }
    if let Some(name) = env::var_os(VARIABLE).map(PathBuf::from) {
        return from_variable(&name).context(format_args!("{VARIABLE} names {}", name.display()));
    }

    match obstacle_to_own_program()? {
        None => Ok(OWN_PROGRAM.into()),
        Some(obstacle) => Err(Error::invalid(obstacle).help(format!(
            "set {VARIABLE} to the path of {WHAT_TO_NAME}, or call set_helper"
        ))),
    }
}

/// The warden's program, unless that is our own.
pub(crate) fn named_helper() -> Result<Option<PathBuf>> {
    let program = warden_program()?;
    Ok(Some(program).filter(|program| program != Path::new(OWN_PROGRAM)))
}

/// For the command's `main`. It does not return if the command was started as the shim.
#[cfg(feature = "cli")]
pub(crate) fn begin_as_command() {
    crate::jail::shim::take_over_if_asked();
    IS_COMMAND.store(true, Ordering::Relaxed);
}

/// The warden's program, as a rule. A helper that is a script may not pass its arguments on, and
/// would not find the real program in the sandbox. So the command takes its place.
#[cfg(feature = "agents")]
fn shim_program() -> Result<PathBuf> {
    let program = warden_program()?;
    if IS_COMMAND.load(Ordering::Relaxed) && is_script(&program) {
        return Ok(OWN_PROGRAM.into());
    }
    Ok(program)
}

#[cfg(feature = "agents")]
fn is_script(program: &Path) -> bool {
    use std::io::Read;

    let mut start = [0; 2];
    let read = std::fs::File::open(program).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == *b"#!"
}

/// The program that an agent outside the sandbox is to start as the shim.
#[cfg(feature = "agents")]
pub(crate) fn shim_on_host() -> Result<PathBuf> {
    let program = shim_program()?;
    if program != Path::new(OWN_PROGRAM) {
        return Ok(program);
    }

    // This names the very file that we run from, even if its path has since been replaced.
    Ok(format!("/proc/{}/exe", std::process::id()).into())
}

/// The same program by a path that a sandbox can show.
#[cfg(feature = "agents")]
pub(crate) fn shim_file() -> Result<PathBuf> {
    let program = shim_program()?;
    program
        .canonicalize()
        .context("cannot find our own program")
}

fn refuse_privileged_exec() -> Result<()> {
    if is_privileged_exec() {
        return Err(Error::invalid(
            "a set-user-id program, or one with file capabilities, cannot start a sandbox",
        ));
    }
    Ok(())
}

fn from_variable(name: &Path) -> Result<PathBuf> {
    let mut last = lock(&FROM_VARIABLE);
    match &*last {
        Some(helper) if helper.name == name => helper.unchanged_path(),
        _ => last.insert(Helper::check(name)?).unchanged_path(),
    }
}

impl Helper {
    fn check(name: &Path) -> Result<Self> {
        let help = format!("name {WHAT_TO_NAME}");
        Self::examine(name).map_err(|error| error.into_invalid().help(help))
    }

    fn examine(name: &Path) -> Result<Self> {
        // A later change of folder must not make it another file.
        let path = path::absolute(name)?;
        let file = KnownFile::by_descriptor(&path)?;

        judge(&ask_version(&path)?)?;
        Ok(Self {
            name: name.into(),
            path,
            file,
        })
    }

    /// A new file may be of another version, or the work of a command.
    fn unchanged_path(&self) -> Result<PathBuf> {
        self.file.check().map_err(Error::into_invalid)?;
        Ok(self.path.clone())
    }
}

fn judge(answer: &str) -> Result<()> {
    if answer == WARDEN_VERSION {
        return Ok(());
    }

    let cause = if answer == COMMAND_VERSION {
        format!("it is an earlier build of {answer}, and this is {WARDEN_VERSION}")
    } else if answer.starts_with("agent-socket ") {
        format!(
            "it is {}, and this is {WARDEN_VERSION}",
            answer.escape_debug()
        )
    } else {
        format!("it is not {COMMAND_VERSION}: its answer to --version is {answer:?}")
    };
    Err(Error::invalid(cause))
}
