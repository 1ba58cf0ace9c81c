//! Keeps QUIC's congestion control out of the engine's way.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use quinn_proto::congestion::{Controller, ControllerFactory};

/// Too large for QUIC to block on, or to pace.
const OPEN: u64 = u64::MAX / 2;
/// QUIC keeps a record of each unacknowledged packet, so a peer that acknowledges nothing must not be sent to forever.
const MAX_IN_FLIGHT: u64 = 1 << 20;

/// A window that holds nothing back. A datagram that waited would be stale, so the engine lowers its budget instead.
#[derive(Clone, Default)]
pub(super) struct OpenWindow {
    in_flight: u64,
}

impl Controller for OpenWindow {
    fn on_sent(&mut self, _now: Instant, bytes: u64, _last_packet: u64) {
        self.in_flight += bytes;
    }

    fn on_end_acks(&mut self, _now: Instant, in_flight: u64, _app_limited: bool, _largest_acked: Option<u64>) {
        self.in_flight = in_flight;
    }

    fn on_congestion_event(&mut self, _now: Instant, _sent: Instant, _persistent: bool, lost_bytes: u64) {
        self.in_flight = self.in_flight.saturating_sub(lost_bytes);
    }

    fn on_mtu_update(&mut self, _mtu: u16) {}

    fn window(&self) -> u64 {
        if self.in_flight < MAX_IN_FLIGHT { OPEN } else { MAX_IN_FLIGHT }
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(self.clone())
    }

    fn initial_window(&self) -> u64 {
        OPEN
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}

impl ControllerFactory for OpenWindow {
    fn build(self: Arc<Self>, _now: Instant, _mtu: u16) -> Box<dyn Controller> {
        Box::new(Self::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_peer_that_stops_acknowledging_closes_the_window() {
        let (mut window, now) = (OpenWindow::default(), Instant::now());
        window.on_sent(now, 50_000, 0);
        window.on_congestion_event(now, now, true, 40_000);
        assert_eq!(window.window(), OPEN);
        window.on_sent(now, MAX_IN_FLIGHT, 1);
        assert_eq!(window.window(), MAX_IN_FLIGHT);
        window.on_end_acks(now, 1_200, false, Some(1));
        assert_eq!(window.window(), OPEN);
    }
}
