//! One QUIC connection, from its handshake until it is freed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use quinn_proto::crypto::rustls::HandshakeData;
use quinn_proto::{ApplicationClose, Connection, ConnectionError, ConnectionEvent, ConnectionHandle};

use super::events::{Event, Events, PeerId};
use super::outbox::Outbox;
use super::path::Path;
use super::web::{self, Origins, Progress, Session};

/// How late an open connection's timers and acknowledgements may be. QUIC repairs nothing for the engine, so they can
/// wait for its next datagram and share a packet with it, even at 10 ticks a second.
const SLACK: Duration = Duration::from_millis(200);
/// How long a closed connection stays, at most, to repeat its last words to a peer that missed them.
const LINGER: Duration = Duration::from_secs(1);
/// Kept free in each packet, so that an acknowledgement fits beside a full datagram.
const ACK_BYTES: usize = 12;
/// A packet with a path challenge is padded to this size (RFC 9000, 8.2.1), so smaller ones need no closer look.
const CHALLENGE_PACKET_BYTES: usize = 1_200;
/// HTTP/3's code for a close that is no error.
const H3_NO_ERROR: u16 = 0x100;

pub(super) struct Peer {
    id: PeerId,
    connection: Connection,
    phase: Phase,
    path: Path,
    /// Until TLS has shown whether this is a browser, if it may be one.
    origins: Option<Arc<Origins>>,
    browser: Option<Box<Session>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// A browser's lasts until its session is open, so that the limits on handshakes cover all of it.
    Handshake {
        until: Instant,
    },
    Open,
    Closed {
        until: Instant,
    },
}

impl Peer {
    /// Its handshake must end by `until`.
    pub(super) fn new(id: PeerId, connection: Connection, origins: Option<Arc<Origins>>, until: Instant) -> Self {
        let (path, phase) = (Path::new(connection.remote_address()), Phase::Handshake { until });
        Self { id, connection, phase, path, origins, browser: None }
    }

    #[cfg(test)]
    pub(super) fn connection_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }

    /// What comes before each datagram.
    fn prefix(&self) -> &'static [u8] {
        if self.browser.is_some() { Session::PREFIX } else { &[] }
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
            let bytes = [self.prefix(), datagram].concat();
            self.connection.datagrams().send(bytes.into(), true).ok();
        }
    }

    pub(super) fn has_room_for(&mut self, size: usize) -> bool {
        self.connection.datagrams().send_buffer_space() >= self.prefix().len() + size
    }

    pub(super) fn close(&mut self, reason: &str, events: &mut Events, now: Instant) {
        self.end(reason, ConnectionError::LocallyClosed, events, now);
    }

    fn end(&mut self, reason: &str, cause: ConnectionError, events: &mut Events, now: Instant) {
        match (self.phase, &mut self.browser) {
            (Phase::Closed { .. }, _) => return,
            (Phase::Open, Some(session)) => session.say_farewell(&mut self.connection, reason),
            _ => self.close_quic(reason, now),
        }
        self.linger(cause, events, now);
    }

    fn close_quic(&mut self, reason: &str, now: Instant) {
        let code = if self.browser.is_some() { H3_NO_ERROR } else { 0 };
        self.connection.close(now, code.into(), Bytes::copy_from_slice(reason.as_bytes()));
    }

    fn linger(&mut self, cause: ConnectionError, events: &mut Events, now: Instant) {
        self.phase = Phase::Closed { until: now + LINGER };
        events.push(self.id, Event::Closed(cause));
    }

    pub(super) fn run_timers(&mut self, quic: &mut quinn_proto::Endpoint, events: &mut Events, now: Instant) {
        self.connection.handle_timeout(now);
        self.report(events, now);
        match self.phase {
            Phase::Handshake { until } if until <= now => {
                self.end("the handshake took too long", ConnectionError::TimedOut, events, now);
            }
            // A browser's last words went on a stream, which a close would have cut off.
            Phase::Closed { until } if until <= now && !self.connection.is_closed() => self.close_quic("", now),
            _ => {}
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
        let (mut lost, mut has_stream_news) = (None, false);
        while let Some(event) = self.connection.poll() {
            match (event, self.phase) {
                (quinn_proto::Event::Connected, Phase::Handshake { .. }) => {
                    has_stream_news = true;
                    match self.origins.take().filter(|_| self.speaks_http3()) {
                        Some(origins) => self.browser = Some(Box::new(Session::start(origins, &mut self.connection))),
                        None => self.open(events),
                    }
                }
                (quinn_proto::Event::Stream(_), Phase::Handshake { .. } | Phase::Open) => has_stream_news = true,
                (quinn_proto::Event::ConnectionLost { reason }, Phase::Handshake { .. } | Phase::Open) => {
                    lost = Some(reason);
                }
                _ => {}
            }
        }
        while self.phase == Phase::Open
            && let Some(datagram) = self.connection.datagrams().recv()
        {
            if let Some(datagram) = datagram.strip_prefix(self.prefix()) {
                events.push_datagram(self.id, datagram);
            }
        }
        if let Some(reason) = lost {
            self.linger(reason, events, now);
        } else if has_stream_news {
            self.read_streams(events, now);
        }
    }

    fn speaks_http3(&self) -> bool {
        let agreed =
            self.connection.crypto_session().handshake_data().and_then(|it| it.downcast::<HandshakeData>().ok());
        agreed.is_some_and(|agreed| agreed.protocol.as_deref() == Some(web::PROTOCOL))
    }

    fn open(&mut self, events: &mut Events) {
        self.phase = Phase::Open;
        let room = self.connection.datagrams().max_size().unwrap_or(0);
        let datagram_size = room.saturating_sub(ACK_BYTES + self.prefix().len());
        events.push(self.id, Event::Connected { address: self.path.proven(), datagram_size });
    }

    fn read_streams(&mut self, events: &mut Events, now: Instant) {
        match self.browser.as_mut().map_or(Progress::None, |session| session.read(&mut self.connection)) {
            Progress::None => {}
            Progress::Opened => self.open(events),
            Progress::Refused => self.linger(ConnectionError::LocallyClosed, events, now),
            Progress::Ended(reason) => {
                self.close_quic(reason, now);
                let close = ApplicationClose { error_code: H3_NO_ERROR.into(), reason: reason.into() };
                self.linger(ConnectionError::ApplicationClosed(close), events, now);
            }
        }
    }
}
