//! Preparing the sandbox's own network for the host's listeners.

use crate::plan::View;
use crate::sys::socket;
use std::fs;

/// Like all of `/proc/sys/net`, it belongs to the network namespace of whoever opens it.
const FIRST_FREE_PORT: &str = "/proc/sys/net/ipv4/ip_unprivileged_port_start";

/// The caller is in the sandbox's namespaces, and still has its capabilities there.
///
/// A step that fails opens nothing, and the proxy works without it. The host finds out when it
/// cannot listen, and warns the owner.
pub(super) fn prepare(view: &View) {
    // Otherwise this would be the host's network.
    if !view.private_network {
        return;
    }

    // So nobody needs to keep a capability in order to listen on port 53 or 443.
    if view.loopback.has_low_ports {
        let _ = fs::write(FIRST_FREE_PORT, "0");
    }
    for &address in &view.loopback.addresses {
        let _ = socket::add_to_loopback(address);
    }
}
