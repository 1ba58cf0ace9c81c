//! When a client with a send rate may send.
//!
//! Each period has one turn. It is taken when a datagram arrives, or else at the period's end. An ack that waited for a
//! turn would look to the server like a queue on the link.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::ids::Time;

const RATES: std::ops::RangeInclusive<f32> = 2.0..=1_000.0;

pub(super) struct Turns {
    period: Duration,
    /// When the period begins whose turn is next.
    opens: Time,
    /// The newest datagram that had arrived at the last look.
    newest: u64,
    has_arrival: bool,
}

impl Turns {
    pub(super) fn new(rate: f32) -> Result<Self> {
        if !RATES.contains(&rate) {
            return Err(Error::invalid(format!("send_rate is {rate}; it must be in {RATES:?}")));
        }
        Ok(Self { period: Duration::from_secs(1).div_f32(rate), opens: Time::ZERO, newest: 0, has_arrival: false })
    }

    pub(super) fn is_due(&mut self, now: Time, newest: u64) -> bool {
        self.has_arrival |= std::mem::replace(&mut self.newest, newest) != newest && now >= self.opens;
        self.has_arrival || now >= self.opens + self.period
    }

    pub(super) fn take(&mut self, now: Time) {
        // A turn that a frame made a little late costs no rate, and those of a silence are not saved up.
        let next = self.opens + self.period;
        (self.opens, self.has_arrival) = (if now.since(next) < self.period { next } else { now }, false);
    }
}
