//! The supervisor: it builds the sandbox around itself, and then forks and kills the jobs in it.
//!
//! **Rights:** `start`, `confine` and all that it calls run with the warden's, before any job exists.
//! `confine` ends by giving those up for good, and `start` then installs the filter. `serve`,
//! `jobs`, `drains`, `referee`, `renames` and its movers run with a command's rights, and with two
//! more: they know the cookie that lets a fork set its tag, and they answer the calls that the
//! filter refers.
//!
//! It has one thread and one loop, and never waits for a job, so no job can wedge it.

mod adoption;
mod cgroup;
mod confine;
mod drains;
mod files;
mod home_files;
mod jobs;
mod kept_home;
mod mounts;
mod mover;
mod network;
mod overlay;
mod referee;
mod renames;
mod root;
mod serve;
mod stage;
mod stand_ins;
mod start;
mod total;
mod twin;
mod ways;

pub(super) use start::main;
