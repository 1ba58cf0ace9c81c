//! The server's side: its transport, its events and its calls.

use std::time::Duration;

use fastrand::Rng;
use repgraph::{Actor, ActorId, ConnectionId, Result, Server, ServerConfig, ServerEvent, Tick};
use repgraph_compat::{Host, PATIENCE, Phase, QuicAddress, SEATS, Seat};
use repgraph_quic::{Identity, QuicServer, QuicServerConfig};

use crate::calls::{self, Cargo, Chat, Correct, Explode, Hint, Kind, Music, Reveal, Side, Spark, Tell, Terrain, Voice};
use crate::classes::{self, Body, CELLAR, Door, MAP_ACTORS};
use crate::view::{Ties, View};
use crate::world::Round;

pub fn start(seed: u64, over_quic: bool) -> Box<dyn Host> {
    let mut config = ServerConfig::default();
    config.map = Some(classes::map());
    config.timeout = PATIENCE;
    config.datagram_size = crate::datagram_size(seed);
    config.budget = [None, Some(30_000)][seed as usize / 2 % 2];
    // Ticks, sequence numbers and stream offsets all wrap during the match.
    config.first_tick = Tick((1 << 32) - 150);
    config.first_actor_id = ActorId(1_000 << (8 * (seed % 6)));
    let mut server = Server::new(crate::schema(seed), config).expect("the config is valid");
    let transport = if over_quic {
        let mut config = QuicServerConfig::new(Identity::generate().expect("a key can be made"));
        config.listen = ([127, 0, 0, 1], 0).into();
        config.limits.handshake_timeout = PATIENCE;
        Transport::Quic(QuicServer::bind(server, config).expect("loopback has a free port").into())
    } else {
        let connections = [(); SEATS].map(|()| server.connect(Duration::ZERO.into()).expect("the server is empty"));
        Transport::Links(server.into(), connections)
    };
    let (connections, has_cellar) = Default::default();
    Box::new(Game { transport, rng: Rng::with_seed(seed), connections, has_cellar, round: None })
}

enum Transport {
    Links(Box<Server>, [ConnectionId; SEATS]),
    Quic(Box<QuicServer>),
}

impl Transport {
    fn server(&mut self) -> &mut Server {
        match self {
            Self::Links(server, _) => server,
            Self::Quic(server) => server,
        }
    }

    fn receive(&mut self, now: Duration, seats: &mut [Seat]) -> Vec<ServerEvent> {
        match self {
            Self::Links(server, connections) => {
                for (seat, &connection) in seats.iter_mut().zip(&*connections) {
                    while let Some(datagram) = seat.up.receive(now) {
                        // Copies and late datagrams are refused. A broken one ends the connection, which is noticed.
                        server.handle_datagram(connection, &datagram, now.into()).ok();
                    }
                }
                std::iter::from_fn(|| server.poll_event()).collect()
            }
            Self::Quic(server) => {
                server.receive();
                std::iter::from_fn(|| server.poll_event()).collect()
            }
        }
    }

    fn tick(&mut self, now: Duration, seats: &mut [Seat]) {
        match self {
            Self::Links(server, connections) => {
                server.tick(now.into());
                while let Some(datagram) = server.poll_datagram() {
                    let seat = connections.iter().position(|&connection| connection == datagram.connection);
                    seats[seat.expect("the server has no other connection")].down.send(datagram.bytes, now);
                }
            }
            Self::Quic(server) => server.tick(),
        }
    }
}

struct Game {
    transport: Transport,
    rng: Rng,
    /// By seat, from each login on.
    connections: [Option<ConnectionId>; SEATS],
    has_cellar: [bool; SEATS],
    round: Option<Round>,
}

impl Host for Game {
    fn quic_address(&self) -> Option<QuicAddress> {
        let Transport::Quic(server) = &self.transport else { return None };
        Some(QuicAddress { socket: server.local_addr(), fingerprint: server.fingerprint().to_string() })
    }

    fn tick(&mut self, phase: Phase, now: Duration, seats: &mut [Seat]) {
        for event in self.transport.receive(now, seats) {
            self.handle(event, seats).expect("the server takes a valid answer");
        }
        self.act(phase, seats).expect("the server takes a valid action");
        self.record(seats);
        self.transport.tick(now, seats);
    }
}

impl Game {
    fn connection(&self, seat: usize) -> ConnectionId {
        self.connections[seat].expect("the player has logged in")
    }

    fn handle(&mut self, event: ServerEvent, seats: &mut [Seat]) -> Result<()> {
        let server = self.transport.server();
        if let ServerEvent::Login { connection, payload, .. } = event {
            let seat = (0..SEATS).find(|&seat| payload == crate::login(seat)).expect("the login is a player's");
            self.connections[seat] = Some(connection);
            return server.accept(connection);
        }
        let seat = self.connections.iter().position(|&connection| connection == Some(event.connection()));
        let seat = seat.unwrap_or_else(|| panic!("{event:?} came before a login"));
        let ledger = &mut seats[seat].ledger;
        match event {
            ServerEvent::Call { actor, payload, .. } => {
                calls::run(Side::Server, ledger, Some(server.id(actor)?), &payload);
            }
            ServerEvent::Message { payload, .. } => match payload.get() {
                Some(steer) => crate::inputs::run(steer, ledger),
                None => drop(calls::run(Side::Server, ledger, None, &payload)),
            },
            ServerEvent::Level { level, loaded, .. } => {
                assert_eq!(level, CELLAR);
                ledger.to_server.ran(Some("levels"), format!("loaded: {loaded}"));
                self.has_cellar[seat] = loaded;
            }
            ServerEvent::Disconnected { reason, .. } => {
                crate::check_ending(seat, &reason);
                ledger.saw("the server knows why it ended");
            }
            _ => {}
        }
        Ok(())
    }

    fn act(&mut self, phase: Phase, seats: &mut [Seat]) -> Result<()> {
        match phase {
            Phase::NewRound => {
                let connections = std::array::from_fn(|seat| self.connection(seat));
                self.round = Some(Round::begin(self.transport.server(), connections, self.round.as_ref())?);
                Ok(())
            }
            Phase::Play => {
                self.round.as_mut().expect("a round has begun").play(self.transport.server(), &mut self.rng)?;
                self.call(seats)
            }
            Phase::Rest => Ok(()),
            Phase::Leave => {
                self.round = None;
                let first = self.connection(0);
                self.transport.server().disconnect(first, crate::GOODBYE)
            }
        }
    }

    /// Tells the ledgers what each player may see of the coming tick.
    fn record(&mut self, seats: &mut [Seat]) {
        let server = &*self.transport.server();
        for (index, Seat { ledger, .. }) in seats.iter_mut().enumerate() {
            let entry = |(view, is_relevant): (View, bool)| (view.serial(), view.text(), is_relevant);
            if let Some(round) = &self.round {
                ledger
                    .server_has(server.world().tick().0, round.views(server, index, self.has_cellar[index]).map(entry));
            } else if server.world().len() == MAP_ACTORS as usize {
                // A client shows an untouched map actor as of tick zero.
                let view = |door| (View::on_server(server, door, Ties::default(), true, false), true);
                ledger.server_has(0, server.world().actors_of::<Door>().map(view).map(entry));
            }
        }
    }

    fn call(&mut self, seats: &mut [Seat]) -> Result<()> {
        let round = self.round.as_ref().expect("a round has begun");
        let (seat, mut cargo) = (self.rng.usize(..SEATS), Cargo::random(&mut self.rng));
        let (pawn, fixture, connection) = (round.pawn(seat), round.any_fixture(&mut self.rng), self.connection(seat));
        let (server, own) = (self.transport.server(), seat..=seat);
        match self.rng.u8(..11) {
            0 => call_on::<Explode>(server, fixture, cargo, seats),
            1 => call_on::<Spark>(server, fixture, cargo, seats),
            2 => {
                cargo.stamp = stamp(server, fixture)?;
                call_on::<Reveal>(server, fixture, cargo, seats)
            }
            3 => call_on::<Tell>(server, pawn, cargo, &mut seats[own]),
            4 => call_on::<Hint>(server, pawn, cargo, &mut seats[own]),
            5 => {
                cargo.stamp = stamp(server, pawn)?;
                call_on::<Correct>(server, pawn, cargo, &mut seats[own])
            }
            6 => send::<Chat>(server, connection, cargo, &mut seats[seat]),
            7 => send::<Voice>(server, connection, cargo, &mut seats[seat]),
            8 => send::<Terrain>(server, connection, cargo, &mut seats[seat]),
            9 => send::<Music>(server, connection, cargo, &mut seats[seat]),
            _ => {
                seats.iter_mut().for_each(|seat| Chat::enter(&mut seat.ledger.to_client, None, &cargo));
                server.broadcast(Chat::from(cargo))
            }
        }
    }
}

/// Raises an actor's stamp, and returns it.
fn stamp(server: &mut Server, actor: Actor) -> Result<u32> {
    server.update(actor, Body::STAMP, |stamp| *stamp += 1)?;
    server.get(actor, Body::STAMP)
}

fn call_on<C: Kind>(server: &mut Server, actor: Actor, cargo: Cargo, audience: &mut [Seat]) -> Result<()> {
    let id = server.id(actor)?;
    audience.iter_mut().for_each(|seat| C::enter(&mut seat.ledger.to_client, Some(id), &cargo));
    server.call(actor, C::from(cargo))
}

fn send<C: Kind>(server: &mut Server, connection: ConnectionId, cargo: Cargo, seat: &mut Seat) -> Result<()> {
    C::enter(&mut seat.ledger.to_client, None, &cargo);
    server.send(connection, C::from(cargo))
}
