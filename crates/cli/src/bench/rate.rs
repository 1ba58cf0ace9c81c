//! How often the server ticks, in virtual time.

use std::str::FromStr;
use std::time::Duration;

use repgraph_sim::scenes::drift::TICK_HZ;

/// Ticks a second, kept as a whole number, so that the time of a tick has no error that builds up.
#[derive(Clone, Copy, Debug)]
pub(super) struct TickRate {
    millihertz: u32,
}

impl TickRate {
    pub(super) fn hz(self) -> f64 {
        f64::from(self.millihertz) / 1e3
    }

    pub(super) fn tick_ms(self) -> f64 {
        1e3 / self.hz()
    }

    pub(super) fn time_of(self, frame: u32) -> Duration {
        Duration::from_secs(u64::from(frame) * 1000) / self.millihertz
    }
}

impl Default for TickRate {
    fn default() -> Self {
        Self { millihertz: TICK_HZ * 1000 }
    }
}

impl FromStr for TickRate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let hz = text.parse::<f64>().ok().filter(|hz| (1.0..=1000.0).contains(hz));
        Ok(Self { millihertz: (hz.ok_or("give ticks a second from 1 to 1000, such as 28.6")? * 1e3).round() as u32 })
    }
}
