//! The server as the game's thread sees it.

mod config;
mod draining;
mod health;
mod local;
mod mailbox;
mod stats;
mod threads;
mod worker;

use std::any::Any;
use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, mem};

use repgraph::{ConnectionId, Server, ServerEvent, Time};
use rustc_hash::FxHashMap;

pub use self::config::QuicServerConfig;
use self::draining::{Draining, SHUTTING_DOWN};
use self::health::Health;
use self::local::LocalClients;
use self::mailbox::{Arrival, Command, Inbox};
pub use self::stats::TransportStats;
use self::threads::Threads;
use crate::io::credentials::Credentials;
use crate::io::events::PeerId;
use crate::io::socket::Socket;
use crate::io::web::Origins;
use crate::{Error, Fingerprint, Identity, Result};

const SHUTDOWN_TICK: Duration = Duration::from_millis(10);

/// A [`Server`] on a UDP socket. It dereferences to that server, for everything about the world.
///
/// Each frame, call [`receive`](Self::receive), poll its events, change the world, and call [`tick`](Self::tick).
/// Its own threads send the datagrams while the tick still runs. Dropping it closes every connection.
pub struct QuicServer {
    /// Before the engine, so that the threads are stopped first.
    threads: Threads,
    engine: Server,
    connections: FxHashMap<(usize, PeerId), ConnectionId>,
    routes: FxHashMap<ConnectionId, Route>,
    local: LocalClients,
    /// Swapped with each thread's in turn.
    inbox: Inbox,
    started: Instant,
    address: SocketAddr,
    credentials: Arc<Credentials>,
    origins: Arc<Origins>,
    health: Option<Health>,
    draining: Option<Draining>,
    receive_buffer: usize,
    shutdown_patience: Duration,
}

struct Route {
    shard: usize,
    peer: PeerId,
    address: SocketAddr,
    /// Why it ended, for a client that missed the engine's own words.
    farewell: String,
}

impl QuicServer {
    /// Opens the socket and starts the I/O threads. The server must not have been given the time yet, since its
    /// clock starts here.
    pub fn bind(mut server: Server, config: QuicServerConfig) -> Result<Self> {
        config.check(server.config().outbound_shards)?;
        let origins = Arc::new(Origins::new(&config.origins)?);
        let drains = server.take_drains();
        if drains.is_empty() {
            return Err(Error::Config("the server's drains were already taken, so it has nothing to send".into()));
        }
        let sockets = Socket::bind_shards(config.listen, config.socket_buffer, drains.len())?;
        let (address, receive_buffer) = (sockets[0].address, sockets[0].receive_buffer);
        let credentials = Credentials::new(config.identity.clone(), format!("{address} {}", config.instance));
        let capacity = config.limits.connections.min(server.config().max_connections);
        let start_health = |address| {
            Health::start(address, server.config().timeout, capacity, credentials.clone())
                .map_err(|cause| Error::Health { address, cause })
        };
        Ok(Self {
            health: config.health.map(start_health).transpose()?,
            threads: Threads::start(&sockets, drains, &credentials, &origins, &config.limits).map_err(Error::Thread)?,
            engine: server,
            connections: FxHashMap::default(),
            routes: FxHashMap::default(),
            local: LocalClients::default(),
            inbox: Inbox::default(),
            started: Instant::now(),
            address,
            credentials,
            origins,
            draining: None,
            receive_buffer,
            shutdown_patience: config.shutdown_patience,
        })
    }

    /// Gives the engine everything that has arrived. It never waits for the network.
    ///
    /// # Panics
    ///
    /// If an I/O thread has panicked, since the server would otherwise run on with nobody able to reach it.
    pub fn receive(&mut self) {
        self.threads.assert_running();
        self.health.iter().for_each(|health| health.note_frame(self.routes.len(), self.engine.bus_state()));
        let mut inbox = mem::take(&mut self.inbox);
        for shard in 0..self.threads.mailboxes.len() {
            mem::swap(&mut *self.threads.mailboxes[shard].inbox(), &mut inbox);
            for (peer, arrival) in inbox.arrivals.drain(..) {
                self.take_in(shard, peer, arrival, &inbox.bytes);
            }
            inbox.clear();
        }
        self.inbox = inbox;
    }

    /// The engine's next event. Poll until there is none: that is also what frees the connections that ended.
    ///
    /// So poll here, and never through a `&mut Server` that was borrowed from this.
    pub fn poll_event(&mut self) -> Option<ServerEvent> {
        let event = self.poll_engine()?;
        match &event {
            ServerEvent::Disconnected { connection, reason, .. } => {
                if let Some(route) = self.routes.get_mut(connection) {
                    route.farewell = reason.to_string();
                }
            }
            ServerEvent::Released { connection, .. } => {
                if let Some(Route { shard, peer, farewell, .. }) = self.routes.remove(connection) {
                    self.connections.remove(&(shard, peer));
                    self.threads.mailboxes[shard].command(Command::Release(*connection, farewell));
                } else {
                    self.release_local(*connection);
                }
            }
            _ => {}
        }
        Some(event)
    }

    /// Runs [`Server::tick`] at the present time.
    pub fn tick(&mut self) {
        self.engine.tick(self.now());
    }

    /// Runs [`Server::tick_with`] at the present time.
    pub fn tick_with(&mut self, context: &(impl Any + Sync)) {
        self.engine.tick_with(self.now(), context);
    }

    /// Tells every remote client why the server is going, and closes the socket.
    ///
    /// It ticks, with no context, until all have confirmed or
    /// [`shutdown_patience`](QuicServerConfig::shutdown_patience) is up. Events from then on are dropped.
    pub fn shutdown(mut self, reason: &str) {
        let began = Instant::now();
        loop {
            self.receive();
            // One that has already ended keeps its own reason.
            let behind_gateways: Vec<_> = self.connections().filter(|&it| self.gateway_of(it).is_some()).collect();
            self.routes.keys().chain(&behind_gateways).for_each(|&it| _ = self.engine.disconnect(it, reason));
            self.tick();
            while self.poll_event().is_some() {}
            if self.routes.is_empty() || began.elapsed() >= self.shutdown_patience {
                break;
            }
            std::thread::sleep(SHUTDOWN_TICK);
        }
        self.threads.stop(reason);
    }

    /// The engine's time, which counts from [`bind`](Self::bind).
    pub fn now(&self) -> Time {
        self.started.elapsed().into()
    }

    /// The address that it listens on, with the port that it was given.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The address of its [health check](QuicServerConfig::health), with the port that it was given.
    pub fn health_addr(&self) -> Option<SocketAddr> {
        self.health.as_ref().map(Health::address)
    }

    /// The fingerprint of its certificate.
    pub fn fingerprint(&self) -> Fingerprint {
        self.credentials.fingerprint()
    }

    /// What a page needs in order to trust a server whose identity was [generated](Identity::generate), and nothing for
    /// any other.
    ///
    /// A browser takes only a short-lived certificate by its hash, so the server makes those and renews them. This has
    /// the present one and the next, which together last four days at least: ask again for each page that is served.
    pub fn browser_fingerprints(&self) -> Vec<Fingerprint> {
        self.credentials.browser_fingerprints()
    }

    /// Shows this certificate to new clients. Those that are connected stay.
    pub fn set_identity(&mut self, identity: Identity) {
        self.credentials.replace(identity);
    }

    /// The last address at which a connection's client has proven that it can be reached. It can change while the
    /// connection lives.
    pub fn remote_addr(&self, connection: ConnectionId) -> Option<SocketAddr> {
        // A socket for both families shows an IPv4 client at an IPv6 address.
        self.routes.get(&connection).map(|route| (route.address.ip().to_canonical(), route.address.port()).into())
    }

    fn take_in(&mut self, shard: usize, peer: PeerId, arrival: Arrival, bytes: &[u8]) {
        match (arrival, self.connections.get(&(shard, peer))) {
            (Arrival::Connected { .. }, _) if self.draining.is_some() => {
                self.threads.mailboxes[shard].command(Command::Refuse(peer, SHUTTING_DOWN.into()));
            }
            (Arrival::Connected { address, datagram_size }, _) => {
                let command = match self.open(shard, datagram_size) {
                    Ok(connection) => {
                        self.connections.insert((shard, peer), connection);
                        self.routes.insert(connection, Route { shard, peer, address, farewell: String::new() });
                        Command::Bind(connection, peer)
                    }
                    Err(error) => Command::Refuse(peer, format!("the server cannot take this client: {error}")),
                };
                self.threads.mailboxes[shard].command(command);
            }
            // The engine ends a connection whose bytes deserve it, so its errors call for nothing more.
            (Arrival::Datagram { bytes: range, at }, Some(&connection)) => {
                self.engine.handle_datagram(connection, &bytes[range], at.duration_since(self.started).into()).ok();
            }
            (Arrival::Moved(address), Some(connection)) => {
                if let Some(route) = self.routes.get_mut(connection) {
                    route.address = address;
                }
            }
            (Arrival::Closed(reason), Some(&connection)) => _ = self.engine.abort(connection, reason),
            (_, None) => {}
        }
    }

    fn open(&mut self, shard: usize, datagram_size: usize) -> repgraph::Result<ConnectionId> {
        let connection = self.engine.connect_on(shard, self.now())?;
        let size = datagram_size.min(self.engine.config().datagram_size);
        if let Err(error) = self.engine.set_datagram_size(connection, size) {
            self.engine.abort(connection, error.to_string())?;
            return Err(error);
        }
        Ok(connection)
    }
}

impl Deref for QuicServer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.engine
    }
}

impl DerefMut for QuicServer {
    fn deref_mut(&mut self) -> &mut Server {
        &mut self.engine
    }
}

impl fmt::Debug for QuicServer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "QuicServer({}, {:?})", self.address, self.engine)
    }
}
