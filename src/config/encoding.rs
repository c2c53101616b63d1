//! Turns a file's bytes into text, whether they are UTF-8 or UTF-16.

use super::explain::Mistake;

pub(super) fn decode(bytes: &[u8]) -> Result<String, Mistake> {
    // UTF-16 shows in its byte order mark, or in the zero beside a first character that is ASCII.
    match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => decode_utf16(bytes, u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => decode_utf16(bytes, u16::from_be_bytes),
        _ => decode_utf8(bytes),
    }
}

fn decode_utf16(bytes: &[u8], to_unit: fn([u8; 2]) -> u16) -> Result<String, Mistake> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let units: Vec<u16> = pairs.iter().copied().map(to_unit).collect();

    match String::from_utf16(&units) {
        Ok(text) if odd_byte.is_empty() => Ok(text),
        _ => Err(Mistake::new(
            1,
            "the file is not valid UTF-16; save it as UTF-8",
        )),
    }
}

/// Anything else is refused. An old code page cannot be told from another, and a wrong guess would
/// hide the wrong path.
fn decode_utf8(bytes: &[u8]) -> Result<String, Mistake> {
    match str::from_utf8(bytes) {
        Ok(text) => Ok(text.to_owned()),
        Err(error) => Err(Mistake::after(
            &bytes[..error.valid_up_to()],
            "this line is not UTF-8; save the file as UTF-8",
        )),
    }
}
