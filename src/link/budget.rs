//! The byte budget: a bucket that fills at the connection's rate, and is never overdrawn.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::ids::Time;

/// Below this, acks and keep-alives would leave no room for state.
pub(crate) const MIN_RATE: u32 = 1_000;
/// After a stall, the time that was missed is not made up in one burst.
const MAX_REFILL_NANOS: u64 = 250_000_000;
/// Covers the period of the lowest send rate, and keeps the credit from overflowing.
const MAX_SAVED_NANOS: u64 = 1_250_000_000;
const NANOS: u64 = 1_000_000_000;

pub(crate) fn check_rate(rate: Option<u32>) -> Result<()> {
    match rate {
        Some(rate) if rate < MIN_RATE => {
            Err(Error::invalid(format!("budget is {rate} bytes a second; the least is {MIN_RATE}")))
        }
        _ => Ok(()),
    }
}

pub(crate) struct Budget {
    /// Bytes a second.
    pub(crate) rate: Option<u32>,
    /// In billionths of a byte, so that no rounding adds up.
    credit: u64,
    /// The last refill, in bytes.
    allowance: usize,
    refilled: Time,
    /// The time of the ticks that a send rate has skipped since then, in nanoseconds.
    saved: u64,
    /// Until then, acks leave the budget to what waits for it.
    pub(crate) acks_resume: Time,
}

impl Budget {
    pub(crate) fn new(rate: Option<u32>, datagram_size: usize, now: Time) -> Self {
        Self {
            rate,
            credit: datagram_size as u64 * NANOS,
            allowance: 0,
            refilled: now,
            saved: 0,
            acks_resume: Time::ZERO,
        }
    }

    /// The bucket holds one refill and one datagram, so that even the largest bunch can be saved up for.
    #[inline]
    pub(crate) fn refill(&mut self, now: Time, datagram_size: usize) {
        self.save_up(now);
        let elapsed = std::mem::take(&mut self.saved);
        let refill = self.rate.map_or(0, |rate| u64::from(rate) * elapsed);
        self.allowance = (refill / NANOS) as usize;
        if elapsed > 0 {
            self.credit = self.credit.min(datagram_size as u64 * NANOS) + refill;
        }
    }

    /// Adds a tick's time to the next refill.
    #[inline]
    pub(crate) fn save_up(&mut self, now: Time) {
        self.saved = (self.saved + now.nanos_since(self.refilled).min(MAX_REFILL_NANOS)).min(MAX_SAVED_NANOS);
        self.refilled = self.refilled.max(now);
    }

    pub(crate) fn is_saving_up(&self) -> bool {
        self.saved > 0
    }

    #[inline]
    pub(crate) fn allowance(&self) -> usize {
        self.allowance
    }

    /// In bytes.
    #[inline]
    pub(crate) fn available(&self) -> usize {
        if self.rate.is_some() { (self.credit / NANOS) as usize } else { u32::MAX as usize / 16 }
    }

    /// Holds acks to half of the rate, after one of `bytes` with its header.
    pub(crate) fn space_acks(&mut self, now: Time, bytes: usize) {
        if let Some(rate) = self.rate {
            self.acks_resume = now + Duration::from_nanos(2 * bytes as u64 * NANOS / u64::from(rate));
        }
    }

    #[inline]
    pub(crate) fn spend(&mut self, bytes: usize) {
        if self.rate.is_some() {
            self.credit -= bytes as u64 * NANOS;
        }
    }
}
