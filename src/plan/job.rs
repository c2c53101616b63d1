//! What a forked child of the supervisor is asked to do, and how that is written down.
//!
//! The encoding is a list of words, each behind its length. It is not JSON, because arguments and
//! paths need not be UTF-8, and because every call pays for it.
//!
//! ```text
//! exec     CWD  ARGUMENT_COUNT  ARGUMENT...  NAME=VALUE...
//! lead     CWD  ARGUMENT_COUNT  ARGUMENT...  NAME=VALUE...
//! open     PATH
//! pty
//! tcp      ADDRESS:PORT
//! udp      ADDRESS:PORT
//! connect  PORT
//! unix     PATH
//! ```

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;

const EXEC: &str = "exec";
const EXEC_LEADING_TERMINAL: &str = "lead";
const OPEN: &str = "open";
const OPEN_TERMINAL: &str = "pty";
const LISTEN_TCP: &str = "tcp";
const BIND_UDP: &str = "udp";
const CONNECT_TCP: &str = "connect";
const LISTEN_UNIX: &str = "unix";

/// Work to be done with a command's rights. All but `Exec` send a descriptor back.
// Outside tests it cannot be printed, because the environment may hold keys.
#[cfg_attr(test, derive(Debug, PartialEq))]
pub(crate) enum Job {
    /// Run a program. `argv[0]` is a path, and `env` holds `NAME=value`.
    Exec {
        cwd: PathBuf,
        argv: Vec<OsString>,
        env: Vec<OsString>,
        /// Whether its stdin is a new terminal, which is to become its controlling one.
        leads_terminal: bool,
    },
    /// Open a regular file for reading.
    Open(PathBuf),
    /// Open the master of a new terminal.
    OpenTerminal,
    /// Listen on an address of the loopback interface.
    ListenTcp(SocketAddr),
    /// Receive datagrams on such an address.
    BindUdp(SocketAddr),
    /// Connect to a port of 127.0.0.1, or else of ::1.
    ConnectTcp(u16),
    /// Listen on a new socket file.
    ListenUnix(PathBuf),
}

/// `NAME=value`, as an environment holds it.
pub(crate) fn assignment(name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> OsString {
    [name.as_ref(), value.as_ref()].join(OsStr::new("="))
}

impl Job {
    pub(crate) fn exec<'a>(
        cwd: impl Into<PathBuf>,
        argv: Vec<OsString>,
        env: impl IntoIterator<Item = (&'a OsString, &'a OsString)>,
    ) -> Self {
        let assignments = env.into_iter().map(|(name, value)| assignment(name, value));
        Self::Exec {
            cwd: cwd.into(),
            argv,
            env: assignments.collect(),
            leads_terminal: false,
        }
    }

    /// Has a program take its stdin as its controlling terminal.
    pub(crate) fn leading_terminal(mut self) -> Self {
        if let Self::Exec { leads_terminal, .. } = &mut self {
            *leads_terminal = true;
        }
        self
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        match self {
            Self::Exec {
                cwd,
                argv,
                env,
                leads_terminal,
            } => {
                let kind = if *leads_terminal {
                    EXEC_LEADING_TERMINAL
                } else {
                    EXEC
                };
                push_word(&mut bytes, kind);
                push_word(&mut bytes, cwd);
                push_word(&mut bytes, argv.len().to_string());
                for word in argv.iter().chain(env) {
                    push_word(&mut bytes, word);
                }
            }
            Self::Open(path) => {
                push_word(&mut bytes, OPEN);
                push_word(&mut bytes, path);
            }
            Self::OpenTerminal => push_word(&mut bytes, OPEN_TERMINAL),
            Self::ListenTcp(address) => {
                push_word(&mut bytes, LISTEN_TCP);
                push_word(&mut bytes, address.to_string());
            }
            Self::BindUdp(address) => {
                push_word(&mut bytes, BIND_UDP);
                push_word(&mut bytes, address.to_string());
            }
            Self::ConnectTcp(port) => {
                push_word(&mut bytes, CONNECT_TCP);
                push_word(&mut bytes, port.to_string());
            }
            Self::ListenUnix(path) => {
                push_word(&mut bytes, LISTEN_UNIX);
                push_word(&mut bytes, path);
            }
        }
        bytes
    }

    /// Returns `None` unless the bytes are one job and nothing more.
    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let words = split_words(bytes)?;
        let (kind, details) = words.split_first()?;

        match (kind.to_str()?, details) {
            (EXEC | EXEC_LEADING_TERMINAL, [cwd, argument_count, rest @ ..]) => {
                let (argv, env) = rest.split_at_checked(parse_word(argument_count)?)?;
                Some(Self::Exec {
                    cwd: cwd.into(),
                    argv: argv.iter().map(OsString::from).collect(),
                    env: env.iter().map(OsString::from).collect(),
                    leads_terminal: *kind == EXEC_LEADING_TERMINAL,
                })
            }
            (OPEN, [path]) => Some(Self::Open(path.into())),
            (OPEN_TERMINAL, []) => Some(Self::OpenTerminal),
            (LISTEN_TCP, [address]) => Some(Self::ListenTcp(parse_word(address)?)),
            (BIND_UDP, [address]) => Some(Self::BindUdp(parse_word(address)?)),
            (CONNECT_TCP, [port]) => Some(Self::ConnectTcp(parse_word(port)?)),
            (LISTEN_UNIX, [path]) => Some(Self::ListenUnix(path.into())),
            _ => None,
        }
    }
}

fn push_word(bytes: &mut Vec<u8>, word: impl AsRef<OsStr>) {
    let word = word.as_ref().as_bytes();
    bytes.extend(word.len().to_ne_bytes());
    bytes.extend(word);
}

fn split_words(mut bytes: &[u8]) -> Option<Vec<&OsStr>> {
    let mut words = Vec::new();
    while !bytes.is_empty() {
        let (length, rest) = bytes.split_first_chunk()?;
        let (word, rest) = rest.split_at_checked(usize::from_ne_bytes(*length))?;
        words.push(OsStr::from_bytes(word));
        bytes = rest;
    }
    Some(words)
}

fn parse_word<T: FromStr>(word: &OsStr) -> Option<T> {
    word.to_str()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode_words(words: &[&str]) -> Option<Job> {
        let mut bytes = Vec::new();
        for word in words {
            push_word(&mut bytes, word);
        }
        Job::decode(&bytes)
    }

    #[test]
    fn every_kind_of_job_survives_its_encoding() {
        let not_utf8 = OsStr::from_bytes(b"\xff\0\n");
        let jobs = [
            Job::Exec {
                cwd: not_utf8.into(),
                argv: vec!["/bin/sh".into(), "".into(), "A=1".into(), not_utf8.into()],
                env: vec!["B=2".into(), assignment("C", not_utf8)],
                leads_terminal: true,
            },
            Job::OpenTerminal,
            Job::exec("", Vec::new(), []),
            Job::Open(not_utf8.into()),
            Job::ListenTcp("[::1]:65535".parse().unwrap()),
            Job::BindUdp("127.0.0.1:53".parse().unwrap()),
            Job::ConnectTcp(65535),
            Job::ListenUnix("/tmp/socket".into()),
        ];
        for job in jobs {
            assert_eq!(Job::decode(&job.encode()), Some(job));
        }
    }

    #[test]
    fn variables_become_assignments() {
        let job = Job::exec("/", vec!["/bin/env".into()], [(&"A".into(), &"b=c".into())]);
        let expected = decode_words(&["exec", "/", "1", "/bin/env", "A=b=c"]);
        assert_eq!(Some(job), expected);
    }

    #[test]
    fn words_that_make_no_job_are_refused() {
        let garbage: [&[&str]; 9] = [
            &[],
            &["remove", "/a"],
            &["open"],
            &["open", "/a", "/b"],
            &["unix", "/a", "/b"],
            &["connect", "65536"],
            &["exec", "/"],
            &["exec", "/", "one", "/bin/true"],
            &["exec", "/", "2", "/bin/true"],
        ];
        for words in garbage {
            assert_eq!(decode_words(words), None, "{words:?}");
        }
        assert_eq!(decode_words(&["open", "/a"]), Some(Job::Open("/a".into())));
    }

    #[test]
    fn a_job_that_is_cut_short_or_runs_on_is_refused() {
        let whole = Job::exec("/", vec!["/bin/rm".into(), "a/b".into()], []).encode();
        assert!(Job::decode(&whole).is_some());

        for length in 0..whole.len() {
            assert_eq!(Job::decode(&whole[..length]), None, "{length} bytes");
        }
        for extra in [&[0][..], &usize::MAX.to_ne_bytes()] {
            assert_eq!(Job::decode(&[&whole, extra].concat()), None);
        }
    }
}
