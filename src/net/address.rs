//! Tells the internet's addresses from those of this machine and of the networks around it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

pub(super) fn is_public(address: IpAddr) -> bool {
    // This turns `::ffff:a.b.c.d` into `a.b.c.d`.
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    match address.octets() {
        // "This network". Linux takes 0.0.0.0 to mean this machine.
        [0, ..] => false,
        // Loopback.
        [127, ..] => false,
        // Private networks.
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] => false,
        // Link-local, where clouds serve a machine's credentials.
        [169, 254, ..] => false,
        // Shared by a carrier's customers, and used by some VPNs.
        [100, 64..=127, ..] => false,
        // Assigned to protocols.
        [192, 0, 0, _] => false,
        // Set aside for benchmarks.
        [198, 18..=19, ..] => false,
        // Multicast, reserved and broadcast.
        [224..=255, ..] => false,
        _ => true,
    }
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 and 6to4 carry an IPv4 address, and lead to it.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            let [a, b] = high.to_be_bytes();
            let [c, d] = low.to_be_bytes();
            is_public_v4(Ipv4Addr::new(a, b, c, d))
        }
        // Global unicast.
        [0x2000..=0x3fff, ..] => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first and the last address of each range.
    const NOT_PUBLIC: [(&str, &str); 10] = [
        ("0.0.0.0", "0.255.255.255"),
        ("10.0.0.0", "10.255.255.255"),
        ("100.64.0.0", "100.127.255.255"),
        ("127.0.0.0", "127.255.255.255"),
        ("169.254.0.0", "169.254.255.255"),
        ("172.16.0.0", "172.31.255.255"),
        ("192.0.0.0", "192.0.0.255"),
        ("192.168.0.0", "192.168.255.255"),
        ("198.18.0.0", "198.19.255.255"),
        ("224.0.0.0", "255.255.255.255"),
    ];

    /// Checks the address itself, and each IPv6 address that leads to it.
    fn assert_every_form(bits: u32, expected: bool) {
        let plain = Ipv4Addr::from_bits(bits);
        let mapped = plain.to_ipv6_mapped();
        let nat64 = Ipv6Addr::from_bits(0x0064_ff9b << 96 | u128::from(bits));
        let six_to_four = Ipv6Addr::from_bits(0x2002 << 112 | u128::from(bits) << 80);

        let forms: [IpAddr; 4] = [
            plain.into(),
            mapped.into(),
            nat64.into(),
            six_to_four.into(),
        ];
        for form in forms {
            assert_eq!(is_public(form), expected, "{form}");
        }
    }

    #[test]
    fn each_range_that_is_not_public_ends_exactly_at_its_edges() {
        for (first, last) in NOT_PUBLIC {
            let first = first.parse::<Ipv4Addr>().unwrap().to_bits();
            let last = last.parse::<Ipv4Addr>().unwrap().to_bits();
            assert_every_form(first, false);
            assert_every_form(last, false);

            let neighbours = [first.checked_sub(1), last.checked_add(1)];
            for neighbour in neighbours.into_iter().flatten() {
                assert_every_form(neighbour, true);
            }
        }
    }

    #[test]
    fn of_other_ipv6_addresses_only_global_unicast_is_public() {
        for (address, expected) in [
            ("::", false),
            ("::1", false),
            ("64:ff9b:1::c000:201", false),
            ("1fff:ffff:ffff:ffff:ffff:ffff:ffff:ffff", false),
            ("2000::", true),
            ("2001:db8::1", true),
            ("3fff:ffff:ffff:ffff:ffff:ffff:ffff:ffff", true),
            ("4000::", false),
            ("fd00::1", false),
            ("fe80::1", false),
            ("ff02::1", false),
        ] {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }
}
