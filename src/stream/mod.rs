//! Bounded input and output, shared by every socket and file that we serve or read.

mod accept;
mod capture;
mod exchange;
mod finder;
mod input;
mod line;
mod memory;
mod quota;
mod timed;

pub(crate) use accept::{Acceptor, Listener};
pub(crate) use capture::{Capture, DEFAULT_OUTPUT_BYTES};
pub(crate) use exchange::{connect, exchange};
pub(crate) use finder::Finder;
pub(crate) use input::{Input, InputKind};
pub(crate) use line::{Line, from_json, read_line};
pub(crate) use memory::reserve_mapped;
pub(crate) use quota::{Quota, Share};
pub(crate) use timed::Timed;
