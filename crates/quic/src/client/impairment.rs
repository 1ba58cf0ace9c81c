//! Delay and loss for single clients of a pool. A relay cannot tell them apart, since they share an address.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::{Duration, Instant};

/// For each client: seconds' worth, for one that sends once a tick. Datagrams beyond it are lost.
const MAX_DELAYED: usize = 1_024;

/// What the clients' networks do to the engine's datagrams.
#[derive(Default)]
pub(super) struct Impairments {
    by_client: Vec<Option<Impairment>>,
    delayed: BinaryHeap<Reverse<Delayed>>,
    serials: u64,
}

struct Impairment {
    delay_up: Duration,
    loss_down: f64,
    random: fastrand::Rng,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Delayed {
    due: Instant,
    serial: u64,
    client: usize,
    bytes: Vec<u8>,
}

impl Impairments {
    pub(super) fn set(&mut self, client: usize, delay_up: Duration, loss_down: f64, seed: u64) {
        self.by_client.resize_with(self.by_client.len().max(client + 1), || None);
        self.by_client[client] = Some(Impairment { delay_up, loss_down, random: fastrand::Rng::with_seed(seed) });
    }

    pub(super) fn loses_next_down(&mut self, client: usize) -> bool {
        self.by_client.get_mut(client).and_then(Option::as_mut).is_some_and(|it| it.random.f64() < it.loss_down)
    }

    /// Takes the datagram, if this client's are delayed.
    pub(super) fn holds_back(&mut self, client: usize, datagram: &[u8], now: Instant) -> bool {
        let Some(Some(Impairment { delay_up, .. })) = self.by_client.get(client) else { return false };
        if self.delayed.len() < MAX_DELAYED * self.by_client.len() {
            self.serials += 1;
            let (due, serial) = (now + *delay_up, self.serials);
            self.delayed.push(Reverse(Delayed { due, serial, client, bytes: datagram.to_vec() }));
        }
        true
    }

    /// The next datagram that has waited for long enough, with its client.
    pub(super) fn poll_up(&mut self, now: Instant) -> Option<(usize, Vec<u8>)> {
        self.delayed.peek().filter(|Reverse(first)| first.due <= now)?;
        self.delayed.pop().map(|Reverse(first)| (first.client, first.bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_way_up_is_delayed_and_the_way_down_loses_its_share() {
        let (delay, now, mut impairments) = (Duration::from_millis(100), Instant::now(), Impairments::default());
        impairments.set(1, delay, 0.01, 1);
        assert_eq!([0, 1, 2].map(|client| impairments.holds_back(client, b"ack", now)), [false, true, false]);
        assert_eq!(impairments.poll_up(now + delay / 2), None);
        assert_eq!(impairments.poll_up(now + delay), Some((1, b"ack".to_vec())));
        assert!((70..130).contains(&(0..10_000).filter(|_| impairments.loses_next_down(1)).count()));
    }
}
