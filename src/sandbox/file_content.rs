//! A file that a back end has opened for the agent.

use std::fs::File;
use std::io::{Cursor, Read};

/// What [`Sandbox::read_file`](crate::Sandbox::read_file) found. Make it from a `File`, which is
/// streamed, or from a `Vec<u8>`.
#[derive(Debug)]
pub struct FileContent(Content);

#[derive(Debug)]
enum Content {
    File(File),
    Bytes(Vec<u8>),
}

impl From<File> for FileContent {
    fn from(file: File) -> Self {
        Self(Content::File(file))
    }
}

impl From<Vec<u8>> for FileContent {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Content::Bytes(bytes))
    }
}

impl FileContent {
    pub(crate) fn len(&self) -> u64 {
        match &self.0 {
            Content::File(file) => file.metadata().map_or(0, |metadata| metadata.len()),
            Content::Bytes(bytes) => bytes.len() as u64,
        }
    }

    pub(crate) fn into_reader(self) -> Box<dyn Read> {
        match self.0 {
            Content::File(file) => Box::new(file),
            Content::Bytes(bytes) => Box::new(Cursor::new(bytes)),
        }
    }
}
