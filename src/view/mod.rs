//! Decides what commands see. It reads the disk, and changes nothing.
//!
//! Start at `decide.rs`, which puts the steps in order. They fill two tables: `mounts.rs` holds
//! what is shown, and `guards.rs` what is protected within that. The result is a `Plan`, which
//! `jail` enforces.
//!
//! Whatever lies in a writable folder may have been left there by an earlier run's commands. So no
//! link or pointer that is found there is taken at its word.

mod accounts;
mod certificates;
mod cgroup;
#[cfg(feature = "cli")]
mod config_trust;
mod decide;
mod default_config;
mod disk;
mod environment;
mod git;
mod grants;
mod guards;
mod hide;
mod home;
mod interpreter;
mod kept_home;
mod limits;
mod machine;
mod mountinfo;
mod mounts;
mod name_files;
mod named;
mod options;
mod own_cgroups;
mod own_root;
mod owners_programs;
mod path;
mod programs;
#[cfg(feature = "config")]
mod project_folder;
mod protected;
mod protections;
mod published;
mod refusals;
mod rows;
#[cfg(test)]
pub(crate) mod sample;
mod scaffolding;
mod sight;
mod ssh;
mod stage;
mod stores;
mod system;
mod tampering;
mod toolchains;

#[cfg(feature = "cli")]
pub(crate) use config_trust::{default_config_to_read, refuse_config_of_checkout};
pub(crate) use decide::{Decision, decide};
pub(crate) use default_config::default_configs;
#[cfg(feature = "cli")]
pub(crate) use default_config::{default_config, unguarded_warning};
pub(crate) use environment::{Variables, check_variable};
pub(crate) use git::OwnersGit;
#[cfg(fuzzing)]
pub(crate) use git::fuzz;
pub(crate) use guards::GuardTable;
#[cfg(fuzzing)]
pub(crate) use hide::pattern_checks;
#[cfg(feature = "config")]
pub(crate) use hide::{is_pattern, without_exception_mark};
pub(crate) use home::IGNORE_FILE;
pub(crate) use machine::{Machine, lowered_abi_warning};
pub(crate) use mounts::MountTable;
pub(crate) use name_files::plan_name_files;
pub(crate) use options::Options;
pub use options::{Isolation, Network};
pub(crate) use programs::Precautions;
#[cfg(feature = "config")]
pub(crate) use project_folder::ProjectFolder;
pub(crate) use protected::Protection;
pub(crate) use published::PublishedPort;
#[cfg(feature = "cli")]
pub(crate) use refusals::UNENFORCEABLE;
#[cfg(feature = "cli")]
pub(crate) use scaffolding::{Scaffolding, is_programs_name};
pub(crate) use sight::Sight;
#[cfg(feature = "config")]
pub(crate) use stores::Store;
#[cfg(fuzzing)]
pub(crate) use toolchains::toml_checks;
