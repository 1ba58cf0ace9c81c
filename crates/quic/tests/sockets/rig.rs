//! One server and its clients, stepped from the test's thread.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use repgraph::{
    Actor, ActorId, Call, Client, ClientConfig, ClientEvent, ClientState, ConnectionId, DisconnectReason, Replicate,
    Schema, Server, ServerConfig, ServerEvent,
};
use repgraph_quic::relay::Relay;
use repgraph_quic::{Identity, QuicClient, QuicClientConfig, QuicServer, QuicServerConfig, Trust};

/// Only a failing test waits this long, so it can be generous to a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(60);
const FRAME: Duration = Duration::from_millis(10);

#[derive(Replicate)]
#[net(always_relevant)]
pub struct Beacon {
    pub value: u64,
}

#[derive(Call, Debug, PartialEq)]
#[net(message)]
pub struct Letter {
    #[net(max_len = 200_000)]
    pub bytes: Vec<u8>,
}

pub struct Rig {
    pub server: QuicServer,
    pub clients: Vec<QuicClient>,
    pub beacon: Actor,
    pub joined: Vec<ConnectionId>,
    pub left: Vec<DisconnectReason>,
    pub letters: Vec<Letter>,
}

pub fn schema() -> Schema {
    Schema::builder().class::<Beacon>().call::<Letter>().build().unwrap()
}

pub fn server_config() -> QuicServerConfig {
    let mut config = QuicServerConfig::new(Identity::generate().unwrap());
    config.listen.set_port(0);
    config.limits.handshake_timeout = PATIENCE;
    config
}

pub fn engine(config: ServerConfig) -> Server {
    Server::new(schema(), config).unwrap()
}

pub fn new_client() -> Client {
    Client::new(schema(), ClientConfig::default()).unwrap()
}

/// Runs `frame` until it returns true.
#[track_caller]
pub fn repeat_until(what: &str, mut frame: impl FnMut() -> bool) {
    let began = Instant::now();
    while !frame() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(FRAME);
    }
}

pub fn run_frame(client: &mut QuicClient) {
    client.receive();
    while let Some(event) = client.poll_event() {
        assert!(!matches!(event, ClientEvent::Removed(..)), "no test removes an actor");
    }
    client.transmit();
}

pub fn ending(client: &Client) -> Option<DisconnectReason> {
    match client.state() {
        ClientState::Disconnected(reason) => Some(reason.clone()),
        _ => None,
    }
}

/// Runs a client alone until it ends.
pub fn run_to_end(client: &mut QuicClient) -> DisconnectReason {
    repeat_until("the client ends", || {
        run_frame(client);
        ending(client).is_some()
    });
    ending(client).unwrap()
}

impl Rig {
    pub fn new() -> Self {
        Self::with(ServerConfig::default(), server_config())
    }

    pub fn with(engine_config: ServerConfig, config: QuicServerConfig) -> Self {
        let mut server = QuicServer::bind(engine(engine_config), config).unwrap();
        let beacon = server.spawn(Beacon { value: 0 }).unwrap();
        Self { server, clients: Vec::new(), beacon, joined: Vec::new(), left: Vec::new(), letters: Vec::new() }
    }

    pub fn with_threads(threads: usize) -> Self {
        let mut config = ServerConfig::default();
        config.outbound_shards = threads;
        Self::with(config, server_config())
    }

    pub fn relay(&self) -> Relay {
        Relay::start(self.server.local_addr(), 1).unwrap()
    }

    pub fn client_config(&self, address: SocketAddr) -> QuicClientConfig {
        let mut config = QuicClientConfig::new(address, Trust::fingerprint(self.server.fingerprint()));
        config.connect_timeout = PATIENCE;
        config
    }

    pub fn connect_with(&mut self, config: QuicClientConfig) {
        self.clients.push(QuicClient::connect(new_client(), config).unwrap());
    }

    pub fn connect(&mut self) {
        self.connect_with(self.client_config(self.server.local_addr()));
    }

    /// Connects clients by way of `address`, and waits until they follow the world.
    pub fn join_via(&mut self, address: SocketAddr, count: usize) {
        (0..count).for_each(|_| self.connect_with(self.client_config(address)));
        self.assert_replicates();
    }

    pub fn join(&mut self, count: usize) {
        self.join_via(self.server.local_addr(), count);
    }

    pub fn step(&mut self) {
        self.server.receive();
        while let Some(event) = self.server.poll_event() {
            match event {
                ServerEvent::Login { connection, .. } => {
                    self.server.accept(connection).unwrap();
                    self.joined.push(connection);
                }
                ServerEvent::Message { payload, .. } => self.letters.extend(payload.get::<Letter>()),
                ServerEvent::Disconnected { reason, .. } => self.left.push(reason),
                _ => {}
            }
        }
        self.server.tick();
        self.clients.iter_mut().for_each(run_frame);
    }

    #[track_caller]
    pub fn run_until(&mut self, what: &str, mut done: impl FnMut(&mut Self) -> bool) {
        repeat_until(what, || {
            self.step();
            done(self)
        });
    }

    pub fn beacon_id(&self) -> ActorId {
        self.server.id(self.beacon).unwrap()
    }

    /// Changes the beacon, and waits until every client has the new value.
    #[track_caller]
    pub fn assert_replicates(&mut self) {
        let (id, value) = (self.beacon_id(), self.server.get(self.beacon, Beacon::VALUE).unwrap() + 1);
        self.server.set(self.beacon, Beacon::VALUE, value).unwrap();
        self.run_until("every client has the change", |rig| {
            rig.clients.iter().for_each(|client| assert_eq!(ending(client), None));
            rig.clients.iter().all(|client| client.get(id, Beacon::VALUE) == Some(value))
        });
    }

    /// Waits for the newest client to end, takes it away, and returns what it was told.
    #[track_caller]
    pub fn last_words(&mut self) -> String {
        self.run_until("the client ends", |rig| ending(rig.clients.last().unwrap()).is_some());
        ending(&self.clients.pop().unwrap()).unwrap().to_string()
    }

    #[track_caller]
    pub fn assert_all_freed(&mut self) {
        self.run_until("the transport holds nothing", |rig| rig.server.transport_stats().connections == 0);
        assert_eq!(self.server.connections().count(), 0);
        assert!(self.joined.iter().all(|&connection| self.server.remote_addr(connection).is_none()));
    }
}

#[track_caller]
pub fn assert_says(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} should say {parts:?}");
}
