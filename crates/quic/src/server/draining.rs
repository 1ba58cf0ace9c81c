//! Emptying a server for a deploy.

use std::time::{Duration, Instant};

use repgraph::ServerEvent;

use super::QuicServer;

pub(super) const SHUTTING_DOWN: &str = "the server is shutting down";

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
        let is_empty = || self.routes.is_empty() && self.gateways().all(|gateway| gateway.connections == 0);
        self.draining.as_ref().is_some_and(|draining| is_empty() || draining.time_left().is_zero())
    }

    /// The engine's next event. While it drains, those who come through a gateway are turned away here.
    pub(super) fn poll_engine(&mut self) -> Option<ServerEvent> {
        loop {
            match self.engine.poll_event()? {
                ServerEvent::Login { connection, .. }
                    if self.draining.is_some() && self.gateway_of(connection).is_some() =>
                {
                    self.engine.refuse(connection, SHUTTING_DOWN).ok();
                }
                event => return Some(event),
            }
        }
    }
}

impl Draining {
    fn time_left(&self) -> Duration {
        self.patience.saturating_sub(self.since.elapsed())
    }
}
