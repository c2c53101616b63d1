//! Where an HTTP/1 body ends, and its chunks in both directions (RFC 9112, 6 and 7).

use super::http::{Header, has_header, head_bytes, list_items};
use super::trailers::Trailers;
use crate::stream::{Line, read_line};
use std::io::{self, BufRead, Write};

const MAX_SIZE_LINE_BYTES: usize = 4096;
const MAX_TRAILER_BYTES: usize = 64 << 10;
const LAST_SIZE_LINE: &str = "0";

/// How a body's end is told.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Framing {
    Length(u64),
    Chunked,
    UntilClose,
}

impl Framing {
    /// What the headers say, if they say anything. An error is the fault in them.
    pub(super) fn declared(headers: &[Header]) -> Result<Option<Self>, &'static str> {
        match list_items(headers, "transfer-encoding").last() {
            Some(coding) if coding == "chunked" => return Ok(Some(Self::Chunked)),
            Some(_) => return Ok(Some(Self::UntilClose)),
            None => {}
        }

        let lengths = list_items(headers, "content-length");
        let Some(first) = lengths.first() else {
            return Ok(None);
        };

        let all_agree = lengths.iter().all(|length| length == first);
        match number(first.as_bytes(), 10) {
            Some(length) if all_agree => Ok(Some(Self::Length(length))),
            _ => Err("the Content-Length is not one number"),
        }
    }

    /// A request's framing, which must leave its server no room to see another end than we do.
    pub(super) fn of_request(headers: &[Header]) -> Result<Self, &'static str> {
        if has_header(headers, "transfer-encoding") && has_header(headers, "content-length") {
            return Err("the request has both a Transfer-Encoding and a Content-Length");
        }

        match Self::declared(headers)? {
            Some(Self::UntilClose) => Err("the request's Transfer-Encoding must end in chunked"),
            Some(framing) => Ok(framing),
            None => Ok(Self::Length(0)),
        }
    }
}

/// Copies a body's content as it comes, without chunk sizes or trailers, and reads nothing that
/// follows it. Returns the trailers. A body that stops short is an error.
pub(crate) fn copy_content(
    framing: Framing,
    from: &mut dyn BufRead,
    to: &mut dyn Write,
) -> io::Result<Trailers> {
    match framing {
        Framing::Chunked => return copy_chunks(from, to),
        Framing::Length(length) => copy_exactly(length, from, to)?,
        Framing::UntilClose => drop(copy_at_most(u64::MAX, from, to)?),
    }
    Ok(Trailers::default())
}

/// Returns how many bytes there were.
fn copy_at_most(most: u64, from: &mut dyn BufRead, to: &mut dyn Write) -> io::Result<u64> {
    let mut copied = 0;
    while copied < most {
        let bytes = from.fill_buf()?;
        if bytes.is_empty() {
            break;
        }

        let count = (most - copied).min(bytes.len() as u64);
        to.write_all(&bytes[..count as usize])?;
        from.consume(count as usize);
        copied += count;
    }
    Ok(copied)
}

fn copy_exactly(length: u64, from: &mut dyn BufRead, to: &mut dyn Write) -> io::Result<()> {
    if copy_at_most(length, from, to)? < length {
        return Err(io::Error::other("the body is incomplete"));
    }
    Ok(())
}

fn copy_chunks(from: &mut dyn BufRead, to: &mut dyn Write) -> io::Result<Trailers> {
    loop {
        let size = read_chunk_size(from)?;
        if size == 0 {
            return read_trailers(from);
        }

        copy_exactly(size, from, to)?;
        let after_chunk = read_whole_line(from, MAX_SIZE_LINE_BYTES)?;
        if !after_chunk.trim_ascii().is_empty() {
            return Err(malformed_chunks());
        }
    }
}

fn read_chunk_size(from: &mut dyn BufRead) -> io::Result<u64> {
    let line = read_whole_line(from, MAX_SIZE_LINE_BYTES)?;
    // Extensions follow a semicolon.
    let digits = line.split(|&byte| byte == b';').next().unwrap_or_default();
    number(digits.trim_ascii(), 16).ok_or_else(malformed_chunks)
}

fn read_trailers(from: &mut dyn BufRead) -> io::Result<Trailers> {
    let mut trailers = Trailers::default();
    let mut bytes_left = MAX_TRAILER_BYTES;
    loop {
        let line = read_whole_line(from, bytes_left)?;
        if line.trim_ascii().is_empty() {
            return Ok(trailers);
        }
        bytes_left -= line.len();
        trailers.add_line(&line);
    }
}

fn read_whole_line(from: &mut dyn BufRead, max_bytes: usize) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    match read_line(from, &mut line, max_bytes)? {
        Line::Whole => Ok(line),
        Line::Ended | Line::TooLong => Err(malformed_chunks()),
    }
}

fn malformed_chunks() -> io::Error {
    io::Error::other("the body's chunks are malformed")
}

fn number(digits: &[u8], radix: u32) -> Option<u64> {
    // Rust would take a sign, and HTTP does not.
    if digits.starts_with(b"+") {
        return None;
    }
    u64::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

/// Takes a body's content, and sends it in the given framing.
pub(super) struct BodyWriter<W> {
    to: W,
    framing: Framing,
}

impl<W: Write> BodyWriter<W> {
    pub(super) fn new(framing: Framing, to: W) -> Self {
        Self { to, framing }
    }

    /// Tells the receiver that the body is whole, where the framing has a way to.
    pub(super) fn finish(mut self, trailers: &[&Header]) -> io::Result<()> {
        if self.framing == Framing::Chunked {
            self.to.write_all(&head_bytes(LAST_SIZE_LINE, trailers))?;
        }
        Ok(())
    }
}

impl<W: Write> Write for BodyWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // An empty chunk would end the body.
        if self.framing != Framing::Chunked || bytes.is_empty() {
            return self.to.write(bytes);
        }

        let size_line = format!("{:x}\r\n", bytes.len());
        let chunk = [size_line.as_bytes(), bytes, b"\r\n"].concat();
        self.to.write_all(&chunk)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The content, a bar, and what is left unread.
    fn split(framing: Framing, text: &str) -> Result<String, String> {
        let mut rest = text.as_bytes();
        let mut content = Vec::new();
        copy_content(framing, &mut rest, &mut content).map_err(|error| error.to_string())?;
        Ok(String::from_utf8([&content, &b"|"[..], rest].concat()).unwrap())
    }

    #[test]
    fn a_body_ends_where_its_framing_says() {
        let chunks = "2;a=b\r\nab\r\nA\r\n0123456789\r\n0\r\nTrailer: c\r\n\r\nnext";
        assert_eq!(
            split(Framing::Chunked, chunks).unwrap(),
            "ab0123456789|next"
        );
        assert_eq!(split(Framing::Length(2), "abnext").unwrap(), "ab|next");
        assert_eq!(split(Framing::UntilClose, "ab").unwrap(), "ab|");
    }

    #[test]
    fn a_body_that_is_cut_or_malformed_is_an_error() {
        let whole = "2\r\nab\r\n0\r\n\r\n";
        assert!(split(Framing::Chunked, whole).is_ok());
        for length in 0..whole.len() {
            assert!(split(Framing::Chunked, &whole[..length]).is_err());
        }

        for start in ["+2\r\nab", "1\r\nab", "g\r\nab", "10000000000000002\r\nab"] {
            let error = split(Framing::Chunked, &format!("{start}\r\n0\r\n\r\n"));
            assert_eq!(error.unwrap_err(), "the body's chunks are malformed");
        }
    }
}
