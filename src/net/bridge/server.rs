//! The bridge's listener, and the course of one request through it.

use super::curl;
use super::output::CurlOutput;
use super::reply::CheckedReply;
use super::request::{CheckedRequest, move_key_from_query};
use super::settings::Bridge;
use crate::call::{Call, after};
use crate::error::Result;
use crate::net::blank::Spellings;
use crate::net::http::Head;
use crate::net::refusal::{Refusal, Status};
use crate::process::Runner;
use crate::stream::{Acceptor, Timed};
use crate::sys::fd::{Event, Watch, is_ready, memory_file};
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::{Arc, Once};
use std::time::Duration;

const NOT_FOUND: u16 = 404;
const MAX_SHOWN_URL_CHARS: usize = 300;
const MAX_CONNECTIONS: usize = 16;
const BUFFER_BYTES: usize = 32 << 10;
const REQUEST_TIME: Duration = Duration::from_secs(60);
const REPLY_TIME: Duration = Duration::from_secs(3600);

/// Whose loopback interface the bridge listens on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Loopback {
    /// The sandbox's own.
    Private,
    /// The host's.
    Shared,
}

impl Bridge {
    /// Serves until the result is dropped, and passes requests on only while `is_open` holds.
    pub(crate) fn start(
        self,
        listener: TcpListener,
        loopback: Loopback,
        is_open: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Result<Acceptor> {
        let server = Server {
            spellings: Spellings::of(&self.key),
            bridge: self,
            loopback,
            is_open: Box::new(is_open),
            runner: Runner::unconfined()?,
            warned_of_failure: Once::new(),
            warned_of_not_found: Once::new(),
        };

        let acceptor = Acceptor::start("bridge", listener, MAX_CONNECTIONS, move |agent, stop| {
            if let Err(refusal) = server.serve(&agent, stop) {
                let _ = refusal.send(&agent);
            }
        })?;
        Ok(acceptor)
    }
}

fn without_login(upstream: &str) -> String {
    let (scheme, rest) = upstream.split_once("://").unwrap_or_default();
    format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or_default())
}

struct Server {
    bridge: Bridge,
    /// Of the real key.
    spellings: Spellings,
    loopback: Loopback,
    is_open: Box<dyn Fn() -> bool + Send + Sync>,
    /// Runs curl on the host.
    runner: Arc<Runner>,
    warned_of_failure: Once,
    warned_of_not_found: Once,
}

impl Server {
    fn serve(&self, agent: &TcpStream, stop: &Event) -> Result<(), Refusal> {
        let timed = |wait| Timed::new(agent, after(wait)).cut_off_by(stop);

        let mut from_agent = BufReader::new(timed(REQUEST_TIME));
        let mut head = Head::read(&mut from_agent)?;
        move_key_from_query(&mut head, &self.bridge.placeholder);
        let CheckedRequest { head, body_length } = CheckedRequest::new(head, self.password())?;
        if !(self.is_open)() {
            return Err(Refusal::new(Status::Unavailable, "no turn is running"));
        }

        let mut to_agent = timed(REPLY_TIME);
        if head.header("expect").is_some() && !head.is_http_1_0() {
            let _ = to_agent.write_all(b"HTTP/1.1 100 Continue\r\n\r\n");
        }
        // Each piece of a streamed reply is to reach the agent at once.
        let _ = agent.set_nodelay(true);

        let mut body = memory_file(&[]).map_err(|error| self.bad_gateway(error))?;
        read_body(from_agent, body_length, &mut body)?;
        self.ask_upstream(&head, &body, agent, to_agent)
            .inspect_err(|error| {
                // An agent that hangs up, as at an interrupt, ends the request itself.
                if !is_ready(Watch::finished(agent)) {
                    self.warn(&self.warned_of_failure, &head, &format!("failed: {error}"));
                }
            })
            .map_err(|error| self.bad_gateway(error))
    }

    /// Names the URL without its login, its query and the key.
    fn warn(&self, once: &Once, head: &Head, fault: &str) {
        once.call_once(|| {
            let path = head.target.split('?').next().unwrap_or_default();
            let url = self.without_key(&(without_login(&self.bridge.upstream) + path));
            let url: String = url.chars().take(MAX_SHOWN_URL_CHARS).collect();
            let fault = self.without_key(fault);
            (self.bridge.warn)(&format!("the model bridge's request to {url} {fault}"));
        });
    }

    fn bad_gateway(&self, cause: impl Display) -> Refusal {
        let reason = format!("cannot reach the model: {cause}");
        Refusal::new(Status::BadGateway, self.without_key(&reason))
    }

    fn without_key(&self, text: &str) -> String {
        let blanked = self.spellings.blank(text.as_bytes()).unwrap_or_default();
        String::from_utf8_lossy(&blanked).into_owned()
    }

    /// On the host's own loopback other users can connect, so there the placeholder is a password.
    fn password(&self) -> Option<&str> {
        match self.loopback {
            Loopback::Private => None,
            Loopback::Shared => Some(&self.bridge.placeholder),
        }
    }

    /// After an error, the agent has been sent no part of the reply.
    fn ask_upstream(
        &self,
        head: &Head,
        body: &File,
        agent: &TcpStream,
        to_agent: impl Write,
    ) -> Result<()> {
        // curl reads the key from our memory, so it is in no argument list and on no disk.
        let settings = curl::settings(head, &self.bridge.upstream, &self.bridge.key);
        let settings = memory_file((settings + &self.bridge.route).as_bytes())?;
        let settings_path = format!("/proc/{}/fd/{}", std::process::id(), settings.as_raw_fd());

        let arguments = curl::arguments(head, &settings_path);
        let job = self.bridge.curl.clone().args(arguments).job()?;
        let child = self.runner.spawn(&job, Some(body.as_fd()))?;
        // An agent that hangs up wants no more of the reply, which costs money.
        let child = child.abandoned_with(agent)?;

        let output = CurlOutput::new(child, Call::within(REPLY_TIME));
        let mut from_upstream = BufReader::with_capacity(BUFFER_BYTES, output);
        let reply = CheckedReply::read(&mut from_upstream, head)?;
        if reply.status() == NOT_FOUND {
            let fault =
                "got 404: \"upstream\" must not repeat a part of the agent's path, such as /v1";
            self.warn(&self.warned_of_not_found, head, fault);
        }

        // A reply that was cut short needs no refusal. It lacks its last chunk, which says so.
        let _ = reply.send(head, &self.spellings, &mut from_upstream, to_agent);
        Ok(())
    }
}

/// Reads the whole body into a file in memory, so that a part of one is never sent on.
fn read_body(from_agent: impl Read, length: u64, body: &mut File) -> Result<(), Refusal> {
    let incomplete = "the request's body is incomplete";
    let failed = |error| Refusal::bad_request(&format!("{incomplete}: {error}"));

    let received = io::copy(&mut from_agent.take(length), body).map_err(failed)?;
    if received < length {
        return Err(Refusal::bad_request(incomplete));
    }
    body.rewind().map_err(failed)
}

#[cfg(test)]
mod tests;
#[cfg(test)]
mod upstream_tests;
