//! Classifies IP addresses as public, private, loopback or reserved.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// How far an address is from this machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressClass {
    Public,
    /// An organisation's own network, which may also use the ranges that are kept for documentation.
    Private,
    Loopback,
    /// Link-local, cloud metadata, multicast and the like: never reached.
    Reserved,
}

/// Classifies `address`. An IPv6 address that carries an IPv4 one is judged by it.
pub fn classify(address: IpAddr) -> AddressClass {
    match address.to_canonical() {
        IpAddr::V4(address) => classify_v4(address),
        IpAddr::V6(address) => classify_v6(address),
    }
}

fn classify_v4(address: Ipv4Addr) -> AddressClass {
    match address.octets() {
        [127, ..] => AddressClass::Loopback,
        // Metadata services that lie outside the link-local range.
        [100, 100, 100, 200] | [168, 63, 129, 16] => AddressClass::Reserved,
        [10, ..]
        | [172, 16..=31, ..]
        | [192, 168, ..]
        | [100, 64..=127, ..]
        | [198, 18..=19, ..] => AddressClass::Private,
        [0 | 224..=255, ..] | [169, 254, ..] | [192, 0, 0, _] => AddressClass::Reserved,
        _ if address.is_documentation() => AddressClass::Private,
        _ => AddressClass::Public,
    }
}

fn classify_v6(address: Ipv6Addr) -> AddressClass {
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 1] => AddressClass::Loopback,
        // NAT64 and 6to4.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            match classify_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low))) {
                AddressClass::Public => AddressClass::Public,
                _ => AddressClass::Reserved,
            }
        }
        // Metadata services, then Teredo and its neighbours, then documentation.
        [0xfd00, 0xec2, ..] | [0xfd20, 0xce, ..] | [0x2001, 0..=0x1ff | 0xdb8, ..] => {
            AddressClass::Reserved
        }
        [0xfc00..=0xfdff, ..] => AddressClass::Private,
        [0x2000..=0x3ffe, ..] => AddressClass::Public,
        _ => AddressClass::Reserved,
    }
}

#[cfg(test)]
mod tests {
    use super::AddressClass::{Loopback, Private, Public, Reserved};
    use super::*;

    #[test]
    fn addresses_fall_into_their_classes() {
        for (class, addresses) in [
            (
                Public,
                "93.184.216.34 172.32.0.1 100.128.0.1 2606:2800::1 64:ff9b::5db8:d822",
            ),
            (Loopback, "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1"),
            (
                Private,
                "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1 192.0.2.1",
            ),
            (
                Reserved,
                "0.0.0.0 169.254.169.254 100.100.100.200 168.63.129.16 224.0.0.1 255.255.255.255",
            ),
            (
                Reserved,
                ":: fe80::1 ff02::1 fd00:ec2::254 ::ffff:169.254.169.254 ::127.0.0.1",
            ),
            (Reserved, "64:ff9b::7f00:1 2002:a00:1:: 2001::1 2001:db8::1"),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(classify(address.parse().unwrap()), class, "{address}");
            }
        }
    }
}
