//! The QUIC connections of one thread: packets in, datagrams out, and their timers.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quinn_proto::{
    ClientConfig, ConnectError, Connection, ConnectionHandle, DatagramEvent, EndpointConfig, EndpointEvent, Incoming,
    ServerConfig,
};

use super::events::{Event, Events, PeerId};
use super::outbox::Outbox;
use super::peer::Peer;
use super::socket::Packet;
use super::web::Origins;

/// Timers are found by a scan of one small column, at most this often.
const SCAN_INTERVAL: Duration = Duration::from_millis(10);
/// Resets and the like, for packets of no connection. Each is smaller than what it answers.
const MAX_ANSWERS_PER_SECOND: u32 = 20_000;

pub(crate) struct Endpoint {
    quic: quinn_proto::Endpoint,
    /// Indexed by QUIC's handle, as is `due`.
    peers: Vec<Option<Box<Peer>>>,
    due: Vec<Option<Instant>>,
    next_scan: Option<Instant>,
    serials: u64,
    /// The peer whose datagrams are being gathered, to leave together.
    gathering: Option<usize>,
    events: Events,
    buffer: Vec<u8>,
    /// When the present second of answers to strangers began, and how many it has had.
    answers: (Instant, u32),
    /// Set if it serves browsers.
    origins: Option<Arc<Origins>>,
    pub(crate) outbox: Outbox,
}

impl Endpoint {
    pub(crate) fn new(config: EndpointConfig, server: Option<Arc<ServerConfig>>, outbox: Outbox) -> Self {
        Self {
            quic: quinn_proto::Endpoint::new(Arc::new(config), server, false, None),
            peers: Vec::new(),
            due: Vec::new(),
            next_scan: None,
            serials: 0,
            gathering: None,
            events: Events::default(),
            buffer: Vec::new(),
            answers: (Instant::now(), 0),
            origins: None,
            outbox,
        }
    }

    pub(crate) fn with_origins(self, origins: &Arc<Origins>) -> Self {
        Self { origins: Some(origins.clone()).filter(|origins| !origins.is_empty()), ..self }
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
    pub(crate) fn receive(&mut self, Packet { from, to, bytes }: Packet, now: Instant) -> Option<Incoming> {
        let size = bytes.len();
        match self.quic.handle(now, from, to, None, bytes, &mut self.buffer)? {
            DatagramEvent::NewConnection(incoming) => return Some(incoming),
            DatagramEvent::Response(answer) if self.may_answer(now) => self.outbox.push(&answer, &mut self.buffer),
            DatagramEvent::Response(_) => self.buffer.clear(),
            DatagramEvent::ConnectionEvent(ConnectionHandle(index), packet) => {
                match self.peers.get_mut(index)?.as_mut()?.take_in(packet, size, &mut self.events, now) {
                    Some(due) => self.schedule(index, self.due[index].map_or(due, |sooner| sooner.min(due))),
                    None => self.drive(index, now),
                }
            }
        }
        None
    }

    /// Queues a datagram. It is on the wire after the next [`flush`](Self::flush) at the latest.
    pub(crate) fn send(&mut self, id: PeerId, datagram: &[u8], now: Instant) {
        let is_gathering = self.gathering == Some(id.index());
        if !is_gathering || self.peer_mut(id).is_some_and(|peer| !peer.has_room_for(datagram.len())) {
            self.send_gathered(now);
        }
        if let Some(peer) = self.peer_mut(id) {
            peer.queue(datagram);
            self.gathering = Some(id.index());
        }
    }

    fn send_gathered(&mut self, now: Instant) {
        if let Some(index) = self.gathering.take() {
            self.drive(index, now);
        }
    }

    /// Ends a connection after the datagrams queued for it, and tells the peer why.
    pub(crate) fn close(&mut self, id: PeerId, reason: &str, now: Instant) {
        self.send_gathered(now);
        if let Some(peer) = self.peers[id.index()].as_mut().filter(|peer| peer.id() == id) {
            peer.close(reason, &mut self.events, now);
            self.drive(id.index(), now);
        }
    }

    pub(crate) fn close_all(&mut self, reason: &str, now: Instant) {
        for id in self.peers.iter().flatten().map(|peer| peer.id()).collect::<Vec<_>>() {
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
        self.events.pop()
    }

    /// When [`flush`](Self::flush) next has a timer to run.
    pub(crate) fn next_timer(&self) -> Option<Instant> {
        self.next_scan
    }

    /// How many connections hold memory, be they in their handshake, open, or lingering.
    pub(crate) fn len(&self) -> usize {
        self.quic.open_connections()
    }

    #[cfg(test)]
    pub(super) fn connection_mut(&mut self, id: PeerId, now: Instant) -> &mut Connection {
        self.schedule(id.index(), now);
        self.peer_mut(id).unwrap().connection_mut()
    }

    fn may_answer(&mut self, now: Instant) -> bool {
        if now.duration_since(self.answers.0) >= Duration::from_secs(1) {
            self.answers = (now, 0);
        }
        self.answers.1 = self.answers.1.saturating_add(1);
        self.answers.1 <= MAX_ANSWERS_PER_SECOND
    }

    fn peer_mut(&mut self, id: PeerId) -> Option<&mut Peer> {
        self.peers.get_mut(id.index())?.as_deref_mut().filter(|peer| peer.id() == id)
    }

    fn insert(&mut self, handle: ConnectionHandle, connection: Connection, now: Instant, until: Instant) -> PeerId {
        self.serials += 1;
        let (index, id) = (handle.0, PeerId::new(handle.0, self.serials));
        if self.peers.len() <= index {
            self.peers.resize_with(index + 1, || None);
            self.due.resize(index + 1, None);
        }
        self.peers[index] = Some(Box::new(Peer::new(id, connection, self.origins.clone(), until)));
        self.drive(index, now);
        id
    }

    /// Does everything that one connection has to do now, and frees it if that was the last.
    fn drive(&mut self, index: usize, now: Instant) {
        let Some(peer) = &mut self.peers[index] else { return };
        peer.run_timers(&mut self.quic, &mut self.events, now);
        peer.transmit(&mut self.outbox, &mut self.buffer, &mut self.events, now);
        self.due[index] = None;
        if peer.is_finished(now) {
            self.quic.handle_event(ConnectionHandle(index), EndpointEvent::drained());
            self.peers[index] = None;
        } else if let Some(due) = peer.next_timer() {
            self.schedule(index, due);
        }
    }

    fn schedule(&mut self, index: usize, due: Instant) {
        self.due[index] = Some(due);
        self.next_scan = Some(self.next_scan.map_or(due, |scan| scan.min(due)));
    }
}
