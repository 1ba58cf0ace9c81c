//! Checks the budget promise from outside the engine.

use std::time::Duration;

/// Checks that over any span a connection sends at most its rate times that span, plus one tick's allowance and one
/// datagram.
#[derive(Clone, Copy, Debug, Default)]
pub struct BudgetMeter {
    /// The most by which any span that ends now has sent more than its rate paid for, in bytes.
    excess: f64,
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
}
