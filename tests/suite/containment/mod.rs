//! The containment suite: the promises of `docs/promises.md`, for each tier, as root and as an
//! ordinary user, and with older Landlock ABIs.

mod case;
mod files;
mod git;
mod git_discovery;
mod git_pointers;
mod guards;
mod host;
mod inheritance;
mod kept_home;
mod limits;
mod machines;
mod owners_set_up;
mod patterns;
mod system;
mod system_calls;
mod tags;
mod tiers;
mod toolchains;
mod totals;
