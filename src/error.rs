//! The library's one error type.

use std::fmt::{self, Display};

/// What went wrong: a kind for programs, and a message that names the cause for people.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    help: Option<String>,
    /// The machine lacks something that a tier needs, so that a weaker one may be tried.
    pub(crate) lacking: bool,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Something that was asked for is wrong, or cannot be enforced on this machine.
    Invalid,
    /// The sandbox cannot be built or reached, or has broken.
    Sandbox,
    /// A file, socket or program failed.
    Io,
    /// A rule, the policy or the owner refused the call.
    Denied,
    /// The deadline passed.
    TimedOut,
    /// The run was aborted or shut down.
    Aborted,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Makes an error, for a [`Sandbox`](crate::Sandbox) of your own to return.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), help: None, lacking: false }
    }

    /// Which kind of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn sandbox(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Sandbox, message)
    }

    pub(crate) fn io(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Io, message)
    }

    /// Adds the way out, which is shown on a line of its own.
    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub(crate) fn into_lacking(self) -> Self {
        Self { kind: ErrorKind::Sandbox, lacking: true, ..self }
    }

    pub(crate) fn into_invalid(self) -> Self {
        Self { kind: ErrorKind::Invalid, ..self }
    }

    /// Says what was being done.
    pub(crate) fn during(self, what: impl Display) -> Self {
        Self { message: format!("{what}: {}", self.message), ..self }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help.as_ref().map_or(Ok(()), |help| write!(f, "\nhelp: {help}"))
    }
}

// `main` prints a returned error with `Debug`, so that is made readable too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::io(error.to_string())
    }
}

/// Names the step that failed.
pub(crate) trait Context<T> {
    fn context(self, what: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context(self, what: impl Display) -> Result<T> {
        self.map_err(|error| error.into().during(what))
    }
}
