//! The journal, and `log`.

mod reading;
mod recovery;
mod support;
mod writing;
