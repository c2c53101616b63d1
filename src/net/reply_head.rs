//! The head of an upstream's HTTP/1 reply, for the proxy and the model bridge.

use super::body::Framing;
use super::http::{Header, bytes_as_text, is_token, without_line_ending};
use crate::stream::{Line, read_line};
use std::io::{self, BufRead};

const MAX_HEAD_BYTES: usize = 64 << 10;
const BLANKS: [char; 2] = [' ', '\t'];

const SWITCHING_PROTOCOLS: u16 = 101;
const NO_CONTENT: u16 = 204;
const NOT_MODIFIED: u16 = 304;

/// A header need not be UTF-8, so each character of the texts here stands for one byte.
/// `head_bytes` turns them back. None of them holds a line break or a NUL.
#[derive(Debug)]
pub(crate) struct ReplyHead {
    pub(crate) status_line: String,
    pub(crate) status: u16,
    pub(crate) headers: Vec<Header>,
}

impl ReplyHead {
    /// Reads up to the empty line, and leaves the body in `from`.
    pub(crate) fn read(from: &mut dyn BufRead) -> io::Result<Self> {
        let mut bytes_left = MAX_HEAD_BYTES;

        let status_line = read_head_line(from, &mut bytes_left)?;
        let Some(status) = status_in(&status_line) else {
            return Err(io::Error::other("its reply is not HTTP/1"));
        };

        let mut head = Self {
            status_line,
            status,
            headers: Vec::new(),
        };
        loop {
            let line = read_head_line(from, &mut bytes_left)?;
            if line.is_empty() {
                return Ok(head);
            }
            head.add_line(&line);
        }
    }

    /// A line that is no header is dropped.
    fn add_line(&mut self, line: &str) {
        // An indented line continues the header before it (RFC 9112, 5.2).
        if line.starts_with(BLANKS) {
            if let Some(header) = self.headers.last_mut() {
                header.value.push(' ');
                header.value.push_str(line.trim_matches(BLANKS));
            }
            return;
        }

        let Some((name, value)) = line.split_once(':') else {
            return;
        };
        let name = name.trim_end_matches(BLANKS);
        if is_token(name) {
            let value = value.trim_matches(BLANKS);
            self.headers.push(Header::new(name, value));
        }
    }

    /// A head such as `100 Continue` is followed by the real one.
    pub(super) fn is_interim(&self) -> bool {
        self.status < 200
    }

    pub(super) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Whether what follows is no longer HTTP.
    pub(super) fn switches_protocol(&self) -> bool {
        self.status == SWITCHING_PROTOCOLS
    }

    /// For the reply to a request that has asked for no other protocol.
    pub(super) fn refuse_switch(&self) -> io::Result<()> {
        if self.switches_protocol() {
            return Err(io::Error::other("it switched to another protocol"));
        }
        Ok(())
    }

    /// Where the body ends, in the reply to a request with this method (RFC 9112, 6.3).
    pub(crate) fn framing(&self, method: &str) -> io::Result<Framing> {
        if self.forbids_body() || method == "HEAD" {
            return Ok(Framing::Length(0));
        }

        match Framing::declared(&self.headers) {
            Ok(framing) => Ok(framing.unwrap_or(Framing::UntilClose)),
            Err(cause) => Err(io::Error::other(format!("in its reply, {cause}"))),
        }
    }

    /// Whether its status forbids a body, and with that a `Transfer-Encoding` (RFC 9112, 6.1).
    pub(super) fn forbids_body(&self) -> bool {
        self.is_interim() || matches!(self.status, NO_CONTENT | NOT_MODIFIED)
    }
}

fn status_in(status_line: &str) -> Option<u16> {
    let mut words = status_line.split_ascii_whitespace();
    if !words.next()?.starts_with("HTTP/1.") {
        return None;
    }

    let status = words.next()?.parse().ok()?;
    (100..1000).contains(&status).then_some(status)
}

/// Reads a line, takes its length from `bytes_left`, and returns it without its ending.
fn read_head_line(from: &mut dyn BufRead, bytes_left: &mut usize) -> io::Result<String> {
    let mut line = Vec::new();
    match read_line(from, &mut line, *bytes_left)? {
        Line::Whole => *bytes_left -= line.len(),
        Line::TooLong => return Err(io::Error::other("its reply has no end to its head")),
        Line::Ended => return Err(io::Error::other("it ended before its reply's head did")),
    }

    let text = bytes_as_text(without_line_ending(&line));
    // A client might take either for the end of the line (RFC 9110, 5.5).
    Ok(text.replace(['\r', '\0'], " "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::http::head_bytes;

    fn read(bytes: impl AsRef<[u8]>) -> Result<ReplyHead, String> {
        ReplyHead::read(&mut bytes.as_ref()).map_err(|error| error.to_string())
    }

    #[test]
    fn odd_lines_are_mended_or_dropped_and_other_bytes_are_kept() {
        let head = read(b"HTTP/1.0 200 OK\nA : \xe9\xa0\r\n\tb\r\nno colon\r\nC: d\re\r\n\r\n");
        let head = head.unwrap();

        let headers: Vec<_> = head.headers.iter().collect();
        assert_eq!(
            head_bytes(&head.status_line, &headers),
            b"HTTP/1.0 200 OK\r\nA: \xe9\xa0 b\r\nC: d e\r\n\r\n"
        );
    }

    #[test]
    fn the_bound_is_on_the_whole_head_and_not_on_each_line() {
        let header = format!("A: {}\r\n", "a".repeat(30_000));
        let with_headers = |count| read(format!("HTTP/1.1 200\r\n{}\r\n", header.repeat(count)));

        assert_eq!(with_headers(2).unwrap().status, 200);
        assert_eq!(
            with_headers(3).unwrap_err(),
            "its reply has no end to its head"
        );
    }

    #[test]
    fn what_is_no_whole_http_1_head_is_refused() {
        assert_eq!(read("HTTP/1.1 201\r\n\r\n").unwrap().status, 201);

        for (text, cause) in [
            ("nonsense\r\n\r\n", "its reply is not HTTP/1"),
            ("HTTP/1.1 20\r\n\r\n", "its reply is not HTTP/1"),
            ("HTTP/1.1 200\r\n", "it ended before its reply's head did"),
            (&"a".repeat(65_536), "its reply has no end to its head"),
        ] {
            assert_eq!(read(text).unwrap_err(), cause);
        }
    }
}
