//! A prompt of `-` stands for what comes on stdin.

use crate::error::{Context, Error, Result};
use std::io::{Read, stdin};

/// As much as a request on the control socket may have.
const MAX_PROMPT_BYTES: usize = 1 << 20;

pub(super) fn typed_or_piped(typed: String) -> Result<String> {
    if typed != "-" {
        return Ok(typed);
    }
    read_prompt().context("cannot read the prompt from stdin")
}

fn read_prompt() -> Result<String> {
    let mut bytes = Vec::new();
    let mut input = stdin().take(MAX_PROMPT_BYTES as u64 + 1);
    input.read_to_end(&mut bytes)?;

    if bytes.len() > MAX_PROMPT_BYTES {
        return Err(Error::invalid("it has more than 1 MiB")
            .help("put the text in the workspace, and name that file in the prompt"));
    }
    match String::from_utf8(bytes) {
        Ok(text) if text.trim().is_empty() => Err(Error::invalid("it is empty")),
        Ok(text) => Ok(text),
        Err(_) => Err(Error::invalid("it is not UTF-8")),
    }
}
