//! The library's one error type.

use crate::output::Output;
use std::any::Any;
use std::fmt::{self, Display};
use std::io;

/// What went wrong: a kind for programs, and a message that names the cause for people.
#[derive(Clone)]
pub struct Error {
    details: Box<Details>,
    output: Option<Box<Output>>,
}

/// Boxed, so that a `Result` stays small.
#[derive(Clone, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    /// The way out, if one is known.
    help: Option<String>,
    code: Option<Code>,
    unsupported: bool,
    left_running: bool,
    unread: bool,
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
    /// A journal's hash chain is broken or missing, or lacks the anchor.
    Altered,
    /// A [`Stage`](crate::Stage) would overwrite something that changed in the workspace.
    Conflict,
}

/// Why a conversation has refused a request.
#[derive(Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Code {
    Invalid,
    Conflict,
    Stale,
    Full,
    Closed,
    Unsupported,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Makes an error, for a [`Sandbox`](crate::Sandbox) of your own to return.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let details = Box::new(Details {
            kind,
            message: message.into(),
            help: None,
            code: None,
            unsupported: false,
            left_running: false,
            unread: false,
        });
        Self {
            details,
            output: None,
        }
    }

    /// Which kind of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.details.kind
    }

    /// What a command had printed when it was stopped, as by a timeout or an abort. It is `None` if
    /// the command had printed nothing. `==` ignores it.
    pub fn output(&self) -> Option<&Output> {
        self.output.as_deref()
    }

    /// Why a conversation has refused the request: `invalid`, `conflict`, `stale`, `full`, `closed`
    /// or `unsupported`. Other errors have none.
    pub fn code(&self) -> Option<&str> {
        Some(match self.details.code? {
            Code::Invalid => "invalid",
            Code::Conflict => "conflict",
            Code::Stale => "stale",
            Code::Full => "full",
            Code::Closed => "closed",
            Code::Unsupported => "unsupported",
        })
    }

    pub(crate) fn refusal(code: Code, message: impl Into<String>) -> Self {
        let mut error = Self::invalid(message);
        error.details.code = Some(code);
        error
    }

    pub(crate) fn with_output(mut self, output: Output) -> Self {
        self.output = Some(Box::new(output));
        self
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
    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.details.help = Some(help.into());
        self
    }

    /// The message without its help.
    #[cfg(feature = "cli")]
    pub(crate) fn cause(&self) -> &str {
        &self.details.message
    }

    /// Whether the machine lacks something that a tier needs, so that a weaker one may be tried.
    pub(crate) fn is_unsupported(&self) -> bool {
        self.details.unsupported
    }

    /// Blames the machine. See [`Self::is_unsupported`].
    pub(crate) fn into_unsupported(mut self) -> Self {
        self.details.kind = ErrorKind::Sandbox;
        self.details.unsupported = true;
        self
    }

    /// Whether a command could not be stopped, and may still be running.
    pub(crate) fn is_left_running(&self) -> bool {
        self.details.left_running
    }

    /// See [`Self::is_left_running`].
    pub(crate) fn into_left_running(mut self) -> Self {
        self.details.left_running = true;
        self
    }

    /// Whether it is only that the reader of the command's stdout has left.
    #[cfg(feature = "cli")]
    pub(crate) fn is_unread(&self) -> bool {
        self.details.unread
    }

    /// See [`Self::is_unread`].
    #[cfg(feature = "cli")]
    pub(crate) fn into_unread(mut self) -> Self {
        self.details.unread = true;
        self
    }

    /// Says that this came of working round what the machine lacks. It keeps its kind.
    pub(crate) fn after_unsupported(mut self) -> Self {
        self.details.unsupported = true;
        self
    }

    /// Blames what was asked for.
    pub(crate) fn into_invalid(mut self) -> Self {
        self.details.kind = ErrorKind::Invalid;
        self
    }

    /// Says what was being done.
    pub(crate) fn during(mut self, what: &dyn Display) -> Self {
        self.details.message = format!("{what}: {}", self.details.message);
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.details.message)?;
        if let Some(help) = &self.details.help {
            write!(f, "\nhelp: {help}")?;
        }
        Ok(())
    }
}

// `main` prints a returned error with `Debug`, so that is made readable too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}: {self}", self.details.kind)
    }
}

// How far a command had got depends on timing, and is no part of what went wrong.
impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.details == other.details
    }
}

impl Eq for Error {}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::io(error.to_string())
    }
}

/// What `catch_unwind` has caught of the embedder's code, in words.
pub(crate) fn describe_panic(panic: &(dyn Any + Send)) -> String {
    let literal = panic.downcast_ref::<&str>().copied();
    let formatted = panic.downcast_ref::<String>().map(String::as_str);

    let message = literal.or(formatted).unwrap_or("no message");
    format!("it panicked: {message}")
}

/// Names the step that failed.
pub(crate) trait Context<T> {
    fn context(self, what: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context(self, what: impl Display) -> Result<T> {
        self.map_err(|error| error.into().during(&what))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_come_before_the_cause_and_help_has_its_own_line() {
        let failed: Result<()> = Err(Error::invalid("cause").help("way out"));
        let error = failed.context("inner").context("outer").unwrap_err();

        assert_eq!(error.to_string(), "outer: inner: cause\nhelp: way out");
        assert_eq!(format!("{error:?}"), format!("Invalid: {error}"));
    }

    #[test]
    fn only_an_error_marked_so_is_unsupported() {
        assert!(!Error::sandbox("cause").is_unsupported());

        let error = Error::io("cause").into_unsupported();
        assert!(error.is_unsupported());
        assert_eq!(error.kind(), ErrorKind::Sandbox);
    }
}
