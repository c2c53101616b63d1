//! The journal's file: append-only, private, with one writer.

use super::chain::{Chain, Link};
use super::new_record::{MAX_LINE, VERSION};
use super::resume;
use crate::error::{Error, Result};
use crate::sys::fd;
use serde::Deserialize;
use std::fs::{File, Metadata, OpenOptions, Permissions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

/// How every record begins.
const OPENING: &[u8] = br#"{"v":"#;
/// The room that is set aside for a record without contents.
const SMALL_RECORD: u64 = 1280;
/// Room is set aside in whole blocks, so that most records need no system call for it.
const BLOCK: u64 = 4096;
const OWNER_ONLY: u32 = 0o600;
const GROUP_AND_OTHERS: u32 = 0o077;

pub(crate) struct JournalFile {
    file: File,
    device: u64,
    inode: u64,
    /// Whether each record waits for the disk.
    sync: bool,
    /// The number of the last whole record when it was opened.
    last_seq: u64,
    length: u64,
    /// Up to which offset the disk has room set aside.
    reserved: u64,
    /// The last line has no newline yet.
    is_torn: bool,
    /// It has taken in the first `length` bytes.
    chain: Chain,
}

impl JournalFile {
    /// The file's chain gets the key of `like`.
    pub(super) fn open(path: &Path, sync: bool, like: &Chain) -> Result<Self> {
        Self::open_with(File::options().create(true), path, sync, like)
    }

    /// Fails if anything is at the path, even a link.
    pub(super) fn create(path: &Path, sync: bool, like: &Chain) -> Result<Self> {
        Self::open_with(File::options().create_new(true), path, sync, like)
    }

    /// Locks a journal that is not to be written to, whatever its chain is like.
    pub(super) fn claim(path: &Path) -> Result<File> {
        let file = open_locked(&mut File::options(), path)?;
        check_format(&file)?;
        make_private(&file)?;
        Ok(file)
    }

    /// Fails if a run would refuse what the file holds. It neither locks nor changes the file.
    #[cfg(feature = "cli")]
    pub(crate) fn check(file: &File, key: Option<&[u8]>) -> Result<()> {
        check_format(file)?;
        check_last_link(file, &Chain::new(key)?)
    }

    fn open_with(options: &mut OpenOptions, path: &Path, sync: bool, like: &Chain) -> Result<Self> {
        let file = open_locked(options, path)?;

        // Before anything about the file is changed, since a mistaken path may name the owner's
        // work.
        let last_seq = check_format(&file)?;
        check_last_link(&file, like)?;
        make_private(&file)?;

        // A new file survives a power cut only if its folder has reached the disk too.
        if sync {
            let absolute = std::path::absolute(path)?;
            File::open(absolute.parent().unwrap_or(path))?.sync_all()?;
        }

        let metadata = file.metadata()?;
        let length = metadata.len();
        Ok(Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            last_seq,
            is_torn: ends_within_a_line(&file, length)?,
            chain: resume::chain_after(&file, length, like)?,
            file,
            sync,
            length,
            reserved: 0,
        })
    }

    pub(super) fn last_seq(&self) -> u64 {
        self.last_seq
    }

    pub(super) fn is(&self, other: &Metadata) -> bool {
        other.dev() == self.device && other.ino() == self.inode
    }

    pub(super) fn chain(&self) -> &Chain {
        &self.chain
    }

    pub(super) fn is_deleted(&self) -> io::Result<bool> {
        Ok(self.file.metadata()?.nlink() == 0)
    }

    pub(super) fn is_open_elsewhere(&self) -> io::Result<bool> {
        fd::is_open_elsewhere(&self.file)
    }

    /// Whether a new file is still empty, and has no second name.
    pub(super) fn is_untouched(&self) -> io::Result<bool> {
        let metadata = self.file.metadata()?;
        Ok(metadata.len() == 0 && metadata.nlink() <= 1)
    }

    /// Takes note of the file's true length, which is another if someone else has changed it.
    ///
    /// The chain is never read back from the file. If records were cut off or rewritten, our next
    /// link must fail there, and not vouch for what is left.
    pub(super) fn go_on_from(&mut self, length: u64) -> io::Result<()> {
        if length == self.length {
            return Ok(());
        }

        // An emptied file has been rotated, and begins a chain of its own.
        if length == 0 {
            return self.set_end(0, self.chain.anew());
        }

        let mut chain = self.chain.clone();
        if length > self.length {
            resume::cover(&mut chain, &self.file, self.length..length)?;
        }
        self.set_end(length, chain)
    }

    /// Goes on after as much of the link as a failed write has left in the file.
    fn go_on_after_part_of(&mut self, link: &Link) -> io::Result<()> {
        let length = self.file.metadata()?.len();
        let written = length.saturating_sub(self.length) as usize;

        let mut chain = self.chain.clone();
        chain.cover_unfinished(link.bytes.get(..written).unwrap_or(&link.bytes));
        self.set_end(length, chain)
    }

    fn set_end(&mut self, length: u64, chain: Chain) -> io::Result<()> {
        self.is_torn = ends_within_a_line(&self.file, length)?;
        self.length = length;
        self.chain = chain;
        // Truncating gives back the room that was set aside.
        self.reserved = 0;
        Ok(())
    }

    /// Fills an empty file with all of the other's bytes, or with none.
    pub(super) fn copy_from(&mut self, other: &Self) -> io::Result<()> {
        let mut source = &other.file;
        source.rewind()?;

        // The kernel cannot copy to a file that is open for appending. As `dyn`, that is not tried.
        match io::copy::<dyn Read, dyn Write>(&mut source, &mut self.file) {
            Ok(length) => {
                self.length = other.length;
                self.is_torn = other.is_torn;
                self.chain = other.chain.clone();
                self.go_on_from(length)
            }
            Err(error) => {
                self.file.set_len(0)?;
                Err(error)
            }
        }
    }

    /// Appends a JSON object as a link, unless the disk would then lack room for `more_records`
    /// small ones.
    pub(super) fn append(&mut self, mut object: Vec<u8>, more_records: usize) -> io::Result<Link> {
        // A torn line stays as it is, and must not swallow the next one.
        if self.is_torn {
            object.insert(0, b'\n');
        }

        // A copy, because a link that is not written must leave the chain as it was.
        let mut chain = self.chain.clone();
        let link = chain.link(object);
        let new_length = self.length + link.bytes.len() as u64;

        if more_records > 0 {
            self.reserve_up_to(new_length + more_records as u64 * SMALL_RECORD)?;
        }

        if let Err(error) = self.file.write_all(&link.bytes) {
            self.go_on_after_part_of(&link)?;
            return Err(error);
        }

        self.length = new_length;
        self.is_torn = false;
        self.chain = chain;
        Ok(link)
    }

    fn reserve_up_to(&mut self, needed: u64) -> io::Result<()> {
        if needed <= self.reserved {
            return Ok(());
        }

        let end = needed.next_multiple_of(BLOCK);
        fd::reserve(&self.file, self.length, end - self.length)?;
        self.reserved = end;
        Ok(())
    }

    /// Waits for the disk, if that was asked for.
    pub(super) fn settle(&self) -> io::Result<()> {
        if self.sync {
            self.file.sync_data()?;
        }
        Ok(())
    }
}

impl Drop for JournalFile {
    fn drop(&mut self) {
        // Closing is not enough. A child that another thread has just forked shares the lock until
        // its `exec`, and the next host on this journal would be refused.
        let _ = self.file.unlock();
    }
}

fn open_locked(options: &mut OpenOptions, path: &Path) -> Result<File> {
    // Opening a FIFO or a device could wait, or have an effect.
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return Err(Error::invalid("it is not a regular file"));
    }

    let file = match options.read(true).append(true).mode(OWNER_ONLY).open(path) {
        Ok(file) => file,
        // A missing file would have been made.
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(Error::invalid("its folder does not exist").help("make the folder first"));
        }
        Err(error) => return Err(error.into()),
    };

    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Error::invalid("another server is writing to it")
            .help("give each server a journal of its own")),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

/// Returns the number of the last whole record.
fn check_format(file: &File) -> Result<u64> {
    if !begins_as_a_journal(file)? {
        let error = Error::invalid("it holds something that is not a journal");
        return Err(error.help("name another file"));
    }
    find_last_seq(file, file.metadata()?.len())
}

/// Links under two keys would make a file that no key verifies.
fn check_last_link(file: &File, like: &Chain) -> Result<()> {
    if resume::last_link_holds(file, file.metadata()?.len(), like)? {
        return Ok(());
    }

    let cause = if like.has_key() {
        "the hash of its last link does not match: it was altered, or not written with this key"
    } else {
        "the hash of its last link does not match: it was altered, or written with a key"
    };
    Err(Error::invalid(cause).help("check it with `agent-socket log --verify`, or name a new file"))
}

fn make_private(file: &File) -> io::Result<()> {
    if file.metadata()?.permissions().mode() & GROUP_AND_OTHERS != 0 {
        file.set_permissions(Permissions::from_mode(OWNER_ONLY))?;
    }
    Ok(())
}

/// An empty file counts, and so does one whose first record was torn within its opening.
fn begins_as_a_journal(file: &File) -> io::Result<bool> {
    let mut start = Vec::new();
    file.take(OPENING.len() as u64).read_to_end(&mut start)?;

    let first_line = start
        .split(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default();
    Ok(OPENING.starts_with(first_line) && !start.starts_with(b"\n"))
}

fn ends_within_a_line(file: &File, length: u64) -> io::Result<bool> {
    Ok(line_start(file, length)? != length)
}

/// The offset just after the last newline before `end`.
fn line_start(file: &File, mut end: u64) -> io::Result<u64> {
    let mut buffer = [0; 8192];
    while end > 0 {
        let from = end.saturating_sub(buffer.len() as u64);
        let block = &mut buffer[..(end - from) as usize];
        file.read_exact_at(block, from)?;

        if let Some(at) = block.iter().rposition(|&byte| byte == b'\n') {
            return Ok(from + at as u64 + 1);
        }
        end = from;
    }
    Ok(0)
}

/// The number of the last whole record. It reads from the end, so a long journal opens at once.
fn find_last_seq(mut file: &File, mut end: u64) -> Result<u64> {
    #[derive(Deserialize)]
    struct Numbers {
        v: u64,
        seq: u64,
    }

    while end > 0 {
        // The byte before `end` is this line's own newline.
        let start = line_start(file, end - 1)?;
        let length = (end - start).min(MAX_LINE as u64);
        file.seek(SeekFrom::Start(start))?;
        let line = io::read_to_string(file.take(length)).unwrap_or_default();

        match serde_json::from_str(&line) {
            Ok(Numbers { v: VERSION, seq }) => return Ok(seq),
            Ok(Numbers { v, .. }) => {
                let cause = format!("its format is version {v}, and this release knows {VERSION}");
                return Err(Error::invalid(cause));
            }
            // It is torn, so the line before it is tried.
            Err(_) => end = start,
        }
    }
    Ok(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sha256::hex;
    use std::fs;
    use tempfile::NamedTempFile;

    const SEVENTH: &str = "{\"v\":1,\"seq\":7}\n";

    fn file_with(text: &str) -> NamedTempFile {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        file
    }

    fn refusal(path: &Path) -> String {
        open(path).err().unwrap().to_string()
    }

    fn open(path: &Path) -> Result<JournalFile> {
        JournalFile::open(path, true, &Chain::new(None)?)
    }

    #[test]
    fn it_goes_on_after_the_last_whole_record_and_leaves_a_torn_line_as_it_is() {
        let longer_than_a_block =
            format!("{{\"v\":1,\"seq\":8,\"x\":\"{}\"}}\n", "x".repeat(20_000));
        for (before, last_seq, joint) in [
            (String::new(), 0, ""),
            ("{\"v".into(), 0, "\n"),
            ("{\"\n".into(), 0, ""),
            (SEVENTH.into(), 7, ""),
            (format!("{SEVENTH}{longer_than_a_block}"), 8, ""),
            (
                format!("{SEVENTH}{{\"v\":1,\"se\n{{\"v\":1,\"seq\":9"),
                7,
                "\n",
            ),
        ] {
            let file = file_with(&before);
            let mut journal = open(file.path()).unwrap();
            assert_eq!(journal.last_seq(), last_seq);

            journal.append(b"{a}".into(), 0).unwrap();
            journal.append(b"{b}".into(), 0).unwrap();

            let first = format!("{before}{joint}{{a, \"hash\":\"");
            let second = format!("{}\"}}\n{{b, \"hash\":\"", hex(first.as_bytes()));
            let whole = format!("{first}{second}{}\"}}\n", hex(second.as_bytes()));
            assert_eq!(fs::read_to_string(&file).unwrap(), whole);
        }
    }

    #[test]
    fn the_chain_holds_however_much_of_a_link_a_failed_write_has_left() {
        let empty = Chain::new(None).unwrap();
        let link = empty.anew().link(br#"{"v":1,"seq":1}"#.into());

        for written in 0..link.bytes.len() {
            let file = file_with("");
            let mut journal = JournalFile::open(file.path(), false, &empty).unwrap();
            fs::write(&file, &link.bytes[..written]).unwrap();

            journal.go_on_after_part_of(&link).unwrap();
            journal.append(b"{a}".into(), 0).unwrap();
            assert_eq!(check_last_link(&journal.file, &empty), Ok(()), "{written}");
        }
    }

    #[test]
    fn what_is_not_our_journal_is_refused_and_left_as_it_was() {
        for (text, reason) in [
            ("my notes", "not a journal"),
            ("\nmy notes", "not a journal"),
            ("{\"v\":2,\"seq\":1}\n", "its format is version 2"),
        ] {
            let file = file_with(text);
            assert!(refusal(file.path()).contains(reason), "{text}");
            assert_eq!(fs::read_to_string(&file).unwrap(), text);
        }
        assert_eq!(refusal(Path::new("/dev/null")), "it is not a regular file");
    }

    #[test]
    fn it_is_made_private_and_has_one_writer() {
        let file = file_with(SEVENTH);
        fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();

        let _first = open(file.path()).unwrap();
        assert_eq!(file.path().metadata().unwrap().mode() & 0o777, 0o600);
        assert!(refusal(file.path()).starts_with("another server is writing to it"));
    }

    #[test]
    fn it_is_free_at_once_though_a_forked_child_still_has_the_descriptor() {
        let file = file_with(SEVENTH);
        let first = open(file.path()).unwrap();
        let _childs_copy = first.file.try_clone().unwrap();

        drop(first);
        assert_eq!(open(file.path()).unwrap().last_seq(), 7);
    }

    #[test]
    fn room_is_set_aside_past_the_end_without_growing_the_file() {
        let file = file_with(SEVENTH);
        let mut journal = open(file.path()).unwrap();

        let first = journal.append(b"{a}".into(), 0).unwrap();
        assert_eq!(journal.reserved, 0);

        let second = journal.append(b"{b}".into(), 4).unwrap();
        assert_eq!(journal.reserved, 2 * BLOCK);
        let whole = [SEVENTH.into(), first.bytes, second.bytes].concat();
        assert_eq!(fs::read(&file).unwrap(), whole);
    }
}
