//! The journal: numbered records, to a file and to a listener. `docs/journal.md` has the format.

mod aside;
mod file;
mod folder;
mod keeper;
mod listener;
#[cfg(feature = "cli")]
mod reader;
mod record;
mod redact;
mod spelling;
mod time;
mod writer;

pub(crate) use file::JournalFile;
pub(crate) use keeper::{Hider, Keeper, Open};
pub(crate) use listener::{Listener, OnRecord};
#[cfg(feature = "cli")]
pub(crate) use reader::{Entry, Reader};
pub(crate) use record::{AbortedBy, AnsweredBy, EndRecord, Record};
#[cfg(fuzzing)]
pub(crate) use redact::Secrets;
pub(crate) use writer::Journal;
