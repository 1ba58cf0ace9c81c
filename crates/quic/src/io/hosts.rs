//! How many of the places at the door each host holds.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Shared by a server's threads. Strangers choose the keys, so the map keeps the standard, seeded hasher.
#[derive(Clone, Default)]
pub(crate) struct Hosts(Arc<Mutex<HashMap<Host, usize>>>);

/// An IPv4 address, or an IPv6 /64, since a host can use any address of that.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Host(IpAddr);

/// One of a host's places. Dropping it gives it back.
pub(crate) struct Place {
    hosts: Hosts,
    host: Host,
}

impl Hosts {
    /// `None` if this address's host already holds `limit` places.
    pub(crate) fn take_place(&self, address: IpAddr, limit: usize) -> Option<Place> {
        let (host, mut counts) = (Host::of(address), self.counts());
        let held = counts.get(&host).copied().unwrap_or(0);
        (held < limit).then(|| {
            counts.insert(host, held + 1);
            Place { hosts: self.clone(), host }
        })
    }

    fn counts(&self) -> MutexGuard<'_, HashMap<Host, usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut counts = self.hosts.counts();
        if let Some(held) = counts.remove(&self.host).filter(|&held| held > 1) {
            counts.insert(self.host, held - 1);
        }
    }
}

impl Host {
    pub(super) fn of(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_an_ipv4_address_or_an_ipv6_network() {
        let hosts = Hosts::default();
        let take = |address: &str| hosts.take_place(address.parse().unwrap(), 1);
        let places = ["192.0.2.1", "::ffff:192.0.2.2", "2001:db8::1", "2001:db8:0:1::1"].map(take);
        assert!(places.iter().all(Option::is_some));
        assert!(["::ffff:192.0.2.1", "192.0.2.2", "2001:db8::ffff:0:0:2"].map(take).iter().all(Option::is_none));
        drop(places);
        assert!(hosts.counts().is_empty());
    }
}
