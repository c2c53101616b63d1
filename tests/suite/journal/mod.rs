//! The journal, and `log`.

mod chain;
mod events;
mod floods;
mod hearing;
mod moving;
mod reading;
mod recovery;
mod support;
mod tampering;
mod writing;
