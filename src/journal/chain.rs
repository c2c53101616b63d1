//! The hash chain: what a link is, and what its hash covers.
//!
//! A *link* is a line that ends with `, "hash":"HEX"}`. HEX is the hash of the file's bytes from
//! the first digit of the HEX before it, or from the file's start, up to this HEX.

use crate::error::{Context, Error, Result};
use crate::sha256::{HEX_DIGITS, Hex, Hmac, Sha256};
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Our JSON has no other space outside a string, and no bare quote inside one. So a line that is
/// torn cannot end as a link does.
const BEFORE_HEX: &[u8] = br#", "hash":""#;
const AFTER_HEX: &[u8] = br#""}"#;
/// How many bytes at the end of a line, without its newline, make it a link.
pub(super) const ENDING_BYTES: usize = BEFORE_HEX.len() + HEX_DIGITS + AFTER_HEX.len();

const MIN_KEY_BYTES: usize = 32;
const MAX_KEY_FILE_BYTES: usize = 64 << 10;

/// The state of a chain after some bytes of a journal.
#[derive(Clone)]
pub(crate) struct Chain {
    /// It has had only the key, if there is one.
    unused: Hasher,
    /// It has had the bytes that the next hash covers, as far as they have come.
    covered: Hasher,
}

#[derive(Clone)]
enum Hasher {
    Plain(Sha256),
    Keyed(Hmac),
}

/// A record with its hash, ready to be written.
pub(super) struct Link {
    pub(super) bytes: Vec<u8>,
    pub(super) hex: Hex,
}

impl Chain {
    /// The chain of an empty journal.
    pub(crate) fn new(key: Option<&[u8]>) -> Result<Self> {
        let hasher = match key {
            Some(key) => {
                check_key(key)?;
                Hasher::Keyed(Hmac::new(key))
            }
            None => Hasher::Plain(Sha256::new()),
        };
        Ok(Self {
            unused: hasher.clone(),
            covered: hasher,
        })
    }

    /// The chain of an empty journal, with the same key.
    pub(super) fn anew(&self) -> Self {
        Self {
            unused: self.unused.clone(),
            covered: self.unused.clone(),
        }
    }

    pub(super) fn has_key(&self) -> bool {
        matches!(self.unused, Hasher::Keyed(_))
    }

    /// Takes in the journal's next bytes.
    pub(super) fn cover(&mut self, bytes: &[u8]) {
        match &mut self.covered {
            Hasher::Plain(hasher) => hasher.update(bytes),
            Hasher::Keyed(hasher) => hasher.update(bytes),
        }
    }

    /// Takes in the start of a link of ours. One that lacks only its newline is a link already.
    pub(super) fn cover_unfinished(&mut self, part: &[u8]) {
        let Some(hex_at) = find_hex(part) else {
            return self.cover(part);
        };

        // Nothing before the HEX counts for the next link.
        self.covered = self.unused.clone();
        self.cover(&part[hex_at..]);
    }

    /// The HEX that is due here. What the next one covers begins with it, so cover it next.
    pub(super) fn take_hex(&mut self) -> Hex {
        match std::mem::replace(&mut self.covered, self.unused.clone()) {
            Hasher::Plain(hasher) => hasher.finish_as_hex(),
            Hasher::Keyed(hasher) => hasher.finish_as_hex(),
        }
    }

    /// Makes a link of a JSON object, and takes it in.
    pub(super) fn link(&mut self, object: Vec<u8>) -> Link {
        let mut bytes = object;
        bytes.pop_if(|last| *last == b'}');
        bytes.extend_from_slice(BEFORE_HEX);
        self.cover(&bytes);

        let hex = self.take_hex();
        let hex_at = bytes.len();
        bytes.extend_from_slice(&hex);
        bytes.extend_from_slice(AFTER_HEX);
        bytes.push(b'\n');
        self.cover(&bytes[hex_at..]);

        Link { bytes, hex }
    }
}

/// Where the HEX begins, if the line is a link. The line comes without its newline.
pub(super) fn find_hex(line: &[u8]) -> Option<usize> {
    let (before, hex) = line
        .strip_suffix(AFTER_HEX)?
        .split_last_chunk::<HEX_DIGITS>()?;
    (before.ends_with(BEFORE_HEX) && is_hex(hex)).then_some(before.len())
}

fn is_hex(digits: &Hex) -> bool {
    digits
        .iter()
        .all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

/// Names a link. It is written as `SEQ:HEX`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Head {
    pub(super) seq: u64,
    pub(super) hex: Hex,
}

impl Head {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (seq, hex) = text.split_once(':')?;
        let head = Self {
            seq: seq.parse().ok()?,
            hex: hex.as_bytes().try_into().ok()?,
        };
        is_hex(&head.hex).then_some(head)
    }
}

impl std::fmt::Display for Head {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}", self.seq, String::from_utf8_lossy(&self.hex))
    }
}

/// Every byte of the file is part of the key, a newline at its end too.
#[cfg_attr(not(feature = "config"), expect(dead_code))]
pub(crate) fn read_key(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let mut key = Vec::new();
        let file = File::open(path)?;
        file.take(MAX_KEY_FILE_BYTES as u64 + 1)
            .read_to_end(&mut key)?;

        if key.len() > MAX_KEY_FILE_BYTES {
            let cause = format!("it has over {MAX_KEY_FILE_BYTES} bytes");
            return Err(Error::invalid(cause));
        }
        check_key(&key)?;
        Ok(key)
    };
    read().context(format_args!("cannot use the key {}", path.display()))
}

fn check_key(key: &[u8]) -> Result<()> {
    if key.len() >= MIN_KEY_BYTES {
        return Ok(());
    }

    let cause = format!(
        "a journal's key needs {MIN_KEY_BYTES} bytes or more, and this one has {}",
        key.len()
    );
    Err(Error::invalid(cause).help("make one with: head -c 32 /dev/urandom >FILE"))
}
