//! What a client asks of the proxy: where to connect, and what to send there first.

use super::endpoint::Endpoint;
use super::http::Head;
use super::refusal::Refusal;

const HTTP_PORT: u16 = 80;

/// Headers that are meant for the proxy, or that it writes itself.
const DROPPED_HEADERS: [&str; 5] = [
    "host",
    "connection",
    "keep-alive",
    "proxy-connection",
    "proxy-authorization",
];

#[derive(Debug, PartialEq)]
pub(super) struct ProxyRequest {
    pub(super) endpoint: Endpoint,
    pub(super) kind: RequestKind,
}

#[derive(Debug, PartialEq)]
pub(super) enum RequestKind {
    /// `CONNECT host:port`. The proxy does not look at what passes.
    Tunnel,
    /// A request for an `http://` address, and the head that its server is to get.
    Forward { onward_head: String },
}

impl ProxyRequest {
    pub(super) fn parse(head: &Head) -> Result<Self, Refusal> {
        let request = if head.method == "CONNECT" {
            Self::tunnel(head)
        } else {
            Self::forward(head)
        };

        request.ok_or_else(|| {
            Refusal::bad_request("only CONNECT host:port and http:// addresses are served")
        })
    }

    fn tunnel(head: &Head) -> Option<Self> {
        Some(Self {
            endpoint: Endpoint::parse(&head.target)?,
            kind: RequestKind::Tunnel,
        })
    }

    fn forward(head: &Head) -> Option<Self> {
        let address = head.target.strip_prefix("http://")?;
        let path_start = address.find(['/', '?']).unwrap_or(address.len());
        let (authority, path) = address.split_at(path_start);

        let endpoint = Endpoint::parse(authority)
            .or_else(|| Endpoint::parse(&format!("{authority}:{HTTP_PORT}")))?;
        let onward_head = onward_head(head, authority, path);

        Some(Self {
            endpoint,
            kind: RequestKind::Forward { onward_head },
        })
    }
}

fn onward_head(head: &Head, authority: &str, path: &str) -> String {
    let slash = if path.starts_with('/') { "" } else { "/" };
    let mut text = format!("{} {slash}{path} {}\r\n", head.method, head.version);

    // The host that the allow list judges, whatever the client's own header says.
    text.push_str(&format!("Host: {authority}\r\n"));
    // Only a connection's first request is read, so the server is asked to take no other.
    text.push_str("Connection: close\r\n");

    for header in &head.headers {
        if !header.is_any(&DROPPED_HEADERS) {
            text.push_str(&format!("{}: {}\r\n", header.name, header.value));
        }
    }

    text.push_str("\r\n");
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(lines: &str) -> Result<ProxyRequest, Refusal> {
        let head = Head::read(&mut format!("{lines}\r\n\r\n").as_bytes()).unwrap();
        ProxyRequest::parse(&head)
    }

    fn forward(endpoint: &str, onward_head: &str) -> ProxyRequest {
        ProxyRequest {
            endpoint: Endpoint::parse(endpoint).unwrap(),
            kind: RequestKind::Forward {
                onward_head: onward_head.into(),
            },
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
                Ok(forward(endpoint, &head))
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
        assert_eq!(request, Ok(forward("example.org:80", expected)));
    }

    #[test]
    fn any_other_target_is_refused() {
        for start in [
            "CONNECT example.org",
            "CONNECT http://example.org:80",
            "GET example.org:80",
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
