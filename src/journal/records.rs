//! The embedder's reader of a journal.

use super::reader::{Entry, Reader};
use super::record::Record;
use super::verify::verify;
use crate::error::{Error, ErrorKind, Result};
use std::io::BufRead;

/// Reads a journal of any size, one [`Record`] at a time.
///
/// A line that is not a whole record yields an error that names it, and the reading goes on. Only
/// an error of the kind [`Io`](ErrorKind::Io) ends it. Reading checks no hash:
/// [`verify`](Self::verify) does.
///
/// ```
/// use agent_socket::{Call, Event, Host, Records, Tool};
/// use std::{fs::File, io::BufReader, time::Duration};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run.jsonl");
/// # let tool = Tool::new("shop", "stock", |_: serde_json::Value, _: &Call| Ok(3));
/// let host = Host::builder().tool(tool).journal(&path).build()?;
/// host.note("the first run")?;
/// host.shutdown(Duration::ZERO)?;
/// let status = host.status();
///
/// let open = || File::open(&path).map(BufReader::new).map(Records::new);
/// open()?.verify(None, status.head())?;
/// for record in open()? {
///     if let Event::Note { text, .. } = record?.event() {
///         assert_eq!(text, "the first run");
///     }
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Records<R> {
    reader: Reader<R>,
    has_failed: bool,
}

impl<R: BufRead> Records<R> {
    /// Reads from the start of a journal.
    pub fn new(journal: R) -> Self {
        Self {
            reader: Reader::new(journal),
            has_failed: false,
        }
    }

    /// Checks the hash chain of the whole journal, and returns its head, `SEQ:HEX`.
    ///
    /// `key` is the one that the journal was written with, if any. `anchor` is a head that you have
    /// kept elsewhere. **Only an anchor shows that the journal's end was cut off. With neither,
    /// whoever can write the file can make a chain that passes.**
    ///
    /// It fails with [`Altered`](ErrorKind::Altered), and names the line, if a hash is wrong or a
    /// record after the first hash has none. It does so too if no record has a hash, or if the
    /// anchor is not in the chain. It needs the whole journal, so it fails with
    /// [`Invalid`](ErrorKind::Invalid) once a record has been read from this reader.
    ///
    /// It passes in silence what `log --verify` only warns of. So where you expect a whole journal,
    /// read it too: each line must be a record, and the first must have a `hash` and the number 1.
    pub fn verify(self, key: Option<&[u8]>, anchor: Option<&str>) -> Result<String> {
        match self.reader.into_unread() {
            Some(journal) => verify(journal, key, anchor, &mut |_| {}),
            None => Err(
                Error::invalid("a part of the journal has been read already")
                    .help("verify it with a new reader"),
            ),
        }
    }
}

impl<R: BufRead> Iterator for Records<R> {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed {
            return None;
        }

        let item = match self.reader.next(false).transpose()? {
            Ok(Entry::Record(record)) => Ok(record),
            Ok(Entry::Damaged(line)) => {
                Err(Error::invalid(format!("line {line} is not a whole record")))
            }
            Err(error) => {
                // A source that has failed could go on failing for ever.
                self.has_failed = error.kind() == ErrorKind::Io;
                Err(error)
            }
        };
        Some(item)
    }
}

impl<R> std::fmt::Debug for Records<R> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Records").finish_non_exhaustive()
    }
}
