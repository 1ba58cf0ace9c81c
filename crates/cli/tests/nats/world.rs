//! An authority and real clients, stepped from the test's thread. Each player's pawn counts, and so does its client.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use repgraph::gateway::Bus;
use repgraph::{
    Actor, Call, Client, ClientConfig, ClientEvent, ClientState, ConnectionId, Replicate, Schema, Server, ServerConfig,
    ServerEvent,
};
use repgraph_quic::{QuicClient, QuicClientConfig, Trust};

use crate::programs::{Gateway, repeat_until};

#[derive(Replicate, Default)]
#[net(always_relevant)]
pub struct Pawn {
    pub count: u32,
    /// Always twice the count, so that a mixed state shows.
    pub double: u32,
    #[net(max_len = 900_000)]
    pub load: Vec<u8>,
}

#[derive(Call)]
#[net(server)]
struct Up(u32);

#[derive(Call)]
#[net(client)]
struct Down(u32);

pub fn schema() -> Schema {
    Schema::builder().class::<Pawn>().call::<Up>().call::<Down>().build().unwrap()
}

pub struct Player {
    pub client: QuicClient,
    account: u8,
    made: u32,
    ran: u32,
}

/// How many calls the game has made to a connection, and run from it.
struct Seat {
    account: u8,
    made: u32,
    ran: u32,
}

pub struct World {
    pub server: Server,
    pub players: Vec<Player>,
    /// By account.
    pub pawns: HashMap<u8, Actor>,
    /// The accounts that the game has heard the end of, and why.
    pub left: Vec<(u8, String)>,
    seats: HashMap<ConnectionId, Seat>,
    is_still: bool,
    started: Instant,
}

impl World {
    pub fn new(bus: impl Bus) -> Self {
        let mut config = ServerConfig::default();
        config.budget = None;
        Self::around(Server::new(schema(), config).unwrap(), bus)
    }

    /// A pawn that the server has already belongs to the account in its user data.
    pub fn around(mut server: Server, bus: impl Bus) -> Self {
        server.open_to_gateways(bus).unwrap();
        let pawns = server.world().actors().map(|pawn| (server.world().user_data(pawn).unwrap() as u8, pawn)).collect();
        let (players, left, seats, is_still) = Default::default();
        Self { server, players, pawns, left, seats, is_still, started: Instant::now() }
    }

    /// Returns once the player has its pawn.
    pub fn join(&mut self, gateway: &Gateway, account: u8) -> usize {
        self.run_until("the gateway is ready", |_| gateway.page("/ready") == "ok");
        let mut config = ClientConfig::default();
        config.login = vec![account];
        let transport = QuicClientConfig::new(gateway.address, Trust::fingerprint(gateway.fingerprint));
        let client = QuicClient::connect(Client::new(schema(), config).unwrap(), transport).unwrap();
        self.players.push(Player { client, account, made: 0, ran: 0 });
        self.run_until("it has its pawn", |world| {
            world.players.last().unwrap().client.actors().any(|it| it.is_owned())
        });
        self.players.len() - 1
    }

    pub fn ending(&self, player: usize) -> Option<String> {
        let ClientState::Disconnected(reason) = self.players[player].client.state() else { return None };
        Some(reason.to_string())
    }

    pub fn step(&mut self) {
        while let Some(event) = self.server.poll_event() {
            self.handle(event);
        }
        for seat in self.seats.values_mut().filter(|_| !self.is_still) {
            let pawn = self.pawns[&seat.account];
            let count = self.server.get(pawn, Pawn::COUNT).unwrap() + 1;
            self.server.set(pawn, Pawn::COUNT, count).unwrap();
            self.server.set(pawn, Pawn::DOUBLE, 2 * count).unwrap();
            self.server.call(pawn, Down(seat.made)).unwrap();
            seat.made += 1;
        }
        self.server.tick(self.started.elapsed().into());
        self.players.iter_mut().for_each(|player| player.step(self.is_still));
    }

    fn handle(&mut self, event: ServerEvent) {
        match event {
            ServerEvent::Login { connection, payload, .. } => {
                let account = payload[0];
                let pawn = *self.pawns.entry(account).or_insert_with(|| self.server.spawn(Pawn::default()).unwrap());
                self.server.set_user_data(pawn, account.into()).unwrap();
                self.server.accept(connection).unwrap();
                self.server.possess(connection, pawn).unwrap();
                self.seats.insert(connection, Seat { account, made: 0, ran: 0 });
            }
            ServerEvent::Call { connection, payload, .. } => {
                let seat = self.seats.get_mut(&connection).unwrap();
                assert_eq!(payload.get().map(|Up(number)| number), Some(seat.ran), "a call was lost, or ran twice");
                seat.ran += 1;
            }
            ServerEvent::Disconnected { connection, reason, .. } => {
                self.left.push((self.seats.remove(&connection).unwrap().account, reason.to_string()));
            }
            _ => {}
        }
    }

    #[track_caller]
    pub fn run_until(&mut self, what: &str, mut is_done: impl FnMut(&Self) -> bool) {
        repeat_until(what, || {
            self.step();
            is_done(self)
        });
    }

    pub fn run_for(&mut self, seconds: u64) {
        let end = Instant::now() + Duration::from_secs(seconds);
        self.run_until("the time is up", |_| Instant::now() >= end);
    }

    /// Stills the world, and waits until these players have all of it, and every call has run.
    #[track_caller]
    pub fn assert_exact(&mut self, players: &[usize]) {
        self.is_still = true;
        self.run_until("the players are exact", |world| players.iter().all(|&player| world.is_exact(player)));
        self.is_still = false;
    }

    fn is_exact(&self, player: usize) -> bool {
        assert_eq!(self.ending(player), None);
        let Player { client, account, made, ran } = &self.players[player];
        let values = |pawn: Pawn| (pawn.count, pawn.load);
        let is_shown = |&pawn: &Actor| {
            let shown = client.actor(self.server.id(pawn).unwrap()).and_then(|replica| replica.read());
            shown.map(values) == self.server.read(pawn).ok().map(values)
        };
        let is_even = |seat: &Seat| (seat.account, seat.made, seat.ran) == (*account, *ran, *made);
        client.len() == self.pawns.len() && self.pawns.values().all(is_shown) && self.seats.values().any(is_even)
    }
}

impl Player {
    pub fn step(&mut self, is_still: bool) {
        self.client.receive();
        while let Some(event) = self.client.poll_event() {
            if let ClientEvent::Call(_, payload) = event {
                assert_eq!(payload.get().map(|Down(number)| number), Some(self.ran), "a call was lost, or ran twice");
                self.ran += 1;
            }
        }
        assert!(
            self.client.actors().all(|pawn| pawn.get(Pawn::DOUBLE) == pawn.get(Pawn::COUNT).map(|count| 2 * count))
        );
        let own = self.client.actors().find(|pawn| pawn.is_owned()).map(|pawn| pawn.id());
        if let Some(pawn) = own.filter(|_| !is_still && self.client.is_connected()) {
            self.client.call(pawn, Up(self.made)).unwrap();
            self.made += 1;
        }
        self.client.transmit();
    }
}
