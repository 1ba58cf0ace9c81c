//! Which new clients get a handshake, and when.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use quinn_proto::Incoming;
use rustc_hash::FxHashMap;

use super::endpoint::Endpoint;
use super::events::{Event, PeerId};
use super::hosts::{Hosts, Place};
use super::lines::Lines;

/// A handshake costs as much as about 30 packets, so a crowd at the door is let in between the others' traffic.
const ACCEPTS_PER_ROUND: usize = 4;
const TURNS_PER_ROUND: usize = 32;
/// It takes this many hosts to fill the room that the lines share.
const LONGEST_LINES: usize = 4;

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
    /// Clients of one proven IPv4 address, or IPv6 /64, that are waiting or in their handshake. Those that are
    /// connected do not count. The default is 64.
    ///
    /// One beyond it stands in its host's line. The lines together hold as many as `waiting`, and each a quarter of
    /// that on each I/O thread. One beyond those is not answered, and tries again.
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
    in_line: AtomicUsize,
    hosts: Hosts,
    is_closed: AtomicBool,
}

impl Occupancy {
    /// Every client that is not in its handshake yet is refused from now on.
    pub(crate) fn close_door(&self) {
        self.is_closed.store(true, Relaxed);
    }
}

/// One thread's door.
pub(crate) struct Admission {
    limits: Limits,
    occupancy: Arc<Occupancy>,
    lines: Lines<Newcomer>,
    waiting: VecDeque<(Newcomer, Option<Place>)>,
    in_handshake: FxHashMap<PeerId, Option<Place>>,
}

struct Newcomer {
    incoming: Incoming,
    until: Instant,
}

impl Admission {
    pub(crate) fn new(limits: Limits, occupancy: Arc<Occupancy>) -> Self {
        Self { limits, occupancy, lines: Lines::new(), waiting: VecDeque::new(), in_handshake: FxHashMap::default() }
    }

    pub(crate) fn knock(&mut self, incoming: Incoming, endpoint: &mut Endpoint, now: Instant) {
        let Occupancy { handshakes, waiting, in_line, retried, refused, hosts, is_closed, .. } = &*self.occupancy;
        if is_closed.load(Relaxed) {
            refused.fetch_add(1, Relaxed);
            return endpoint.refuse(incoming);
        }
        // However the limits are set, forged addresses must leave room for real clients.
        let unproven = self.limits.unproven.min(self.limits.handshakes / 2).min(self.limits.waiting / 2);
        let (is_proven, address) = (incoming.remote_address_validated(), incoming.remote_address().ip());
        if !is_proven && handshakes.load(Relaxed) + waiting.load(Relaxed) >= unproven {
            retried.fetch_add(1, Relaxed);
            return endpoint.retry(incoming);
        }
        let newcomer = Newcomer { incoming, until: now + self.limits.handshake_timeout };
        // An unproven address is not charged, or a forger could use up somebody else's places.
        if !is_proven {
            return self.wait(newcomer, None, endpoint);
        }
        let ahead = self.lines.length_for(address);
        if ahead == 0
            && let Some(place) = hosts.take_place(address, self.limits.joining_per_host)
        {
            self.wait(newcomer, Some(place), endpoint);
        } else if ahead < self.limits.waiting / LONGEST_LINES && take_one(in_line, self.limits.waiting) {
            self.lines.join(address, newcomer);
        } else {
            endpoint.ignore(newcomer.incoming);
        }
    }

    fn wait(&mut self, newcomer: Newcomer, place: Option<Place>, endpoint: &mut Endpoint) {
        if take_one(&self.occupancy.waiting, self.limits.waiting) {
            self.waiting.push_back((newcomer, place));
        } else {
            endpoint.ignore(newcomer.incoming);
        }
    }

    /// Gives the places that hosts have free again to those in their lines.
    fn move_lines(&mut self, endpoint: &mut Endpoint, now: Instant) {
        for _ in 0..self.lines.hosts().clamp(ACCEPTS_PER_ROUND, TURNS_PER_ROUND) {
            let (hosts, limit) = (&self.occupancy.hosts, self.limits.joining_per_host);
            // One whose time is up needs no place, since it is dropped at its turn.
            let find_place = |first: &Newcomer| match first.until <= now {
                true => Some(None),
                false => hosts.take_place(first.incoming.remote_address().ip(), limit).map(Some),
            };
            if let Some((newcomer, place)) = self.lines.take_turn(find_place) {
                self.occupancy.in_line.fetch_sub(1, Relaxed);
                self.wait(newcomer, place, endpoint);
            }
        }
    }

    /// Starts a few handshakes. Returns whether more could start at once.
    pub(crate) fn admit(&mut self, endpoint: &mut Endpoint, now: Instant) -> bool {
        if self.occupancy.is_closed.load(Relaxed) {
            self.refuse_all(endpoint);
        }
        self.move_lines(endpoint, now);
        let Occupancy { connections, handshakes, waiting, refused, failed, .. } = &*self.occupancy;
        for _ in 0..ACCEPTS_PER_ROUND {
            if self.waiting.is_empty() || !take_one(handshakes, self.limits.handshakes) {
                return false;
            }
            let Some((Newcomer { incoming, until }, place)) = self.waiting.pop_front() else { break };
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
        !self.waiting.is_empty() || self.lines.hosts() > 0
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
        let Occupancy { waiting, in_line, refused, .. } = &*self.occupancy;
        let mut refuse = |newcomer: Newcomer, count: &AtomicUsize| {
            count.fetch_sub(1, Relaxed);
            refused.fetch_add(1, Relaxed);
            endpoint.refuse(newcomer.incoming);
        };
        self.waiting.drain(..).for_each(|(newcomer, _)| refuse(newcomer, waiting));
        while let Some((newcomer, ())) = self.lines.take_turn(|_| Some(())) {
            refuse(newcomer, in_line);
        }
    }
}

fn take_one(count: &AtomicUsize, limit: usize) -> bool {
    count.fetch_update(Relaxed, Relaxed, |held| (held < limit).then_some(held + 1)).is_ok()
}
