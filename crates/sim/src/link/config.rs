//! What a link does to its datagrams.

use std::time::Duration;

/// The faults of a [`Link`](crate::Link). Every chance is for one datagram, from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LinkConfig {
    /// The chance of loss outside a burst.
    pub loss: f64,
    /// Spells of heavier loss.
    pub bursts: Option<Bursts>,
    /// The least time from one end to the other: half of a round trip.
    pub delay: Duration,
    /// The most that is added to the delay, drawn evenly. Jitter alone never reorders.
    pub jitter: Duration,
    /// The chance of arriving twice. The copy draws its own jitter and reordering.
    pub duplicates: f64,
    /// The chance of being held back, so that later datagrams overtake.
    pub reordering: f64,
    /// For how long a reordered datagram is held back.
    pub reordering_delay: Duration,
    /// A bottleneck in front of the link.
    pub rate_limit: Option<RateLimit>,
    /// The most datagrams that are sent and not yet received. More are dropped.
    pub max_in_flight: usize,
}

/// Gilbert-Elliott loss. A burst lasts `1 / end` datagrams on average, and `start / (start + end)` of all are in one.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bursts {
    /// The chance that a burst starts.
    pub start: f64,
    /// The chance that a burst ends.
    pub end: f64,
    /// The chance of loss inside a burst.
    pub loss: f64,
}

/// A bottleneck with a drop-tail queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RateLimit {
    /// How fast the queue empties.
    pub bytes_per_second: u64,
    /// How much may wait. A datagram that does not fit whole is dropped.
    pub queue_bytes: usize,
}

/// Why a [`LinkConfig`] was refused.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum LinkConfigError {
    /// A chance is outside `0..=1`, or not a number.
    #[error("the link's {field} is {value}; it must be a chance from 0 to 1")]
    #[non_exhaustive]
    NotAChance {
        /// The setting at fault.
        field: &'static str,
        /// What it was set to.
        value: f64,
    },
    /// A setting is zero where that would defeat it.
    #[error("the link's {field} is 0; it must be above 0")]
    #[non_exhaustive]
    Zero {
        /// The setting at fault.
        field: &'static str,
    },
}

impl LinkConfig {
    /// Delivers at once and in order, with room for 65,536 datagrams in flight.
    pub const fn perfect() -> Self {
        Self {
            loss: 0.0,
            bursts: None,
            delay: Duration::ZERO,
            jitter: Duration::ZERO,
            duplicates: 0.0,
            reordering: 0.0,
            reordering_delay: Duration::ZERO,
            rate_limit: None,
            max_in_flight: 1 << 16,
        }
    }

    /// Perfect, but for losing each datagram with this chance.
    pub const fn lossy(chance: f64) -> Self {
        Self::perfect().with_loss(chance)
    }

    /// Sets [`loss`](Self::loss).
    #[must_use]
    pub const fn with_loss(self, loss: f64) -> Self {
        Self { loss, ..self }
    }

    /// Adds [`Bursts`] of loss.
    #[must_use]
    pub const fn with_bursts(self, start: f64, end: f64, loss: f64) -> Self {
        Self { bursts: Some(Bursts { start, end, loss }), ..self }
    }

    /// Sets [`delay`](Self::delay).
    #[must_use]
    pub const fn with_delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Sets [`jitter`](Self::jitter).
    #[must_use]
    pub const fn with_jitter(self, jitter: Duration) -> Self {
        Self { jitter, ..self }
    }

    /// Sets [`duplicates`](Self::duplicates).
    #[must_use]
    pub const fn with_duplicates(self, duplicates: f64) -> Self {
        Self { duplicates, ..self }
    }

    /// Holds each datagram back for `delay` with this chance.
    #[must_use]
    pub const fn with_reordering(self, chance: f64, delay: Duration) -> Self {
        Self { reordering: chance, reordering_delay: delay, ..self }
    }

    /// Adds a [`RateLimit`].
    #[must_use]
    pub const fn with_rate_limit(self, bytes_per_second: u64, queue_bytes: usize) -> Self {
        Self { rate_limit: Some(RateLimit { bytes_per_second, queue_bytes }), ..self }
    }

    /// Sets [`max_in_flight`](Self::max_in_flight).
    #[must_use]
    pub const fn with_max_in_flight(self, max_in_flight: usize) -> Self {
        Self { max_in_flight, ..self }
    }

    /// Checks every setting, as a link does when it is given a config.
    pub fn validate(&self) -> Result<(), LinkConfigError> {
        check_chance("loss", self.loss)?;
        check_chance("duplicates", self.duplicates)?;
        check_chance("reordering", self.reordering)?;
        check_not_zero("reordering_delay", self.reordering > 0.0 && self.reordering_delay.is_zero())?;
        if let Some(bursts) = self.bursts {
            check_chance("bursts.start", bursts.start)?;
            check_chance("bursts.end", bursts.end)?;
            check_chance("bursts.loss", bursts.loss)?;
        }
        if let Some(limit) = self.rate_limit {
            check_not_zero("rate_limit.bytes_per_second", limit.bytes_per_second == 0)?;
            check_not_zero("rate_limit.queue_bytes", limit.queue_bytes == 0)?;
        }
        check_not_zero("max_in_flight", self.max_in_flight == 0)
    }
}

impl Default for LinkConfig {
    fn default() -> Self {
        Self::perfect()
    }
}

fn check_chance(field: &'static str, value: f64) -> Result<(), LinkConfigError> {
    if (0.0..=1.0).contains(&value) { Ok(()) } else { Err(LinkConfigError::NotAChance { field, value }) }
}

fn check_not_zero(field: &'static str, is_zero: bool) -> Result<(), LinkConfigError> {
    if is_zero { Err(LinkConfigError::Zero { field }) } else { Ok(()) }
}
