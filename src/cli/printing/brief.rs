//! The short forms in which people get an id, a folder or a length of time.

use std::env;
use std::path::Path;

const SHORT_ID_DIGITS: usize = 8;
const RANDOM_ID_DIGITS: usize = 32;
pub(in crate::cli) const SECOND_MS: u64 = 1000;

/// As much of an id as people need to type. Only one that looks like our own is cut.
pub(in crate::cli) fn short_id(id: &str) -> &str {
    let is_random = id.len() == RANDOM_ID_DIGITS && id.bytes().all(|b| b.is_ascii_hexdigit());
    if is_random {
        &id[..SHORT_ID_DIGITS]
    } else {
        id
    }
}

pub(in crate::cli) fn with_tilde(folder: &str) -> String {
    let below_home = env::home_dir().and_then(|home| Path::new(folder).strip_prefix(home).ok());
    match below_home {
        Some(rest) => format!("~/{}", rest.display()),
        None => folder.into(),
    }
}

/// As in `38 ms`, or from a second on `5.3 s`.
pub(in crate::cli) fn duration(ms: u64) -> String {
    if ms < SECOND_MS {
        return format!("{ms} ms");
    }
    let tenths = ms.saturating_add(50) / 100;
    format!("{}.{} s", tenths / 10, tenths % 10)
}
