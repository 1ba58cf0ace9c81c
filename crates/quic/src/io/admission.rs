//! Which new clients get a handshake, and when.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use quinn_proto::Incoming;
use rustc_hash::FxHashMap;

use super::endpoint::{Endpoint, Event, PeerId};
use super::hosts::{Hosts, Place};

/// A handshake costs as much as about 30 packets, so a crowd at the door is let in between the others' traffic.
const ACCEPTS_PER_ROUND: usize = 4;

/// How much a server takes on. Each limit is for the whole server, however many I/O threads it has.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Connections, with those still in their handshake. A client beyond it is told that the server is full.
    /// The default is 10,000.
    pub connections: usize,
    /// Handshakes in progress. A client beyond it waits for its turn. The default is 1,024.
    pub handshakes: usize,
    /// Clients waiting for their turn. One beyond it is not answered, and tries again. The default is 8,192.
    pub waiting: usize,
    /// With this many clients waiting or in their handshake, a new one must first prove its address, which takes a
    /// round trip. Forged addresses can hold no more places than this. The default is 64, and 0 always asks.
    pub unproven: usize,
    /// Clients of one proven IPv4 address, or IPv6 /64, that are waiting or in their handshake. One beyond it is not
    /// answered, and tries again. Those that are connected do not count. The default is 64.
    pub joining_per_host: usize,
    /// How long a client may wait, and then how long its handshake may take. The default is 10 seconds.
    pub handshake_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 10_000,
            handshakes: 1_024,
            waiting: 8_192,
            unproven: 64,
            joining_per_host: 64,
            handshake_timeout: Duration::from_secs(10),
        }
    }
}

/// What all the threads of a server hold together, and whom they have turned away.
#[derive(Default)]
pub(crate) struct Occupancy {
    pub(crate) connections: AtomicUsize,
    pub(crate) handshakes: AtomicUsize,
    pub(crate) waiting: AtomicUsize,
    pub(crate) retried: AtomicUsize,
    pub(crate) refused: AtomicUsize,
    pub(crate) failed: AtomicUsize,
    hosts: Hosts,
}

/// One thread's door.
pub(crate) struct Admission {
    limits: Limits,
    occupancy: Arc<Occupancy>,
    waiting: VecDeque<(Incoming, Instant, Option<Place>)>,
    in_handshake: FxHashMap<PeerId, Option<Place>>,
}

impl Admission {
    pub(crate) fn new(limits: Limits, occupancy: Arc<Occupancy>) -> Self {
        Self { limits, occupancy, waiting: VecDeque::new(), in_handshake: FxHashMap::default() }
    }

    pub(crate) fn knock(&mut self, incoming: Incoming, endpoint: &mut Endpoint, now: Instant) {
        let Occupancy { handshakes, waiting, retried, hosts, .. } = &*self.occupancy;
        // However the limits are set, forged addresses must leave room for real clients.
        let unproven = self.limits.unproven.min(self.limits.handshakes / 2).min(self.limits.waiting / 2);
        let is_proven = incoming.remote_address_validated();
        if !is_proven && handshakes.load(Relaxed) + waiting.load(Relaxed) >= unproven {
            retried.fetch_add(1, Relaxed);
            return endpoint.retry(incoming);
        }
        // An unproven address is not charged, or a forger could use up somebody else's places.
        let place = is_proven.then(|| hosts.take_place(incoming.remote_address().ip(), self.limits.joining_per_host));
        if !matches!(place, Some(None)) && take_one(waiting, self.limits.waiting) {
            self.waiting.push_back((incoming, now + self.limits.handshake_timeout, place.flatten()));
        } else {
            endpoint.ignore(incoming);
        }
    }

    /// Starts a few handshakes. Returns whether more could start at once.
    pub(crate) fn admit(&mut self, endpoint: &mut Endpoint, now: Instant) -> bool {
        let Occupancy { connections, handshakes, waiting, refused, failed, .. } = &*self.occupancy;
        for _ in 0..ACCEPTS_PER_ROUND {
            if self.waiting.is_empty() || !take_one(handshakes, self.limits.handshakes) {
                return false;
            }
            let Some((incoming, until, place)) = self.waiting.pop_front() else { break };
            waiting.fetch_sub(1, Relaxed);
            if until <= now {
                failed.fetch_add(1, Relaxed);
                endpoint.ignore(incoming);
            } else if !take_one(connections, self.limits.connections) {
                refused.fetch_add(1, Relaxed);
                endpoint.refuse(incoming);
            } else if let Some(peer) = endpoint.accept(incoming, now, now + self.limits.handshake_timeout) {
                self.in_handshake.insert(peer, place);
                continue;
            } else {
                failed.fetch_add(1, Relaxed);
                connections.fetch_sub(1, Relaxed);
            }
            handshakes.fetch_sub(1, Relaxed);
        }
        self.has_waiting()
    }

    pub(crate) fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Gives back the places that this event frees.
    pub(crate) fn observe(&mut self, peer: PeerId, event: &Event) {
        let was_in_handshake = match event {
            Event::Connected { .. } => self.in_handshake.remove(&peer).is_some(),
            Event::Closed(_) => {
                let was_in_handshake = self.in_handshake.remove(&peer).is_some();
                self.occupancy.connections.fetch_sub(1, Relaxed);
                self.occupancy.failed.fetch_add(was_in_handshake.into(), Relaxed);
                was_in_handshake
            }
            Event::Datagram(_) | Event::Moved(_) => false,
        };
        if was_in_handshake {
            self.occupancy.handshakes.fetch_sub(1, Relaxed);
        }
    }

    pub(crate) fn refuse_all(&mut self, endpoint: &mut Endpoint) {
        self.occupancy.waiting.fetch_sub(self.waiting.len(), Relaxed);
        self.waiting.drain(..).for_each(|(incoming, ..)| endpoint.refuse(incoming));
    }
}

fn take_one(count: &AtomicUsize, limit: usize) -> bool {
    count.fetch_update(Relaxed, Relaxed, |held| (held < limit).then_some(held + 1)).is_ok()
}
