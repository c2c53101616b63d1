//! Reads a config's file: ours, or another MCP client's.

use super::explain::Mistake;
use crate::error::{Context, Error, Result};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MAX_MIB: usize = 4;
const MAX_BYTES: usize = MAX_MIB << 20;

pub(super) fn read(file: &Path) -> Result<Vec<u8>> {
    let name = file.display();
    let bytes = read_bounded(file).context(format_args!("cannot read the config {name}"))?;
    if bytes.len() > MAX_BYTES {
        return Err(Error::invalid(format!(
            "the config {name} is larger than {MAX_MIB} MiB"
        )));
    }
    Ok(bytes)
}

/// Reads one byte more than is allowed, so that a file that is too large shows.
fn read_bounded(file: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut reader = File::open(file)?.take(MAX_BYTES as u64 + 1);
    reader.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The error for a mistake in the file.
pub(super) fn blame(file: &Path, mistake: &Mistake) -> Error {
    let Mistake { line, cause } = mistake;
    Error::invalid(format!("{}, line {line}: {cause}", file.display()))
}
