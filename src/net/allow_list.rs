//! The hosts and ports that commands may reach.

use super::endpoint::Endpoint;
use crate::error::{Error, Result};

/// The owner's entries, each of them `host:port` or `*.domain:port`.
#[derive(Debug)]
pub(crate) struct AllowList {
    entries: Vec<Endpoint>,
}

impl AllowList {
    pub(crate) fn parse(texts: &[String]) -> Result<Self> {
        let mut entries = Vec::new();
        for text in texts {
            let Some(entry) = Endpoint::parse(text) else {
                let cause = format!("the network entry {text:?} is not host:port");
                return Err(Error::invalid(cause)
                    .help(r#"write it as "example.org:443" or "*.example.org:443""#));
            };
            entries.push(entry);
        }
        Ok(Self { entries })
    }

    pub(super) fn entries(&self) -> &[Endpoint] {
        &self.entries
    }

    pub(super) fn allows(&self, wanted: &Endpoint) -> bool {
        self.entries.iter().any(|entry| covers(entry, wanted))
    }

    /// Whether an entry has exactly this host, on any port.
    pub(super) fn has_host(&self, host: &str) -> bool {
        self.entries.iter().any(|entry| entry.host() == host)
    }
}

fn covers(entry: &Endpoint, wanted: &Endpoint) -> bool {
    if entry.port() != wanted.port() {
        return false;
    }

    // The suffix keeps its dot, so `*.example.org` does not cover `badexample.org`.
    let Some(suffix) = entry.host().strip_prefix('*') else {
        return entry.host() == wanted.host();
    };
    // An address has dots too, but `*.1` must not cover `127.0.0.1`.
    wanted.host().ends_with(suffix) && !wanted.is_address()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;

    fn parse(entries: &[&str]) -> Result<AllowList> {
        let texts: Vec<String> = entries.iter().map(ToString::to_string).collect();
        AllowList::parse(&texts)
    }

    fn allows(entries: &[&str], wanted: &str) -> bool {
        let wanted = Endpoint::parse(wanted).unwrap();
        parse(entries).unwrap().allows(&wanted)
    }

    #[test]
    fn an_empty_list_allows_nothing() {
        assert!(!allows(&[], "example.org:443"));
    }

    #[test]
    fn each_entry_allows_its_own_host_on_its_own_port() {
        let list = ["a.example.org:443", "b.example.org:80"];
        assert!(allows(&list, "a.example.org:443"));
        assert!(allows(&list, "b.example.org:80"));

        assert!(!allows(&list, "a.example.org:80"));
        assert!(!allows(&list, "b.example.org:443"));
        assert!(!allows(&list, "c.example.org:443"));
        assert!(!allows(&list, "www.a.example.org:443"));
        assert!(!allows(&list, "example.org:443"));
    }

    #[test]
    fn a_wildcard_covers_subdomains_on_its_port_and_nothing_else() {
        let list = ["*.a.example.org:443"];
        assert!(allows(&list, "www.a.example.org:443"));
        assert!(allows(&list, "x.y.a.example.org:443"));

        assert!(!allows(&list, "a.example.org:443"));
        assert!(!allows(&list, "bada.example.org:443"));
        assert!(!allows(&list, "www.a.example.org:80"));
        assert!(!allows(&list, "www.a.example.org.b.example.org:443"));
    }

    #[test]
    fn a_wildcard_covers_no_address() {
        assert!(!allows(&["*.1:80"], "127.0.0.1:80"));
        assert!(allows(&["*.1:80"], "a.1:80"));
    }

    #[test]
    fn the_spelling_of_a_host_makes_no_difference() {
        assert!(allows(&["example.org:443"], "EXAMPLE.org.:443"));
        assert!(allows(&["*.Example.org.:443"], "A.example.ORG:443"));
        assert!(allows(&["127.0.0.1:80"], "[::ffff:127.0.0.1]:80"));
        assert!(allows(&["[0:0::1]:80"], "[::1]:80"));
    }

    #[test]
    fn a_name_does_not_stand_for_its_address() {
        assert!(!allows(&["localhost:80"], "127.0.0.1:80"));
        assert!(!allows(&["127.0.0.1:80"], "localhost:80"));
    }

    #[test]
    fn a_wrong_entry_is_named() {
        let error = parse(&["a.example.org:443", "b.example.org"]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_eq!(
            error.to_string(),
            "the network entry \"b.example.org\" is not host:port\n\
             help: write it as \"example.org:443\" or \"*.example.org:443\""
        );
    }
}
