//! A bridge's settings: its upstream, the way there, and the key.

use super::curl;
use crate::error::{Error, Result};
use crate::net::company_proxy::CompanyProxy;
use crate::net::endpoint::{Endpoint, HTTP_PORT};
use crate::process::Program;
use crate::sys;
use std::sync::Arc;

const HTTPS_PORT: u16 = 443;

/// A bridge that has not been started.
#[derive(Clone)]
pub(crate) struct Bridge {
    pub(crate) port: u16,
    /// The address that a request's path is appended to. It has no slash at its end.
    pub(super) upstream: String,
    pub(crate) key: String,
    /// What the agent has in place of the key.
    pub(crate) placeholder: String,
    pub(crate) curl: Program,
    /// Lines for curl's settings. Without any, it follows the owner's proxy variables.
    pub(super) route: String,
    /// Tells the owner of a fault, since the agent may keep it to itself.
    pub(crate) warn: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Bridge {
    pub(crate) fn new(port: u16, upstream: &str, key_variable: &str) -> Result<Self> {
        if !is_base_address(upstream) {
            return Err(Error::invalid(format!(
                "the upstream {upstream:?} is not an address such as https://api.example.org"
            )));
        }

        let value = std::env::var(key_variable).unwrap_or_default();
        let Some(key) = key_in(&value) else {
            let cause = format!("the variable {key_variable} does not hold a key");
            return Err(Error::invalid(cause));
        };

        let mut curl = Program::new("curl").current_dir("/");
        curl.resolve()?;

        Ok(Self {
            port,
            upstream: upstream.trim_end_matches('/').into(),
            key: key.into(),
            placeholder: format!(
                "agent-socket-{:016x}{:016x}",
                sys::random()?,
                sys::random()?
            ),
            curl,
            route: String::new(),
            warn: Arc::new(|_| {}),
        })
    }

    /// Has the model reached as an allowed server is.
    pub(crate) fn go_through(&mut self, proxy: &CompanyProxy) {
        let is_near = self.model().is_some_and(|model| !proxy.serves(&model));
        self.route = if is_near {
            curl::direct_route()
        } else {
            curl::route_through(proxy)
        };
    }

    /// The model's port, if it listens on this machine's loopback.
    pub(crate) fn loopback_port(&self) -> Option<u16> {
        self.model()?.loopback_port()
    }

    fn model(&self) -> Option<Endpoint> {
        let (scheme, rest) = self.upstream.split_once("://")?;
        let authority = rest.split('/').next()?;
        let after_login = authority.rsplit('@').next()?;

        let usual_port = if scheme == "https" {
            HTTPS_PORT
        } else {
            HTTP_PORT
        };
        Endpoint::parse_with_default(after_login, usual_port)
    }
}

/// Whether it is an HTTP address with a host, to which a path can be appended.
fn is_base_address(upstream: &str) -> bool {
    let after_scheme = upstream
        .strip_prefix("https://")
        .or_else(|| upstream.strip_prefix("http://"));
    let Some(rest) = after_scheme else {
        return false;
    };

    let has_host = !rest.is_empty() && !rest.starts_with('/');
    let is_printable = rest.bytes().all(|byte| byte.is_ascii_graphic());
    let ends_in_path = !rest.contains(['?', '#']);
    has_host && is_printable && ends_in_path
}

fn key_in(value: &str) -> Option<&str> {
    let key = value.trim();
    // A line break would add a line to curl's settings.
    if key.is_empty() || key.contains(char::is_control) {
        return None;
    }
    Some(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upstream_is_an_http_address_that_a_path_can_follow() {
        assert!(is_base_address("https://api.example.org"));
        assert!(is_base_address("http://api.example.org:8080/v1/"));

        for upstream in [
            "api.example.org",
            "ftp://api.example.org",
            "https://",
            "https:///v1",
            "https://api.example.org/a b",
            "https://api.example.org/é",
            "https://api.example.org?a",
            "https://api.example.org#a",
        ] {
            let error = Bridge::new(1, upstream, "PATH").err().unwrap();
            assert_eq!(
                error.to_string(),
                format!(
                    "the upstream {upstream:?} is not an address such as https://api.example.org"
                )
            );
        }
    }

    #[test]
    fn a_key_is_one_line_that_is_not_blank() {
        assert_eq!(key_in(" a b\n"), Some("a b"));
        assert_eq!(key_in(" \n"), None);
        assert_eq!(key_in("a\nb"), None);

        let error = Bridge::new(1, "https://example.org", "NEVER_SET").err();
        assert_eq!(
            error.unwrap().to_string(),
            "the variable NEVER_SET does not hold a key"
        );
    }

    #[test]
    fn a_new_bridge_has_the_variables_key_and_a_placeholder_of_its_own() {
        // Any variable that is set can stand for a key.
        let new = || Bridge::new(1, "https://example.org/v1//", "PATH").expect("it needs curl");
        let bridge = new();

        assert_eq!(bridge.upstream, "https://example.org/v1");
        assert_eq!(bridge.key, std::env::var("PATH").unwrap());
        assert_eq!(bridge.placeholder.len(), "agent-socket-".len() + 32);
        assert_ne!(bridge.placeholder, new().placeholder);
    }
}
