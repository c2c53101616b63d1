//! The paths of our own folder in the sandbox's root. The supervisor makes it, and guards use it.

/// No command can enter it: its mode is 000, and commands have no capabilities.
pub(super) const INTERNAL_DIR: &str = "/.agent-socket";

/// An empty folder that nobody may read, to cover a folder with.
pub(super) const FOLDER_MASK: &str = "/.agent-socket/folder";
/// An empty file that nobody may read, to cover anything else with.
pub(super) const FILE_MASK: &str = "/.agent-socket/file";
/// Where the mounts that pin paths have their slots.
pub(super) const PINS: &str = "/.agent-socket/pins";
/// The files that are shown in place of the host's.
pub(super) const STAND_INS: &str = "/.agent-socket/stand-ins";
/// The temporary space: one file system of bounded size, behind all private folders and caches.
pub(super) const SPACE: &str = "/.agent-socket/space";
