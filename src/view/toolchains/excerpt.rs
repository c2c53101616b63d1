//! Gives commands the harmless part of a toolchain's settings.
//!
//! The copy lies outside their home, so that it is fresh at each start in every kind of home.

use super::table::Filter;
use crate::plan::{Grant, Plan, PlannedFile};
use crate::sys::landlock::Access;
use crate::view::disk;
use crate::view::mounts::MountTable;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

const MAX_BYTES: usize = 256 << 10;

pub(in crate::view) struct Excerpt {
    /// It need not exist.
    pub(super) original: PathBuf,
    pub(super) filter: Filter,
    pub(super) variable: &'static str,
}

impl Excerpt {
    /// Plans the copy within `folder`, and names it in `env`. Returns a warning, if there is one.
    pub(in crate::view) fn pass_on(
        &self,
        folder: &Path,
        mounts: &MountTable,
        hidden: &BTreeSet<PathBuf>,
        env: &mut BTreeMap<OsString, OsString>,
        plan: &mut Plan,
    ) -> Option<String> {
        let real = disk::real_path(&self.original)?;
        let is_hidden = real.ancestors().any(|above| hidden.contains(above));
        if is_hidden || env.contains_key(OsStr::new(self.variable)) {
            return None;
        }
        if mounts.can_reach(&self.original) {
            env.insert(self.variable.into(), self.original.clone().into());
            return None;
        }

        let text = match self.read(mounts) {
            Ok(text) => text,
            Err(cause) => {
                let original = self.original.display();
                return Some(format!(
                    "commands get nothing of {original}: {cause}; --read would show all of it"
                ));
            }
        };

        // The toolchain may tell the format by the name.
        let path = folder.join(self.variable).join(self.original.file_name()?);
        env.insert(self.variable.into(), path.clone().into());
        plan.grants.push(Grant::new(&path, Access::Read));
        plan.files.push(PlannedFile { path, text });
        None
    }

    fn read(&self, mounts: &MountTable) -> Result<String, String> {
        if mounts.may_have_planted_link(&self.original) {
            return Err("it leads through a link that commands can change".into());
        }

        let bytes = disk::read_whole(&self.original, MAX_BYTES).map_err(|it| it.to_string())?;
        let kept = str::from_utf8(&bytes).ok().and_then(self.filter);
        kept.ok_or("its syntax is not understood".into())
    }
}
