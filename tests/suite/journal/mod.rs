//! The journal, and `log`.

mod chain;
mod events;
mod floods;
mod hearing;
mod moving;
mod on_a_terminal;
mod reading;
mod recovery;
mod support;
mod tampering;
mod writing;
