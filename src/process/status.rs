//! How a job ended, for programs and for people.
//!
//! A job's *status* is its exit code, or minus the signal that killed it.

use crate::sys::process::Exit;

/// A shell reports signal N as this plus N.
const SHELL_SIGNAL_BASE: i32 = 128;
const MAX_QUOTED_BYTES: usize = 2000;

pub(super) fn status_of(exit: Exit) -> i32 {
    match exit {
        Exit::Code(code) => i32::from(code),
        Exit::Signal(signal) => -i32::from(signal),
    }
}

/// A job's status as a shell reports it.
pub(crate) fn exit_code(status: i32) -> i32 {
    if status < 0 {
        let signal = -status;
        return SHELL_SIGNAL_BASE + signal;
    }
    status
}

/// How a program ended, with the end of its stderr.
pub(crate) fn describe_exit(status: i32, stderr: &str) -> String {
    let how = if status < 0 {
        format!("it was killed by signal {}", -status)
    } else {
        format!("it exited with {status}")
    };

    let quoted = tail(stderr.trim());
    if quoted.is_empty() {
        return how;
    }
    format!("{how}: {quoted}")
}

fn tail(text: &str) -> &str {
    let mut start = text.len().saturating_sub(MAX_QUOTED_BYTES);
    while !text.is_char_boundary(start) {
        start += 1;
    }
    &text[start..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exit_codes_are_those_of_a_shell() {
        assert_eq!(exit_code(status_of(Exit::Code(0))), 0);
        assert_eq!(exit_code(status_of(Exit::Code(255))), 255);
        assert_eq!(exit_code(status_of(Exit::Signal(9))), 137);
    }

    #[test]
    fn a_description_tells_a_code_from_a_signal_and_quotes_stderr() {
        assert_eq!(describe_exit(0, " \n"), "it exited with 0");
        assert_eq!(describe_exit(3, "\noops\n"), "it exited with 3: oops");
        assert_eq!(describe_exit(-9, ""), "it was killed by signal 9");
    }

    #[test]
    fn a_long_stderr_is_quoted_from_its_end_in_whole_characters() {
        let stderr = "é".repeat(3000) + "!";
        let expected = format!("it exited with 1: {}!", "é".repeat(999));
        assert_eq!(describe_exit(1, &stderr), expected);
    }
}
