//! The proxy that `network.upstream` names, through which this machine reaches the internet.

use super::attempts::connect_to_any;
use super::blank::Spellings;
use super::endpoint::{Endpoint, HTTP_PORT};
use super::http::{Head, Header};
use super::no_proxy::NoProxy;
use super::reply_head::ReplyHead;
use crate::call::after;
use crate::error::{Error, Result};
use crate::percent;
use crate::stream::Timed;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use std::io::{self, BufReader, ErrorKind, Write};
use std::net::TcpStream;
use std::time::Duration;

const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];
const WANTS_LOGIN: u16 = 407;
/// It has to look the name up, and connect, before it can answer.
const TUNNEL_TIME: Duration = Duration::from_secs(30);

pub(crate) struct CompanyProxy {
    address: Endpoint,
    login: Option<Login>,
    no_proxy: NoProxy,
}

struct Login {
    /// What follows `Basic` in the header.
    token: String,
    /// The password, as it is in the URL and as it is meant.
    passwords: [String; 2],
    in_replies: Spellings,
}

impl CompanyProxy {
    /// Reads `[http://][USER[:PASSWORD]@]HOST[:PORT][/]`. No error repeats any part of the URL, for
    /// in a faulty one the password could be anywhere.
    pub(crate) fn parse(url: &str) -> Result<Self> {
        let authority = without_scheme(url.trim())?;
        let authority = authority.strip_suffix('/').unwrap_or(authority);
        let (login, host) = match authority.rsplit_once('@') {
            Some((login, host)) => (Some(Login::parse(login)), host),
            None => (None, authority),
        };

        let address = Endpoint::parse_with_default(host, HTTP_PORT)
            .filter(|address| !address.is_wildcard())
            .ok_or_else(|| faulty("has no host and port that can be read"))?;
        Ok(Self {
            address,
            login,
            no_proxy: NoProxy::of_this_process(),
        })
    }

    /// `host:port`, which is no secret.
    pub(crate) fn address(&self) -> String {
        self.address.to_string()
    }

    /// Its port, if it listens on this machine's loopback.
    pub(crate) fn loopback_port(&self) -> Option<u16> {
        self.address.loopback_port()
    }

    /// For the journal to blank.
    pub(crate) fn secrets(&self) -> Vec<String> {
        let Some(login) = &self.login else {
            return Vec::new();
        };
        let all = login.passwords.iter().chain([&login.token]);
        all.filter(|text| !text.is_empty()).cloned().collect()
    }

    pub(super) fn serves(&self, endpoint: &Endpoint) -> bool {
        !self.no_proxy.covers(endpoint)
    }

    /// The owner named it, so it may have any address.
    pub(super) fn connect(&self) -> io::Result<TcpStream> {
        let connected = self.address.resolve().and_then(|all| connect_to_any(&all));
        connected.map_err(|error| self.fault(error.kind(), &format!("cannot be reached: {error}")))
    }

    /// What is then read from the stream is the endpoint's own, from its first byte.
    pub(super) fn open_tunnel(&self, endpoint: &Endpoint) -> io::Result<TcpStream> {
        let stream = self.connect()?;
        let head = self.ask_for_tunnel(&stream, endpoint);
        let head = head.map_err(|error| self.fault(error.kind(), &format!("failed: {error}")))?;

        self.check_login(&head)?;
        if !head.is_success() {
            // Its own words might quote our request.
            return Err(self.fault(ErrorKind::Other, &format!("answered {}", head.status)));
        }
        Ok(stream)
    }

    fn ask_for_tunnel(&self, stream: &TcpStream, endpoint: &Endpoint) -> io::Result<ReplyHead> {
        let mut timed = Timed::new(stream, after(TUNNEL_TIME));
        let target = endpoint.to_string();
        let mut request = Head {
            method: "CONNECT".into(),
            headers: vec![Header::new("Host", &target)],
            target,
            version: "HTTP/1.1".into(),
        };
        request.headers.extend(self.login_header());
        timed.write_all(request.to_string().as_bytes())?;

        // A byte at a time, because a server that speaks first may be right behind the head.
        ReplyHead::read(&mut BufReader::with_capacity(1, timed))
    }

    /// The head that has this proxy fetch what the server's own head asks for.
    pub(super) fn head_for(&self, endpoint: &Endpoint, for_server: &Head) -> Head {
        // The proxy goes by the address, so that has the spelling that was judged.
        let authority = endpoint.to_string();
        let authority = authority.strip_suffix(":80").unwrap_or(&authority);

        let mut head = for_server.clone();
        head.target = format!("http://{authority}{}", for_server.target);

        if let Some(login) = self.login_header() {
            // A compressed error page could not be searched for the login, and would be withheld.
            head.headers
                .retain(|each| !each.is_any(&["accept-encoding"]));
            head.headers
                .push(Header::new("Accept-Encoding", "identity"));
            head.headers.push(login);
        }
        head
    }

    pub(super) fn login_header(&self) -> Option<Header> {
        let value = format!("Basic {}", self.login.as_ref()?.token);
        Some(Header::new("Proxy-Authorization", &value))
    }

    /// The ways in which one of its error pages might quote the login.
    pub(super) fn login_in_replies(&self) -> Option<&Spellings> {
        Some(&self.login.as_ref()?.in_replies)
    }

    /// Fails if the reply asks for a login. A command could not give one.
    pub(super) fn check_login(&self, reply: &ReplyHead) -> io::Result<()> {
        if reply.status != WANTS_LOGIN {
            return Ok(());
        }

        let what = match self.login {
            Some(_) => "answered 407: it does not take the name and password in --upstream",
            None => "answered 407: it wants a name and password in --upstream",
        };
        Err(self.fault(ErrorKind::PermissionDenied, what))
    }

    fn fault(&self, kind: ErrorKind, what: &str) -> io::Error {
        io::Error::new(kind, format!("the upstream proxy {} {what}", self.address))
    }
}

impl Login {
    fn parse(written: &str) -> Self {
        let (user, password) = written.split_once(':').unwrap_or((written, ""));
        let meant = percent::decode(password);
        let token = BASE64_STANDARD.encode([&percent::decode(user), &b":"[..], &meant].concat());

        Self {
            in_replies: Spellings::of(&token),
            passwords: [password.into(), String::from_utf8_lossy(&meant).into()],
            token,
        }
    }
}

/// The name of the variable by which the owner's other programs find a proxy for this endpoint.
pub(super) fn proxy_variable_for(endpoint: &Endpoint) -> Option<&'static str> {
    if NoProxy::of_this_process().covers(endpoint) {
        return None;
    }

    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    PROXY_VARIABLES.into_iter().find(is_set)
}

fn without_scheme(url: &str) -> Result<&str> {
    let Some((scheme, rest)) = url.split_once("://") else {
        return Ok(url);
    };

    match scheme.to_ascii_lowercase().as_str() {
        "http" => Ok(rest),
        "https" => Err(faulty(
            "starts with https://, and TLS to a proxy is not supported",
        )),
        _ => Err(faulty(
            "does not start with http://, and no other kind is supported",
        )),
    }
}

fn faulty(fault: &str) -> Error {
    Error::invalid(format!("the URL of the upstream proxy {fault}"))
        .help("write it as http://HOST:PORT or http://USER:PASSWORD@HOST:PORT")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_read_as_people_write_it() {
        for (url, address, login) in [
            (
                "http://proxy.example.org:3128",
                "proxy.example.org:3128",
                "",
            ),
            (" HTTP://Proxy/\n", "proxy:80", ""),
            ("10.0.0.1:8080", "10.0.0.1:8080", ""),
            ("http://[::1]", "[::1]:80", ""),
            ("http://ann:p%40ss@proxy:1", "proxy:1", "ann:p@ss"),
            (
                "http://a%5Cb:p@s:s/%z%@proxy:1/",
                "proxy:1",
                r"a\b:p@s:s/%z%",
            ),
            ("ann@proxy:1", "proxy:1", "ann:"),
        ] {
            let proxy = CompanyProxy::parse(url).unwrap();
            assert_eq!(proxy.address(), address);

            let token = proxy.login.map(|login| login.token).unwrap_or_default();
            assert_eq!(BASE64_STANDARD.decode(token).unwrap(), login.as_bytes());
        }
    }

    #[test]
    fn a_faulty_url_is_refused_without_being_repeated() {
        for (url, cause) in [
            ("https://ann:hunter2@proxy:1", "TLS to a proxy"),
            (
                "socks5://ann:hunter2@proxy:1",
                "does not start with http://",
            ),
            ("ann:hunter2://@proxy:1", "does not start with http://"),
            ("http://ann:hunter2", "no host and port"),
            ("http://ann:hunter2@proxy:1/a.pac", "no host and port"),
            ("http://*.example.org:1", "no host and port"),
            ("", "no host and port"),
        ] {
            let error = CompanyProxy::parse(url).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
