//! A server and its clients on simulated links, in virtual time.

use std::any::Any;
use std::time::Duration;

use repgraph::{
    Actor, ActorId, Client, ClientConfig, ClientEvent, ClientState, ConnectionId, DisconnectReason, Schema, Server,
    ServerConfig, ServerEvent, Time, Viewer,
};

use crate::{BudgetMeter, Link, LinkConfig};

/// Ten minutes at 30 Hz.
const MAX_WAIT_TICKS: usize = 18_000;

/// One client of a [`Rig`], with its two links.
#[derive(Debug)]
#[non_exhaustive]
pub struct Peer {
    /// The client.
    pub client: Client,
    /// The server's name for it.
    pub connection: ConnectionId,
    /// The link to the server.
    pub up: Link,
    /// The link from the server.
    pub down: Link,
    /// The events that the client gave, until you take them.
    pub events: Vec<ClientEvent>,
    /// What the server sent it in the last tick, lost or not.
    pub last_sent: Vec<Vec<u8>>,
    /// While this is set the client does not run, and its datagrams wait on the link.
    pub is_stalled: bool,
    /// The size limit that the rig holds the server to. Change it along with the server's.
    pub datagram_size: usize,
    meter: BudgetMeter,
}

/// A server and its clients, for tests. Every run with the same seed is the same.
///
/// It panics if the server passes a connection's size limit or budget, or if a client finds a protocol error.
///
/// ```
/// use repgraph::{Replicate, Schema, Vec3};
/// use repgraph_sim::{LinkConfig, Rig};
///
/// #[derive(Replicate)]
/// struct Barrel {
///     #[net(position, precision = 0.01)]
///     position: Vec3,
/// }
///
/// let mut rig = Rig::new(Schema::builder().class::<Barrel>().build()?);
/// rig.link = LinkConfig::lossy(0.3);
/// let player = rig.join();
/// let barrel = rig.server.spawn(Barrel { position: Vec3::X })?;
/// rig.settle();
/// assert!(rig.holds(player, barrel));
/// # Ok::<(), repgraph::Error>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Rig {
    /// The server.
    pub server: Server,
    /// The clients, in the order that they connected. One that has ended stays.
    pub peers: Vec<Peer>,
    /// The events that the server gave, until you take them.
    pub events: Vec<ServerEvent>,
    /// The links of the clients that connect from now on. Perfect at first.
    pub link: LinkConfig,
    /// Seeds the links of the clients that connect from now on.
    pub seed: u64,
    /// Whether each login is accepted at once. True at first.
    pub accepts_logins: bool,
    /// Whether a client that finds a protocol error is a panic. Turn it off to feed clients forged datagrams.
    pub trusts_server: bool,
    /// A thirtieth of a second at first.
    pub tick_length: Duration,
    /// The virtual time.
    pub now: Duration,
}

impl Rig {
    /// A rig with the default settings and no clients.
    pub fn new(schema: Schema) -> Self {
        Self::with_config(schema, |_| ())
    }

    /// A rig whose server has changed settings. Panics if they make no sense.
    pub fn with_config(schema: Schema, change: impl FnOnce(&mut ServerConfig)) -> Self {
        let mut config = ServerConfig::default();
        change(&mut config);
        Self {
            server: Server::new(schema, config).expect("the server's settings"),
            peers: Vec::new(),
            events: Vec::new(),
            link: LinkConfig::perfect(),
            seed: 1,
            accepts_logins: true,
            trusts_server: true,
            tick_length: Duration::from_secs(1) / 30,
            now: Duration::ZERO,
        }
    }

    /// The virtual time, as the library takes it.
    pub fn time(&self) -> Time {
        self.now.into()
    }

    /// Settings for the next client: the server's map and timers, and a nonce that is the same on every run.
    pub fn client_config(&self) -> ClientConfig {
        let (mut config, server) = (ClientConfig::default(), self.server.config());
        (config.map, config.timeout, config.keep_alive) = (server.map.clone(), server.timeout, server.keep_alive);
        config.nonce = Some(self.seed << 32 ^ self.peers.len() as u64);
        config
    }

    /// Adds a client that has yet to shake hands, and returns its place in [`peers`](Self::peers).
    pub fn connect(&mut self, client: Client) -> usize {
        let link = |way: u64| {
            let seed = self.seed << 32 ^ (self.peers.len() as u64) << 1 ^ way;
            Link::new(self.link, seed).expect("the link's settings")
        };
        let (up, down, datagram_size) = (link(0), link(1), self.server.config().datagram_size);
        let connection = self.server.connect(self.time()).expect("room for a connection");
        let (events, last_sent, meter) = Default::default();
        self.peers.push(Peer {
            client,
            connection,
            up,
            down,
            events,
            last_sent,
            is_stalled: false,
            datagram_size,
            meter,
        });
        self.peers.len() - 1
    }

    /// Adds a client that looks from the origin, and ticks until it is in.
    pub fn join(&mut self) -> usize {
        self.join_as(Viewer::at([0.0; 3]))
    }

    /// Adds a client with this viewer, and ticks until it is in.
    pub fn join_as(&mut self, viewer: Viewer) -> usize {
        let client =
            Client::new(self.server.world().schema().clone(), self.client_config()).expect("the client's settings");
        let peer = self.connect(client);
        self.server.set_viewers(self.peers[peer].connection, &[viewer]).expect("a valid viewer");
        self.tick_until(|rig| *rig.client(peer).state() != ClientState::Connecting);
        assert_eq!(*self.client(peer).state(), ClientState::Connected);
        peer
    }

    /// A peer's client.
    pub fn client(&self, peer: usize) -> &Client {
        &self.peers[peer].client
    }

    /// A peer's connection.
    pub fn connection(&self, peer: usize) -> ConnectionId {
        self.peers[peer].connection
    }

    /// A living actor's id.
    pub fn id(&self, actor: Actor) -> ActorId {
        self.server.id(actor).expect("a living actor")
    }

    /// Whether a peer's client holds a living actor.
    pub fn holds(&self, peer: usize, actor: Actor) -> bool {
        self.client(peer).contains(self.id(actor))
    }

    /// Takes the events that a peer's client has given.
    pub fn take_events(&mut self, peer: usize) -> Vec<ClientEvent> {
        std::mem::take(&mut self.peers[peer].events)
    }

    /// Changes every link, and those of later clients.
    pub fn set_links(&mut self, config: LinkConfig) {
        self.link = config;
        for link in self.peers.iter_mut().flat_map(|peer| [&mut peer.up, &mut peer.down]) {
            link.set_config(config).expect("the link's settings");
        }
    }

    /// One frame of the server, then one of each client. On perfect links, the clients then have that tick, and the
    /// server has their answers and the events that those make.
    pub fn tick(&mut self) {
        self.tick_server();
        self.tick_clients();
    }

    /// As [`tick`](Self::tick), and lends the game's own data to nodes and filters.
    pub fn tick_with(&mut self, context: &(impl Any + Sync)) {
        self.advance_server(context);
        self.send_down();
        self.tick_clients();
    }

    /// Several ticks.
    pub fn run(&mut self, ticks: usize) {
        (0..ticks).for_each(|_| self.tick());
    }

    /// A tick in which everything that the server sends is lost.
    pub fn tick_and_lose_downlink(&mut self) {
        self.advance_server(&());
        self.tick_clients();
    }

    /// The server's half of a tick. What it sent is then on the links.
    pub fn tick_server(&mut self) {
        self.advance_server(&());
        self.send_down();
    }

    fn send_down(&mut self) {
        for peer in &mut self.peers {
            peer.last_sent.iter().for_each(|datagram| peer.down.send(datagram, self.now));
        }
    }

    fn advance_server(&mut self, context: &(impl Any + Sync)) {
        self.now += self.tick_length;
        let budget = |peer: &Peer| self.server.connection_stats(peer.connection).ok().and_then(|stats| stats.budget);
        let budgets: Vec<_> = self.peers.iter().map(budget).collect();
        self.server.tick_with(self.time(), context);
        self.peers.iter_mut().for_each(|peer| peer.last_sent.clear());
        while let Some(datagram) = self.server.poll_datagram() {
            if let Some(peer) = self.peers.iter_mut().rfind(|peer| peer.connection == datagram.connection) {
                assert!(datagram.bytes.len() <= peer.datagram_size, "a datagram of {} bytes", datagram.bytes.len());
                peer.last_sent.push(datagram.bytes.to_vec());
            }
        }
        for (peer, budget) in self.peers.iter_mut().zip(budgets) {
            // Congestion control moves the budget as the tick takes in its acks.
            let budget = self.server.connection_stats(peer.connection).map_or(budget, |stats| stats.budget);
            let bytes = peer.last_sent.iter().map(Vec::len).sum();
            let elapsed = peer.meter.time_for(
                bytes,
                self.tick_length,
                self.server.send_rate(peer.connection).unwrap_or_default(),
            );
            assert!(
                peer.meter.record(bytes, elapsed, budget, peer.datagram_size),
                "{} is over its budget",
                peer.connection
            );
        }
    }

    /// The clients' half of a tick: they take in what has come and answer, and the server takes in what has come.
    pub fn tick_clients(&mut self) {
        let time = self.time();
        for peer in &mut self.peers {
            if !peer.is_stalled {
                // A datagram that is not used is no fault: it may be late, or from before the handshake.
                while let Some(datagram) = peer.down.receive(self.now) {
                    peer.client.handle_datagram(&datagram, time).ok();
                }
                while let Some(datagram) = peer.client.poll_datagram(time) {
                    peer.up.send(datagram, self.now);
                }
                peer.events.extend(std::iter::from_fn(|| peer.client.poll_event()));
            }
            if let ClientState::Disconnected(reason @ DisconnectReason::Protocol(_)) = peer.client.state() {
                assert!(!self.trusts_server, "client {}: {reason}", peer.connection);
            }
            while let Some(datagram) = peer.up.receive(self.now) {
                self.server.handle_datagram(peer.connection, &datagram, time).ok();
            }
        }
        while let Some(event) = self.server.poll_event() {
            if let (ServerEvent::Login { connection, .. }, true) = (&event, self.accepts_logins) {
                self.server.accept(*connection).expect("a connection that asked to log in");
            }
            self.events.push(event);
        }
    }

    /// Ticks until the condition holds, and returns how many ticks that took. Panics after ten virtual minutes.
    #[track_caller]
    pub fn tick_until(&mut self, mut condition: impl FnMut(&mut Self) -> bool) -> usize {
        for ticks in 0..MAX_WAIT_TICKS {
            if condition(self) {
                return ticks;
            }
            self.tick();
        }
        panic!("the condition did not hold within {MAX_WAIT_TICKS} ticks");
    }

    /// Ticks until every connection that is open and not stalled has had everything acked, both ways.
    #[track_caller]
    pub fn settle(&mut self) {
        let mut was_quiet = false;
        // A tick must follow the last thing that the server heard, since that may give it more to do.
        self.tick();
        self.tick_until(|rig| {
            let is_quiet = rig.peers.iter().filter(|peer| !peer.is_stalled).all(|peer| rig.is_quiet(peer));
            std::mem::replace(&mut was_quiet, is_quiet) && is_quiet
        });
    }

    fn is_quiet(&self, peer: &Peer) -> bool {
        match (self.server.connection_stats(peer.connection), peer.client.state()) {
            (Ok(stats), ClientState::Connected) => stats.is_settled && peer.client.is_settled(),
            (Ok(_), ClientState::Connecting) => {
                !self.accepts_logins && peer.client.is_settled() && peer.client.server_tick().0 > 0
            }
            (Err(_), ClientState::Disconnected(_)) => true,
            _ => false,
        }
    }
}
