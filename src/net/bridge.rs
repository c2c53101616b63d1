//! The model bridge: a port inside the sandbox, relayed to one upstream with the real key added
//! outside. The host's `curl` makes the connection, so that we carry no TLS code.

use super::http::{Head, refuse};
use crate::call::{Call, after};
use crate::error::{Error, Result};
use crate::process::{Program, Runner, describe_exit};
use crate::stream::Capture;
use crate::stream::{Acceptor, Finder, Timed};
use crate::sys::fd::{Event, memory_file};
use std::io::{self, BufReader, Read, Seek, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::time::Duration;

const MAX_CONNECTIONS: usize = 16;
const MAX_BODY: u64 = 64 << 20;
const MAX_REPLY_HEAD: usize = 64 << 10;
const REQUEST_TIME: Duration = Duration::from_secs(60);
const REPLY_TIME: Duration = Duration::from_secs(3600);
const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];
/// These describe one connection. Without `accept-encoding` the reply is plain, and can be searched for the key.
#[rustfmt::skip]
const HOP_HEADERS: [&str; 11] = [
    "host", "connection", "keep-alive", "proxy-connection", "proxy-authorization", "upgrade", "te", "expect",
    "content-length", "transfer-encoding", "accept-encoding",
];

/// Whose loopback interface the bridge listens on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Loopback {
    /// The sandbox's own.
    Private,
    /// The host's.
    Shared,
}

pub(crate) struct Bridge {
    pub(crate) port: u16,
    upstream: String,
    pub(crate) key: String,
    /// What the agent has in place of the key.
    pub(crate) placeholder: String,
    pub(crate) curl: Program,
}

impl Bridge {
    pub(crate) fn new(port: u16, upstream: &str, key_variable: &str) -> Result<Self> {
        let rest = ["https://", "http://"]
            .iter()
            .find_map(|scheme| upstream.strip_prefix(scheme))
            .unwrap_or_default();
        if rest.is_empty()
            || rest.starts_with('/')
            || rest.contains(|it: char| !it.is_ascii_graphic() || "?#".contains(it))
        {
            return Err(Error::invalid(format!(
                "the upstream {upstream:?} is not an address such as https://api.example.org"
            )));
        }
        let key = std::env::var(key_variable)
            .unwrap_or_default()
            .trim()
            .to_owned();
        if key.is_empty() || key.contains(char::is_control) {
            return Err(Error::invalid(format!(
                "the variable {key_variable} does not hold a key"
            )));
        }
        let mut curl = Program::new("curl").current_dir("/");
        curl.resolve()?;
        let placeholder = format!(
            "agent-socket-{:016x}{:016x}",
            crate::sys::random()?,
            crate::sys::random()?
        );
        Ok(Self {
            port,
            upstream: upstream.trim_end_matches('/').into(),
            key,
            placeholder,
            curl,
        })
    }

    /// On the host's own loopback other users can connect, so there the placeholder is a password.
    pub(crate) fn start(self, listener: TcpListener, network: Loopback) -> Result<Acceptor> {
        let is_shared = network == Loopback::Shared;
        let runner = Runner::unconfined()?;
        Ok(Acceptor::start(
            "bridge",
            listener,
            MAX_CONNECTIONS,
            move |client, stop| {
                if let Err((status, why)) = self.serve(&client, stop, &runner, is_shared) {
                    refuse(&client, status, &why);
                }
            },
        )?)
    }

    fn serve(
        &self,
        client: &TcpStream,
        stop: &Event,
        runner: &Arc<Runner>,
        is_shared: bool,
    ) -> Result<(), (u16, String)> {
        let bad = |why: &str| (400, why.to_owned());
        let mut from = BufReader::new(Timed::new(client, after(REQUEST_TIME)).until(stop));
        let head = Head::read(&mut from).map_err(bad)?;
        let header = |wanted| {
            head.headers
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
                .map(|(_, value)| value.as_str())
        };
        let path = head
            .target
            .split('?')
            .next()
            .unwrap_or_default()
            .to_lowercase()
            .replace("%2e", ".");
        if !path.starts_with('/')
            || path.contains("..")
            || !["GET", "POST"].contains(&head.method.as_str())
        {
            return Err(bad(
                "the bridge serves GET and POST, on paths below its upstream",
            ));
        } else if is_shared
            && !KEY_HEADERS
                .into_iter()
                .filter_map(header)
                .any(|value| value.ends_with(&self.placeholder))
        {
            return Err((
                401,
                "send the placeholder in the key's variable as the key".into(),
            ));
        }
        let length = header("content-length")
            .map_or(Some(0), |length| length.parse().ok())
            .filter(|&length| length <= MAX_BODY && header("transfer-encoding").is_none());
        let length = length.ok_or((
            411,
            "a body needs a Content-Length of 64 MiB at most".to_owned(),
        ))?;
        let mut reply = Reply {
            to: Timed::new(client, after(REPLY_TIME)).until(stop),
            key: Finder::new(self.key.as_bytes()),
            head: Some(Vec::new()),
        };
        if header("expect").is_some() {
            let _ = reply.to.write_all(b"HTTP/1.1 100 Continue\r\n\r\n");
        }
        let _ = client.set_nodelay(true);
        match self.fetch(&head, &mut from.take(length), runner, client, &mut reply) {
            Err(error) if reply.head.is_some() => Err((
                502,
                format!("cannot reach the model: {error}").replace(&self.key, "[secret]"),
            )),
            // A reply that was cut short lacks its last chunk, which tells the agent so.
            _ => Ok(()),
        }
    }

    fn fetch(
        &self,
        head: &Head,
        body: &mut io::Take<impl Read>,
        runner: &Arc<Runner>,
        client: &TcpStream,
        reply: &mut Reply,
    ) -> Result<()> {
        let mut stdin = memory_file(&[])?;
        io::copy(body, &mut stdin).and_then(|_| stdin.rewind())?;
        if body.limit() > 0 {
            return Err(Error::io("the request's body is incomplete"));
        }
        // curl reads the key from our memory, so it is in no argument list and on no disk.
        let settings = memory_file(self.settings(head).as_bytes())?;
        let settings_path = format!("/proc/{}/fd/{}", std::process::id(), settings.as_raw_fd());
        let options = [
            "-q",
            "--silent",
            "--show-error",
            "--no-buffer",
            "--include",
            "--globoff",
            "--suppress-connect-headers",
            "--connect-timeout",
            "30",
            "--config",
            &settings_path,
        ];
        let curl = self
            .curl
            .clone()
            .args(options)
            .args(if head.method == "POST" {
                &["--data-binary", "@-"][..]
            } else {
                &[]
            });
        let (mut child, mut stderr) = (
            runner
                .spawn(&curl.job(), Some(stdin.as_fd()))?
                .abandoned_with(client)?,
            Capture::new(1024),
        );
        match child.pump(&Call::within(REPLY_TIME), reply, &mut stderr)? {
            0 if reply.head.is_none() => Ok(reply.finish()?),
            status => Err(Error::io(format!(
                "curl: {}",
                describe_exit(status, &stderr.into_text())
            ))),
        }
    }

    fn settings(&self, head: &Head) -> String {
        let mut headers: Vec<_> = head
            .headers
            .iter()
            .map(|(name, value)| (name.to_lowercase(), value.clone()))
            .collect();
        headers.retain(|(name, _)| !HOP_HEADERS.contains(&name.as_str()));
        if !headers
            .iter()
            .any(|(name, _)| KEY_HEADERS.contains(&name.as_str()))
        {
            headers.push(("authorization".into(), String::new()));
        }
        let header = |(name, value): (String, String)| match name.as_str() {
            "authorization" => format!("Authorization: Bearer {}", self.key),
            _ => format!(
                "{name}: {}",
                if KEY_HEADERS.contains(&name.as_str()) {
                    &self.key
                } else {
                    &value
                }
            ),
        };
        let lines = headers
            .into_iter()
            .map(header)
            .chain(["Expect:".into()])
            .map(|header| ("header", header));
        let line = |(name, value): (&str, String)| {
            format!(
                "{name} = \"{}\"\n",
                value.replace('\\', "\\\\").replace('"', "\\\"")
            )
        };
        lines
            .chain([("url", format!("{}{}", self.upstream, head.target))])
            .map(line)
            .collect()
    }
}

/// Takes what `curl --include` prints and sends it on as it comes, in chunks, without the key.
struct Reply<'a> {
    to: Timed<'a, TcpStream>,
    key: Finder<'a>,
    /// The upstream's head so far, until it has been sent.
    head: Option<Vec<u8>>,
}

impl Reply<'_> {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(head) = &mut self.head else {
            return if bytes.is_empty() {
                Ok(())
            } else {
                self.to.write_all(
                    &[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat(),
                )
            };
        };
        head.extend(bytes);
        while let Some(end) = head.windows(4).position(|window| window == b"\r\n\r\n") {
            let body = head.split_off(end + 4);
            let text = String::from_utf8_lossy(&std::mem::replace(head, body)).into_owned();
            let status = text.split_whitespace().nth(1).unwrap_or("502");
            if !status.starts_with('1') {
                let is_kept = |line: &&str| {
                    line.split_once(':').is_some_and(|(name, _)| {
                        !HOP_HEADERS.contains(&name.to_lowercase().as_str())
                    })
                };
                let headers: String = text
                    .lines()
                    .skip(1)
                    .filter(is_kept)
                    .map(|line| format!("{line}\r\n"))
                    .collect();
                self.to.write_all(
                    format!("HTTP/1.1 {status} \r\n{headers}Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n")
                        .as_bytes(),
                )?;
                let body = self.head.take().unwrap_or_default();
                return self.send(&body);
            }
        }
        if head.len() > MAX_REPLY_HEAD {
            Err(io::Error::other("its reply has no end to its head"))
        } else {
            Ok(())
        }
    }

    fn finish(&mut self) -> io::Result<()> {
        let rest = std::mem::take(&mut self.key.held);
        self.send(&rest)
            .and_then(|()| self.to.write_all(b"0\r\n\r\n"))
    }
}

impl Write for Reply<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.key.held.extend(bytes);
        loop {
            let (before, found) = self.key.next();
            self.send(&before)?;
            if !found {
                return Ok(bytes.len());
            }
            self.send(b"[secret]")?;
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
