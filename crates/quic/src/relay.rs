//! A bad network on loopback, for trying a game over real sockets.
//!
//! Clients connect to the [`Relay`]'s address in place of the server's.

use std::collections::VecDeque;
use std::fmt;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(1);
const MAX_CLIENTS: usize = 256;
const MAX_PACKETS_IN_TRANSIT: usize = 4_096;

/// What one direction does to each client's packets. The default does nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Conditions {
    /// The share of packets lost at random, from 0 to 1.
    pub loss: f64,
    /// The time that a packet takes, one way.
    pub delay: Duration,
    /// The most bytes of UDP payload a second.
    pub rate: Option<u32>,
    /// The longest that a packet waits for its turn under `rate`. One that would wait longer is dropped.
    pub queue: Duration,
}

impl Conditions {
    /// Loses this share of packets.
    #[must_use]
    pub fn with_loss(self, loss: f64) -> Self {
        Self { loss, ..self }
    }

    /// Delays every packet.
    #[must_use]
    pub fn with_delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Passes `rate` bytes a second, from a queue that holds `queue` worth of them.
    #[must_use]
    pub fn with_rate(self, rate: u32, queue: Duration) -> Self {
        Self { rate: Some(rate), queue, ..self }
    }
}

/// Passes UDP packets between a few clients and one server, on a thread of its own, until it is dropped.
pub struct Relay {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    thread: Option<JoinHandle<()>>,
}

struct State {
    front: UdpSocket,
    server: SocketAddr,
    routes: Vec<Route>,
    up: Conditions,
    down: Conditions,
    random: fastrand::Rng,
    stopped: bool,
}

/// One client, and the socket by which the server knows it.
struct Route {
    client: SocketAddr,
    back: UdpSocket,
    up: Lane,
    down: Lane,
}

#[derive(Default)]
struct Lane {
    busy_until: Option<Instant>,
    in_transit: VecDeque<(Instant, Vec<u8>)>,
}

impl fmt::Debug for Relay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Relay({})", self.address)
    }
}

impl Relay {
    /// Starts a relay to `server` on a free loopback port. The seed decides which packets are lost.
    pub fn start(server: SocketAddr, seed: u64) -> Result<Self> {
        let front = open_beside(server)?;
        let address = front.local_addr().map_err(|cause| Error::Socket { address: server, cause })?;
        let (up, down, random) = (Conditions::default(), Conditions::default(), fastrand::Rng::with_seed(seed));
        let state = Arc::new(Mutex::new(State { front, server, routes: Vec::new(), up, down, random, stopped: false }));
        let shared = state.clone();
        let run = move || {
            while lock(&shared).step(Instant::now()) {
                thread::sleep(POLL_INTERVAL);
            }
        };
        let thread = thread::Builder::new().name("repgraph-relay".into()).spawn(run).map_err(Error::Thread)?;
        Ok(Self { address, state, thread: Some(thread) })
    }

    /// Where clients connect.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Sets what happens on the way to the server, and on the way to the clients.
    pub fn set_conditions(&self, up: Conditions, down: Conditions) {
        let mut state = lock(&self.state);
        (state.up, state.down) = (up, down);
    }

    /// Shows the server each client at a new port and closes the old one, as a router that restarts does.
    pub fn change_addresses(&self) -> Result<()> {
        let state = &mut *lock(&self.state);
        for route in &mut state.routes {
            route.back = open_beside(state.server)?;
        }
        Ok(())
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        lock(&self.state).stopped = true;
        self.thread.take().map(JoinHandle::join);
    }
}

impl State {
    /// Moves every packet that can move. Returns whether to go on.
    fn step(&mut self, now: Instant) -> bool {
        let mut buffer = [0; 2_048];
        while let Ok((size, client)) = self.front.recv_from(&mut buffer) {
            if self.routes.len() < MAX_CLIENTS
                && self.routes.iter().all(|route| route.client != client)
                && let Ok(back) = open_beside(self.server)
            {
                self.routes.push(Route { client, back, up: Lane::default(), down: Lane::default() });
            }
            if let Some(route) = self.routes.iter_mut().find(|route| route.client == client) {
                route.up.push(&buffer[..size], &self.up, &mut self.random, now);
            }
        }
        for route in &mut self.routes {
            while let Ok((size, _)) = route.back.recv_from(&mut buffer) {
                route.down.push(&buffer[..size], &self.down, &mut self.random, now);
            }
            while let Some(packet) = route.up.pop(now) {
                route.back.send_to(&packet, self.server).ok();
            }
            while let Some(packet) = route.down.pop(now) {
                self.front.send_to(&packet, route.client).ok();
            }
        }
        !self.stopped
    }
}

impl Lane {
    fn push(&mut self, packet: &[u8], conditions: &Conditions, random: &mut fastrand::Rng, now: Instant) {
        let mut leaves = now;
        if let Some(rate) = conditions.rate {
            let turn = self.busy_until.map_or(now, |busy| busy.max(now));
            if turn - now > conditions.queue {
                return;
            }
            leaves = turn + Duration::from_secs(packet.len() as u64) / rate.max(1);
            self.busy_until = Some(leaves);
        }
        if random.f64() >= conditions.loss && self.in_transit.len() < MAX_PACKETS_IN_TRANSIT {
            self.in_transit.push_back((leaves + conditions.delay, packet.to_vec()));
        }
    }

    fn pop(&mut self, now: Instant) -> Option<Vec<u8>> {
        self.in_transit.front().filter(|(arrives, _)| *arrives <= now)?;
        self.in_transit.pop_front().map(|(_, packet)| packet)
    }
}

/// A loopback socket of the server's address family.
fn open_beside(server: SocketAddr) -> Result<UdpSocket> {
    let ip = if server.is_ipv4() { IpAddr::from(Ipv4Addr::LOCALHOST) } else { Ipv6Addr::LOCALHOST.into() };
    let address = SocketAddr::new(ip, 0);
    let open = || -> io::Result<_> {
        let socket = UdpSocket::bind(address)?;
        socket.set_nonblocking(true)?;
        Ok(socket)
    };
    open().map_err(|cause| Error::Socket { address, cause })
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Offers 1,000 packets of 100 bytes at once, and counts those that have arrived after `wait`.
    fn arrivals(conditions: Conditions, wait: Duration) -> usize {
        let (mut lane, mut random, now) = (Lane::default(), fastrand::Rng::with_seed(1), Instant::now());
        (0..1_000).for_each(|_| lane.push(&[0; 100], &conditions, &mut random, now));
        std::iter::from_fn(|| lane.pop(now + wait)).count()
    }

    #[test]
    fn a_lane_loses_delays_and_limits_as_it_is_told() {
        let (clear, second) = (Conditions::default(), Duration::from_secs(1));
        assert_eq!(arrivals(clear, Duration::ZERO), 1_000);
        assert!((650..750).contains(&arrivals(clear.with_loss(0.3), Duration::ZERO)));
        assert_eq!(arrivals(clear.with_delay(second), second / 2), 0);
        assert_eq!(arrivals(clear.with_delay(second), second), 1_000);
        assert_eq!(arrivals(clear.with_rate(1_000, 2 * second), second), 10);
        assert_eq!(arrivals(clear.with_rate(1_000, 2 * second), 60 * second), 21);
    }
}
