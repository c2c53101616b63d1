//! The code that runs outside the host: the warden, the supervisor, and a job until its `exec`.

mod confine;
mod kill;
mod supervisor;
pub(crate) mod warden;
