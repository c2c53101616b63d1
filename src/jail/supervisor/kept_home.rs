//! The folder on the host that holds one workspace's kept home.
//!
//! Commands get only `home` in it. Beside that lies what they have added to each cache.

use super::overlay::Writes;
use super::ways::{Kind, Ways};
use crate::error::{Context, Result};
use crate::plan::KeptHome;
use crate::sys::fd::{self, path_through_proc};
use crate::sys::remove_tree;
use crate::{private_folder, sha256};
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{io, mem};

const OWNER_ONLY: u32 = 0o700;
const CACHES: &str = "caches";

pub(super) struct Store {
    path: PathBuf,
    folder: File,
    pub(super) home: File,
    ways: Ways,
}

impl Store {
    /// Makes what is missing.
    pub(super) fn open(kept: &KeptHome) -> Result<Self> {
        let step = format!("cannot keep a home in {}", kept.store.display());
        Self::open_at(&kept.store).context(step)
    }

    fn open_at(store: &Path) -> Result<Self> {
        // The last two names are ours alone, and what is above them is the owner's.
        let state = store.ancestors().nth(2).unwrap_or(store);
        let below_state = store.strip_prefix(state).unwrap_or(store);
        private_folder::make(state)?;
        let state = fd::locate(state)?;

        let mut ways = Ways::default();
        ways.mend_in(&state)?;
        let folder = ways.make(&state, below_state, Kind::Folder)?;
        let mode = Permissions::from_mode(OWNER_ONLY);
        fs::set_permissions(path_through_proc(&folder), mode)?;

        // The owner may have mounted another disk on the way.
        ways.mend_in(&folder)?;
        let home = ways.make(&folder, KeptHome::FILES.as_ref(), Kind::Folder)?;
        Ok(Self {
            path: store.into(),
            folder,
            home,
            ways,
        })
    }

    /// Takes the caches for as long as this process lives, unless another run has them. The kernel
    /// cannot share an overlay's writes between two mounts.
    pub(super) fn claim_caches(&self) -> bool {
        let claim = || -> io::Result<()> {
            let lock = self.ways.make(&self.folder, "lock".as_ref(), Kind::File)?;
            let lock = fd::open_without_waiting(&path_through_proc(&lock))?;
            lock.try_lock()?;
            mem::forget(lock);
            Ok(())
        };
        claim().is_ok()
    }

    /// The folders `upper` and `work` for an overlay on the cache at this path.
    pub(super) fn overlay_folders(&self, cache: &Path) -> io::Result<Writes> {
        let name = sha256::hex(cache.as_os_str().as_encoded_bytes());
        let below: PathBuf = [CACHES, &name].iter().collect();
        let folder = self.ways.make(&self.folder, &below, Kind::Folder)?;

        // The last mount has left a mark there, which would refuse this one.
        let _ = remove_tree(&self.path.join(below).join("work"));

        let make = |name: &str| self.ways.make(&folder, name.as_ref(), Kind::Folder);
        Ok(Writes {
            upper: make("upper")?,
            work: make("work")?,
        })
    }
}
