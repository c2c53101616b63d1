//! What the proxy carries over a relay: a tunnel's bytes, or one request and its reply, after
//! which the two sides may go on in another protocol.

use super::error_page;
use super::fetcher::Fetcher;
use super::request::Forward;
use crate::net::blank::Spellings;
use crate::net::body::{BodyWriter, Framing, copy_content};
use crate::net::hop::{UPGRADE_HEADERS, end_to_end};
use crate::net::http::{Header, head_bytes};
use crate::net::refusal::{Refusal, Status};
use crate::net::relay::Relay;
use crate::net::reply_head::ReplyHead;
use crossbeam_channel::{Receiver, Sender, bounded};
use std::io::{self, BufRead, ErrorKind, Write};
use std::net::Shutdown;
use std::sync::Arc;

pub(super) const TUNNEL_IS_OPEN: &[u8] = b"HTTP/1.1 200 Connection established\r\n\r\n";

/// `early` is what followed the request's head, and has been read with it.
pub(super) fn tunnel(relay: &Arc<Relay>, early: Vec<u8>) -> io::Result<()> {
    relay.client_writer().write_all(TUNNEL_IS_OPEN)?;
    relay.carry_bytes_after(early)
}

/// Carries one request and its reply, and then closes (RFC 9112, 9.6). A second request might be
/// meant for another host, so the upstream never sees it.
pub(super) fn one_request(
    relay: &Arc<Relay>,
    request: &Forward,
    early: Vec<u8>,
    fetcher: Option<&Fetcher>,
) -> io::Result<()> {
    let head = match fetcher {
        Some(fetcher) => fetcher.head_for(request).to_string(),
        None => request.onward.to_string(),
    };
    relay.upstream_writer().write_all(head.as_bytes())?;

    // Both run at once, because a server may answer before it has the whole body.
    let framing = request.framing;
    let (tell_of_switch, switch) = bounded(1);
    let tell_of_switch = request.offers_upgrade.then_some(tell_of_switch);
    relay.run(
        move |relay| send_body(relay, framing, &early, &switch),
        |relay| bring_reply(relay, request, fetcher, tell_of_switch),
    )
}

/// `switch` gets a message if the server agrees to an upgrade.
fn send_body(
    relay: &Relay,
    framing: Framing,
    early: &[u8],
    switch: &Receiver<()>,
) -> io::Result<()> {
    let mut from_client = relay.client_reader(early);

    match copy_body(framing, &mut from_client, &mut relay.upstream_writer()) {
        Ok(()) => {}
        Err(error) if error.kind() == ErrorKind::TimedOut => return Err(error),
        // The server may still say what it makes of a part.
        Err(_) => {
            let _ = relay.upstream.shutdown(Shutdown::Write);
        }
    }

    // Until the server has agreed, what follows the body would be a request that nobody judged.
    // This wait ends with the reply's head, or at once if no upgrade was offered.
    if switch.recv().is_ok() {
        return relay.copy_or_reset(&mut from_client, &mut relay.upstream_writer());
    }

    // Closing with input unread would reset the connection, and the reply might be lost.
    copy_body(Framing::UntilClose, &mut from_client, &mut io::sink())
}

/// `tell_of_switch` is there if the request has offered an upgrade.
fn bring_reply(
    relay: &Relay,
    request: &Forward,
    fetcher: Option<&Fetcher>,
    tell_of_switch: Option<Sender<()>>,
) -> io::Result<()> {
    let mut from_upstream = relay.upstream_reader();

    let (head, framing) = loop {
        let (head, framing) = match read_head(&mut from_upstream, request, fetcher) {
            Ok(reply) => reply,
            Err(refusal) => return refuse(relay, &refusal),
        };
        if !head.is_interim() || head.switches_protocol() {
            break (head, framing);
        }
        relay
            .client_writer()
            .write_all(&head_for_client(&head, framing))?;
    };

    if let Some(tell) = tell_of_switch.filter(|_| head.switches_protocol()) {
        // The other direction has only gone if the client has.
        let _ = tell.send(());
    }

    if let Some(login) = fetcher.and_then(|fetcher| fetcher.secret_in(&head)) {
        return bring_blanked(relay, head, framing, login, &mut from_upstream);
    }
    relay
        .client_writer()
        .write_all(&head_for_client(&head, framing))?;
    if head.switches_protocol() {
        return relay.copy_or_reset(&mut from_upstream, &mut relay.client_writer());
    }
    copy_body(framing, &mut from_upstream, &mut relay.client_writer())
}

fn read_head(
    from_upstream: &mut dyn BufRead,
    request: &Forward,
    fetcher: Option<&Fetcher>,
) -> Result<(ReplyHead, Framing), Refusal> {
    let head = ReplyHead::read(from_upstream).map_err(server_failed)?;
    if let Some(fetcher) = fetcher {
        fetcher.check(&head)?;
    }
    if request.offers_upgrade && head.switches_protocol() {
        return Ok((head, Framing::UntilClose));
    }

    head.refuse_switch().map_err(server_failed)?;
    let framing = head
        .framing(&request.onward.method)
        .map_err(server_failed)?;
    Ok((head, framing))
}

fn bring_blanked(
    relay: &Relay,
    mut head: ReplyHead,
    framing: Framing,
    login: &Spellings,
    from_upstream: &mut dyn BufRead,
) -> io::Result<()> {
    let body = match error_page::read_blanked(&mut head, framing, login, from_upstream) {
        Ok(body) => body,
        Err(error) => return refuse(relay, &server_failed(error)),
    };

    let head = login.blank(&head_for_client(&head, Framing::UntilClose))?;
    relay.client_writer().write_all(&[head, body].concat())
}

fn server_failed(error: io::Error) -> Refusal {
    Refusal::new(Status::BadGateway, format!("the server failed: {error}"))
}

/// Answers in the server's place. The error ends both directions.
fn refuse(relay: &Relay, refusal: &Refusal) -> io::Result<()> {
    refusal.send(&relay.client)?;
    Err(ErrorKind::InvalidData.into())
}

fn head_for_client(head: &ReplyHead, framing: Framing) -> Vec<u8> {
    let mut headers = end_to_end(&head.headers);

    // A `Transfer-Encoding` overrides the length, which must then go (RFC 9112, 6.3).
    if !matches!(framing, Framing::Length(_)) {
        headers.retain(|header| !header.is_any(&["content-length"]));
    }

    let close = Header::new("Connection", "close");
    let upgrade = Header::new("Connection", "Upgrade");
    if head.switches_protocol() {
        headers.push(&upgrade);
        headers.extend(
            head.headers
                .iter()
                .filter(|each| each.is_any(&UPGRADE_HEADERS)),
        );
    } else if !head.is_interim() {
        headers.push(&close);
    }
    head_bytes(&head.status_line, &headers)
}

/// Chunks are written anew, so that the receiver cannot see another end than we did.
fn copy_body(framing: Framing, from: &mut dyn BufRead, to: &mut dyn Write) -> io::Result<()> {
    let mut body = BodyWriter::new(framing, to);
    let trailers = copy_content(framing, from, &mut body)?;
    body.finish(&trailers.fields())
}
