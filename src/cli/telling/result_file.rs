//! Where `--result` writes. Commands may have had the folder, so no link of theirs is followed.

use crate::HostBuilder;
use crate::error::{Context, Error, Result};
use crate::journal::{open_real_folder, with_links_followed};
use crate::sys::{self, fd};
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

const OWNER_ONLY: u32 = 0o600;
const START_OF_A_JOURNAL: &[u8] = br#"{"v":1,"seq":"#;
const OWNER_MAY_WRITE_AND_ENTER: u32 = 0o300;
/// More than the longest answer takes, with each of its characters escaped.
const MAX_RESULT_BYTES: u64 = 256 << 20;
/// Linux follows no more in one path.
const MAX_LINKS: usize = 40;

/// The keys by which a file is known for a result.
#[derive(Deserialize)]
struct EarlierResult {
    #[serde(rename = "v")]
    _version: u32,
    #[serde(rename = "run")]
    _run: IgnoredAny,
    #[serde(rename = "outcome")]
    _outcome: IgnoredAny,
    #[serde(rename = "exitCode")]
    _exit_code: IgnoredAny,
}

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
        let spelling = self.named.as_os_str().as_bytes();
        if spelling.ends_with(b"/") || spelling.ends_with(b"/.") {
            return Err(Error::invalid("it names a folder").help("name a file in it"));
        }

        let path = path::absolute(&self.named)?;
        if leads_through_link_of_proc(&path) {
            return Err(Error::invalid("it leads through a link of /proc")
                .help("a result replaces its file, so it cannot go to a stream; name a file"));
        }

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

    pub(super) fn holds_earlier_result(&self) -> bool {
        let present = self.real.as_ref().and_then(|real| real.metadata().ok());
        present.is_some_and(|present| present.len() > 0)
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

/// Such a link, as behind `/dev/stdout`, stands for a file that is open for another purpose.
fn leads_through_link_of_proc(path: &Path) -> bool {
    let mut paths = vec![path.to_owned()];

    for _ in 0..=MAX_LINKS {
        let Some(path) = paths.pop() else { break };
        let links = path.ancestors().filter_map(|step| {
            let target = step.read_link().ok()?;
            Some((step.parent()?.canonicalize().ok()?, target))
        });

        if links.clone().any(|(folder, _)| folder.starts_with("/proc")) {
            return true;
        }
        paths.extend(links.map(|(folder, target)| folder.join(target)));
    }
    false
}

/// The path without its links, if what is there is nothing, an empty file or an earlier result.
fn place_for_result(path: &Path) -> Result<PathBuf> {
    let real = with_links_followed(path)?;
    let present = match real.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(real),
        present => present?,
    };
    if !present.is_file() {
        return Err(Error::invalid("it is not a regular file"));
    }
    if present.len() == 0 {
        return Ok(real);
    }

    let mut content = BufReader::new(fd::open_without_waiting(&real)?.take(MAX_RESULT_BYTES));
    if content.fill_buf()?.starts_with(START_OF_A_JOURNAL) {
        return Err(Error::invalid("it holds a journal").help("name another file"));
    }

    // Serde would take an array's items for the keys' values.
    let is_object = content.fill_buf()?.starts_with(b"{");
    if !is_object || serde_json::from_reader::<_, EarlierResult>(content).is_err() {
        return Err(Error::invalid("it holds something other than a result")
            .help("name another file, or remove this one"));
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
    let place = || {
        let placed = create(&next, text).and_then(|()| fs::rename(&next, way.join(name)));
        if placed.is_err() {
            let _ = fs::remove_file(&next);
        }
        placed
    };

    match place() {
        Err(denied) if denied.kind() == ErrorKind::PermissionDenied => {
            Ok(while_unlocked(&way, place).unwrap_or(Err(denied))?)
        }
        placed => Ok(placed?),
    }
}

/// A command can take the owner's rights to a folder away, to keep a result of its own there.
/// Returns `None` if the folder is not ours to unlock.
fn while_unlocked<T>(folder: &Path, work: impl FnOnce() -> T) -> Option<T> {
    let found = folder.metadata().ok()?.permissions();
    let unlocked = Permissions::from_mode(found.mode() | OWNER_MAY_WRITE_AND_ENTER);
    fs::set_permissions(folder, unlocked).ok()?;

    let done = work();
    // The lock may be the owner's own.
    let _ = fs::set_permissions(folder, found);
    Some(done)
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    let mut options = File::options();
    options.write(true).create_new(true).mode(OWNER_ONLY);
    options.open(path)?.write_all(text.as_bytes())
}
