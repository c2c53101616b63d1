//! The one place that decides whether a command may reach an endpoint, and connects if it may.

use super::allow_list::AllowList;
use super::dial::{DialError, dial};
use super::endpoint::Endpoint;
use super::refusal::{Refusal, Status};
use std::net::TcpStream;
use std::sync::OnceLock;

const NOT_LISTED: &str = "it is not on the sandbox's network allow list";
const NOT_PUBLIC: &str = "it resolves to a loopback, private or link-local address, \
                          which the allow list must give literally";
pub(super) const LOOPBACK_HINT: &str =
    "; a server inside the sandbox is reached as localhost, without the proxy";

/// Is told the `host:port` that was refused, and the reason.
type OnRefusal = Box<dyn Fn(&str, &str) + Send + Sync>;

/// One for each sandbox. Every way out of it shares this.
pub(crate) struct Judge {
    allow_list: AllowList,
    on_refusal: OnceLock<OnRefusal>,
}

impl Judge {
    pub(crate) fn new(allow_list: AllowList) -> Self {
        Self {
            allow_list,
            on_refusal: OnceLock::new(),
        }
    }

    pub(super) fn allow_list(&self) -> &AllowList {
        &self.allow_list
    }

    /// Sets who hears of forbidden endpoints. Only the first call counts.
    pub(crate) fn on_refusal(&self, tell: OnRefusal) {
        let _ = self.on_refusal.set(tell);
    }

    /// Connects from the host's network. A forbidden endpoint is reported before this returns.
    pub(super) fn connect(&self, endpoint: &Endpoint) -> Result<TcpStream, Refusal> {
        // This comes before the look-up, because a name sent to a resolver can carry data out.
        if !self.allow_list.allows(endpoint) {
            return Err(self.forbid(endpoint, NOT_LISTED));
        }

        match dial(endpoint) {
            Ok(upstream) => Ok(upstream),
            Err(DialError::NotPublic) => Err(self.forbid(endpoint, NOT_PUBLIC)),
            Err(DialError::Unreachable(error)) => {
                let reason = format!("cannot reach {endpoint}: {error}");
                Err(Refusal::new(Status::BadGateway, reason))
            }
        }
    }

    /// Reports a forbidden endpoint, and returns the client's answer.
    fn forbid(&self, endpoint: &Endpoint, reason: &str) -> Refusal {
        if let Some(tell) = self.on_refusal.get() {
            tell(&endpoint.to_string(), reason);
        }

        let mut answer = format!("{endpoint} is refused: {reason}");
        if endpoint.is_loopback() {
            answer.push_str(LOOPBACK_HINT);
        }
        Refusal::new(Status::Forbidden, answer)
    }
}
