//! Finds the program that runs a script.

use super::disk;
use super::machine::Machine;
use crate::shell::find_on_path;
use std::io::Read;
use std::path::{Path, PathBuf};

/// As much of a `#!` line as Linux reads.
const MAX_LINE_BYTES: u64 = 256;

/// The program that a script's `#!` line names. If that is `env`, it is the one that `env` would
/// find on the host's path.
pub(super) fn interpreter(script: &Path, machine: &Machine) -> Option<PathBuf> {
    let mut start = Vec::new();
    let file = disk::open_regular(script)?;
    file.take(MAX_LINE_BYTES).read_to_end(&mut start).ok()?;

    let start = String::from_utf8_lossy(&start);
    let line = start.strip_prefix("#!")?.lines().next()?;
    let mut words = line.split_whitespace();
    let program = words.next()?;
    if !program.ends_with("/env") {
        return Some(program.into());
    }

    let name = words.find(|word| !word.starts_with('-'))?;
    find_on_path(name, machine.variable("PATH")?)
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
        for text in ["", "ls\n#!/bin/sh\n", "#!\n/bin/sh\n"] {
            assert_eq!(interpreter_of(&sample, text), None, "{text:?}");
        }
    }

    #[test]
    fn env_stands_for_the_program_that_it_finds_on_the_path() {
        let mut sample = Sample::new();
        let node = sample.program("tools/node");
        let script = "#!/usr/bin/env -S node --flag\n";
        assert_eq!(interpreter_of(&sample, script), None);

        sample.set_variable("PATH", sample.path("tools"));
        assert_eq!(interpreter_of(&sample, script), Some(node));
        assert_eq!(interpreter_of(&sample, "#!/usr/bin/env ruby\n"), None);
    }
}
