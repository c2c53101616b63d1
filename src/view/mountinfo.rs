//! Finds mounts, and above all the cgroup file systems, in the text of `/proc/self/mountinfo`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

pub(super) struct CgroupMount {
    /// The cgroup that is at its top.
    pub(super) root: PathBuf,
    pub(super) place: PathBuf,
    pub(super) version: Version,
}

pub(super) enum Version {
    /// With its options, among which are its controllers.
    One(Vec<String>),
    Two,
}

pub(super) fn parse(table: &[u8]) -> Vec<CgroupMount> {
    let lines = table.split(|&byte| byte == b'\n');
    lines.filter_map(parse_line).collect()
}

/// Where anything at all is mounted.
pub(super) fn all_places(table: &[u8]) -> impl Iterator<Item = PathBuf> {
    let lines = table.split(|&byte| byte == b'\n');
    lines.filter_map(|line| line.split(|&byte| byte == b' ').nth(4).map(unescape))
}

/// A line is `ID PARENT DEVICE ROOT PLACE OPTIONS [TAG...] - TYPE SOURCE OPTIONS`.
fn parse_line(line: &[u8]) -> Option<CgroupMount> {
    let mut words = line.split(|&byte| byte == b' ');
    let root = words.nth(3)?;
    let place = words.next()?;

    let mut from_the_dash = words.skip_while(|&word| word != b"-");
    let version = match from_the_dash.nth(1)? {
        b"cgroup2" => Version::Two,
        b"cgroup" => {
            let options = String::from_utf8_lossy(from_the_dash.nth(1)?);
            Version::One(options.split(',').map(String::from).collect())
        }
        _ => return None,
    };

    Some(CgroupMount {
        root: unescape(root),
        place: unescape(place),
        version,
    })
}

/// The kernel writes these four bytes of a path in octal.
fn unescape(mut rest: &[u8]) -> PathBuf {
    let mut bytes = Vec::new();
    loop {
        let (byte, after) = match rest {
            [b'\\', b'0', b'1', b'1', after @ ..] => (b'\t', after),
            [b'\\', b'0', b'1', b'2', after @ ..] => (b'\n', after),
            [b'\\', b'0', b'4', b'0', after @ ..] => (b' ', after),
            [b'\\', b'1', b'3', b'4', after @ ..] => (b'\\', after),
            [byte, after @ ..] => (*byte, after),
            [] => return OsString::from_vec(bytes).into(),
        };
        bytes.push(byte);
        rest = after;
    }
}
