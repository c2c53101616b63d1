//! The journal: numbered records in a hash chain. `docs/journal.md` has the format.
//!
//! `writer.rs` gives each record to the file, the sinks and the listeners. `records.rs` reads them
//! back, and `verify.rs` checks the chain that `chain.rs` defines.

mod aside;
mod chain;
mod file;
mod folder;
mod keeper;
mod listener;
mod names;
mod new_record;
mod reader;
mod record;
mod records;
mod redact;
mod resume;
#[cfg(feature = "agents")]
mod ring;
mod sink;
mod spelling;
mod time;
mod verify;
mod writer;

pub(crate) use chain::Chain;
#[cfg(feature = "config")]
pub(crate) use chain::read_key;
pub(crate) use file::JournalFile;
#[cfg(feature = "cli")]
pub(crate) use folder::{open_real_folder, with_links_followed};
pub(crate) use keeper::{Hider, Keeper, Open};
pub(crate) use listener::{Hear, Listener, Need};
pub(crate) use names::{check_who, run_id};
pub(crate) use new_record::{AbortedBy, AnsweredBy, EndRecord, NewRecord};
#[cfg(feature = "agents")]
pub(crate) use new_record::{AskedBy, DoneRecord};
#[cfg(feature = "cli")]
pub(crate) use reader::{Entry, Reader};
pub use record::{Event, Record};
pub use records::Records;
#[cfg(fuzzing)]
pub(crate) use redact::Secrets;
#[cfg(feature = "agents")]
pub use ring::Events;
#[cfg(feature = "agents")]
pub(crate) use ring::Ring;
pub(crate) use sink::Sink;
#[cfg(feature = "cli")]
pub(crate) use time::{time_now, timestamp};
#[cfg(feature = "cli")]
pub(crate) use verify::verify;
pub(crate) use writer::{Fault, Journal, Outputs, TakeCopy, Witness};
