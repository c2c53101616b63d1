//! What a command of the owner's can have in place of an empty stdin.

use std::ffi::OsString;
use std::fs::File;
use std::io;

/// The sandbox makes a new pipe or terminal for the command. So the command never holds a
/// descriptor of the owner's, and gets only the bytes that the owner passes on.
pub(crate) struct Input {
    pub(crate) kind: InputKind,
    /// Takes the owner's end, right before the command starts. That is after any approval, and not
    /// at all for a command that is refused. It runs on a worker, and must not block.
    pub(crate) connect: Box<dyn FnOnce(File) -> io::Result<()> + Send>,
}

#[cfg_attr(not(feature = "cli"), expect(dead_code))]
pub(crate) enum InputKind {
    /// The owner's end is the one that writes.
    Pipe,
    /// It is the command's stdout, stderr and controlling terminal too. The owner's end is the
    /// master, which never blocks. Only write to it: the sandbox reads it, as the call's stdout.
    Terminal {
        /// Those that describe the terminal, such as `TERM`. They win over the sandbox's own.
        variables: Vec<(OsString, OsString)>,
    },
}
