//! Where `--result` writes. Commands may have had the folder, so no link of theirs is followed.

use crate::HostBuilder;
use crate::error::{Context, Error, Result};
use crate::journal::{open_real_folder, with_links_followed};
use crate::sys::{self, fd};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{self, Path, PathBuf};

const OWNER_ONLY: u32 = 0o600;
const START_OF_A_JOURNAL: &[u8] = br#"{"v":1,"seq":"#;

pub(super) struct ResultFile {
    /// As the owner has spelt it.
    named: PathBuf,
    /// Free of links, once those on the way are known to be the owner's own.
    real: Option<PathBuf>,
}

impl ResultFile {
    pub(super) fn new(named: PathBuf) -> Result<Self> {
        let mut file = Self { named, real: None };
        file.check().context(file.step())?;
        Ok(file)
    }

    fn check(&mut self) -> Result<()> {
        let path = path::absolute(&self.named)?;

        // No sandbox can write the root folder. Only a sandbox can judge any other link.
        let is_below_root = |step: &&Path| step.parent().and_then(Path::parent).is_some();
        if path.ancestors().filter(is_below_root).any(Path::is_symlink) {
            return Ok(());
        }

        self.real = Some(place_for_result(&path)?);
        Ok(())
    }

    pub(super) fn has_place(&self) -> bool {
        self.real.is_some()
    }

    /// Whether it can be written with no folder made. That could be a mistyped workspace.
    pub(super) fn has_folder(&self) -> bool {
        let folder = self.real.as_deref().and_then(Path::parent);
        folder.is_some_and(Path::is_dir)
    }

    /// Writes the file, and hides it from the builder's sandbox, in which nothing has run yet.
    pub(super) fn write_hidden(&mut self, builder: &HostBuilder, text: &str) -> Result<()> {
        let step = self.step();
        let mut write = || {
            let real = self.real.insert(place_for_result(&self.named)?);
            replace(real, text)
        };

        builder.open_hidden(&self.named, &mut write).context(step)
    }

    pub(super) fn write(&self, text: &str) -> Result<()> {
        let written = match &self.real {
            Some(real) => replace(real, text),
            None => Err(
                Error::invalid("it leads through a link, which a command may have made")
                    .help("name the link's target"),
            ),
        };
        written.context(self.step())
    }

    fn step(&self) -> String {
        format!("cannot write the result {}", self.named.display())
    }
}

/// The path without its links, unless what is there must not be replaced.
fn place_for_result(path: &Path) -> Result<PathBuf> {
    let real = with_links_followed(path)?;
    let Ok(present) = real.symlink_metadata() else {
        return Ok(real);
    };
    if !present.is_file() {
        return Err(Error::invalid("it is not a regular file"));
    }

    let mut start = [0; START_OF_A_JOURNAL.len()];
    let read = fd::open_without_waiting(&real).and_then(|mut file| file.read_exact(&mut start));
    if read.is_ok() && start == START_OF_A_JOURNAL {
        return Err(Error::invalid("it holds a journal").help("name another file"));
    }
    Ok(real)
}

/// A reader gets the old file or the new one, whole. Whatever has the name is replaced and not
/// written to, so it may be a link of either kind.
fn replace(real: &Path, text: &str) -> Result<()> {
    let (Some(folder), Some(name)) = (real.parent(), real.file_name()) else {
        return Err(Error::invalid("it is not a regular file"));
    };
    let folder = open_real_folder(folder)?;
    let way = fd::path_through_proc(&folder);

    let next = way.join(format!(".agent-socket-{:016x}", sys::random()?));
    let placed = create(&next, text).and_then(|()| fs::rename(&next, way.join(name)));
    if placed.is_err() {
        let _ = fs::remove_file(&next);
    }
    Ok(placed?)
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    let mut options = File::options();
    options.write(true).create_new(true).mode(OWNER_ONLY);
    options.open(path)?.write_all(text.as_bytes())
}
