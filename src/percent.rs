//! Reads the `%40` escapes of URLs (RFC 3986, 2.1).

/// A `%` that no two hex digits follow stands for itself, as it does for curl.
pub(crate) fn decode(text: &str) -> Vec<u8> {
    let mut decoded = Vec::new();
    let mut rest = text.as_bytes();

    while let Some((&first, after_first)) = rest.split_first() {
        let (byte, after) = split_escape(rest).unwrap_or((first, after_first));
        decoded.push(byte);
        rest = after;
    }
    decoded
}

/// `None` if a `%` starts no escape, since another reader might make something else of it.
#[cfg(feature = "agents")]
pub(crate) fn decode_strictly(text: &str) -> Option<Vec<u8>> {
    let starts_escape = |(index, _)| split_escape(&text.as_bytes()[index..]).is_some();
    let is_well_formed = text.match_indices('%').all(starts_escape);
    is_well_formed.then(|| decode(text))
}

/// The byte that an escape at the start stands for, and what follows it.
fn split_escape(bytes: &[u8]) -> Option<(u8, &[u8])> {
    let [b'%', high, low, rest @ ..] = bytes else {
        return None;
    };

    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    Some(((digit(high)? * 16 + digit(low)?) as u8, rest))
}
