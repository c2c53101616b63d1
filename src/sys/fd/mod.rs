//! Descriptors: waiting on them, and the few kinds and operations that `std` lacks.

mod disk;
mod event;
mod file;
mod file_system;
mod lease;
mod locate;
mod lookup;
mod stream;
mod wait;
mod watch_set;

pub(crate) use disk::{
    attribute, copy_attributes, lock_until_exit, next_data, set_access_time_again, touch,
};
pub(crate) use event::Event;
pub(crate) use file::{memory_file, open_without_waiting};
pub(crate) use file_system::{
    is_on_cgroup_v2, is_on_overlayfs, is_on_procfs, is_read_only, reserve, sync_file_system,
};
pub(crate) use lease::is_open_elsewhere;
pub(crate) use locate::{
    locate, locate_beneath, locate_cached_folder, locate_folder_in, locate_from,
};
pub(crate) use lookup::{
    FileId, Identity, Status, find, means_absent, path_through_proc, read_link, read_link_itself,
};
#[cfg(feature = "cli")]
pub(crate) use stream::discard_typed;
pub(crate) use stream::{Stdio, pipe, replace_stdio, unread};
pub(crate) use wait::{Watch, is_ready, poll};
pub(crate) use watch_set::WatchSet;
