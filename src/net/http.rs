//! The head of an HTTP/1 request, for the proxy and the model bridge.

use crate::call::after;
use crate::stream::{Line, Timed, read_line};
use std::io::{self, BufRead, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

const MAX_HEAD: usize = 32 << 10;
const MAX_HEADERS: usize = 100;

/// No part of it holds a control character, so none can smuggle a line into what is sent on.
#[derive(Debug, PartialEq)]
pub(crate) struct Head {
    pub(crate) method: String,
    pub(crate) target: String,
    pub(crate) version: String,
    pub(crate) headers: Vec<(String, String)>,
}

fn is_token(text: &str) -> bool {
    !text.is_empty()
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

impl Head {
    pub(crate) fn read(from: &mut impl BufRead) -> Result<Self, &'static str> {
        let mut room = MAX_HEAD;
        let mut next_line = || {
            let mut line = Vec::new();
            match read_line(from, &mut line, room) {
                Ok(Line::Whole) => room -= line.len(),
                Ok(Line::TooLong) => return Err("the request's head is too long"),
                _ => return Err("the request's head is incomplete"),
            }
            line.truncate(line.len() - if line.ends_with(b"\r\n") { 2 } else { 1 });
            String::from_utf8(line)
                .ok()
                .filter(|line| !line.contains(|it: char| it.is_control() && it != '\t'))
                .ok_or("the request's head is not text")
        };
        let line = next_line()?;
        let mut head = match line.split(' ').collect::<Vec<_>>()[..] {
            [method, target, version @ ("HTTP/1.1" | "HTTP/1.0")]
                if is_token(method) && !target.is_empty() && !target.contains('\t') =>
            {
                Self {
                    method: method.into(),
                    target: target.into(),
                    version: version.into(),
                    headers: Vec::new(),
                }
            }
            _ => return Err("this is not an HTTP/1 request"),
        };
        while head.headers.len() <= MAX_HEADERS {
            let line = next_line()?;
            if line.is_empty() {
                return Ok(head);
            }
            let (name, value) = line
                .split_once(':')
                .filter(|(name, _)| is_token(name))
                .ok_or("a header is malformed")?;
            head.headers.push((name.into(), value.trim().into()));
        }
        Err("the request has too many headers")
    }
}

/// An answer of our own. The reason is in the status line too, which is all that `curl` shows of a tunnel's.
pub(crate) fn refuse(client: &TcpStream, status: u16, reason: &str) {
    let reason: String = format!("agent-socket: {reason}")
        .chars()
        .filter(|it| !it.is_control())
        .take(500)
        .collect();
    let headers = format!(
        "Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close",
        reason.len() + 1
    );
    let mut stream = Timed::new(client, after(Duration::from_secs(1)));
    let sent = stream
        .write_all(format!("HTTP/1.1 {status} {reason}\r\n{headers}\r\n\r\n{reason}\n").as_bytes());
    // Closing with a body unread would reset the connection, and the reason might be lost.
    let _ = sent
        .and_then(|()| client.shutdown(Shutdown::Write))
        .and_then(|()| io::copy(&mut stream, &mut io::sink()));
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_head_is_read_as_written_or_refused(target in "[!-~]{1,9}", name in "[a-z :\r]{0,4}", value in "[a-z :\r\0]{0,6}") {
            let read = Head::read(&mut format!("GET {target} HTTP/1.1\r\nx{name}x: {value}x\r\n\r\nbody").as_bytes());
            let sound = !name.split(':').next().unwrap().contains(' ') && !format!("{name}{value}").contains(char::is_control);
            prop_assert_eq!(read.is_ok(), sound);
            prop_assert!(read.iter().all(|head| head.target == target && head.headers.len() == 1));
        }
    }
}
