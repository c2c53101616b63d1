//! Reads the `file://` URIs by which Codex names paths to its executor.

use crate::percent;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

/// `None` for anything but a plain absolute path on this machine.
pub(super) fn path_of(uri: &str) -> Option<PathBuf> {
    let encoded = uri.strip_prefix("file://")?;

    // With either of these, the executor might open another path than the one that the rules saw.
    let has_host = !encoded.starts_with('/');
    let has_query_or_fragment = encoded.contains(['?', '#']);
    if has_host || has_query_or_fragment {
        return None;
    }

    let bytes = percent::decode_strictly(encoded)?;
    Some(OsString::from_vec(bytes).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes_of(uri: &str) -> Option<Vec<u8>> {
        path_of(uri).map(|path| path.into_os_string().into_vec())
    }

    #[test]
    fn escapes_are_decoded_once_and_to_bytes() {
        assert_eq!(bytes_of("file:///a%20%C3%A9").unwrap(), "/a é".as_bytes());
        assert_eq!(bytes_of("file:///%252E").unwrap(), b"/%2E");
        assert_eq!(bytes_of("file:///%ff").unwrap(), b"/\xff");
    }

    #[test]
    fn a_uri_that_is_more_or_less_than_a_local_path_has_no_path() {
        // Each beside the nearest URI that has one.
        let pairs = [
            ("/w/a", "file:///w/a"),
            ("file://example.org/a", "file:///example.org/a"),
            ("file:///a.lock?x", "file:///a.lock%3Fx"),
            ("file:///a.lock#x", "file:///a.lock%23x"),
            ("file:///a%2", "file:///a%20"),
            ("file:///a%+1", "file:///a%01"),
            ("file:///a%zz", "file:///a%aa"),
            ("file:///a%2é", "file:///a%20é"),
        ];

        for (refused, control) in pairs {
            assert_eq!(path_of(refused), None, "{refused}");
            assert!(path_of(control).is_some(), "{control}");
        }
    }
}
