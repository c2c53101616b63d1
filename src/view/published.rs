//! A port of the host's loopback that leads to a server in the sandbox, as plain data.

use std::fmt::{self, Display};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PublishedPort {
    pub(crate) on_host: u16,
    pub(crate) inside: u16,
}

impl Display for PublishedPort {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.on_host, self.inside)
    }
}
