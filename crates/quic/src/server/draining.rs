//! Emptying a server for a deploy.

use std::time::{Duration, Instant};

use super::QuicServer;

pub(super) struct Draining {
    since: Instant,
    patience: Duration,
}

/// # Draining
impl QuicServer {
    /// Turns new clients away from now on, and fails the health check's `/ready`. Those inside play on.
    ///
    /// Call [`shutdown`](Self::shutdown) once it [is drained](Self::is_drained). A later call can only bring the
    /// deadline nearer.
    pub fn drain(&mut self, patience: Duration) {
        let left = self.draining.as_ref().map_or(Duration::MAX, Draining::time_left);
        self.draining = Some(Draining { since: Instant::now(), patience: patience.min(left) });
        self.threads.occupancy.close_door();
        self.health.iter().for_each(|health| health.note_draining());
    }

    /// Whether it was told to [`drain`](Self::drain), and the last remote client has left or the time is up.
    pub fn is_drained(&self) -> bool {
        self.draining.as_ref().is_some_and(|draining| self.routes.is_empty() || draining.time_left().is_zero())
    }
}

impl Draining {
    fn time_left(&self) -> Duration {
        self.patience.saturating_sub(self.since.elapsed())
    }
}
