//! Finds what the owner's own git would later run or obey. `docs/git.md` states the result.
//!
//! Start at `discovery.rs`. It only lists paths, which `protections.rs` enters into the guard
//! table. All that it reads may be a command's work, so it reads through `reader.rs`, within the
//! bounds of `bounds.rs`.

mod bounds;
mod command_line;
mod configs;
mod discovery;
#[cfg(fuzzing)]
#[path = "../../../tests/fuzz/view_checks.rs"]
pub(crate) mod fuzz;
mod hooks;
mod meaning;
mod nested;
mod outside;
mod owner;
mod private_home;
mod reader;
mod repository;
mod syntax;
mod unsandboxed;
mod unseen;
mod user_settings;

pub(super) use discovery::Discovery;
pub(super) use private_home::{config_for_commands, ignores_for_commands, lfs_variables};
pub(super) use repository::Repository;
pub(crate) use unsandboxed::OwnersGit;
pub(super) use user_settings::{SettingsQuery, UserSetting};
