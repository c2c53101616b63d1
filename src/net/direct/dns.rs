//! As much of DNS (RFC 1035) as the resolver needs: reading one question, and answering it.

use std::net::Ipv4Addr;

const HEADER_BYTES: usize = 12;
/// A greater length marks a pointer to an earlier name, and a question has none before it.
const MAX_LABEL_BYTES: u8 = 63;
/// With each label's length, and the zero at the end.
const MAX_NAME_BYTES: usize = 255;

// The bits of the header's flags.
const IS_RESPONSE: u16 = 0x8000;
const OPERATION: u16 = 0x7800;
const IS_AUTHORITATIVE: u16 = 0x0400;
const WANTS_RECURSION: u16 = 0x0100;
const OFFERS_RECURSION: u16 = 0x0080;

// The codes in the last four bits of the flags.
const NO_ERROR: u16 = 0;
const SERVER_FAILURE: u16 = 2;
const NO_SUCH_NAME: u16 = 3;

/// The type A, and the class IN.
const IPV4_ON_THE_INTERNET: [u8; 4] = [0, 1, 0, 1];
/// Points to the name that follows the header.
const THE_QUESTIONS_NAME: [u8; 2] = [0xc0, HEADER_BYTES as u8];
/// Nothing is to be cached, because each look-up renews the name's listeners.
const SECONDS_TO_LIVE: u32 = 0;

pub(crate) struct Query<'a> {
    id: u16,
    flags: u16,
    /// The name, type and class as they came. Clients compare them with the reply's.
    question: &'a [u8],
    /// In lower case, without a last dot. A byte that no host's name has is written as `\255`.
    pub(crate) name: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Answer {
    /// The name has this address, and no record of any other type.
    Address(Ipv4Addr),
    NoSuchName,
    Failure,
}

impl<'a> Query<'a> {
    /// `None` for anything but an ordinary query with one question. What follows that is ignored.
    pub(crate) fn parse(packet: &'a [u8]) -> Option<Self> {
        let (header, body) = packet.split_first_chunk::<HEADER_BYTES>()?;
        let field = |index: usize| u16::from_be_bytes([header[2 * index], header[2 * index + 1]]);
        let [id, flags, question_count] = [0, 1, 2].map(field);
        if flags & (IS_RESPONSE | OPERATION) != 0 || question_count != 1 {
            return None;
        }

        let (name, name_bytes) = read_name(body)?;
        let question = body.get(..name_bytes + IPV4_ON_THE_INTERNET.len())?;
        Some(Self {
            id,
            flags,
            question,
            name,
        })
    }

    pub(crate) fn reply(&self, answer: Answer) -> Vec<u8> {
        let wants_ipv4 = self.question.ends_with(&IPV4_ON_THE_INTERNET);
        let (code, address) = match answer {
            Answer::Address(address) => (NO_ERROR, wants_ipv4.then_some(address)),
            Answer::NoSuchName => (NO_SUCH_NAME, None),
            Answer::Failure => (SERVER_FAILURE, None),
        };

        let echoed = self.flags & WANTS_RECURSION;
        let flags = IS_RESPONSE | IS_AUTHORITATIVE | OFFERS_RECURSION | echoed | code;
        let answer_count = u16::from(address.is_some());
        let header = [self.id, flags, 1, answer_count, 0, 0];

        let mut reply = header.map(u16::to_be_bytes).concat();
        reply.extend(self.question);
        if let Some(address) = address {
            let octets = address.octets();
            reply.extend(THE_QUESTIONS_NAME);
            reply.extend(IPV4_ON_THE_INTERNET);
            reply.extend(SECONDS_TO_LIVE.to_be_bytes());
            reply.extend((octets.len() as u16).to_be_bytes());
            reply.extend(octets);
        }
        reply
    }
}

/// Returns the name at the start of `bytes`, and how many of them it takes.
fn read_name(bytes: &[u8]) -> Option<(String, usize)> {
    let room = &bytes[..bytes.len().min(MAX_NAME_BYTES)];
    let mut labels = Vec::new();
    let mut rest = room;

    loop {
        let (&length, after_length) = rest.split_first()?;
        if length == 0 {
            return Some((labels.join("."), room.len() - after_length.len()));
        }
        if length > MAX_LABEL_BYTES {
            return None;
        }

        let (label, after_label) = after_length.split_at_checked(length.into())?;
        labels.push(spell(label));
        rest = after_label;
    }
}

/// A label may hold any byte. A dot must not pass for two labels, nor an escape reach a terminal.
fn spell(label: &[u8]) -> String {
    let mut text = String::new();
    for &byte in label {
        if byte.is_ascii_alphanumeric() || b"-_".contains(&byte) {
            text.push(byte.to_ascii_lowercase().into());
        } else {
            text.push_str(&format!("\\{byte:03}"));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &[u8] = b"\xab\xcd\x01\x00\0\x01\0\0\0\0\0\0";
    const NAME: &[u8] = b"\x07ExAmple\x03org\0";
    const A: &[u8] = b"\0\x01\0\x01";
    const AAAA: &[u8] = b"\0\x1c\0\x01";

    fn name_in(name: &[u8]) -> Option<String> {
        Query::parse(&[HEADER, name, A].concat()).map(|query| query.name)
    }

    fn reply_to(kind: &[u8], answer: Answer) -> Vec<u8> {
        let packet = [HEADER, NAME, kind, b"an option"].concat();
        Query::parse(&packet).unwrap().reply(answer)
    }

    #[test]
    fn an_address_is_given_with_the_question_as_it_was_asked() {
        let header = b"\xab\xcd\x85\x80\0\x01\0\x01\0\0\0\0";
        let record = b"\xc0\x0c\0\x01\0\x01\0\0\0\0\0\x04\x7f\x40\0\x01";

        let reply = reply_to(A, Answer::Address(Ipv4Addr::new(127, 64, 0, 1)));
        assert_eq!(reply, [header, NAME, A, record].concat());
    }

    #[test]
    fn other_replies_have_their_code_and_no_record() {
        for (kind, answer, code) in [
            (AAAA, Answer::Address(Ipv4Addr::LOCALHOST), 0x80),
            (A, Answer::Failure, 0x82),
            (A, Answer::NoSuchName, 0x83),
        ] {
            let header = [0xab, 0xcd, 0x85, code, 0, 1, 0, 0, 0, 0, 0, 0];
            assert_eq!(reply_to(kind, answer), [&header, NAME, kind].concat());
        }
    }

    #[test]
    fn a_name_is_spelt_in_lower_case_with_odd_bytes_escaped() {
        assert_eq!(name_in(NAME).unwrap(), "example.org");
        assert_eq!(name_in(b"\x03a.b\x02*\x1b\0").unwrap(), r"a\046b.\042\027");
        assert_eq!(name_in(b"\0").unwrap(), "");
    }

    #[test]
    fn labels_and_names_end_at_their_limits() {
        let with_labels = |lengths: &[u8]| {
            let label = |&length: &u8| [vec![length], vec![b'a'; length.into()]].concat();
            name_in(&lengths.iter().flat_map(label).collect::<Vec<_>>())
        };
        assert_eq!(with_labels(&[63, 63, 63, 61, 0]).unwrap().len(), 253);
        assert_eq!(with_labels(&[63, 63, 63, 62, 0]), None);
        assert_eq!(with_labels(&[64, 0]), None);
        assert_eq!(name_in(b"\xc0\x0c"), None);
    }

    #[test]
    fn only_a_whole_query_with_one_question_is_read() {
        let whole = [HEADER, NAME, A].concat();
        assert!(Query::parse(&whole).is_some());
        for length in 0..whole.len() {
            assert!(Query::parse(&whole[..length]).is_none(), "{length} bytes");
        }

        // A response, an update, no question, and two questions.
        for (index, byte) in [(2, 0x81), (2, 0x28), (5, 0), (5, 2)] {
            let mut changed = whole.clone();
            changed[index] = byte;
            assert!(Query::parse(&changed).is_none(), "{byte} at {index}");
        }
    }
}
