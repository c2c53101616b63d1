//! The table that gives each allowed name an address of the sandbox's loopback.

use std::collections::{HashMap, VecDeque};
use std::net::Ipv4Addr;

/// Far from the addresses that people choose by hand, such as 127.0.0.2 and 127.0.1.1.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 64, 0, 1);
const LAST_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 255, 255, 254);
/// For all the names that only a wildcard covers. Each listener is a descriptor of the host's.
const MAX_WILDCARD_LISTENERS: usize = 256;

pub(super) struct Addresses {
    /// No address is given twice. So a client that has kept an old one cannot reach another name.
    next: Ipv4Addr,
    by_name: HashMap<String, Ipv4Addr>,
    /// Commands can think of any number of these. The one that was looked up last is at the back.
    under_wildcards: VecDeque<WildcardName>,
}

struct WildcardName {
    name: String,
    listeners: usize,
}

impl Addresses {
    pub(super) fn new() -> Self {
        Self {
            next: FIRST_ADDRESS,
            by_name: HashMap::new(),
            under_wildcards: VecDeque::new(),
        }
    }

    /// `None` once all twelve million have been given out.
    pub(super) fn of(&mut self, name: &str) -> Option<Ipv4Addr> {
        if let Some(&known) = self.by_name.get(name) {
            return Some(known);
        }
        if self.next > LAST_ADDRESS {
            return None;
        }

        let address = self.next;
        self.next = Ipv4Addr::from_bits(address.to_bits() + 1);
        self.by_name.insert(name.into(), address);
        Some(address)
    }

    /// Notes a look-up of a name that only a wildcard covers, and that needs so many listeners.
    /// Returns the names that are forgotten to make room: those that were looked up longest ago.
    pub(super) fn make_room_for(&mut self, name: &str, listeners: usize) -> Vec<String> {
        self.under_wildcards.retain(|other| other.name != name);
        let others = self.under_wildcards.iter().map(|other| other.listeners);
        let mut needed = listeners + others.sum::<usize>();

        let mut forgotten = Vec::new();
        while needed > MAX_WILDCARD_LISTENERS
            && let Some(oldest) = self.under_wildcards.pop_front()
        {
            needed -= oldest.listeners;
            self.by_name.remove(&oldest.name);
            forgotten.push(oldest.name);
        }

        let name = name.into();
        self.under_wildcards
            .push_back(WildcardName { name, listeners });
        forgotten
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_keeps_its_address_and_none_lies_outside_loopback() {
        let mut addresses = Addresses::new();
        assert_eq!(addresses.of("a"), Some(FIRST_ADDRESS));

        addresses.next = LAST_ADDRESS;
        assert_eq!(addresses.of("b"), Some(LAST_ADDRESS));
        assert_eq!(addresses.of("c"), None);
        assert_eq!(addresses.of("a"), Some(FIRST_ADDRESS));
    }

    #[test]
    fn the_name_that_was_looked_up_longest_ago_makes_room_and_its_address_is_not_reused() {
        let mut addresses = Addresses::new();
        let mut look_up = |name, listeners| {
            let forgotten = addresses.make_room_for(name, listeners);
            (addresses.of(name).unwrap().octets()[3], forgotten.join(" "))
        };

        assert_eq!(look_up("a", 128), (1, "".into()));
        assert_eq!(look_up("b", 128), (2, "".into()));
        assert_eq!(look_up("a", 128), (1, "".into()));
        assert_eq!(look_up("c", 1), (3, "b".into()));
        assert_eq!(look_up("b", 128), (4, "a".into()));
    }
}
