//! What a forked child of the supervisor is asked to do, and how it does it.

use super::message::{NO, YES, soon};
use crate::sys::{self, fd, process};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

pub(crate) enum Job {
    /// `argv[0]` is a path, and `env` holds `NAME=value`.
    Exec {
        cwd: PathBuf,
        argv: Vec<OsString>,
        env: Vec<OsString>,
    },
    /// Open a regular file for reading.
    Open(PathBuf),
    /// Listen on a loopback port.
    ListenTcp(u16),
    ListenUnix(PathBuf),
}

pub(crate) fn assignment(name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> OsString {
    [name.as_ref(), value.as_ref()].join(OsStr::new("="))
}

impl Job {
    pub(crate) fn exec<'a>(
        cwd: impl Into<PathBuf>,
        argv: Vec<OsString>,
        env: impl IntoIterator<Item = (&'a OsString, &'a OsString)>,
    ) -> Self {
        Self::Exec {
            cwd: cwd.into(),
            argv,
            env: env
                .into_iter()
                .map(|(name, value)| assignment(name, value))
                .collect(),
        }
    }

    /// Words, each behind its length. The first two are the kind of job and its subject.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut put = |word: &OsStr| {
            bytes.extend(word.len().to_ne_bytes());
            bytes.extend(word.as_bytes());
        };
        let (kind, subject) = match self {
            Self::Exec { cwd, argv, .. } => (argv.len().to_string(), cwd.clone()),
            Self::Open(path) => ("open".into(), path.clone()),
            Self::ListenTcp(port) => ("tcp".into(), port.to_string().into()),
            Self::ListenUnix(path) => ("unix".into(), path.clone()),
        };
        put(kind.as_ref());
        put(subject.as_ref());
        if let Self::Exec { argv, env, .. } = self {
            argv.iter().chain(env).for_each(|word| put(word));
        }
        bytes
    }

    pub(crate) fn decode(mut bytes: &[u8]) -> Option<Self> {
        let mut words = std::iter::from_fn(|| {
            let (length, rest) = bytes.split_first_chunk()?;
            let (word, rest) = rest.split_at_checked(usize::from_ne_bytes(*length))?;
            bytes = rest;
            Some(OsStr::from_bytes(word).to_owned())
        });
        let (kind, subject) = (words.next()?, words.next()?);
        Some(match kind.to_str()? {
            "open" => Self::Open(subject.into()),
            "tcp" => Self::ListenTcp(subject.to_str()?.parse().ok()?),
            "unix" => Self::ListenUnix(subject.into()),
            count => {
                let argv = words.by_ref().take(count.parse().ok()?).collect();
                Self::Exec {
                    cwd: subject.into(),
                    argv,
                    env: words.collect(),
                }
            }
        })
    }

    /// Does the job in this process. Returns the exit code, unless a program took its place.
    pub(crate) fn run(self) -> i32 {
        let opened = match self {
            Self::Exec { cwd, argv, env } => return exec(&cwd, &argv, &env),
            Self::Open(path) => open(&path).map(OwnedFd::from),
            Self::ListenTcp(port) => {
                TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map(OwnedFd::from)
            }
            Self::ListenUnix(path) => UnixListener::bind(path).map(OwnedFd::from),
        };
        let sent = match opened {
            Ok(fd) => sys::socket::send(&io::stdout(), &[YES], &[fd.as_fd()], soon()),
            Err(error) => sys::socket::send(
                &io::stdout(),
                &[&[NO], error.to_string().as_bytes()].concat(),
                &[],
                soon(),
            ),
        };
        sent.map_or(1, |_| 0)
    }
}

fn exec(cwd: &Path, argv: &[OsString], env: &[OsString]) -> i32 {
    let (code, complaint) = match std::env::set_current_dir(cwd) {
        Err(error) => (1, format!("cannot enter {}: {error}", cwd.display())),
        Ok(()) => {
            let error = process::exec(argv, env);
            let program = argv
                .first()
                .map(|program| program.to_string_lossy())
                .unwrap_or_default();
            match error.kind() {
                ErrorKind::ArgumentListTooLong => (
                    1,
                    format!("the command is too long for the system: {error}"),
                ),
                ErrorKind::InvalidInput => (1, "the command holds a NUL byte".into()),
                ErrorKind::NotFound => (127, format!("cannot run {program}: {error}")),
                _ => (126, format!("cannot run {program}: {error}")),
            }
        }
    };
    let _ = io::stderr().write_all(format!("agent-socket: {complaint}\n").as_bytes());
    code
}

/// What is checked is what is opened, so no link can be swapped in and no FIFO is ever opened.
fn open(path: &Path) -> io::Result<File> {
    let place = fd::locate(path)?;
    // In /proc, `self` would be this fork of the supervisor.
    if !place.metadata()?.is_file() || fd::is_on_procfs(&place)? {
        return Err(io::Error::other("not a regular file"));
    }
    File::open(format!("/proc/self/fd/{}", place.as_raw_fd()))
}
