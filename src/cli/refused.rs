//! Tells the owner what the network has refused, and which option would allow it. Also passes
//! on the model bridge's warnings.

use super::printing::output::warn;
use crate::HostBuilder;
use crate::host::OTHER_TARGETS;
use crate::journal::Need;
use crate::net::with_advice;
use serde_json::Value;
use std::collections::BTreeSet;

/// As a listener it has a thread of its own, so a stderr that nobody reads holds up no connection.
pub(super) fn telling_of_refusals(builder: HostBuilder) -> HostBuilder {
    let mut told = Told::default();
    builder.listen(Need::WhatItCan, move |record| {
        if let Some(warning) = told.news_in(record.json()) {
            warn(warning);
        }
    })
}

/// The targets so far. The journal tells only so many apart, which bounds this too.
#[derive(Default)]
struct Told(BTreeSet<String>);

impl Told {
    fn news_in(&mut self, record: &Value) -> Option<String> {
        if record["type"] == "warning" {
            return record["text"].as_str().map(str::to_owned);
        }
        if record["type"] != "network" {
            return None;
        }
        let target = record["target"].as_str()?;
        let reason = record["reason"].as_str()?;

        if !self.0.insert(target.into()) {
            return None;
        }
        if target == OTHER_TARGETS {
            return Some("the network has refused too many places to name the rest".into());
        }
        let reason = with_advice(target, reason);
        Some(format!("the network refused {target}: {reason}"))
    }
}
