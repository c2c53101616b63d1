//! Putting our files and links into a home that lasts, whatever commands have left there.

use super::ways::{self, Kind, Ways};
use crate::plan::Plan;
use crate::sys::fd::{self, Status, path_through_proc};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

const OWNER_ONLY: u32 = 0o600;

#[derive(Clone, Copy)]
pub(super) enum Content<'a> {
    Text(&'a str),
    LinkTo(&'a Path),
}

pub(super) struct LastingHome<'a> {
    pub(super) path: &'a Path,
    top: File,
    ways: Ways,
}

impl<'a> LastingHome<'a> {
    /// A kept home is ours to mend and renew. In an agent's own, what is there stays.
    pub(super) fn open(plan: &'a Plan) -> io::Result<Option<Self>> {
        let kept = plan.kept_home.as_ref().map(|kept| &kept.path);
        let Some(path) = kept.or(plan.agents_home.as_ref()) else {
            return Ok(None);
        };

        let top = fd::locate(path)?;
        let mut ways = Ways::default();
        if kept.is_some() {
            ways.mend_in(&top)?;
        }
        Ok(Some(Self { path, top, ways }))
    }

    /// `below` starts at the home.
    pub(super) fn put(&self, below: &Path, content: Content) -> io::Result<()> {
        let (Some(way), Some(name)) = (below.parent(), below.file_name()) else {
            return Ok(());
        };
        let folder = self.ways.make(&self.top, way, Kind::Folder)?;
        let path = path_through_proc(&folder).join(name);

        if let Some(old) = fd::find(&folder, name.as_ref())? {
            let old = Status::of(&old)?;
            if !self.ways.may_mend(&old) {
                return Ok(());
            }

            let is_renewed = old.is_link() || matches!(content, Content::Text(_));
            if old.is_folder() || !is_renewed {
                ways::clear(&path)?;
            }
        }

        // A rename writes through no link of either kind, and another run never sees half a file.
        let draft = ways::beside(&path, "new")?;
        let placed = create(&draft, content).and_then(|()| fs::rename(&draft, &path));
        if placed.is_err() {
            let _ = fs::remove_file(&draft);
        }
        placed
    }
}

fn create(path: &Path, content: Content) -> io::Result<()> {
    match content {
        Content::LinkTo(target) => symlink(target, path),
        Content::Text(text) => {
            let mut file = File::create_new(path)?;
            file.set_permissions(Permissions::from_mode(OWNER_ONLY))?;
            file.write_all(text.as_bytes())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_an_agents_home_nothing_is_replaced_and_no_link_is_followed() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        fs::create_dir(at("outside")).unwrap();
        symlink("outside", at("link")).unwrap();
        fs::write(at("own"), "old").unwrap();

        let plan = Plan {
            agents_home: Some(folder.path().into()),
            ..Plan::default()
        };
        let home = LastingHome::open(&plan).unwrap().unwrap();
        let put = |name: &str| home.put(name.as_ref(), Content::Text("new"));

        put("own").unwrap();
        put("a/file").unwrap();
        assert_eq!(fs::read(at("own")).unwrap(), b"old");
        assert_eq!(fs::read(at("a/file")).unwrap(), b"new");

        let refusal = put("link/file").unwrap_err().to_string();
        assert_eq!(refusal, "\"link\" is a link, or of the wrong kind");
        assert!(!at("outside/file").exists());
    }
}
