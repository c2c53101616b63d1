//! The data that crosses between the host and the processes of `jail`. Nothing else does.
//!
//! Start with `setup`, which says what a sandbox is, and `message`, which lists every channel.

pub(crate) mod attachment;
mod cgroup;
mod guards;
mod job;
pub(crate) mod message;
mod path_bytes;
mod setup;
pub(crate) mod tag;
mod tally;
mod version;

pub(crate) use cgroup::{PlannedCgroup, Totals};
pub(crate) use guards::{Finding, Guard, GuardRequest, Placeholder, StandIn};
pub(crate) use job::{Job, assignment};
pub(crate) use message::REPLY_TIMEOUT;
pub(crate) use setup::{
    Ceiling, Grant, KeptHome, Mount, Plan, PlannedFile, PlannedGit, PlannedLink, PlannedLoopback,
    PlannedMount, PlannedStage, PlannedStore, RESERVED_PIDS, ShownCgroup, View,
};
pub(crate) use tally::Tally;
pub(crate) use version::{COMMAND_VERSION, WARDEN_VERSION};
