//! Comparing and copying the bytes of files, in flat memory.
//!
//! A command can make a file of terabytes that is one hole. So holes are neither read nor written.

use crate::sys::fd::next_data;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;

const PIECE_BYTES: u64 = 128 << 10;

pub(super) fn are_equal(one: &File, other: &File) -> io::Result<bool> {
    let size = one.metadata()?.len();
    if other.metadata()?.len() != size {
        return Ok(false);
    }

    let mut ones_piece = Vec::new();
    let mut others_piece = Vec::new();
    let mut offset = 0;
    while offset < size {
        let starts = [next_data(one, offset)?, next_data(other, offset)?];
        let Some(start) = starts.into_iter().flatten().min() else {
            break;
        };

        let is_whole = read_piece(one, start, size, &mut ones_piece)?
            && read_piece(other, start, size, &mut others_piece)?;
        if !is_whole || ones_piece != others_piece {
            return Ok(false);
        }
        offset = start + PIECE_BYTES;
    }
    Ok(true)
}

/// `to` is empty.
pub(super) fn copy(from: &File, to: &File) -> io::Result<()> {
    let size = from.metadata()?.len();

    let mut piece = Vec::new();
    let mut offset = 0;
    while offset < size {
        let Some(start) = next_data(from, offset)? else {
            break;
        };
        if !read_piece(from, start, size, &mut piece)? {
            return Err(io::Error::other("it became shorter while it was copied"));
        }

        to.write_all_at(&piece, start)?;
        offset = start + PIECE_BYTES;
    }

    // The file may end in a hole.
    to.set_len(size)
}

/// Returns whether the file still has all of that piece.
fn read_piece(file: &File, start: u64, size: u64, piece: &mut Vec<u8>) -> io::Result<bool> {
    let length = size.saturating_sub(start).min(PIECE_BYTES);
    piece.resize(length as usize, 0);

    match file.read_exact_at(piece, start) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(false),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::MetadataExt;

    const TERABYTE: u64 = 1 << 40;

    fn sparse_file(marks: &[u64]) -> File {
        let file = tempfile::tempfile().unwrap();
        file.set_len(TERABYTE).unwrap();
        for &offset in marks {
            file.write_all_at(b"mark", offset).unwrap();
        }
        file
    }

    #[test]
    fn a_copy_keeps_the_bytes_and_the_holes() {
        let original = sparse_file(&[0, PIECE_BYTES - 2, TERABYTE / 2]);
        let copied = tempfile::tempfile().unwrap();
        copy(&original, &copied).unwrap();

        assert!(are_equal(&original, &copied).unwrap());
        assert!(copied.metadata().unwrap().blocks() < 4096);
    }

    #[test]
    fn data_opposite_a_hole_is_a_difference_unless_it_is_zeros() {
        let hole = sparse_file(&[]);
        let marked = sparse_file(&[TERABYTE - 4]);
        assert!(!are_equal(&hole, &marked).unwrap());
        assert!(!are_equal(&marked, &hole).unwrap());

        marked.write_all_at(&[0; 4], TERABYTE - 4).unwrap();
        assert!(are_equal(&hole, &marked).unwrap());
    }
}
