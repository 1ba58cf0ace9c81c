//! Checks the budget promise from outside the engine.

use std::time::Duration;

/// Checks that over any span a connection sends at most its rate times that span, plus one tick's allowance and one
/// datagram.
#[derive(Clone, Copy, Debug, Default)]
pub struct BudgetMeter {
    /// The most by which any span that ends now has sent more than its rate paid for, in bytes.
    excess: f64,
    /// The silent ticks that a send rate lets the connection save up.
    saved: Duration,
    /// The longest period since it last sent: a turn that began under a slow rate may end under a faster one.
    period: Duration,
}

impl BudgetMeter {
    /// Takes what one tick sent, `elapsed` after the one before. Returns whether the promise still holds.
    pub fn record(&mut self, bytes: usize, elapsed: Duration, rate: Option<u32>, datagram_size: usize) -> bool {
        let Some(rate) = rate else {
            self.excess = 0.0;
            return true;
        };
        self.excess = (self.excess + bytes as f64 - f64::from(rate) * elapsed.as_secs_f64()).max(0.0);
        self.excess <= datagram_size as f64 + 0.5
    }

    /// The time that pays for a tick's bytes. A connection with a send rate saves up its silent ticks, for one period.
    pub(crate) fn time_for(&mut self, bytes: usize, elapsed: Duration, send_rate: Option<f32>) -> Duration {
        match send_rate {
            Some(rate) if bytes == 0 => self.save_up(elapsed, rate),
            _ => {
                self.period = Duration::ZERO;
                elapsed + std::mem::take(&mut self.saved)
            }
        }
    }

    /// Returns the time that is beyond one period.
    fn save_up(&mut self, elapsed: Duration, send_rate: f32) -> Duration {
        self.period = self.period.max(Duration::from_secs_f32(send_rate.recip()));
        self.saved += elapsed;
        let beyond = self.saved.saturating_sub(self.period);
        self.saved -= beyond;
        beyond
    }
}
