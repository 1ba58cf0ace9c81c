//! A seeded one-way link in virtual time.

mod config;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::Duration;

pub use config::{Bursts, LinkConfig, LinkConfigError, RateLimit};

const NANOS_PER_SECOND: u128 = 1_000_000_000;

/// Carries datagrams one way, with the faults of its [`LinkConfig`]. The same seed and calls give the same deliveries.
///
/// Time is the [`Duration`] since the simulation started.
///
/// ```
/// use std::time::Duration;
/// use repgraph_sim::{Link, LinkConfig};
///
/// let delay = Duration::from_millis(50);
/// let mut link = Link::new(LinkConfig::perfect().with_delay(delay), 1)?;
/// link.send(b"hello", Duration::ZERO);
/// assert_eq!(link.receive(delay / 2), None);
/// assert_eq!(link.receive(delay), Some(b"hello".to_vec()));
/// # Ok::<(), repgraph_sim::LinkConfigError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Link {
    config: LinkConfig,
    random: fastrand::Rng,
    /// In order of arrival, then of sending.
    in_flight: VecDeque<InFlight>,
    /// When the bottleneck's queue will be empty.
    busy_until: Duration,
    /// No datagram overtakes this time by jitter, or by a change of delay.
    latest_arrival: Duration,
    in_burst: bool,
    partitioned: bool,
    counters: LinkCounters,
}

/// What became of a link's datagrams.
///
/// `sent + duplicated + injected` equals `received + lost + blocked + overflowed + taken` plus those in flight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LinkCounters {
    /// Given to [`Link::send`].
    pub sent: u64,
    /// The bytes of those sent.
    pub sent_bytes: u64,
    /// Returned by [`Link::receive`].
    pub received: u64,
    /// The bytes of those received.
    pub received_bytes: u64,
    /// Lost by chance, in a burst or outside one.
    pub lost: u64,
    /// Sent into a partition.
    pub blocked: u64,
    /// Dropped for want of room, at the rate limit or in flight.
    pub overflowed: u64,
    /// Extra copies made.
    pub duplicated: u64,
    /// Held back for others to overtake.
    pub reordered: u64,
    /// Given to [`Link::inject`].
    pub injected: u64,
    /// Returned by [`Link::take_in_flight`].
    pub taken: u64,
}

#[derive(Clone, Debug)]
struct InFlight {
    arrival: Duration,
    bytes: Vec<u8>,
}

impl Link {
    /// An empty link, or the reason why the config is invalid.
    pub fn new(config: LinkConfig, seed: u64) -> Result<Self, LinkConfigError> {
        config.validate()?;
        Ok(Self {
            config,
            random: fastrand::Rng::with_seed(seed),
            in_flight: VecDeque::new(),
            busy_until: Duration::ZERO,
            latest_arrival: Duration::ZERO,
            in_burst: false,
            partitioned: false,
            counters: LinkCounters::default(),
        })
    }

    /// Sends a datagram, whose fate is decided now.
    pub fn send(&mut self, bytes: &[u8], now: Duration) {
        self.counters.sent += 1;
        self.counters.sent_bytes += bytes.len() as u64;
        if self.partitioned {
            self.counters.blocked += 1;
            return;
        }
        let Some(departure) = self.pass_bottleneck(bytes.len(), now) else {
            self.counters.overflowed += 1;
            return;
        };
        if self.draw_loss() {
            self.counters.lost += 1;
            return;
        }
        self.launch(bytes, departure);
        if self.happens(self.config.duplicates) {
            self.counters.duplicated += 1;
            self.launch(bytes, departure);
        }
    }

    /// The next datagram that has arrived by `now`.
    pub fn receive(&mut self, now: Duration) -> Option<Vec<u8>> {
        if self.next_arrival()? > now {
            return None;
        }
        let bytes = self.in_flight.pop_front()?.bytes;
        self.counters.received += 1;
        self.counters.received_bytes += bytes.len() as u64;
        Some(bytes)
    }

    /// When the next datagram arrives, if any is in flight.
    pub fn next_arrival(&self) -> Option<Duration> {
        self.in_flight.front().map(|datagram| datagram.arrival)
    }

    /// How many datagrams are on their way, or have arrived and not been received.
    pub fn in_flight(&self) -> usize {
        self.in_flight.len()
    }

    /// Removes everything in flight, in order of arrival, for a test to lose, alter or [`inject`](Self::inject) again.
    pub fn take_in_flight(&mut self) -> Vec<Vec<u8>> {
        self.counters.taken += self.in_flight.len() as u64;
        self.busy_until = Duration::ZERO;
        self.latest_arrival = Duration::ZERO;
        self.in_flight.drain(..).map(|datagram| datagram.bytes).collect()
    }

    /// Makes a datagram arrive at the given time, past every fault and partition. Only `max_in_flight` applies.
    pub fn inject(&mut self, bytes: &[u8], arrival: Duration) {
        self.counters.injected += 1;
        self.schedule(bytes, arrival);
    }

    /// The faults in force.
    pub fn config(&self) -> LinkConfig {
        self.config
    }

    /// Changes the faults for later sends. An invalid config changes nothing.
    pub fn set_config(&mut self, config: LinkConfig) -> Result<(), LinkConfigError> {
        config.validate()?;
        self.in_burst &= config.bursts.is_some();
        self.config = config;
        Ok(())
    }

    /// Whether the link is cut.
    pub fn is_partitioned(&self) -> bool {
        self.partitioned
    }

    /// Cuts or mends the link. A cut link drops what is sent; what is already in flight still arrives.
    pub fn set_partitioned(&mut self, partitioned: bool) {
        self.partitioned = partitioned;
    }

    /// The totals since the link was made.
    pub fn counters(&self) -> LinkCounters {
        self.counters
    }

    /// When the datagram's last byte leaves the bottleneck, or `None` if its queue has no room.
    fn pass_bottleneck(&mut self, length: usize, now: Duration) -> Option<Duration> {
        let Some(limit) = self.config.rate_limit else { return Some(now) };
        // Rounded down, so that datagrams which fill the queue exactly all fit.
        let time_for = |bytes: usize| {
            let nanos = bytes as u128 * NANOS_PER_SECOND / u128::from(limit.bytes_per_second);
            Duration::from_nanos(nanos.try_into().unwrap_or(u64::MAX))
        };
        let departure = self.busy_until.max(now).saturating_add(time_for(length));
        if departure - now > time_for(limit.queue_bytes) {
            return None;
        }
        self.busy_until = departure;
        Some(departure)
    }

    fn draw_loss(&mut self) -> bool {
        let Some(bursts) = self.config.bursts else { return self.happens(self.config.loss) };
        self.in_burst ^= self.happens(if self.in_burst { bursts.end } else { bursts.start });
        self.happens(if self.in_burst { bursts.loss } else { self.config.loss })
    }

    fn launch(&mut self, bytes: &[u8], departure: Duration) {
        let mut arrival = departure.saturating_add(self.config.delay).saturating_add(self.draw_jitter());
        arrival = arrival.max(self.latest_arrival);
        self.latest_arrival = arrival;
        if self.happens(self.config.reordering) {
            self.counters.reordered += 1;
            arrival = arrival.saturating_add(self.config.reordering_delay);
        }
        self.schedule(bytes, arrival);
    }

    fn draw_jitter(&mut self) -> Duration {
        match self.config.jitter.as_nanos().try_into().unwrap_or(u64::MAX) {
            0 => Duration::ZERO,
            most => Duration::from_nanos(self.random.u64(..=most)),
        }
    }

    fn schedule(&mut self, bytes: &[u8], arrival: Duration) {
        if self.in_flight.len() >= self.config.max_in_flight {
            self.counters.overflowed += 1;
            return;
        }
        // From the back, where nearly every datagram belongs.
        let place = self.in_flight.iter().rposition(|other| other.arrival <= arrival).map_or(0, |index| index + 1);
        self.in_flight.insert(place, InFlight { arrival, bytes: bytes.to_vec() });
    }

    fn happens(&mut self, chance: f64) -> bool {
        chance > 0.0 && self.random.f64() < chance
    }
}
