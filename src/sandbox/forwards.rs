//! The ways across the network's boundary beside the proxy: out to allowed places, and in to
//! published ports.

use crate::error::{Error, Result};
use crate::net::direct::{self, Direct};
use crate::net::{AllowList, CompanyProxy, Inside, Judge, is_in_use, proxy, publish};
use crate::plan::Plan;
use crate::stream::Acceptor;
use crate::view::{self, Machine, MountTable, Options, PublishedPort};
use std::sync::Arc;

/// Below this, listening needs a capability, unless the network namespace says otherwise.
const FIRST_ORDINARY_PORT: u16 = 1024;

/// Dropping it ends every connection, and frees the host's ports.
#[derive(Default)]
pub(super) struct Forwards {
    direct: Option<Direct>,
    published: Vec<Acceptor>,
}

impl Forwards {
    /// `judge` is the proxy's, if there is one.
    pub(super) fn start(
        asked: &Options,
        judge: Option<&Arc<Judge>>,
        sandbox: &Inside,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let mut forwards = Self::default();
        for port in &asked.publish {
            // The run that is being looked into may well be what has the port.
            if asked.is_trial && is_in_use(port.on_host) {
                let PublishedPort { on_host, inside } = port;
                warnings.push(format!(
                    "your port {on_host} is in use, so a run would not start just now; \
                     --publish HOSTPORT:{inside} chooses another"
                ));
                continue;
            }

            let acceptor = publish(port.on_host, sandbox.clone(), port.inside)?;
            forwards.published.push(acceptor);
        }

        if let Some(judge) = judge {
            warnings.extend(direct::loopback_warnings(judge.allow_list()));

            let mut own_ports = vec![proxy::PORT];
            own_ports.extend(asked.bridge_port);
            forwards.direct = Some(Direct::start(judge, sandbox, &own_ports, warnings)?);
        }
        Ok(forwards)
    }
}

/// Refuses to publish a port on which we listen ourselves. So a client from outside only ever
/// reaches a command, and no chain of forwards can close into a loop.
pub(super) fn check(asked: &Options, judge: Option<&Judge>) -> Result<()> {
    let allowed = judge.map(Judge::allow_list);
    for published in &asked.publish {
        let PublishedPort { on_host, inside } = *published;
        let leads_out = |list| direct::localhost_ports(list).any(|port| port == inside);

        let cause = if on_host == 0 || inside == 0 {
            "a port is from 1 to 65535".into()
        } else if allowed.is_some_and(leads_out) {
            format!("the allowed localhost:{inside} leads back out, so a connection could loop")
        } else if allowed.is_some() && inside == proxy::PORT {
            format!("in the sandbox, port {inside} is the proxy's")
        } else if asked.bridge_port == Some(inside) {
            format!("in the sandbox, port {inside} is the model bridge's")
        } else {
            continue;
        };
        let error = Error::invalid(format!("cannot publish {published}: {cause}"));
        return Err(error.help("have the server listen on another port, and publish that"));
    }

    let company_proxy = judge.and_then(Judge::company_proxy);
    let port = company_proxy.and_then(CompanyProxy::loopback_port);
    refuse_to_stand_in(asked, port, "the upstream proxy")
}

/// We send a secret to `server`, at this port of the host's loopback. While that server is down the
/// port can be published, and a command would get the secret.
pub(super) fn refuse_to_stand_in(asked: &Options, port: Option<u16>, server: &str) -> Result<()> {
    let Some(published) = asked.publish.iter().find(|each| Some(each.on_host) == port) else {
        return Ok(());
    };

    let PublishedPort { on_host, inside } = published;
    let cause = format!("cannot publish {published}: your port {on_host} is {server}'s");
    let help = format!("choose another port of the host's, with --publish HOSTPORT:{inside}");
    Err(Error::invalid(cause).help(help))
}

/// Adds what they need of the sandbox to a plan that is otherwise complete.
pub(super) fn add_to_plan(
    asked: &Options,
    allowed: Option<&AllowList>,
    machine: &Machine,
    mounts: &MountTable,
    plan: &mut Plan,
) {
    let Some(view) = &mut plan.view else {
        return;
    };

    // The resolver has port 53.
    let is_low = |port: &PublishedPort| port.inside < FIRST_ORDINARY_PORT;
    view.loopback.has_low_ports = allowed.is_some() || asked.publish.iter().any(is_low);

    if let Some(list) = allowed {
        let addresses = direct::literal_addresses(list);
        view.loopback.addresses.extend(addresses);

        let is_allowed = |name: &str| direct::gives_address_to(list, name);
        view::plan_name_files(asked, machine, mounts, is_allowed, plan);
    }
}
