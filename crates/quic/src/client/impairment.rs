//! Delay and loss for single clients of a pool. A relay cannot tell them apart, since they share an address.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// Seconds' worth for a client that sends once a tick. Datagrams beyond it are lost.
const MAX_DELAYED: usize = 1_024;

/// What one client's network does to the engine's datagrams.
pub(super) struct Impairment {
    delay_up: Duration,
    loss_down: f64,
    random: fastrand::Rng,
    delayed: VecDeque<(Instant, Vec<u8>)>,
}

impl Impairment {
    pub(super) fn new(delay_up: Duration, loss_down: f64, seed: u64) -> Self {
        Self { delay_up, loss_down, random: fastrand::Rng::with_seed(seed), delayed: VecDeque::new() }
    }

    pub(super) fn loses_next_down(&mut self) -> bool {
        self.random.f64() < self.loss_down
    }

    pub(super) fn delay(&mut self, datagram: &[u8], now: Instant) {
        if self.delayed.len() < MAX_DELAYED {
            self.delayed.push_back((now + self.delay_up, datagram.to_vec()));
        }
    }

    /// The next datagram that has waited for long enough.
    pub(super) fn poll_up(&mut self, now: Instant) -> Option<Vec<u8>> {
        if self.delayed.front()?.0 > now {
            return None;
        }
        self.delayed.pop_front().map(|(_, datagram)| datagram)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_way_up_is_delayed_and_the_way_down_loses_its_share() {
        let (delay, now) = (Duration::from_millis(100), Instant::now());
        let mut impairment = Impairment::new(delay, 0.01, 1);
        impairment.delay(b"ack", now);
        assert_eq!(impairment.poll_up(now + delay / 2), None);
        assert_eq!(impairment.poll_up(now + delay).unwrap(), b"ack");
        assert!((70..130).contains(&(0..10_000).filter(|_| impairment.loses_next_down()).count()));
    }
}
