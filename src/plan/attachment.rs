//! Data that is too long for a message. It travels beside one, as JSON in a file in memory.

use crate::error::Result;
use crate::sys::fd;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;

pub(crate) fn write(data: &impl Serialize) -> Result<File> {
    let json = serde_json::to_vec(data).map_err(io::Error::from)?;
    Ok(fd::memory_file(&json)?)
}

/// It reads without a bound, so it is only for files that were written beyond commands' reach.
pub(crate) fn read<T: DeserializeOwned>(file: OwnedFd) -> io::Result<T> {
    let json = io::read_to_string(File::from(file))?;
    Ok(serde_json::from_str(&json)?)
}
