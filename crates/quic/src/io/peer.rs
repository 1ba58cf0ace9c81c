//! One QUIC connection, from its handshake until it is freed.

use std::time::{Duration, Instant};

use bytes::Bytes;
use quinn_proto::{Connection, ConnectionError, ConnectionEvent, ConnectionHandle};

use super::events::{Event, Events, PeerId};
use super::outbox::Outbox;
use super::path::Path;

/// How late an open connection's timers and acknowledgements may be. QUIC repairs nothing for the engine, so they can
/// wait for its next datagram and share a packet with it, even at 10 ticks a second.
const SLACK: Duration = Duration::from_millis(200);
/// How long a closed connection stays, at most, to repeat its last words to a peer that missed them.
const LINGER: Duration = Duration::from_secs(1);
/// Kept free in each packet, so that an acknowledgement fits beside a full datagram.
const ACK_BYTES: usize = 12;
/// A packet with a path challenge is padded to this size (RFC 9000, 8.2.1), so smaller ones need no closer look.
const CHALLENGE_PACKET_BYTES: usize = 1_200;

pub(super) struct Peer {
    id: PeerId,
    connection: Connection,
    phase: Phase,
    path: Path,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Handshake { until: Instant },
    Open,
    Closed { until: Instant },
}

impl Peer {
    /// Its handshake must end by `until`.
    pub(super) fn new(id: PeerId, connection: Connection, until: Instant) -> Self {
        Self { id, path: Path::new(connection.remote_address()), connection, phase: Phase::Handshake { until } }
    }

    pub(super) fn id(&self) -> PeerId {
        self.id
    }

    /// Takes a packet of this size. Returns until when its answer can wait, if it can at all.
    pub(super) fn take_in(
        &mut self,
        packet: ConnectionEvent,
        size: usize,
        events: &mut Events,
        now: Instant,
    ) -> Option<Instant> {
        let state = |peer: &Self| {
            (peer.phase, (size >= CHALLENGE_PACKET_BYTES).then(|| peer.connection.stats().frame_rx.path_challenge))
        };
        let before = state(self);
        self.connection.handle_event(packet);
        self.report(events, now);
        (self.phase == Phase::Open && state(self) == before && self.path.is_settled(&self.connection))
            .then(|| now + SLACK)
    }

    /// One that QUIC will not take is lost, and the engine repairs it like any other.
    pub(super) fn queue(&mut self, datagram: &[u8]) {
        if self.phase == Phase::Open {
            self.connection.datagrams().send(Bytes::copy_from_slice(datagram), true).ok();
        }
    }

    pub(super) fn has_room_for(&mut self, size: usize) -> bool {
        self.connection.datagrams().send_buffer_space() >= size
    }

    pub(super) fn close(&mut self, reason: &str, events: &mut Events, now: Instant) {
        self.end(reason, ConnectionError::LocallyClosed, events, now);
    }

    fn end(&mut self, reason: &str, cause: ConnectionError, events: &mut Events, now: Instant) {
        if !matches!(self.phase, Phase::Closed { .. }) {
            self.connection.close(now, 0u8.into(), Bytes::copy_from_slice(reason.as_bytes()));
            self.phase = Phase::Closed { until: now + LINGER };
            events.push(self.id, Event::Closed(cause));
        }
    }

    pub(super) fn run_timers(&mut self, quic: &mut quinn_proto::Endpoint, events: &mut Events, now: Instant) {
        self.connection.handle_timeout(now);
        self.report(events, now);
        if matches!(self.phase, Phase::Handshake { until } if until <= now) {
            self.end("the handshake took too long", ConnectionError::TimedOut, events, now);
        }
        while let Some(event) = self.connection.poll_endpoint_events() {
            if !event.is_drained()
                && let Some(answer) = quic.handle_event(ConnectionHandle(self.id.index()), event)
            {
                self.connection.handle_event(answer);
            }
        }
    }

    pub(super) fn transmit(&mut self, outbox: &mut Outbox, buffer: &mut Vec<u8>, events: &mut Events, now: Instant) {
        self.path.before_sending(&mut self.connection);
        while let Some(transmit) = self.connection.poll_transmit(now, outbox.max_segments(), buffer) {
            if self.phase == Phase::Open && self.path.after_sending(&self.connection, transmit.destination) {
                events.push(self.id, Event::Moved(self.path.proven()));
            }
            outbox.push(&transmit, buffer);
        }
    }

    pub(super) fn is_finished(&self, now: Instant) -> bool {
        matches!(self.phase, Phase::Closed { until } if until <= now || self.connection.is_drained())
    }

    pub(super) fn next_timer(&mut self) -> Option<Instant> {
        let timer = self.connection.poll_timeout();
        match self.phase {
            Phase::Handshake { until } | Phase::Closed { until } => Some(timer.map_or(until, |timer| timer.min(until))),
            Phase::Open => timer.map(|timer| timer + SLACK),
        }
    }

    fn report(&mut self, events: &mut Events, now: Instant) {
        let mut lost = None;
        while let Some(event) = self.connection.poll() {
            match (event, self.phase) {
                (quinn_proto::Event::Connected, Phase::Handshake { .. }) => {
                    self.phase = Phase::Open;
                    let datagram_size = self.connection.datagrams().max_size().unwrap_or(0).saturating_sub(ACK_BYTES);
                    events.push(self.id, Event::Connected { address: self.path.proven(), datagram_size });
                }
                (quinn_proto::Event::ConnectionLost { reason }, Phase::Handshake { .. } | Phase::Open) => {
                    lost = Some(reason);
                }
                _ => {}
            }
        }
        while self.phase == Phase::Open
            && let Some(datagram) = self.connection.datagrams().recv()
        {
            events.push_datagram(self.id, &datagram);
        }
        if let Some(reason) = lost {
            self.phase = Phase::Closed { until: now + LINGER };
            events.push(self.id, Event::Closed(reason));
        }
    }
}
