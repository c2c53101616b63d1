//! The code that runs outside the host: the warden, the supervisor, and a job until its `exec`.
//!
//! | Code | Runs in | With the rights of |
//! |---|---|---|
//! | `entry`, `hook`, `no_hook` | The host, and the warden before `main` | The owner |
//! | `shim` | A copy of the program that Codex or an ACP agent starts | That agent |
//! | `warden/` | The warden | The owner |
//! | `supervisor/` | The supervisor | The owner while it builds the sandbox, then a command |
//! | `job` | A fork of the supervisor | A command |
//! | `proc_settings` | The supervisor and its forks | A command |
//! | `guard`, `masks`, `pins`, `internal_dir` | The supervisor as it builds, then forks of the warden | The owner |
//! | `kill`, `reply` | The warden and the supervisor | Whichever of the two calls it |
//! | `proc_stat` | Those two, and the host | Whichever calls it |
//!
//! Under full isolation, the owner's rights include the capabilities of the sandbox's own user
//! namespace, which allow mounting there. A plan that is not `confined` takes no rights away.
//!
//! The host uses the first row and the way into the shim, and nothing else of this folder. All that
//! it says to the warden and the supervisor is in `plan::message`.

pub(crate) mod entry;
mod guard;
#[cfg(not(feature = "external-helper"))]
mod hook;
mod internal_dir;
mod job;
mod kill;
mod masks;
#[cfg(feature = "external-helper")]
mod no_hook;
mod pins;
mod proc_settings;
mod proc_stat;
mod reply;
#[cfg(any(feature = "agents", feature = "cli"))]
pub(crate) mod shim;
mod supervisor;
mod warden;

#[cfg(not(feature = "external-helper"))]
pub(crate) use hook::obstacle_to_own_program;
#[cfg(all(feature = "cli", feature = "external-helper"))]
pub(crate) use no_hook::divert_from_main;
#[cfg(feature = "external-helper")]
pub(crate) use no_hook::obstacle_to_own_program;
