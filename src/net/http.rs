//! The head of an HTTP/1 request, and the headers that it shares with a reply's.

use super::refusal::Refusal;
use crate::stream::{Line, read_line};
use std::fmt::{self, Display};
use std::io::BufRead;

const MAX_HEAD_BYTES: usize = 32 << 10;
const MAX_HEADERS: usize = 100;

/// No part of it holds a control character but the tab, so none can smuggle a line into what is
/// sent on.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Head {
    pub(crate) method: String,
    pub(crate) target: String,
    pub(crate) version: String,
    pub(crate) headers: Vec<Header>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Header {
    pub(crate) name: String,
    pub(crate) value: String,
}

impl Head {
    /// Reads up to the empty line, and leaves the body in `from`.
    pub(crate) fn read(from: &mut dyn BufRead) -> Result<Self, Refusal> {
        let mut bytes_left = MAX_HEAD_BYTES;

        let request_line = read_text_line(from, &mut bytes_left)?;
        let Some(mut head) = Self::from_request_line(&request_line) else {
            return Err(Refusal::bad_request("this is not an HTTP/1 request"));
        };

        loop {
            let line = read_text_line(from, &mut bytes_left)?;
            if line.is_empty() {
                return Ok(head);
            }

            let Some(header) = Header::parse(&line) else {
                return Err(Refusal::bad_request("a header is malformed"));
            };
            if head.headers.len() == MAX_HEADERS {
                return Err(Refusal::bad_request("the request has too many headers"));
            }
            head.headers.push(header);
        }
    }

    fn from_request_line(line: &str) -> Option<Self> {
        let words: Vec<&str> = line.split(' ').collect();
        let [method, target, version] = words[..] else {
            return None;
        };

        // Some servers take a tab for a space, and would see another target than we do.
        let target_is_one_word = !target.is_empty() && !target.contains('\t');
        let is_http_1 = matches!(version, "HTTP/1.1" | "HTTP/1.0");
        if !is_token(method) || !target_is_one_word || !is_http_1 {
            return None;
        }

        Some(Self {
            method: method.into(),
            target: target.into(),
            version: version.into(),
            headers: Vec::new(),
        })
    }

    /// The value of the first header with this name.
    #[cfg(feature = "agents")]
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        let header = self.headers.iter().find(|header| header.is_any(&[name]))?;
        Some(&header.value)
    }

    /// Such a client knows neither chunks nor interim replies.
    #[cfg(feature = "agents")]
    pub(super) fn is_http_1_0(&self) -> bool {
        self.version == "HTTP/1.0"
    }
}

/// As it is sent, with the empty line at its end.
impl Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {} {}\r\n", self.method, self.target, self.version)?;
        for header in &self.headers {
            write!(f, "{}: {}\r\n", header.name, header.value)?;
        }
        f.write_str("\r\n")
    }
}

impl Header {
    pub(super) fn new(name: &str, value: &str) -> Self {
        Self {
            name: name.into(),
            value: value.into(),
        }
    }

    fn parse(line: &str) -> Option<Self> {
        let (name, value) = line.split_once(':')?;
        if !is_token(name) {
            return None;
        }

        Some(Self::new(name, value.trim()))
    }

    /// Whether it has one of these names, in upper or lower case.
    pub(super) fn is_any(&self, names: &[&str]) -> bool {
        names
            .iter()
            .any(|name| self.name.eq_ignore_ascii_case(name))
    }
}

/// What all the headers of this name list between their commas, in lower case.
pub(super) fn list_items(headers: &[Header], name: &str) -> Vec<String> {
    let mut items = Vec::new();
    for header in headers.iter().filter(|header| header.is_any(&[name])) {
        for item in header.value.split(',') {
            items.push(item.trim_ascii().to_ascii_lowercase());
        }
    }
    items
}

/// Whether the headers of this name list the item, which is given in lower case.
pub(super) fn lists(headers: &[Header], name: &str, item: &str) -> bool {
    list_items(headers, name).iter().any(|each| each == item)
}

pub(super) fn has_header(headers: &[Header], name: &str) -> bool {
    headers.iter().any(|header| header.is_any(&[name]))
}

/// Text in which each character stands for one byte, since a header need not be UTF-8.
pub(super) fn bytes_as_text(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

pub(super) fn without_line_ending(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// The bytes of a head with this first line and these headers, in which each character stands for
/// one byte.
pub(super) fn head_bytes(first_line: &str, headers: &[&Header]) -> Vec<u8> {
    let mut text = format!("{first_line}\r\n");
    for header in headers {
        text.push_str(&format!("{}: {}\r\n", header.name, header.value));
    }
    text.push_str("\r\n");

    text.chars().map(|character| character as u8).collect()
}

/// Reads a line, takes its length from `bytes_left`, and returns it without its ending.
fn read_text_line(from: &mut dyn BufRead, bytes_left: &mut usize) -> Result<String, Refusal> {
    let mut line = Vec::new();
    match read_line(from, &mut line, *bytes_left) {
        Ok(Line::Whole) => *bytes_left -= line.len(),
        Ok(Line::TooLong) => return Err(Refusal::bad_request("the request's head is too long")),
        Ok(Line::Ended) | Err(_) => {
            return Err(Refusal::bad_request("the request's head is incomplete"));
        }
    }

    let is_forbidden = |character: char| character.is_control() && character != '\t';
    match str::from_utf8(without_line_ending(&line)) {
        Ok(text) if !text.contains(is_forbidden) => Ok(text.to_owned()),
        _ => Err(Refusal::bad_request("the request's head is not text")),
    }
}

/// Whether HTTP allows the text as a method or as a header's name.
pub(super) fn is_token(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    !text.is_empty() && text.bytes().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn read(bytes: impl AsRef<[u8]>) -> Result<Head, Refusal> {
        Head::read(&mut bytes.as_ref())
    }

    #[track_caller]
    fn assert_refused(bytes: impl AsRef<[u8]>, reason: &str) {
        assert_eq!(read(bytes), Err(Refusal::bad_request(reason)));
    }

    #[test]
    fn a_head_is_read_and_its_body_is_left() {
        let mut bytes = &b"POST /a?b HTTP/1.0\r\nX-One:  a:\tb \r\nempty:\n\r\nbody"[..];
        let expected = Head {
            method: "POST".into(),
            target: "/a?b".into(),
            version: "HTTP/1.0".into(),
            headers: vec![Header::new("X-One", "a:\tb"), Header::new("empty", "")],
        };

        assert_eq!(Head::read(&mut bytes), Ok(expected));
        assert_eq!(bytes, b"body");
    }

    #[test]
    fn a_request_line_is_a_method_a_target_and_version_1() {
        assert!(read("GET / HTTP/1.1\r\n\r\n").is_ok());
        for line in [
            "",
            "GET /",
            "GET / HTTP/2",
            "GET / HTTP/1.1 more",
            "GET  HTTP/1.1",
            " / HTTP/1.1",
            "G(T / HTTP/1.1",
            "GET /a\tb HTTP/1.1",
        ] {
            assert_refused(format!("{line}\r\n\r\n"), "this is not an HTTP/1 request");
        }
    }

    #[test]
    fn a_header_is_a_token_and_a_colon() {
        let with_header = |line| format!("GET / HTTP/1.1\r\n{line}\r\n\r\n");
        assert!(read(with_header("aZ0!#$%&'*+-.^_`|~: b")).is_ok());
        for line in ["a", ": b", "a : b", " a: b", "\ta: b", "é: b"] {
            assert_refused(with_header(line), "a header is malformed");
        }
    }

    #[test]
    fn control_characters_and_broken_text_are_refused() {
        let with_byte = |byte| [b"GET / HTTP/1.1\r\na: b", &[byte][..], b"\r\n\r\n"].concat();
        assert!(read(with_byte(b'c')).is_ok());
        for byte in [0, b'\r', 0x1b, 0x7f, 0xff] {
            assert_refused(with_byte(byte), "the request's head is not text");
        }
    }

    #[test]
    fn a_head_that_stops_anywhere_is_incomplete() {
        let whole = "GET / HTTP/1.1\r\na: b\r\n\r\n";
        assert!(read(whole).is_ok());
        for length in 0..whole.len() {
            assert_refused(&whole[..length], "the request's head is incomplete");
        }
    }

    #[test]
    fn a_head_may_have_32_kib_and_no_more() {
        let with_value = |value: &str| format!("GET / HTTP/1.1\r\na: {value}\r\n\r\n");
        let with_length = |length: usize| with_value(&"b".repeat(length - with_value("").len()));

        assert!(read(with_length(32_768)).is_ok());
        assert_refused(with_length(32_769), "the request's head is too long");
    }

    #[test]
    fn a_head_may_have_100_headers_and_no_more() {
        let with_count = |count| format!("GET / HTTP/1.1\r\n{}\r\n", "a: b\r\n".repeat(count));

        assert_eq!(read(with_count(100)).unwrap().headers.len(), 100);
        assert_refused(with_count(101), "the request has too many headers");
    }

    #[cfg(feature = "agents")]
    #[test]
    fn the_first_header_of_a_name_is_found_in_any_case() {
        let head = read("GET / HTTP/1.1\r\na: 1\r\nB: 2\r\nb: 3\r\n\r\n").unwrap();
        assert_eq!(head.header("b"), Some("2"));
        assert_eq!(head.header("c"), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_head_is_read_as_written_or_refused(
            target in "[!-~]{1,9}",
            name in "[a-z :\r]{0,4}",
            value in "[a-z :\r\0]{0,6}",
        ) {
            let result = read(format!("GET {target} HTTP/1.1\r\nx{name}x: {value}x\r\n\r\nbody"));

            let name_has_space = name.split(':').next().unwrap().contains(' ');
            let has_control = format!("{name}{value}").contains(char::is_control);
            prop_assert_eq!(result.is_ok(), !name_has_space && !has_control);

            if let Ok(head) = result {
                prop_assert_eq!(head.target, target);
                prop_assert_eq!(head.headers.len(), 1);
            }
        }
    }
}
