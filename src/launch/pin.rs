//! Checks an agent's installation against a listing of `sha256sum`'s, before any of it runs.

use crate::error::{Context, Error, ErrorKind, Result};
use crate::host::Gate;
use crate::sandbox::LocalHandle;
use crate::sha256::{self, HEX_DIGITS, Hex, Sha256};
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

const MAX_LISTING_MIB: u64 = 64;
const CHUNK_BYTES: usize = 64 << 10;
const HOW_TO_LIST: &str = "make the listing with `find FOLDER -type f -exec sha256sum {} +`";

/// One line of a listing.
#[derive(Debug, PartialEq)]
struct Entry {
    digest: Hex,
    path: PathBuf,
}

/// Returns the listing's own digest.
pub(super) fn check(
    listing: &Path,
    program: &Path,
    gate: &Gate,
    sandbox: &LocalHandle,
) -> Result<String> {
    let text = read_listing(listing, sandbox)?;
    let entries = parse(&text)?;

    // The way to the program counts too, since a link on it could be pointed elsewhere.
    refuse_changeable(program, sandbox).context(program.display())?;
    check_is_listed(program, &entries)?;

    for entry in &entries {
        check_file(entry, gate, sandbox).context(entry.path.display())?;
    }
    Ok(sha256::hex(&text))
}

fn read_listing(path: &Path, sandbox: &LocalHandle) -> Result<Vec<u8>> {
    let most = MAX_LISTING_MIB << 20;
    let mut text = Vec::new();
    open(path, sandbox)?.take(most + 1).read_to_end(&mut text)?;

    if text.len() as u64 > most {
        return Err(Error::invalid(format!("it has over {MAX_LISTING_MIB} MiB")));
    }
    Ok(text)
}

fn open(path: &Path, sandbox: &LocalHandle) -> Result<File> {
    refuse_changeable(path, sandbox)?;
    let unreadable = |error| Error::invalid(format!("it cannot be read: {error}"));

    // A pipe would never open, and a device never end.
    if !path.metadata().map_err(unreadable)?.is_file() {
        return Err(Error::invalid("it is not a regular file"));
    }
    File::open(path).map_err(unreadable)
}

/// What can change after the check is not pinned by it.
fn refuse_changeable(path: &Path, sandbox: &LocalHandle) -> Result<()> {
    if !sandbox.lets_commands_change(path) {
        return Ok(());
    }
    Err(Error::invalid("commands could change it").help(
        "use isolation, and keep it out of the workspace, the writable folders and the agent's home",
    ))
}

fn check_is_listed(program: &Path, entries: &[Entry]) -> Result<()> {
    let real = program.canonicalize()?;
    let is_program = |entry: &Entry| entry.path.canonicalize().is_ok_and(|path| path == real);
    if entries.iter().any(is_program) {
        return Ok(());
    }

    let cause = format!("it does not list the agent's program, {}", real.display());
    Err(Error::invalid(cause).help(HOW_TO_LIST))
}

fn check_file(entry: &Entry, gate: &Gate, sandbox: &LocalHandle) -> Result<()> {
    let mut file = open(&entry.path, sandbox)?;
    let mut hasher = Sha256::new();
    let mut chunk = vec![0; CHUNK_BYTES];

    loop {
        // An installation takes seconds, which an abort need not wait for.
        if let Some(message) = gate.end_message() {
            return Err(Error::new(ErrorKind::Aborted, message));
        }
        match file.read(&mut chunk)? {
            0 => break,
            count => hasher.update(&chunk[..count]),
        }
    }

    if hasher.finish_as_hex() != entry.digest {
        return Err(Error::invalid("its SHA-256 is not the listed one"));
    }
    Ok(())
}

fn parse(text: &[u8]) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for (index, line) in text.split(|byte| *byte == b'\n').enumerate() {
        if line.is_empty() || line.starts_with(b"#") {
            continue;
        }

        let Some(entry) = parse_line(line) else {
            let cause = format!("line {} is not a SHA-256 and a file's name", index + 1);
            return Err(Error::invalid(cause).help(HOW_TO_LIST));
        };
        entries.push(entry);
    }
    Ok(entries)
}

/// A line is a digest, a space, a space or a star, and a name. A backslash in front of it says
/// that the name has escapes.
fn parse_line(line: &[u8]) -> Option<Entry> {
    let after_backslash = line.strip_prefix(b"\\");
    let (digest, rest) = after_backslash
        .unwrap_or(line)
        .split_first_chunk::<HEX_DIGITS>()?;
    let name = rest.strip_prefix(b"  ").or(rest.strip_prefix(b" *"))?;
    if name.is_empty() || !digest.iter().all(u8::is_ascii_hexdigit) {
        return None;
    }

    let name = match after_backslash {
        Some(_) => unescape(name)?,
        None => name.to_vec(),
    };
    Some(Entry {
        digest: digest.map(|digit| digit.to_ascii_lowercase()),
        path: OsString::from_vec(name).into(),
    })
}

fn unescape(name: &[u8]) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    let mut bytes = name.iter();
    while let Some(&byte) = bytes.next() {
        if byte != b'\\' {
            plain.push(byte);
            continue;
        }

        plain.push(match bytes.next()? {
            b'\\' => b'\\',
            b'n' => b'\n',
            b'r' => b'\r',
            _ => return None,
        });
    }
    Some(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_that_sha256sum_writes_is_read_and_no_other() {
        let digest = "A".repeat(HEX_DIGITS);
        let entry_of = |line: &str| parse_line(line.replace('#', &digest).as_bytes());

        for (line, path) in [
            ("#  a b", "a b"),
            (r"# *a\n", r"a\n"),
            (r"\#  a\n\\", "a\n\\"),
        ] {
            let expected = Entry {
                digest: [b'a'; HEX_DIGITS],
                path: path.into(),
            };
            assert_eq!(entry_of(line), Some(expected));
        }
        for line in ["#", "#  ", "# a", "#0  a", "abc  a", r"\#  a\", r"\#  \x"] {
            assert_eq!(entry_of(line), None, "{line}");
        }
    }
}
