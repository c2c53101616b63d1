//! What a client asks of the proxy: where to connect, and what to send there first.

use crate::net::body::Framing;
use crate::net::endpoint::{Endpoint, HTTP_PORT};
use crate::net::hop::{UPGRADE_HEADERS, end_to_end};
use crate::net::http::{Head, Header, has_header, lists};
use crate::net::refusal::Refusal;

#[derive(Debug, PartialEq)]
pub(super) struct ProxyRequest {
    pub(super) endpoint: Endpoint,
    pub(super) kind: RequestKind,
}

#[derive(Debug, PartialEq)]
pub(super) enum RequestKind {
    /// `CONNECT host:port`. The proxy does not look at what passes.
    Tunnel,
    Forward(Forward),
}

/// A request for an `http://` address.
#[derive(Debug, PartialEq)]
pub(super) struct Forward {
    /// The head that its server is to get.
    pub(super) onward: Head,
    pub(super) framing: Framing,
    /// The client offers to change to another protocol, such as WebSocket.
    pub(super) offers_upgrade: bool,
}

impl ProxyRequest {
    pub(super) fn parse(head: &Head) -> Result<Self, Refusal> {
        if head.method == "CONNECT" {
            return Ok(Self {
                endpoint: one_host(Endpoint::parse(&head.target))?,
                kind: RequestKind::Tunnel,
            });
        }
        Self::forward(head)
    }

    fn forward(head: &Head) -> Result<Self, Refusal> {
        let Some(address) = head.target.strip_prefix("http://") else {
            return Err(unserved_target());
        };
        let path_start = address.find(['/', '?']).unwrap_or(address.len());
        let (authority, path) = address.split_at(path_start);

        let endpoint = one_host(Endpoint::parse_with_default(authority, HTTP_PORT))?;
        let forward = Forward {
            onward: onward_head(head, authority, path),
            framing: Framing::of_request(&head.headers).map_err(Refusal::bad_request)?,
            offers_upgrade: offers_upgrade(head),
        };

        Ok(Self {
            endpoint,
            kind: RequestKind::Forward(forward),
        })
    }
}

fn one_host(parsed: Option<Endpoint>) -> Result<Endpoint, Refusal> {
    let endpoint = parsed.filter(|endpoint| !endpoint.is_wildcard());
    endpoint.ok_or_else(unserved_target)
}

fn unserved_target() -> Refusal {
    Refusal::bad_request("only CONNECT host:port and http:// addresses are served")
}

fn onward_head(head: &Head, authority: &str, path: &str) -> Head {
    // The host that the allow list judges, whatever the client's own header says.
    let mut headers = vec![Header::new("Host", authority)];
    headers.extend(connection_headers(head));

    let mut others = end_to_end(&head.headers);
    others.retain(|header| !header.is_any(&["host"]));
    headers.extend(others.into_iter().cloned());

    let slash = if path.starts_with('/') { "" } else { "/" };
    Head {
        method: head.method.clone(),
        target: format!("{slash}{path}"),
        version: head.version.clone(),
        headers,
    }
}

/// HTTP/1.0 has no upgrades (RFC 9110, 7.8).
fn offers_upgrade(head: &Head) -> bool {
    let is_announced = lists(&head.headers, "connection", "upgrade");
    let names_protocol = has_header(&head.headers, "upgrade");
    head.version == "HTTP/1.1" && is_announced && names_protocol
}

/// What we say of our own connection to the server: `Connection`, and then the headers it names.
fn connection_headers(head: &Head) -> Vec<Header> {
    let mut options = Vec::new();
    let mut headers = Vec::new();

    if offers_upgrade(head) {
        for header in &head.headers {
            if header.is_any(&UPGRADE_HEADERS) {
                options.push(header.name.as_str());
                headers.push(header.clone());
            }
        }
    } else {
        // Only a connection's first request is read, so the server is asked to take no other.
        options.push("close");
    }

    // Some servers send trailers only to a client that says it takes them.
    if lists(&head.headers, "te", "trailers") {
        options.push("TE");
        headers.push(Header::new("TE", "trailers"));
    }

    headers.insert(0, Header::new("Connection", &options.join(", ")));
    headers
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(lines: &str) -> Result<ProxyRequest, Refusal> {
        let head = Head::read(&mut format!("{lines}\r\n\r\n").as_bytes()).unwrap();
        ProxyRequest::parse(&head)
    }

    fn forward(endpoint: &str, onward_head: &str, length: u64) -> ProxyRequest {
        ProxyRequest {
            endpoint: Endpoint::parse(endpoint).unwrap(),
            kind: RequestKind::Forward(Forward {
                onward: Head::read(&mut onward_head.as_bytes()).unwrap(),
                framing: Framing::Length(length),
                offers_upgrade: false,
            }),
        }
    }

    #[test]
    fn connect_asks_for_a_tunnel() {
        let request = parse("CONNECT Example.org:443 HTTP/1.1\r\nHost: b.example.org").unwrap();
        assert_eq!(request.endpoint.to_string(), "example.org:443");
        assert_eq!(request.kind, RequestKind::Tunnel);
    }

    #[test]
    fn an_address_is_split_into_an_endpoint_a_host_and_a_path() {
        for (address, endpoint, host, path) in [
            ("example.org", "example.org:80", "example.org", "/"),
            (
                "example.org/a/b?c",
                "example.org:80",
                "example.org",
                "/a/b?c",
            ),
            ("example.org?a/b", "example.org:80", "example.org", "/?a/b"),
            ("example.org:81/a", "example.org:81", "example.org:81", "/a"),
            ("[::1]/a", "[::1]:80", "[::1]", "/a"),
        ] {
            let head = format!("GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n");
            assert_eq!(
                parse(&format!("GET http://{address} HTTP/1.1")),
                Ok(forward(endpoint, &head, 0))
            );
        }
    }

    #[test]
    fn the_server_gets_our_host_and_connection_headers_and_the_clients_others() {
        let request = parse(
            "POST http://example.org/ HTTP/1.0\r\nAccept: a\r\nHOST: b.example.org\r\n\
             Connection: keep-alive\r\nKeep-Alive: 5\r\nProxy-Connection: keep-alive\r\n\
             Proxy-Authorization: Basic abc\r\nContent-Length: 2",
        );
        let expected = "POST / HTTP/1.0\r\nHost: example.org\r\nConnection: close\r\n\
                        Accept: a\r\nContent-Length: 2\r\n\r\n";
        assert_eq!(request, Ok(forward("example.org:80", expected, 2)));
    }

    #[test]
    fn what_connection_names_is_dropped_but_for_the_framing() {
        let request = parse(
            "POST http://example.org/ HTTP/1.1\r\nConnection: X-Hop, HTTP2-Settings\r\n\
             Connection: content-length\r\nUpgrade: h2c\r\nHTTP2-Settings: a\r\nTE: gzip\r\n\
             Content-Length: 2",
        );
        let expected = "POST / HTTP/1.1\r\nHost: example.org\r\nConnection: close\r\n\
                        Content-Length: 2\r\n\r\n";
        assert_eq!(request, Ok(forward("example.org:80", expected, 2)));
    }

    #[test]
    fn a_body_whose_end_is_in_doubt_is_refused() {
        let with = |headers| parse(&format!("POST http://example.org/ HTTP/1.1\r\n{headers}"));
        assert!(with("Content-Length: 2\r\nContent-Length: 2").is_ok());
        assert!(with("Transfer-Encoding: gzip, Chunked").is_ok());

        let not_a_number = "the Content-Length is not one number";
        for (headers, reason) in [
            ("Content-Length: 2\r\nContent-Length: 3", not_a_number),
            ("Content-Length: +2", not_a_number),
            ("Content-Length:", not_a_number),
            (
                "Transfer-Encoding: chunked, gzip",
                "the request's Transfer-Encoding must end in chunked",
            ),
            (
                "Transfer-Encoding: chunked\r\nContent-Length: 2",
                "the request has both a Transfer-Encoding and a Content-Length",
            ),
        ] {
            assert_eq!(with(headers), Err(Refusal::bad_request(reason)));
        }
    }

    #[test]
    fn any_other_target_is_refused() {
        for start in [
            "CONNECT example.org",
            "CONNECT http://example.org:80",
            "GET example.org:80",
            "CONNECT *.example.org:443",
            "GET http://*.example.org/",
            "GET /a",
            "GET https://example.org/",
            "GET http:///a",
            "GET http://a.example.org@b.example.org/",
        ] {
            let reason = "only CONNECT host:port and http:// addresses are served";
            let request = parse(&format!("{start} HTTP/1.1"));
            assert_eq!(request, Err(Refusal::bad_request(reason)), "{start}");
        }
    }
}
