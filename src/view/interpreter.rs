//! Finds the program that runs a script.

use super::disk;
use super::machine::Machine;
use crate::shell::find_on_path;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// As much of a `#!` line as Linux reads.
const MAX_LINE_BYTES: usize = 256;

/// The program that a script's `#!` line names. If that is `env`, it is the one that `env` would
/// find on the host's path.
pub(super) fn interpreter(script: &Path, machine: &Machine) -> Option<PathBuf> {
    let start = disk::read_start(script, MAX_LINE_BYTES).ok()?;
    let mut words = first_line_words(&start).into_iter();
    let program = Path::new(words.next()?);
    if !program.ends_with("env") {
        // A relative one depends on the folder in which the script is run.
        return program.is_absolute().then(|| program.into());
    }

    let name = words.find(|word| !is_for_env(word.as_bytes()))?;
    find_on_path(name, machine.variable("PATH")?)
}

/// The words of a `#!` line, split as Linux splits them.
pub(super) fn first_line_words(start: &[u8]) -> Vec<&OsStr> {
    let text = start.strip_prefix(b"#!").unwrap_or_default();
    let mut lines = text.split(|&byte| byte == b'\n' || byte == 0);
    let line = lines.next().unwrap_or_default();

    let words = line.split(|&byte| byte == b' ' || byte == b'\t');
    words
        .filter(|word| !word.is_empty())
        .map(OsStr::from_bytes)
        .collect()
}

/// Whether the word is one of `env`'s own options, or sets a variable.
fn is_for_env(word: &[u8]) -> bool {
    word.starts_with(b"-") || word.contains(&b'=')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::sample::Sample;

    fn interpreter_of(sample: &Sample, text: &str) -> Option<PathBuf> {
        interpreter(&sample.file("script", text), &sample.machine)
    }

    #[test]
    fn the_interpreter_is_the_first_word_of_the_first_line() {
        let sample = Sample::new();

        let found = interpreter_of(&sample, "#! /bin/sh -e\nls\n");
        assert_eq!(found, Some("/bin/sh".into()));
        for text in ["", "ls\n#!/bin/sh\n", "#!\n/bin/sh\n", "#!bin/sh"] {
            assert_eq!(interpreter_of(&sample, text), None, "{text:?}");
        }
    }

    #[test]
    fn an_interpreters_path_need_not_be_utf8() {
        let words = first_line_words(b"#!/\xff\t-e\0 hidden");
        assert_eq!(words, [OsStr::from_bytes(b"/\xff"), OsStr::new("-e")]);
    }

    #[test]
    fn env_stands_for_the_program_that_it_finds_on_the_path() {
        let mut sample = Sample::new();
        let node = sample.program("tools/node");
        let script = "#!/usr/bin/env -S A=b node --flag\n";
        assert_eq!(interpreter_of(&sample, script), None);

        sample.set_variable("PATH", sample.path("tools"));
        assert_eq!(interpreter_of(&sample, script), Some(node));
        assert_eq!(interpreter_of(&sample, "#!/usr/bin/env ruby\n"), None);
    }
}
