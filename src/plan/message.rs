//! Every message between the host, the warden, the supervisor and jobs.
//!
//! A channel is a pair of `SOCK_SEQPACKET` sockets, and the host holds one end of each. A message
//! is one packet, and descriptors travel beside it. To *finish* a channel is to stop writing on it.
//!
//! | Channel | Other end | From the host | To the host | When the host finishes it |
//! |---|---|---|---|---|
//! | Warden | The warden | [`ToWarden`] | [`Reply`] | The sandbox ends |
//! | Supervisor | The supervisor | [`ToSupervisor`] | [`Reply`] | The sandbox ends |
//! | Hand-over | A child that waits | [`ToJob`], once | Nothing | The child exits |
//! | Job | The supervisor | [`AboutJob`] | [`JobReport`] | The job's tree is killed |
//! | Result | A job that opens something | Nothing | [`Reply`], once | Nothing happens |
//!
//! The warden's channel is its stdin, and a result channel is that job's stdout and stderr. The
//! others arrive beside a message. The supervisor finishes a job channel once the tree is dead.
//!
//! Each variant says which descriptors go with it. Those of [`Reply::Done`] depend on the occasion:
//!
//! | Channel | Occasion | Descriptors |
//! |---|---|---|
//! | Supervisor | The sandbox is set up | With a view: its mount namespace, root, findings, and whether it has a listener |
//! | Supervisor | A child is forked | That child's hand-over channel, then its job channel |
//! | Warden | Guards are applied | A list of `Finding`, as an attachment |
//! | Warden | The stage is remounted | None |
//! | Result | The job has opened it | The file or the socket |
//!
//! An unknown message is an error that ends the sandbox. On the two channels that lead to a job it
//! ends only that job, whose complaints on stderr arrive on its result channel.
//!
//! The supervisor and the jobs share the sandbox with commands, so the host distrusts what they
//! send. It reads one bounded packet, by a deadline, and uses a reason only as text for people.

use super::tally;
use crate::error::Error;
use crate::sys::process::{Consumed, Exit};
use crate::sys::socket;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

/// How long the warden and the supervisor may take to answer before they count as broken.
pub(crate) const REPLY_TIMEOUT: Duration = Duration::from_secs(5);

// The first byte of each message. No two are alike, so one on the wrong channel is unknown there.
const SET_UP: u8 = 1;
const ADD_GUARDS: u8 = 2;
const FORK_NEXT: u8 = 3;
const KILL_LEFTOVERS: u8 = 4;
const RUN: u8 = 5;
const KEEP: u8 = 6;
const SIGNAL: u8 = 7;
const EXITED: u8 = 8;
const KILLED: u8 = 9;
const TREE_DEAD: u8 = 10;
const SERVES_FORKS: u8 = 20;
const ADOPT: u8 = 21;
const REMOUNT_STAGE: u8 = 22;
const DONE: u8 = b'+';
const REFUSED: u8 = b'-';
const UNSUPPORTED: u8 = b'!';

/// The deadline for a step that starts now.
pub(crate) fn reply_deadline() -> Instant {
    Instant::now() + REPLY_TIMEOUT
}

pub(crate) trait Message: Sized {
    fn encode(&self) -> Vec<u8>;

    /// Fails for anything that `encode` does not make.
    fn decode(bytes: &[u8]) -> io::Result<Self>;

    /// Waits for room on the channel for at most [`REPLY_TIMEOUT`].
    fn send(&self, channel: &impl AsFd, fds: &[BorrowedFd]) -> io::Result<()> {
        socket::send(channel, &self.encode(), fds, reply_deadline())?;
        Ok(())
    }

    /// Fails at once if the channel has no room.
    fn send_without_waiting(&self, channel: &impl AsFd) -> io::Result<()> {
        socket::send(channel, &self.encode(), &[], Instant::now())?;
        Ok(())
    }
}

fn unknown(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("unknown {what}"))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ToWarden {
    /// Build the sandbox. This comes first, and only once.
    ///
    /// Descriptors: the `Plan` as an attachment, the `Tally`, then the far end of the supervisor's
    /// channel, then a stage's lock. The reply comes on that channel, from the warden if it cannot
    /// start a supervisor.
    SetUp,
    /// Make rows of the guard table true in the running sandbox.
    ///
    /// Descriptors: a `GuardRequest` as an attachment, the sandbox's mount namespace, its root.
    AddGuards,
    /// Have the stage's view forget what it has looked up in the workspace.
    ///
    /// Descriptors: the sandbox's mount namespace, the top of that view.
    RemountStage,
}

impl Message for ToWarden {
    fn encode(&self) -> Vec<u8> {
        match self {
            Self::SetUp => vec![SET_UP],
            Self::AddGuards => vec![ADD_GUARDS],
            Self::RemountStage => vec![REMOUNT_STAGE],
        }
    }

    fn decode(bytes: &[u8]) -> io::Result<Self> {
        match bytes {
            [SET_UP] => Ok(Self::SetUp),
            [ADD_GUARDS] => Ok(Self::AddGuards),
            [REMOUNT_STAGE] => Ok(Self::RemountStage),
            _ => Err(unknown("message to the warden")),
        }
    }
}

/// Neither has descriptors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ToSupervisor {
    /// Fork a child to wait for the next job, and reply. The first child is forked unasked.
    ForkNext,
    /// Kill what finished calls left running. There is no reply.
    KillLeftovers,
}

impl Message for ToSupervisor {
    fn encode(&self) -> Vec<u8> {
        match self {
            Self::ForkNext => vec![FORK_NEXT],
            Self::KillLeftovers => vec![KILL_LEFTOVERS],
        }
    }

    fn decode(bytes: &[u8]) -> io::Result<Self> {
        match bytes {
            [FORK_NEXT] => Ok(Self::ForkNext),
            [KILL_LEFTOVERS] => Ok(Self::KillLeftovers),
            _ => Err(unknown("message to the supervisor")),
        }
    }
}

/// To a child that waits for its job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ToJob {
    /// Descriptors: a file that holds the encoded `Job`, then stdout, stderr and perhaps stdin.
    Run,
}

impl Message for ToJob {
    fn encode(&self) -> Vec<u8> {
        match self {
            Self::Run => vec![RUN],
        }
    }

    fn decode(bytes: &[u8]) -> io::Result<Self> {
        match bytes {
            [RUN] => Ok(Self::Run),
            _ => Err(unknown("message to a job")),
        }
    }
}

/// To the supervisor, about the job whose channel it comes on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum AboutJob {
    /// Let the tree live on. Without this, the end of the channel kills it.
    ///
    /// Descriptors: the reading ends of the output pipes that are still open, to be drained.
    Keep,
    /// Send this signal to the job's first process. It has no descriptors.
    Signal(u8),
    /// The job is a fork server, from which later jobs inherit. It has no descriptors.
    ServesForks,
    /// Make a job of one of this job's forks.
    ///
    /// Descriptors: a socket that the fork has made, then the far end of the new job's channel. A
    /// [`Reply`] without descriptors is the first message on that channel.
    Adopt,
}

impl Message for AboutJob {
    fn encode(&self) -> Vec<u8> {
        match *self {
            Self::Keep => vec![KEEP],
            Self::Signal(signal) => vec![SIGNAL, signal],
            Self::ServesForks => vec![SERVES_FORKS],
            Self::Adopt => vec![ADOPT],
        }
    }

    fn decode(bytes: &[u8]) -> io::Result<Self> {
        match *bytes {
            [KEEP] => Ok(Self::Keep),
            [SIGNAL, signal] => Ok(Self::Signal(signal)),
            [SERVES_FORKS] => Ok(Self::ServesForks),
            [ADOPT] => Ok(Self::Adopt),
            _ => Err(unknown("message about a job")),
        }
    }
}

/// From the supervisor, about the job whose channel it comes on. Neither has descriptors.
///
/// Each says what was used by those of the job's processes that have ended since the last report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum JobReport {
    /// The job's first process has ended.
    Exited(Exit, Consumed),
    /// The tree was to be killed, and is dead. The channel is finished next.
    TreeDead(Consumed),
}

impl JobReport {
    pub(crate) fn consumed(self) -> Consumed {
        match self {
            Self::Exited(_, consumed) | Self::TreeDead(consumed) => consumed,
        }
    }
}

impl Message for JobReport {
    fn encode(&self) -> Vec<u8> {
        let mut bytes = match *self {
            Self::Exited(Exit::Code(code), _) => vec![EXITED, code],
            Self::Exited(Exit::Signal(signal), _) => vec![KILLED, signal],
            Self::TreeDead(_) => vec![TREE_DEAD],
        };
        bytes.extend(tally::encode(self.consumed()));
        bytes
    }

    fn decode(bytes: &[u8]) -> io::Result<Self> {
        let unknown_report = || unknown("report of a job");
        let consumed = |figures| tally::decode(figures).ok_or_else(unknown_report);

        match bytes {
            [EXITED, code, rest @ ..] => Ok(Self::Exited(Exit::Code(*code), consumed(rest)?)),
            [KILLED, signal, rest @ ..] => Ok(Self::Exited(Exit::Signal(*signal), consumed(rest)?)),
            [TREE_DEAD, rest @ ..] => Ok(Self::TreeDead(consumed(rest)?)),
            _ => Err(unknown_report()),
        }
    }
}

/// How a request went. Only `Done` has descriptors.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reply {
    Done,
    /// It failed, for this reason.
    Refused(String),
    /// It failed because the machine lacks something, so a weaker tier may be tried.
    Unsupported(String),
}

impl Reply {
    pub(crate) fn failure(error: &Error) -> Self {
        if error.is_unsupported() {
            Self::Unsupported(error.to_string())
        } else {
            Self::Refused(error.to_string())
        }
    }
}

impl Message for Reply {
    fn encode(&self) -> Vec<u8> {
        match self {
            Self::Done => vec![DONE],
            Self::Refused(reason) => [&[REFUSED], reason.as_bytes()].concat(),
            Self::Unsupported(reason) => [&[UNSUPPORTED], reason.as_bytes()].concat(),
        }
    }

    fn decode(bytes: &[u8]) -> io::Result<Self> {
        // A long reason is cut short on the way, perhaps in the middle of a character.
        let text = |reason| String::from_utf8_lossy(reason).into_owned();
        match bytes {
            [DONE] => Ok(Self::Done),
            [REFUSED, reason @ ..] => Ok(Self::Refused(text(reason))),
            [UNSUPPORTED, reason @ ..] => Ok(Self::Unsupported(text(reason))),
            _ => Err(unknown("reply")),
        }
    }
}

#[cfg(test)]
mod tests;
