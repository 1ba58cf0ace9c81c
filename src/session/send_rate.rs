//! In which ticks a connection that has a send rate gets its datagrams.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::ids::Time;

/// Slower than this, acks and keep-alives would come near the time-outs.
const LOWEST: f32 = 1.0;
/// Spreads consecutive numbers evenly over the span from 0 to 1.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

pub(crate) fn check_send_rate(hertz: f32) -> Result<()> {
    if !(hertz >= LOWEST && hertz.is_finite()) {
        return Err(Error::invalid(format!("the send rate is {hertz}; it must be finite, and at least {LOWEST}")));
    }
    Ok(())
}

pub(crate) struct SendRate {
    period: Duration,
    due: Time,
}

impl SendRate {
    /// The `seed` shifts its turns, so that connections which are set together do not all fall in one tick.
    pub(crate) fn new(hertz: f32, now: Time, seed: usize) -> Result<Self> {
        check_send_rate(hertz)?;
        let period = Duration::from_secs_f64(f64::from(hertz).recip());
        Ok(Self { period, due: now + period.mul_f64((seed as f64 * GOLDEN_RATIO).fract()) })
    }

    /// Keeps the turn of the rate before if that is sooner, so that changing the rate often never puts it off.
    pub(crate) fn succeeding(self, former: Option<&Self>) -> Self {
        Self { due: former.map_or(self.due, |former| former.due.min(self.due)), ..self }
    }

    /// Whether this is the tick that lies nearest to the next turn. A turn that was missed is not made up.
    pub(super) fn take_turn(&mut self, now: Time, tick_length: Duration) -> bool {
        let is_due = self.due <= now + tick_length / 2;
        if is_due {
            self.due = if now.since(self.due) > tick_length { now } else { self.due } + self.period;
        }
        is_due
    }
}
