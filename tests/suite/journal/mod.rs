//! The journal, and `log`.

mod floods;
mod moving;
mod reading;
mod recovery;
mod support;
mod writing;
