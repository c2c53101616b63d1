//! Allowed places, for programs that know of no proxy.
//!
//! For each place we listen in the sandbox, and what connects there is joined to that place if it
//! passes the proxy's own checks. `fixed` has the places that are reached without a look-up. For a
//! name, the `resolver` takes one of the `addresses`, and adds to the `listeners` when it is asked.

mod addresses;
pub(crate) mod dns;
mod fixed;
mod listeners;
mod resolver;
mod serve;

pub(crate) use fixed::{literal_addresses, localhost_ports, loopback_warnings};
pub(crate) use resolver::gives_address_to;
pub(crate) use serve::Direct;
