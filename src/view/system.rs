//! Which of the system's own files commands get, and which are kept from them as secrets.

use super::disk;
use super::machine::Machine;
use super::mounts::MountTable;
use super::options::{Isolation, Network, Options};
use crate::plan::{Guard, Mount};
use crate::sys::rights;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const SYSTEM_FOLDERS: [&str; 10] = [
    "/usr",
    "/etc",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/sys/devices/system/cpu",
    "/sys/kernel/mm",
];
const SHARED_DEVICES: [&str; 9] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
];
const FOLDERS_WITH_SECRETS: [&str; 3] = ["/etc", "/usr/etc", "/usr/local/etc"];

const GROUP_RIGHTS: u32 = 0o070;
const OTHERS_READ: u32 = 0o004;
const OTHERS_ENTER: u32 = 0o001;

/// The Landlock tier shares some devices with the host. Full isolation has a `/dev` of its own.
pub(super) fn show_devices(machine: &Machine, mounts: &mut MountTable) {
    if mounts.tier() != Isolation::Landlock {
        return;
    }

    for device in SHARED_DEVICES {
        if let Ok(device) = machine.system_path(device).canonicalize() {
            mounts.insert(device, Mount::Write);
        }
    }
}

/// Shows the system's folders read-only, without the user's home if that lies in one.
pub(super) fn show_folders(asked: &Options, machine: &Machine, mounts: &mut MountTable) {
    let home_was_named = mounts.is_shown(&machine.home);

    let mut paths = SYSTEM_FOLDERS.to_vec();
    // Root could read whatever applications keep in /opt.
    if !machine.is_root() {
        paths.push("/opt");
    }
    // It is often a link that leads out of /etc.
    let shares_network = mounts.tier() != Isolation::Full || asked.network == Some(Network::Host);
    if shares_network {
        paths.push("/etc/resolv.conf");
    }
    for path in paths {
        mounts.show_if_present(&machine.system_path(path), Mount::Read);
    }

    if !home_was_named && is_home_within_a_shown_folder(machine, mounts) {
        mounts.insert(machine.home.clone(), Mount::Private);
    }
}

/// A service's home may lie in a system folder, such as /opt/app. But some accounts have /bin for
/// theirs, and that must stay in view.
fn is_home_within_a_shown_folder(machine: &Machine, mounts: &MountTable) -> bool {
    let home = &machine.home;
    let is_ours = home.metadata().is_ok_and(|home| home.uid() == machine.uid);
    let is_a_system_folder = mounts.shown().contains_key(home);

    is_ours && mounts.is_shown(home) && !is_a_system_folder
}

/// The system's files that are closed to other users and open to this one. Its commands would need
/// no capability to read them. What the owner asked to show is not among them.
pub(super) fn secrets(asked: &Options, machine: &Machine, mounts: &MountTable) -> Vec<PathBuf> {
    let mut secrets = Vec::new();
    for folder in FOLDERS_WITH_SECRETS {
        find_secrets(&machine.system_path(folder), machine, &mut secrets);
    }
    secrets.retain(|secret| !asked.names_part_of(secret) && !mounts.is_writable(secret));
    secrets
}

fn find_secrets(folder: &Path, machine: &Machine, found: &mut Vec<PathBuf>) {
    for entry in disk::entries(folder) {
        if disk::is_link(&entry) {
            continue;
        }
        let Ok(metadata) = entry.metadata() else {
            continue;
        };

        let opening_bit = if metadata.is_dir() {
            OTHERS_ENTER
        } else {
            OTHERS_READ
        };
        let is_closed_to_others = metadata.mode() & opening_bit == 0;
        if is_closed_to_others {
            if is_open_to_user(&entry.path(), &metadata, machine) {
                found.push(entry.path());
            }
        } else if metadata.is_dir() {
            find_secrets(&entry.path(), machine, found);
        }
    }
}

/// What the user cannot open anyway needs no guard, and most users then need none at all.
fn is_open_to_user(path: &Path, metadata: &Metadata, machine: &Machine) -> bool {
    // An owner can change the mode.
    if machine.is_root() || metadata.uid() == machine.uid {
        return true;
    }

    // These bits also bound what an access list gives.
    let is_shared = metadata.mode() & GROUP_RIGHTS != 0;
    is_shared && rights::may_read_or_enter(path)
}

/// The guards for the sandbox's own `/proc`, under full isolation.
pub(super) fn proc_guards(machine: &Machine) -> Vec<Guard> {
    if !machine.is_root() {
        return vec![Guard::Freeze("/proc/sys".into())];
    }

    // Root owns the kernel's files in /proc, and needs no capability to use them. The sandbox's
    // /proc will have the same ones as the host's.
    let mut guards = Vec::new();
    for entry in disk::entries(&machine.system_path("/proc")) {
        let name = entry.file_name();
        let is_a_process = name.as_encoded_bytes().iter().all(u8::is_ascii_digit);
        if is_a_process {
            continue;
        }

        let path = Path::new("/proc").join(name);
        match entry.metadata() {
            Ok(metadata) if metadata.is_symlink() => {}
            Ok(metadata) if metadata.mode() & OTHERS_READ == 0 => guards.push(Guard::Mask(path)),
            _ => guards.push(Guard::Freeze(path)),
        }
    }
    guards
}

#[cfg(test)]
mod tests;
