//! The one place that decides whether a command may reach an endpoint, and connects if it may.

use super::allow_list::AllowList;
use super::attempts::connect_to_any;
use super::company_proxy::{CompanyProxy, proxy_variable_for};
use super::endpoint::Endpoint;
use super::questions::{Asker, Outcome, Questions};
use super::refusal::{Refusal, Status};
use super::route::{NoRoute, Route, route};
use crate::error::Error;
use std::io;
use std::net::TcpStream;
use std::sync::OnceLock;

const NOT_LISTED: &str = "it is not on the sandbox's network allow list";
const NAME_NOT_LISTED: &str = "the name is not on the sandbox's network allow list";
const NOT_A_NAME: &str = "no host can have this name";
const NOT_PUBLIC: &str = "it resolves to a loopback, private or link-local address, \
                          which the allow list must give literally";
const ADVICE_START: &str = "; --allow ";
const ADVICE_END: &str = " would allow it";
pub(super) const LOOPBACK_HINT: &str =
    "; a server inside the sandbox is reached as localhost, without the proxy";

/// Is told what was refused, and the reason. That is a `host:port`, or the name of a look-up.
type OnRefusal = Box<dyn Fn(&str, &str) + Send + Sync>;

/// One for each sandbox. Every way out of it shares this.
pub(crate) struct Judge {
    allow_list: AllowList,
    company_proxy: Option<CompanyProxy>,
    /// It is there if the owner wants to be asked.
    questions: Option<Questions>,
    on_refusal: OnceLock<OnRefusal>,
}

impl Judge {
    pub(crate) fn new(allow_list: AllowList) -> Self {
        Self {
            allow_list,
            company_proxy: None,
            questions: None,
            on_refusal: OnceLock::new(),
        }
    }

    pub(crate) fn behind(mut self, company_proxy: CompanyProxy) -> Self {
        self.company_proxy = Some(company_proxy);
        self
    }

    pub(crate) fn asking(mut self) -> Self {
        self.questions = Some(Questions::default());
        self
    }

    pub(crate) fn allow_list(&self) -> &AllowList {
        &self.allow_list
    }

    pub(crate) fn company_proxy(&self) -> Option<&CompanyProxy> {
        self.company_proxy.as_ref()
    }

    /// Sets who hears of forbidden endpoints. Only the first call counts.
    pub(crate) fn on_refusal(&self, tell: OnRefusal) {
        let _ = self.on_refusal.set(tell);
    }

    /// Sets who asks the owner, if this judge is [`asking`](Self::asking).
    pub(crate) fn on_question(&self, asker: Asker) {
        if let Some(questions) = &self.questions {
            questions.set_asker(asker);
        }
    }

    /// What the journal must blank.
    pub(crate) fn secrets(&self) -> Vec<String> {
        let secrets = self.company_proxy.as_ref().map(CompanyProxy::secrets);
        secrets.unwrap_or_default()
    }

    /// Gives the owner the chance to allow an endpoint. Nothing is resolved before the answer.
    pub(super) fn ask_if_unlisted(&self, endpoint: &Endpoint) -> Result<(), Refusal> {
        let Some(questions) = &self.questions else {
            return Ok(());
        };
        if self.allow_list.allows(endpoint) {
            return Ok(());
        }

        match questions.ask(endpoint) {
            Outcome::Allowed => Ok(()),
            Outcome::Denied(reason) | Outcome::Unanswered(reason) => {
                let reason = format!("{NOT_LISTED} ({reason})");
                Err(self.forbid(endpoint, &advise(&reason, &endpoint.to_string())))
            }
        }
    }

    /// Connects from the host's network. A forbidden endpoint is reported before this returns.
    pub(super) fn connect(&self, endpoint: &Endpoint) -> Result<TcpStream, Refusal> {
        self.connect_by(&self.route(endpoint)?, endpoint)
    }

    /// The first half of [`connect`](Self::connect), which has all the checks.
    pub(super) fn route(&self, endpoint: &Endpoint) -> Result<Route<'_>, Refusal> {
        // This comes before the look-up, because a name sent to a resolver can carry data out.
        if !self.allows(endpoint) {
            return Err(self.forbid(endpoint, NOT_LISTED));
        }

        let company_proxy = self.company_proxy.as_ref();
        match route(endpoint, company_proxy, |address| self.allows(address)) {
            Ok(route) => Ok(route),
            Err(NoRoute::NotPublic(address)) => {
                Err(self.forbid(endpoint, &advise(NOT_PUBLIC, &address.to_string())))
            }
            Err(NoRoute::Unresolved(error)) => Err(self.unreachable(endpoint, &error)),
        }
    }

    /// The second half.
    pub(super) fn connect_by(
        &self,
        route: &Route,
        endpoint: &Endpoint,
    ) -> Result<TcpStream, Refusal> {
        match route {
            Route::Direct(addresses) => {
                connect_to_any(addresses).map_err(|error| self.unreachable(endpoint, &error))
            }
            Route::Through(proxy) => {
                let tunnel = proxy.open_tunnel(endpoint);
                tunnel.map_err(|error| self.report_company_proxy(endpoint, &error))
            }
        }
    }

    /// Only the owner can mend such a fault. Returns the client's answer.
    pub(super) fn report_company_proxy(&self, endpoint: &Endpoint, fault: &io::Error) -> Refusal {
        self.report(&endpoint.to_string(), &fault.to_string());
        Refusal::new(
            Status::BadGateway,
            format!("cannot reach {endpoint}: {fault}"),
        )
    }

    /// Reports the look-up of a name that no entry covers. A look-up does not say its port.
    pub(super) fn refuse_look_up(&self, name: &str) {
        let could_be_listed = Endpoint::parse(&format!("{name}:1")).is_some();
        if could_be_listed {
            self.report(name, &advise(NAME_NOT_LISTED, &format!("{name}:PORT")));
        } else {
            self.report(name, NOT_A_NAME);
        }
    }

    /// Reports an allowed place for which we cannot listen in the sandbox.
    pub(super) fn report_no_listener(&self, place: &Endpoint, error: &Error) {
        let reason = format!(
            "it is allowed, but only the proxy leads there, because we cannot listen on that port \
             in the sandbox: {error}"
        );
        self.report(&place.to_string(), &reason);
    }

    fn allows(&self, endpoint: &Endpoint) -> bool {
        let is_approved = |questions: &Questions| questions.is_allowed(endpoint);
        self.allow_list.allows(endpoint) || self.questions.as_ref().is_some_and(is_approved)
    }

    fn unreachable(&self, endpoint: &Endpoint, error: &io::Error) -> Refusal {
        let mut reason = format!("cannot reach {endpoint}: {error}");
        if self.company_proxy.is_none()
            && let Some(variable) = proxy_variable_for(endpoint)
        {
            let hint =
                format!("if this machine needs its proxy, pass --upstream '${{{variable}}}'");
            reason = format!("{reason}; {hint}");

            // A client that ignores our proxy gets no answer, and only the owner can mend this.
            self.report(
                &endpoint.to_string(),
                &format!("it cannot be reached: {error}; {hint}"),
            );
        }
        Refusal::new(Status::BadGateway, reason)
    }

    /// Reports a forbidden endpoint, and returns the client's answer.
    fn forbid(&self, endpoint: &Endpoint, reason: &str) -> Refusal {
        let target = endpoint.to_string();
        self.report(&target, reason);

        let mut answer = format!("{target} is refused: {}", with_advice(&target, reason));
        if endpoint.is_loopback() {
            answer.push_str(LOOPBACK_HINT);
        }
        Refusal::new(Status::Forbidden, answer)
    }

    fn report(&self, target: &str, reason: &str) {
        if let Some(tell) = self.on_refusal.get() {
            tell(target, reason);
        }
    }
}

/// A reported reason, with the option that would allow its target.
///
/// The journal's words for an unlisted endpoint are a released format, so they lack the option.
/// Every other reason has it already, if there is one.
pub(crate) fn with_advice(target: &str, reason: &str) -> String {
    if reason == NOT_LISTED {
        return advise(reason, target);
    }
    reason.into()
}

/// The entry that such a reason advises, if it advises one.
#[cfg(feature = "cli")]
pub(crate) fn entry_that_allows(target: &str, reason: &str) -> Option<String> {
    let advised = with_advice(target, reason);
    let (_, entry) = advised
        .strip_suffix(ADVICE_END)?
        .rsplit_once(ADVICE_START)?;
    Some(entry.into())
}

fn advise(reason: &str, entry: &str) -> String {
    format!("{reason}{ADVICE_START}{entry}{ADVICE_END}")
}
