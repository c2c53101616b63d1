//! A company's proxy, while it fetches one plain HTTP request for us.
//!
//! It gets the owner's login with that request. So its replies, unlike a server's, could hold that.

use super::request::Forward;
use crate::net::blank::Spellings;
use crate::net::company_proxy::CompanyProxy;
use crate::net::endpoint::Endpoint;
use crate::net::http::Head;
use crate::net::judge::Judge;
use crate::net::refusal::{Refusal, Status};
use crate::net::reply_head::ReplyHead;
use std::io;
use std::net::TcpStream;

pub(super) struct Fetcher<'a> {
    judge: &'a Judge,
    proxy: &'a CompanyProxy,
    endpoint: Endpoint,
}

impl<'a> Fetcher<'a> {
    pub(super) fn new(judge: &'a Judge, proxy: &'a CompanyProxy, endpoint: Endpoint) -> Self {
        Self {
            judge,
            proxy,
            endpoint,
        }
    }

    pub(super) fn connect(&self, request: &Forward) -> Result<TcpStream, Refusal> {
        // The reply to this is the request, as it came (RFC 9110, 9.3.8).
        if request.onward.method.eq_ignore_ascii_case("TRACE") {
            let reason = "TRACE is not passed to the upstream proxy, which would show its login";
            return Err(Refusal::new(Status::Forbidden, reason));
        }
        self.proxy.connect().map_err(|fault| self.report(&fault))
    }

    pub(super) fn head_for(&self, request: &Forward) -> Head {
        self.proxy.head_for(&self.endpoint, &request.onward)
    }

    pub(super) fn check(&self, reply: &ReplyHead) -> Result<(), Refusal> {
        let checked = self.proxy.check_login(reply);
        checked.map_err(|fault| self.report(&fault))
    }

    /// What must be taken out of this reply. A proxy's own pages may quote the request's headers.
    pub(super) fn secret_in(&self, reply: &ReplyHead) -> Option<&Spellings> {
        self.proxy
            .login_in_replies()
            .filter(|_| !reply.is_success())
    }

    fn report(&self, fault: &io::Error) -> Refusal {
        self.judge.report_company_proxy(&self.endpoint, fault)
    }
}
