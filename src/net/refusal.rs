//! The answer to an HTTP request that the proxy or the model bridge does not pass on.

use crate::call::after;
use crate::stream::Timed;
use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

/// A reason may have the longest name twice: as what is refused, and in the option that allows it.
const MAX_REASON_CHARS: usize = 1000;
const SEND_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Status {
    BadRequest = 400,
    #[cfg(feature = "agents")]
    Unauthorized = 401,
    Forbidden = 403,
    #[cfg(feature = "agents")]
    LengthRequired = 411,
    #[cfg(feature = "agents")]
    ContentTooLarge = 413,
    BadGateway = 502,
    #[cfg(feature = "agents")]
    Unavailable = 503,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Refusal {
    status: Status,
    reason: String,
}

impl Refusal {
    pub(super) fn new(status: Status, reason: impl Into<String>) -> Self {
        Self {
            status,
            reason: reason.into(),
        }
    }

    pub(super) fn bad_request(reason: &str) -> Self {
        Self::new(Status::BadRequest, reason)
    }

    /// Answers the client, and ends the connection.
    pub(super) fn send(&self, client: &TcpStream) -> io::Result<()> {
        let mut stream = Timed::new(client, after(SEND_TIME));
        stream.write_all(self.response().as_bytes())?;
        client.shutdown(Shutdown::Write)?;

        // Closing with a body unread would reset the connection, and the reason might be lost.
        io::copy(&mut stream, &mut io::sink())?;
        Ok(())
    }

    pub(super) fn response(&self) -> String {
        // The reason may quote other programs. A line break in it would start a header.
        let reason: String = format!("agent-socket: {}", self.reason)
            .chars()
            .filter(|character| !character.is_control())
            .take(MAX_REASON_CHARS)
            .collect();
        let body = format!("{reason}\n");

        // The reason is in the status line too, which is all that `curl` shows of a tunnel's.
        format!(
            "HTTP/1.1 {status} {reason}\r\n\
             Content-Type: text/plain\r\n\
             Content-Length: {length}\r\n\
             Connection: close\r\n\
             \r\n\
             {body}",
            status = self.status as u16,
            length = body.len(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::loopback::{pair, read_all};

    #[test]
    fn the_client_gets_the_reason_in_the_status_line_and_in_the_body() {
        let (client, server) = pair();
        client.shutdown(Shutdown::Write).unwrap();

        Refusal::new(Status::Forbidden, "né").send(&server).unwrap();
        assert_eq!(
            read_all(&client),
            "HTTP/1.1 403 agent-socket: né\r\nContent-Type: text/plain\r\n\
             Content-Length: 18\r\nConnection: close\r\n\r\nagent-socket: né\n"
        );
    }

    #[test]
    fn a_reason_cannot_add_a_line() {
        assert_eq!(
            Refusal::bad_request("a\r\nb: c\0").response(),
            Refusal::bad_request("ab: c").response()
        );
    }

    #[test]
    fn a_reason_is_cut_at_1000_characters() {
        let response = Refusal::bad_request(&"é".repeat(1100)).response();
        let body = response.lines().last().unwrap();
        assert_eq!(body.chars().count(), 1000);
    }
}
