//! What a command printed, and how it exited.

/// What a command did. Output past the [limit](crate::Limits::output_bytes) is cut from the
/// middle.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    pub(crate) exit_code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Output {
    /// The exit code; 128 + N if signal N killed the command. In an [error](crate::Error::output)
    /// it is that of SIGKILL.
    pub fn exit_code(&self) -> i32 {
        self.exit_code
    }

    /// What it printed. Bytes that are not UTF-8 are U+FFFD.
    pub fn stdout(&self) -> &str {
        &self.stdout
    }

    /// What it printed on stderr.
    pub fn stderr(&self) -> &str {
        &self.stderr
    }
}
