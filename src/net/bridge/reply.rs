//! Sends the upstream's reply on to the agent as it comes, in chunks, without the key.

use super::headers::HOP_HEADERS;
use crate::stream::Finder;
use std::io::{self, Write};
use std::mem;

/// What the agent sees in place of the key.
pub(super) const BLANKED_KEY: &str = "[secret]";

const MAX_HEAD_BYTES: usize = 64 << 10;
const END_OF_HEAD: &[u8] = b"\r\n\r\n";
const LAST_CHUNK: &[u8] = b"0\r\n\r\n";

/// Takes what `curl --include` prints.
pub(super) struct ReplyFilter<'a, W> {
    agent: W,
    /// An upstream may quote the key, as in an error's message.
    key: Finder<'a>,
    /// The upstream's head so far.
    unsent_head: Vec<u8>,
    has_sent_head: bool,
}

impl<'a, W: Write> ReplyFilter<'a, W> {
    pub(super) fn new(agent: W, key: &'a str) -> Self {
        Self {
            agent,
            key: Finder::new(key.as_bytes()),
            unsent_head: Vec::new(),
            has_sent_head: false,
        }
    }

    /// Once it has, the agent can be given no other answer.
    pub(super) fn has_sent_head(&self) -> bool {
        self.has_sent_head
    }

    /// Tells the agent that the reply is whole.
    pub(super) fn finish(&mut self) -> io::Result<()> {
        let rest = self.key.take_held();
        self.pass_on(&rest)?;
        self.agent.write_all(LAST_CHUNK)
    }

    /// Takes bytes that are free of the key.
    fn pass_on(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.has_sent_head {
            return self.send_chunk(bytes);
        }

        self.unsent_head.extend(bytes);
        while let Some(head) = self.take_whole_head() {
            // A head such as `100 Continue` is followed by the real one.
            let is_interim = status_of(&head).starts_with('1');
            if is_interim {
                continue;
            }

            self.agent.write_all(head_for_agent(&head).as_bytes())?;
            self.has_sent_head = true;
            let start_of_body = mem::take(&mut self.unsent_head);
            return self.send_chunk(&start_of_body);
        }

        if self.unsent_head.len() > MAX_HEAD_BYTES {
            return Err(io::Error::other("its reply has no end to its head"));
        }
        Ok(())
    }

    fn take_whole_head(&mut self) -> Option<String> {
        let mut windows = self.unsent_head.windows(END_OF_HEAD.len());
        let length = windows.position(|window| window == END_OF_HEAD)? + END_OF_HEAD.len();

        let head: Vec<u8> = self.unsent_head.drain(..length).collect();
        Some(String::from_utf8_lossy(&head).into_owned())
    }

    fn send_chunk(&mut self, bytes: &[u8]) -> io::Result<()> {
        // An empty chunk would end the reply.
        if bytes.is_empty() {
            return Ok(());
        }

        let size_line = format!("{:x}\r\n", bytes.len());
        let chunk = [size_line.as_bytes(), bytes, b"\r\n"].concat();
        self.agent.write_all(&chunk)
    }
}

impl<W: Write> Write for ReplyFilter<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.key.push(bytes);
        loop {
            let piece = self.key.next_piece();
            self.pass_on(&piece.bytes)?;
            if !piece.ends_at_match {
                return Ok(bytes.len());
            }
            self.pass_on(BLANKED_KEY.as_bytes())?;
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn status_of(head: &str) -> &str {
    head.split_whitespace().nth(1).unwrap_or("502")
}

fn head_for_agent(upstream_head: &str) -> String {
    // The upstream may have spoken HTTP/2 to curl, so its status line is not passed on.
    let mut text = format!("HTTP/1.1 {} \r\n", status_of(upstream_head));

    for line in upstream_head.lines().skip(1) {
        let Some((name, _value)) = line.split_once(':') else {
            continue;
        };
        if !HOP_HEADERS.contains(&name.to_lowercase().as_str()) {
            text.push_str(line);
            text.push_str("\r\n");
        }
    }

    // Blanking the key changes the body's length, so that cannot be given ahead.
    text.push_str("Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n");
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUR_HEADERS: &str = "Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n";

    /// What the agent gets when curl prints these pieces.
    fn filtered(pieces: &[&str]) -> String {
        let mut filter = ReplyFilter::new(Vec::new(), "KEY");
        for piece in pieces {
            filter.write_all(piece.as_bytes()).unwrap();
        }
        filter.finish().unwrap();
        String::from_utf8(filter.agent).unwrap()
    }

    /// The reply's head, and its body with the chunks joined.
    fn unchunked(reply: &str) -> (&str, String) {
        let (head, chunks) = reply.split_once(OUR_HEADERS).unwrap();
        let body = chunks.split("\r\n").skip(1).step_by(2).collect();
        (head, body)
    }

    #[test]
    fn the_head_is_rewritten_and_each_piece_of_the_body_is_a_chunk() {
        let head = "HTTP/2 429 Slow: down\r\nA: b\r\nContent-Length: 13\r\nno colon\r\n\r\n";
        assert_eq!(
            filtered(&[&format!("{head}ab"), "cdefghijklm"]),
            format!(
                "HTTP/1.1 429 \r\nA: b\r\n{OUR_HEADERS}2\r\nab\r\nb\r\ncdefghijklm\r\n0\r\n\r\n"
            )
        );
    }

    #[test]
    fn interim_heads_are_dropped() {
        assert_eq!(
            filtered(&["HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 103 \r\nA: b\r\n\r\nHTTP/1.1 201\r\n\r\n"]),
            format!("HTTP/1.1 201 \r\n{OUR_HEADERS}0\r\n\r\n")
        );
    }

    #[test]
    fn a_head_without_a_status_is_a_bad_gateway() {
        assert_eq!(
            filtered(&["nonsense\r\n\r\n"]),
            format!("HTTP/1.1 502 \r\n{OUR_HEADERS}0\r\n\r\n")
        );
    }

    #[test]
    fn the_key_is_blanked_in_head_and_body_wherever_the_reply_is_cut() {
        let upstream = "HTTP/1.1 401 \r\nSeen: KEY\r\n\r\nKKEYKEY is not KE";
        for cut in 0..upstream.len() {
            let reply = filtered(&[&upstream[..cut], &upstream[cut..]]);

            let (head, body) = unchunked(&reply);
            assert_eq!(head, "HTTP/1.1 401 \r\nSeen: [secret]\r\n");
            assert_eq!(body, "K[secret][secret] is not KE");
        }
    }

    #[test]
    fn nothing_is_sent_until_the_head_is_whole() {
        let mut filter = ReplyFilter::new(Vec::new(), "KEY");
        filter.write_all(b"HTTP/1.1 200 \r\n\r").unwrap();
        assert!(!filter.has_sent_head());
        assert_eq!(filter.agent, b"");

        filter.write_all(b"\n").unwrap();
        assert!(filter.has_sent_head());
    }

    #[test]
    fn a_head_may_run_for_64_kib_without_an_end() {
        let mut filter = ReplyFilter::new(Vec::new(), "KEY");
        filter.write_all(&[b'a'; 65_536]).unwrap();

        let error = filter.write_all(b"a").unwrap_err();
        assert_eq!(error.to_string(), "its reply has no end to its head");
    }
}
