//! The hosts and ports that commands may reach through the proxy.

use crate::error::{Error, Result};

/// The owner's entries, each of them `host:port` or `*.domain:port`.
pub(crate) struct AllowList {
    pub(super) entries: Vec<super::proxy::Endpoint>,
}

impl AllowList {
    pub(crate) fn parse(texts: &[String]) -> Result<Self> {
        let mut entries = Vec::new();
        for text in texts {
            let Some(entry) = super::proxy::Endpoint::parse(text) else {
                let cause = format!("the network entry {text:?} is not host:port");
                return Err(Error::invalid(cause)
                    .help(r#"write it as "example.org:443" or "*.example.org:443""#));
            };
            entries.push(entry);
        }
        Ok(Self { entries })
    }
}
