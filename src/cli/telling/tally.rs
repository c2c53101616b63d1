//! Counts what a run has been refused, and notes what has aborted it.
//!
//! It sees each record as that is written. A listener could miss some.

use crate::HostBuilder;
use crate::cli::records::open_calls::{OpenCalls, is_housekeeping};
use crate::net::entry_that_allows;
use crate::sys::lock;
use serde_json::Value;
use std::sync::{Arc, Mutex};

/// Further denials are only counted.
const MAX_DENIALS: usize = 100;
const MAX_TARGET_CHARS: usize = 1000;

#[derive(Default)]
pub(super) struct Tally {
    /// The first ones.
    pub(super) denials: Vec<Denial>,
    /// How many there were in all.
    pub(super) denied: usize,
    /// The journal tells only so many apart, which bounds this too.
    pub(super) refused_hosts: Vec<RefusedHost>,
    /// The `by` of the first abort.
    pub(super) aborted_by: Option<Value>,
    /// Only its end says that a call was denied, and only its start what it was.
    open: OpenCalls<Denial>,
}

pub(super) struct Denial {
    pub(super) op: String,
    pub(super) target: String,
    pub(super) reason: String,
}

pub(super) struct RefusedHost {
    pub(super) target: String,
    pub(super) reason: String,
    /// The value of `--allow` that would let it through, if one would.
    pub(super) entry: Option<String>,
}

/// A tally that a host is adding to.
#[derive(Default)]
pub(in crate::cli) struct Tallying(Arc<Mutex<Tally>>);

impl Tallying {
    pub(in crate::cli) fn attach(&self, builder: HostBuilder) -> HostBuilder {
        let tally = self.0.clone();
        builder.witness(Box::new(move |record| lock(&tally).add(record)))
    }

    pub(super) fn take(&self) -> Tally {
        std::mem::take(&mut lock(&self.0))
    }
}

impl Tally {
    fn add(&mut self, record: &Value) {
        match record["type"].as_str() {
            Some("call") => self.begin(record),
            Some("end") => self.end(record),
            Some("abort") if self.aborted_by.is_none() => {
                self.aborted_by = Some(record["by"].clone())
            }
            Some("network") => self.add_refusal(record),
            _ => {}
        }
    }

    fn begin(&mut self, call: &Value) {
        // A question about a server that ends in a no is among the refused hosts.
        if is_housekeeping(call) || call["op"] == "network" {
            return;
        }

        let mut rest = text(call, "target").chars();
        let mut target: String = rest.by_ref().take(MAX_TARGET_CHARS).collect();
        target.extend(rest.next().map(|_| '…'));

        let if_denied = Denial {
            op: text(call, "op").into(),
            target,
            reason: String::new(),
        };
        self.open.begin(call, if_denied);
    }

    fn end(&mut self, end: &Value) {
        let Some(mut denial) = self.open.end(end).filter(|_| end["outcome"] == "denied") else {
            return;
        };

        self.denied += 1;
        if self.denials.len() < MAX_DENIALS {
            denial.reason = text(end, "cause").into();
            self.denials.push(denial);
        }
    }

    fn add_refusal(&mut self, record: &Value) {
        let target = text(record, "target");
        if self.refused_hosts.iter().any(|host| host.target == target) {
            return;
        }

        let reason = text(record, "reason");
        self.refused_hosts.push(RefusedHost {
            target: target.into(),
            reason: reason.into(),
            entry: entry_that_allows(target, reason),
        });
    }
}

fn text<'a>(record: &'a Value, key: &str) -> &'a str {
    record[key].as_str().unwrap_or_default()
}
