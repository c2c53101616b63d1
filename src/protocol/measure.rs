//! What JSON would cost to parse, found without parsing it.

use std::slice;

/// About what an object or an array takes in memory, beyond its text.
const CONTAINER_WEIGHT: usize = 640;
/// The same for each further item in one.
const ITEM_WEIGHT: usize = 64;

#[derive(Debug, PartialEq)]
pub(super) struct Measure {
    /// How deep it is nested.
    pub(super) depth: usize,
    /// About how many bytes it would take as a `Value`.
    pub(super) weight: usize,
}

/// Takes any bytes, whether they are JSON or not.
pub(super) fn measure(json: &[u8]) -> Measure {
    let mut open_containers: usize = 0;
    let mut depth = 0;
    let mut weight = json.len();

    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => skip_rest_of_string(&mut bytes),
            b'[' | b'{' => {
                open_containers += 1;
                depth = depth.max(open_containers);
                weight += CONTAINER_WEIGHT;
            }
            b']' | b'}' => open_containers = open_containers.saturating_sub(1),
            b',' => weight += ITEM_WEIGHT,
            _ => {}
        }
    }

    Measure { depth, weight }
}

fn skip_rest_of_string(bytes: &mut slice::Iter<u8>) {
    while let Some(&byte) = bytes.next() {
        if byte == b'"' {
            return;
        }
        if byte == b'\\' {
            // What is escaped cannot end the string.
            bytes.next();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_and_commas_count_only_outside_strings() {
        let json = br#"[{"a":"[\",{\\"},[]]"#;
        let expected = Measure {
            depth: 2,
            weight: json.len() + 3 * 640 + 64,
        };
        assert_eq!(measure(json), expected);
    }
}
