//! Takes up the chain of a file that has bytes in it already.
//!
//! It looks from the end, so a long journal opens at once. Only one without a link is read whole.

use super::chain::{Chain, ENDING_BYTES, find_hex};
use crate::sha256::Hex;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

const BLOCK_BYTES: usize = 64 << 10;

/// The state of a chain with this one's key, after the file's first `length` bytes.
pub(super) fn chain_after(file: &File, length: u64, like: &Chain) -> io::Result<Chain> {
    let start = last_hex_at(file, length, End::OfFile)?.unwrap_or(0);

    let mut chain = like.anew();
    cover(&mut chain, file, start..length)?;
    Ok(chain)
}

/// Whether the last link has the right hash under this chain's key. True if there is no link.
pub(super) fn last_link_holds(file: &File, length: u64, like: &Chain) -> io::Result<bool> {
    let Some(last) = last_hex_at(file, length, End::OfFile)? else {
        return Ok(true);
    };
    let start = last_hex_at(file, last, End::WithinLine)?.unwrap_or(0);

    let mut chain = like.anew();
    cover(&mut chain, file, start..last)?;

    let mut stored: Hex = [0; _];
    file.read_exact_at(&mut stored, last)?;
    Ok(chain.take_hex() == stored)
}

/// Has the chain take in a part of the file.
pub(super) fn cover(chain: &mut Chain, file: &File, part: Range<u64>) -> io::Result<()> {
    let mut buffer = vec![0; BLOCK_BYTES];
    for start in part.clone().step_by(BLOCK_BYTES) {
        let block = &mut buffer[..(part.end - start).min(BLOCK_BYTES as u64) as usize];
        file.read_exact_at(block, start)?;
        chain.cover(block);
    }
    Ok(())
}

/// What lies at the offset from which a search goes back.
#[derive(PartialEq)]
enum End {
    /// It ends a line as a newline does.
    OfFile,
    WithinLine,
}

/// The offset of the HEX of the last link that ends before `end`.
fn last_hex_at(file: &File, mut end: u64, mut kind: End) -> io::Result<Option<u64>> {
    let mut buffer = vec![0; BLOCK_BYTES];
    loop {
        let start = end.saturating_sub(BLOCK_BYTES as u64);
        let block = &mut buffer[..(end - start) as usize];
        file.read_exact_at(block, start)?;

        let newlines = (0..block.len()).rev().filter(|&at| block[at] == b'\n');
        let end_of_file = (kind == End::OfFile).then_some(block.len());
        for line_end in end_of_file.into_iter().chain(newlines) {
            if let Some(at) = find_hex(&block[..line_end]) {
                return Ok(Some(start + at as u64));
            }
        }
        if start == 0 {
            return Ok(None);
        }

        // The blocks overlap, so that a link's ending and its newline lie whole in one of them.
        end = start + ENDING_BYTES as u64;
        kind = End::WithinLine;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn a_link_is_found_wherever_it_lies_across_two_blocks() {
        let link = Chain::new(None).unwrap().link(b"{\"v\":1}".into()).bytes;
        let hex_at = find_hex(link.trim_ascii_end()).unwrap() as u64;

        for torn_bytes in BLOCK_BYTES - link.len() - 1..BLOCK_BYTES + 2 {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(&link).unwrap();
            file.write_all(&vec![b'x'; torn_bytes]).unwrap();

            let length = (link.len() + torn_bytes) as u64;
            let found = last_hex_at(&file, length, End::OfFile).unwrap();
            assert_eq!(found, Some(hex_at), "{torn_bytes}");
        }
    }
}
