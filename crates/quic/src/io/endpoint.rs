//! The QUIC connections of one thread: packets in, datagrams out, and their timers.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use quinn_proto::{
    ClientConfig, ConnectError, Connection, ConnectionError, ConnectionHandle, DatagramEvent, EndpointEvent, Incoming,
    ServerConfig,
};

use super::outbox::Outbox;
use super::settings;
use super::socket::Packet;

/// How late an open connection's timers and acknowledgements may be. QUIC repairs nothing for the engine, so they can
/// wait for its next datagram and share a packet with it, even at 10 ticks a second.
const SLACK: Duration = Duration::from_millis(200);
/// Timers are found by a scan of one small column, at most this often.
const SCAN_INTERVAL: Duration = Duration::from_millis(10);
/// How long a closed connection stays, at most, to repeat its last words to a peer that missed them.
const LINGER: Duration = Duration::from_secs(1);
/// Kept free in each packet, so that an acknowledgement fits beside a full datagram.
const ACK_BYTES: usize = 12;

pub(crate) struct Endpoint {
    quic: quinn_proto::Endpoint,
    /// Indexed by QUIC's handle, as is `due`.
    peers: Vec<Option<Box<Peer>>>,
    due: Vec<Option<Instant>>,
    next_scan: Option<Instant>,
    serials: u64,
    /// The peer whose datagrams are being gathered, to leave together.
    gathering: Option<usize>,
    events: VecDeque<(PeerId, Event)>,
    buffer: Vec<u8>,
    pub(crate) outbox: Outbox,
}

/// Names one connection of one endpoint, and never a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PeerId {
    index: usize,
    serial: u64,
}

/// A peer is `Connected` once at most, and its last event is always `Closed`.
#[derive(Debug)]
pub(crate) enum Event {
    Connected { address: SocketAddr, datagram_size: usize },
    Datagram(Bytes),
    Moved(SocketAddr),
    Closed(ConnectionError),
}

struct Peer {
    id: PeerId,
    connection: Connection,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Handshake { until: Instant },
    Open,
    Closed { until: Instant },
}

impl Endpoint {
    pub(crate) fn new(shard: usize, server: Option<Arc<ServerConfig>>, outbox: Outbox) -> Self {
        Self {
            quic: quinn_proto::Endpoint::new(settings::endpoint(shard), server, false, None),
            peers: Vec::new(),
            due: Vec::new(),
            next_scan: None,
            serials: 0,
            gathering: None,
            events: VecDeque::new(),
            buffer: Vec::new(),
            outbox,
        }
    }

    pub(crate) fn connect(
        &mut self,
        config: ClientConfig,
        (address, name): (SocketAddr, &str),
        now: Instant,
        until: Instant,
    ) -> Result<PeerId, ConnectError> {
        let (handle, connection) = self.quic.connect(now, config, address, name)?;
        Ok(self.insert(handle, connection, now, until))
    }

    /// Starts a handshake, which must end by `until`.
    pub(super) fn accept(&mut self, incoming: Incoming, now: Instant, until: Instant) -> Option<PeerId> {
        match self.quic.accept(incoming, now, &mut self.buffer, None) {
            Ok((handle, connection)) => Some(self.insert(handle, connection, now, until)),
            Err(error) => {
                self.outbox.push(&error.response?, &mut self.buffer);
                None
            }
        }
    }

    /// Asks the client to prove its address by echoing a token. The server keeps nothing meanwhile.
    pub(super) fn retry(&mut self, incoming: Incoming) {
        match self.quic.retry(incoming, &mut self.buffer) {
            Ok(transmit) => self.outbox.push(&transmit, &mut self.buffer),
            Err(error) => self.quic.ignore(error.into_incoming()),
        }
    }

    pub(crate) fn refuse(&mut self, incoming: Incoming) {
        let transmit = self.quic.refuse(incoming, &mut self.buffer);
        self.outbox.push(&transmit, &mut self.buffer);
    }

    pub(super) fn ignore(&mut self, incoming: Incoming) {
        self.quic.ignore(incoming);
    }

    /// Takes in one packet. If it is a new client's first, the caller decides what becomes of that client.
    pub(crate) fn handle_packet(&mut self, packet: Packet, now: Instant) -> Option<Incoming> {
        match self.quic.handle(now, packet.from, packet.to, None, packet.bytes, &mut self.buffer)? {
            DatagramEvent::NewConnection(incoming) => return Some(incoming),
            DatagramEvent::Response(transmit) => self.outbox.push(&transmit, &mut self.buffer),
            DatagramEvent::ConnectionEvent(ConnectionHandle(index), event) => {
                let peer = self.peers.get_mut(index)?.as_mut()?;
                let (was_open, old_address) = (peer.phase == Phase::Open, peer.connection.remote_address());
                peer.connection.handle_event(event);
                peer.report(&mut self.events, now);
                let (is_open, address) = (peer.phase == Phase::Open, peer.connection.remote_address());
                if is_open && address != old_address {
                    self.events.push_back((peer.id, Event::Moved(address)));
                }
                if was_open && is_open && address == old_address {
                    self.schedule(index, self.due[index].map_or(now + SLACK, |due| due.min(now + SLACK)));
                } else {
                    self.drive(index, now);
                }
            }
        }
        None
    }

    /// Queues a datagram. It is on the wire after the next [`flush`](Self::flush) at the latest.
    pub(crate) fn send(&mut self, id: PeerId, datagram: &[u8], now: Instant) {
        let Some(peer) = self.peer_mut(id).filter(|peer| peer.phase == Phase::Open) else { return };
        let is_full = peer.connection.datagrams().send_buffer_space() < datagram.len();
        if is_full || self.gathering != Some(id.index) {
            self.send_gathered(now);
        }
        if let Some(peer) = self.peer_mut(id) {
            // One that QUIC will not take is lost, and the engine repairs it like any other.
            peer.connection.datagrams().send(Bytes::copy_from_slice(datagram), true).ok();
            self.gathering = Some(id.index);
        }
    }

    /// Ends a connection after the datagrams queued for it, and tells the peer why.
    pub(crate) fn close(&mut self, id: PeerId, reason: &str, now: Instant) {
        self.send_gathered(now);
        if let Some(peer) = self.peer_mut(id).filter(|peer| !matches!(peer.phase, Phase::Closed { .. })) {
            peer.close(reason, now);
            self.events.push_back((id, Event::Closed(ConnectionError::LocallyClosed)));
            self.drive(id.index, now);
        }
    }

    pub(crate) fn close_all(&mut self, reason: &str, now: Instant) {
        for id in self.peers.iter().flatten().map(|peer| peer.id).collect::<Vec<_>>() {
            self.close(id, reason, now);
        }
    }

    /// Runs the timers that are due, and puts everything that waits on the wire.
    pub(crate) fn flush(&mut self, now: Instant) {
        self.send_gathered(now);
        if self.next_scan.is_some_and(|scan| scan <= now) {
            for index in 0..self.due.len() {
                if self.due[index].is_some_and(|due| due <= now) {
                    self.drive(index, now);
                }
            }
            self.next_scan = self.due.iter().flatten().min().map(|&due| due.max(now + SCAN_INTERVAL));
        }
        self.outbox.flush();
    }

    pub(crate) fn poll_event(&mut self) -> Option<(PeerId, Event)> {
        self.events.pop_front()
    }

    /// When [`flush`](Self::flush) next has a timer to run.
    pub(crate) fn next_timer(&self) -> Option<Instant> {
        self.next_scan
    }

    /// How many connections hold memory, be they in their handshake, open, or lingering.
    pub(crate) fn len(&self) -> usize {
        self.quic.open_connections()
    }

    fn peer_mut(&mut self, id: PeerId) -> Option<&mut Peer> {
        self.peers.get_mut(id.index)?.as_deref_mut().filter(|peer| peer.id == id)
    }

    fn insert(&mut self, handle: ConnectionHandle, connection: Connection, now: Instant, until: Instant) -> PeerId {
        self.serials += 1;
        let id = PeerId { index: handle.0, serial: self.serials };
        if self.peers.len() <= id.index {
            self.peers.resize_with(id.index + 1, || None);
            self.due.resize(id.index + 1, None);
        }
        self.peers[id.index] = Some(Box::new(Peer { id, connection, phase: Phase::Handshake { until } }));
        self.drive(id.index, now);
        id
    }

    fn send_gathered(&mut self, now: Instant) {
        if let Some(index) = self.gathering.take() {
            self.drive(index, now);
        }
    }

    /// Does everything that one connection has to do now, and frees it if that was the last.
    fn drive(&mut self, index: usize, now: Instant) {
        let Some(peer) = &mut self.peers[index] else { return };
        let handle = ConnectionHandle(index);
        peer.connection.handle_timeout(now);
        peer.report(&mut self.events, now);
        if matches!(peer.phase, Phase::Handshake { until } if until <= now) {
            peer.close("the handshake took too long", now);
            self.events.push_back((peer.id, Event::Closed(ConnectionError::TimedOut)));
        }
        while let Some(event) = peer.connection.poll_endpoint_events() {
            if !event.is_drained()
                && let Some(answer) = self.quic.handle_event(handle, event)
            {
                peer.connection.handle_event(answer);
            }
        }
        while let Some(transmit) = peer.connection.poll_transmit(now, self.outbox.max_segments(), &mut self.buffer) {
            self.outbox.push(&transmit, &mut self.buffer);
        }
        let timer = peer.connection.poll_timeout();
        let due = match peer.phase {
            Phase::Closed { until } if until <= now || peer.connection.is_drained() => {
                self.quic.handle_event(handle, EndpointEvent::drained());
                self.peers[index] = None;
                None
            }
            Phase::Handshake { until } | Phase::Closed { until } => Some(timer.map_or(until, |timer| timer.min(until))),
            Phase::Open => timer.map(|timer| timer + SLACK),
        };
        match due {
            Some(due) => self.schedule(index, due),
            None => self.due[index] = None,
        }
    }

    fn schedule(&mut self, index: usize, due: Instant) {
        self.due[index] = Some(due);
        self.next_scan = Some(self.next_scan.map_or(due, |scan| scan.min(due)));
    }
}

#[cfg(test)]
impl PeerId {
    pub(crate) fn numbered(serial: u64) -> Self {
        Self { index: 0, serial }
    }
}

impl Peer {
    fn close(&mut self, reason: &str, now: Instant) {
        self.connection.close(now, 0u8.into(), Bytes::copy_from_slice(reason.as_bytes()));
        self.phase = Phase::Closed { until: now + LINGER };
    }

    fn report(&mut self, events: &mut VecDeque<(PeerId, Event)>, now: Instant) {
        let mut lost = None;
        while let Some(event) = self.connection.poll() {
            match (event, self.phase) {
                (quinn_proto::Event::Connected, Phase::Handshake { .. }) => {
                    self.phase = Phase::Open;
                    let datagram_size = self.connection.datagrams().max_size().unwrap_or(0).saturating_sub(ACK_BYTES);
                    let address = self.connection.remote_address();
                    events.push_back((self.id, Event::Connected { address, datagram_size }));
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
            events.push_back((self.id, Event::Datagram(datagram)));
        }
        if let Some(reason) = lost {
            self.phase = Phase::Closed { until: now + LINGER };
            events.push_back((self.id, Event::Closed(reason)));
        }
    }
}
