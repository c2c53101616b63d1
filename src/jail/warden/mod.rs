//! The warden: it stays outside the sandbox, and cleans up whatever else dies.
//!
//! **Rights:** the owner's, for its whole life. Under full isolation it also has the capabilities
//! of the sandbox's user namespace, with which it mounts guards. It takes messages only from the
//! host, and runs no job.
//!
//! `start` is its life from first to last. It spends most of that in `watch`.

mod cgroup;
mod cleanup;
mod guard_requests;
mod placeholders;
mod remount;
mod scratch;
mod start;
mod watch;

pub(super) use start::main;
