//! Many clients on one socket.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::ops::{Index, IndexMut};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use repgraph::{Client, ClientState, Time};
use rustc_hash::FxHashMap;

use super::config::{QuicClientConfig, local_for};
use super::impairment::Impairments;
use crate::io::endpoint::Endpoint;
use crate::io::events::{Event, PeerId};
use crate::io::outbox::Outbox;
use crate::io::settings;
use crate::io::socket::{Reader, Socket};
use crate::{Result, reason};

/// Keeps a flood from holding up the caller's frame.
const MAX_READS: usize = 256;
/// How often the timers run of a client that nothing has happened to.
const IDLE_INTERVAL: Duration = Duration::from_millis(125);

/// Many clients of one server that share a socket, for bots and load tests. Each has a QUIC connection of its own.
///
/// Clients are numbered from 0 in the order that they were added, and indexing the pool gives one. A frame costs only
/// for the clients that something happened to. About a hundred fit one socket's buffer: use more pools for more.
pub struct ClientPool {
    config: QuicClientConfig,
    quic: quinn_proto::ClientConfig,
    server: SocketAddr,
    reader: Reader,
    endpoint: Endpoint,
    clients: Vec<Client>,
    members: Vec<Member>,
    by_peer: FxHashMap<PeerId, usize>,
    /// The clients that may have events, and those that may have datagrams. Neither names one twice.
    active: VecDeque<usize>,
    touched: Vec<usize>,
    impairments: Impairments,
    bytes_received: u64,
    started: Instant,
    next_idle_round: Instant,
}

struct Member {
    peer: PeerId,
    is_open: bool,
    is_active: bool,
    is_touched: bool,
    /// Whether its timers ran since the last idle round.
    was_polled: bool,
}

impl ClientPool {
    /// Opens the socket. It waits only if the host is a name that must be looked up.
    pub fn new(config: QuicClientConfig) -> Result<Self> {
        settings::check_timeout("connect_timeout", config.connect_timeout)?;
        let server = config.resolve()?;
        let socket = Socket::bind(local_for(server), config.socket_buffer)?;
        Ok(Self {
            quic: settings::client(&config.trust),
            config,
            server,
            reader: Reader::new(socket.clone()),
            endpoint: Endpoint::new(settings::client_endpoint(), None, Outbox::new(socket, Duration::ZERO)),
            clients: Vec::new(),
            members: Vec::new(),
            by_peer: FxHashMap::default(),
            active: VecDeque::new(),
            touched: Vec::new(),
            impairments: Impairments::default(),
            bytes_received: 0,
            started: Instant::now(),
            next_idle_round: Instant::now(),
        })
    }

    /// Starts to connect one more client, and returns its number.
    pub fn connect(&mut self, client: Client) -> Result<usize> {
        let (now, server) = (Instant::now(), (self.server, self.config.name()));
        let peer = self.endpoint.connect(self.quic.clone(), server, now, now + self.config.connect_timeout);
        let (peer, index) = (peer.map_err(|error| self.config.unreachable(error))?, self.clients.len());
        self.clients.push(client);
        self.members.push(Member { peer, is_open: false, is_active: false, is_touched: false, was_polled: false });
        self.by_peer.insert(peer, index);
        Ok(index)
    }

    /// Delays what one client sends, and loses a share of what it is sent. For `repgraph bots`; no promise covers it.
    #[doc(hidden)]
    pub fn impair(&mut self, index: usize, delay_up: Duration, loss_down: f64, seed: u64) {
        assert!(index < self.len(), "the pool has no client {index}");
        self.impairments.set(index, delay_up, loss_down, seed);
    }

    /// Gives each client everything that has arrived for it.
    pub fn receive(&mut self) {
        // The engine ends a connection whose bytes deserve it, so its errors call for nothing more.
        self.receive_with(|_, client, datagram, now| _ = client.handle_datagram(datagram, now));
    }

    /// As `receive`, but `give` hands each datagram to its client. For `repgraph bots`; no promise covers it.
    #[doc(hidden)]
    pub fn receive_with(&mut self, mut give: impl FnMut(usize, &mut Client, &[u8], Time)) {
        for _ in 0..MAX_READS {
            let now = Instant::now();
            // An endpoint that is no server has no newcomers to decide on.
            let more = self.reader.read(|packet| _ = self.endpoint.receive(packet, now));
            self.dispatch(now, &mut give);
            if !more {
                break;
            }
        }
    }

    /// The number of the next client that may have events.
    pub fn poll_active(&mut self) -> Option<usize> {
        let index = self.active.pop_front()?;
        self.members[index].is_active = false;
        Some(index)
    }

    /// Sends the clients' acks and calls, and runs their timers.
    pub fn transmit(&mut self) {
        let now = Instant::now();
        if now >= self.next_idle_round {
            self.next_idle_round = now + IDLE_INTERVAL;
            for index in 0..self.members.len() {
                if !mem::take(&mut self.members[index].was_polled) {
                    self.touch(index);
                }
            }
        }
        while let Some(index) = self.touched.pop() {
            self.transmit_one(index, now);
        }
        self.transmit_delayed(now);
        self.endpoint.flush(now);
        // Sending and timers bring endings, and no datagrams.
        self.dispatch(now, |_, _, _, _| ());
    }

    /// How many clients were added, whether or not they are still connected.
    pub fn len(&self) -> usize {
        self.clients.len()
    }

    /// Whether none was added.
    pub fn is_empty(&self) -> bool {
        self.clients.is_empty()
    }

    /// The bytes of all the datagrams that its clients were given, without QUIC's own.
    pub fn bytes_received(&self) -> u64 {
        self.bytes_received
    }

    /// The engine's time, which counts from [`new`](Self::new).
    pub fn now(&self) -> Time {
        self.started.elapsed().into()
    }

    /// The address that it found for the server.
    pub fn server_addr(&self) -> SocketAddr {
        self.server
    }

    pub(super) fn touch(&mut self, index: usize) {
        if !mem::replace(&mut self.members[index].is_touched, true) {
            self.touched.push(index);
        }
    }

    fn activate(&mut self, index: usize) {
        if !mem::replace(&mut self.members[index].is_active, true) {
            self.active.push_back(index);
        }
    }

    fn transmit_one(&mut self, index: usize, now: Instant) {
        let (client, member) = (&mut self.clients[index], &mut self.members[index]);
        (member.is_touched, member.was_polled) = (false, true);
        let had_ended = matches!(client.state(), ClientState::Disconnected(_));
        while member.is_open
            && let Some(datagram) = client.poll_datagram((now - self.started).into())
        {
            // A farewell cannot wait, since the connection closes behind it.
            if had_ended || !self.impairments.holds_back(index, datagram, now) {
                self.endpoint.send(member.peer, datagram, now);
            }
        }
        if let ClientState::Disconnected(reason) = client.state() {
            if client.is_finished() && self.by_peer.contains_key(&member.peer) {
                self.endpoint.close(member.peer, &reason.to_string(), now);
            }
            if !had_ended {
                self.activate(index);
            }
        }
    }

    fn transmit_delayed(&mut self, now: Instant) {
        while let Some((index, datagram)) = self.impairments.poll_up(now) {
            self.endpoint.send(self.members[index].peer, &datagram, now);
        }
    }

    fn dispatch(&mut self, now: Instant, mut give: impl FnMut(usize, &mut Client, &[u8], Time)) {
        while let Some((peer, event)) = self.endpoint.poll_event() {
            let Some(&index) = self.by_peer.get(&peer) else { continue };
            let (client, member) = (&mut self.clients[index], &mut self.members[index]);
            match event {
                Event::Connected { datagram_size, .. } => {
                    member.is_open = true;
                    if let Err(error) = client.set_datagram_size(datagram_size.min(client.config().datagram_size)) {
                        client.abort(error.to_string());
                    }
                }
                Event::Datagram(datagram) => {
                    if self.impairments.loses_next_down(index) {
                        continue;
                    }
                    self.bytes_received += datagram.len() as u64;
                    give(index, client, &datagram, (now - self.started).into());
                }
                Event::Moved(_) => {}
                Event::Closed(error) => {
                    member.is_open = false;
                    self.by_peer.remove(&peer);
                    client.abort(reason::for_client(&error, self.server, self.config.connect_timeout));
                }
            }
            self.activate(index);
            self.touch(index);
        }
    }
}

impl Index<usize> for ClientPool {
    type Output = Client;

    fn index(&self, index: usize) -> &Client {
        &self.clients[index]
    }
}

impl IndexMut<usize> for ClientPool {
    fn index_mut(&mut self, index: usize) -> &mut Client {
        self.touch(index);
        &mut self.clients[index]
    }
}

/// The farewell is sent once. If it is lost, the server's timeout frees the connection.
impl Drop for ClientPool {
    fn drop(&mut self) {
        const REASON: &str = "the client left";
        (0..self.len()).for_each(|index| self[index].disconnect(REASON));
        self.transmit();
        self.endpoint.close_all(REASON, Instant::now());
        self.endpoint.flush(Instant::now());
    }
}

impl fmt::Debug for ClientPool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "ClientPool({} clients of {})", self.len(), self.server)
    }
}
