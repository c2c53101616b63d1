//! Tries what a run will need, to find whether it works.

use super::findings::{Findings, State};
use super::lines::item;
use super::probe::probe;
use crate::Host;
use crate::cli::args::Args;
use crate::cli::host_setup::{control_path, journal_path};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::host::{SandboxSetup, Setup};
use crate::journal::JournalFile;
use crate::shell::quote;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process;

const SHOW_VERSION: &str = "import sys; assert sys.version_info >= (3, 11), 'too old'; \
                            print(sys.executable, sys.version.split()[0])";
const OPEN_PTY: &str = "import os; assert os.isatty(os.openpty()[1])";
const USE_LOOPBACK: &str = "import socket; server = socket.create_server(('127.0.0.1', 0)); \
                            socket.create_connection(server.getsockname(), 5)";

/// Goes on after a failure, so that the user learns of all of them at once.
pub(super) fn run_trials(
    findings: &mut Findings,
    host: &Host,
    setup: &Setup,
    args: &Args,
    config: &Config,
) -> Result<()> {
    if let Some(sandbox) = &setup.sandbox {
        for trial in trials(sandbox, config) {
            trial.run(findings, host)?;
        }
    }

    if let Some(journal) = &journal_path(args, config) {
        add_if_failed(findings, "journal", journal, try_journal(journal, config))?;
        add_if_failed(findings, "journal", journal, host.can_hide(journal))?;
    }
    if let Some(control) = &control_path(args, config) {
        add_if_failed(findings, "control", control, host.can_hide(control))?;
    }
    Ok(())
}

/// A command that must succeed in the sandbox.
struct Trial {
    topic: &'static str,
    command: String,
    fix: &'static str,
}

impl Trial {
    fn run(&self, findings: &mut Findings, host: &Host) -> Result<()> {
        match probe(host, &self.command) {
            Ok(output) => {
                let text = format!("works {}", item(&output));
                findings.add(self.topic, State::Ok, text.trim_end())
            }
            Err(error) => {
                // Python gives the cause on the last line of its traceback.
                let cause = item(error.to_string().lines().last().unwrap_or_default());
                let text = format!("FAILED: {cause}; fix: {}", self.fix);
                findings.add(self.topic, State::Failed, &text)
            }
        }
    }
}

fn trials(sandbox: &SandboxSetup, config: &Config) -> Vec<Trial> {
    let workspace = quote(&sandbox.workspace.to_string_lossy());
    let access = if config.keys().read_only { "-r" } else { "-w" };
    let python = |script| format!("{} -I -c {}", quote(&sandbox.python), quote(script));

    vec![
        Trial {
            topic: "workspace",
            command: format!("cd {workspace} && test {access} . && pwd"),
            fix: "run as the user who owns it",
        },
        Trial {
            topic: "python",
            command: python(SHOW_VERSION),
            fix: "install Python 3.11 or later, or name it with --python PATH",
        },
        Trial {
            topic: "ptys",
            command: python(OPEN_PTY),
            fix: "background processes need Python, /dev/ptmx and /dev/pts",
        },
        Trial {
            topic: "loopback",
            command: python(USE_LOOPBACK),
            fix: "background processes need Python, and TCP on 127.0.0.1",
        },
    ]
}

fn add_if_failed(
    findings: &mut Findings,
    topic: &str,
    path: &Path,
    tried: Result<()>,
) -> Result<()> {
    let Err(error) = tried else {
        return Ok(());
    };

    let path = item(&path.to_string_lossy());
    let cause_and_fix = error.to_string().replace("\nhelp", "; fix");
    findings.add(
        topic,
        State::Failed,
        &format!("FAILED: {path}: {cause_and_fix}"),
    )
}

/// Fails if a run would refuse the journal.
fn try_journal(path: &Path, config: &Config) -> Result<()> {
    match open_to_append(path) {
        Ok(Some(file)) => JournalFile::check(&file, config.keys().read_journal_key()?.as_deref()),
        Ok(None) => Ok(()),
        Err(error) => Err(Error::from(error).help("name a file that you can write")),
    }
}

/// `None` if there is no file yet, and one could be made. It neither makes, locks nor changes the
/// file, since a server may be using it or about to.
fn open_to_append(path: &Path) -> io::Result<Option<File>> {
    match path.metadata() {
        Ok(existing) if existing.is_file() => {
            File::options().read(true).append(true).open(path).map(Some)
        }
        Ok(_) => Err(io::Error::other("it is not a regular file")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            // A run makes the folders that are missing.
            let path = std::path::absolute(path)?;
            let mut folders = path.ancestors().skip(1);
            let folder = folders.find(|folder| folder.symlink_metadata().is_ok());

            let neighbour = folder
                .unwrap_or(&path)
                .join(format!(".agent-socket-doctor-{}", process::id()));
            File::create_new(&neighbour)?;
            fs::remove_file(&neighbour).map(|()| None)
        }
        Err(error) => Err(error),
    }
}
