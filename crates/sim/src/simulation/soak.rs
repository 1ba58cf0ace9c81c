//! A world that runs for as long as you like, with players and actors that come and go.

use std::time::Duration;

use repgraph::{
    Actor, ActorId, Call, Client, ClientConfig, ClientEvent, ConnectionId, DisconnectReason, Replicate, Schema, Server,
    ServerConfig, ServerEvent, Vec3,
};

use super::plan::{one_in, pick, thread_pool};
use super::report::{Broken, Checked, Failure, ensure};
use crate::portable::Rng;
use crate::{Link, LinkConfig, ModelViewer, Oracle};

const PLAYERS: usize = 50;
const ACTORS: usize = 5_000;
/// Each player sees about 40 actors.
const SIDE: i32 = 1_000;
const CULL_DISTANCE: f32 = 50.0;
/// A player stays for five minutes on average.
const STAY_TICKS: u32 = 300 * Soak::TICKS_A_SECOND;
/// Enough for a crashed player to time out, and the next to join.
const HEALING_TICKS: u32 = 20 * Soak::TICKS_A_SECOND;
const LINK: LinkConfig = LinkConfig::lossy(0.05).with_delay(Duration::from_millis(50)).with_duplicates(0.01);

#[derive(Replicate, Clone, Debug, PartialEq)]
struct Body {
    #[net(position, precision = 1)]
    position: Vec3,
    items: Vec<u8>,
}

#[derive(Replicate)]
#[net(cull_distance = CULL_DISTANCE, routing = moving)]
struct Pawn {
    #[net(component)]
    body: Body,
}

#[derive(Replicate)]
#[net(cull_distance = CULL_DISTANCE, routing = static)]
struct Creature {
    #[net(component)]
    body: Body,
}

#[derive(Replicate)]
#[net(cull_distance = CULL_DISTANCE, dormancy = all, final_state)]
struct Loot {
    #[net(component)]
    body: Body,
}

#[derive(Call)]
#[net(multicast)]
struct Shout(u32);

#[derive(Call)]
#[net(server)]
struct Jump(u32);

/// An actor, and what the game last wrote to it.
struct Thing {
    actor: Actor,
    id: ActorId,
    body: Body,
}

struct Player {
    client: Client,
    connection: ConnectionId,
    up: Link,
    down: Link,
    pawn: Option<Thing>,
}

/// What a soak has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SoakCounts {
    /// Server ticks.
    pub ticks: u64,
    /// Players that were let in.
    pub joins: u64,
    /// Actors that were spawned.
    pub spawns: u64,
    /// Events that the clients gave.
    pub client_events: u64,
}

/// About 50 players on lossy links, among 5,000 actors. It keeps no history, so any growth of the heap is the engine's.
pub struct Soak {
    seed: u64,
    rng: Rng,
    server: Server,
    now: Duration,
    link: LinkConfig,
    things: Vec<Thing>,
    /// By the index of their connections.
    players: Vec<Option<Player>>,
    counts: SoakCounts,
}

impl Soak {
    /// Its tick rate.
    pub const TICKS_A_SECOND: u32 = 30;

    /// A world with all its actors, and players that are about to join.
    pub fn new(seed: u64) -> Result<Self, Failure> {
        Self::build(seed).map_err(|broken| broken.into_failure(seed, 0, Vec::new()))
    }

    fn build(seed: u64) -> Checked<Self> {
        let classes = Schema::builder().class::<Pawn>().class::<Creature>().class::<Loot>();
        let mut config = ServerConfig::default();
        // A tick this short is over before a second thread would wake.
        config.thread_pool = thread_pool(1);
        let server = Server::new(classes.call::<Shout>().call::<Jump>().build()?, config)?;
        let (now, things, players, counts) = Default::default();
        let mut soak = Self { seed, rng: Rng::with_seed(seed), server, now, link: LINK, things, players, counts };
        soak.things = (0..ACTORS).map(|_| soak.spawn(false)).collect::<Checked<_>>()?;
        (0..PLAYERS).try_for_each(|_| soak.connect())?;
        Ok(soak)
    }

    /// Plays for this many ticks.
    pub fn run(&mut self, ticks: u32) -> Result<(), Failure> {
        (0..ticks).try_for_each(|_| self.act().and_then(|()| self.tick())).map_err(|broken| self.failure(*broken))
    }

    /// Stops the world, heals the links, and checks that every client is exact.
    pub fn finish(mut self) -> Result<SoakCounts, Failure> {
        self.link = LinkConfig::perfect();
        for link in self.players.iter_mut().flatten().flat_map(|player| [&mut player.up, &mut player.down]) {
            link.set_config(self.link).expect("a perfect link is valid");
        }
        let checked = (0..HEALING_TICKS).try_for_each(|_| self.tick()).and_then(|()| self.check_clients());
        checked.map(|()| self.counts).map_err(|broken| self.failure(*broken))
    }

    fn failure(&self, broken: Broken) -> Failure {
        broken.into_failure(self.seed, self.counts.ticks, Vec::new())
    }

    fn spawn(&mut self, is_pawn: bool) -> Checked<Thing> {
        let position = Vec3::new(self.rng.i32(0..SIDE) as f32, self.rng.i32(0..SIDE) as f32, 0.0);
        let body = Body { position, items: Vec::new() };
        let actor = match self.rng.bool() {
            _ if is_pawn => self.server.spawn(Pawn { body: body.clone() }),
            true => self.server.spawn(Creature { body: body.clone() }),
            false => self.server.spawn(Loot { body: body.clone() }),
        }?;
        self.counts.spawns += 1;
        Ok(Thing { actor, id: self.server.id(actor)?, body })
    }

    fn connect(&mut self) -> Checked {
        let mut config = ClientConfig::default();
        config.nonce = Some(self.rng.u64(..));
        let client = Client::new(self.server.world().schema().clone(), config)?;
        let connection = self.server.connect(self.now.into())?;
        let [up, down] = [(); 2].map(|()| Link::new(self.link, self.rng.u64(..)).expect("the soak's links are valid"));
        self.players.resize_with(self.players.len().max(connection.index() + 1), || None);
        self.players[connection.index()] = Some(Player { client, connection, up, down, pawn: None });
        Ok(())
    }

    fn act(&mut self) -> Checked {
        let (place, choice) = (self.rng.usize(..ACTORS), self.rng.u8(..8));
        let thing = &mut self.things[place];
        match choice {
            0 | 1 => {
                if choice == 0 {
                    self.server.despawn(thing.actor)?
                } else {
                    self.server.tear_off(thing.actor)?
                }
                self.things[place] = self.spawn(false)?;
            }
            2 => self.server.call(thing.actor, Shout(self.rng.u32(..)))?,
            3 | 4 => {
                thing.body.items = vec![self.rng.u8(..); self.rng.usize(..20)];
                self.server.set(thing.actor, Body::ITEMS, thing.body.items.clone())?;
            }
            _ => walk(&mut self.server, &mut self.rng, thing)?,
        }
        let seat = self.rng.usize(..self.players.len());
        let Some(Player { client, pawn: Some(pawn), .. }) = &mut self.players[seat] else { return Ok(()) };
        walk(&mut self.server, &mut self.rng, pawn)?;
        if client.is_connected() && client.contains(pawn.id) && one_in(&mut self.rng, 8) {
            client.call(pawn.id, Jump(self.rng.u32(..)))?;
        }
        if one_in(&mut self.rng, STAY_TICKS / PLAYERS as u32) {
            if one_in(&mut self.rng, 4) { client.abort("crashed") } else { client.disconnect("quit") }
        }
        Ok(())
    }

    fn tick(&mut self) -> Checked {
        self.now += Duration::from_secs(1) / Self::TICKS_A_SECOND;
        self.counts.ticks += 1;
        let time = self.now.into();
        self.server.tick(time);
        while let Some(datagram) = self.server.poll_datagram() {
            if let Some(player) = &mut self.players[datagram.connection.index()] {
                player.down.send(datagram.bytes, self.now);
            }
        }
        for player in self.players.iter_mut().flatten() {
            // A datagram that is not used is no fault: it may be a copy, or from before the handshake.
            while let Some(datagram) = player.down.receive(self.now) {
                player.client.handle_datagram(&datagram, time).ok();
            }
            while let Some(datagram) = player.client.poll_datagram(time) {
                player.up.send(datagram, self.now);
            }
            while let Some(event) = player.client.poll_event() {
                self.counts.client_events += 1;
                if let ClientEvent::Disconnected { reason, .. } = event {
                    let chose_to = matches!(reason, DisconnectReason::ByClient(_) | DisconnectReason::Transport(_));
                    ensure!(chose_to, "connections", "connection {} was cut off: {reason}", player.connection);
                }
            }
            while let Some(datagram) = player.up.receive(self.now) {
                self.server.handle_datagram(player.connection, &datagram, time).ok();
            }
        }
        self.poll_server()
    }

    fn poll_server(&mut self) -> Checked {
        let mut vacancies = 0;
        while let Some(event) = self.server.poll_event() {
            match event {
                ServerEvent::Login { connection, .. } => {
                    let pawn = self.spawn(true)?;
                    self.server.accept(connection)?;
                    self.server.possess(connection, pawn.actor)?;
                    self.counts.joins += 1;
                    if let Some(player) = &mut self.players[connection.index()] {
                        player.pawn = Some(pawn);
                    }
                }
                ServerEvent::Disconnected { connection, .. } => {
                    let pawn = self.players[connection.index()].as_mut().and_then(|player| player.pawn.take());
                    pawn.map_or(Ok(()), |pawn| self.server.despawn(pawn.actor))?;
                }
                ServerEvent::Released { connection, .. } => {
                    self.players[connection.index()] = None;
                    vacancies += 1;
                }
                _ => {}
            }
        }
        (0..vacancies).try_for_each(|_| self.connect())
    }

    fn check_clients(&self) -> Checked {
        let players = || self.players.iter().flatten().filter_map(|player| Some((player, player.pawn.as_ref()?)));
        ensure!(players().count() == PLAYERS, "convergence", "only {} players are in", players().count());
        let things: Vec<_> = self.things.iter().chain(players().map(|(_, pawn)| pawn)).collect();
        let mut oracle = Oracle::default();
        for thing in &things {
            let model = oracle.actor(thing.actor);
            (model.position, model.cull_distance) = (Some(thing.body.position), CULL_DISTANCE);
        }
        for (player, pawn) in players() {
            oracle.connection(player.connection).viewers = vec![ModelViewer::following(pawn.actor)];
        }
        oracle.tick(self.now);
        for (Player { client, connection, .. }, _) in players() {
            let relevant = oracle.relevant(*connection);
            let (held, due) = (client.len(), relevant.len());
            ensure!(held == due, "convergence", "connection {connection} holds {held} actors, and {due} are relevant");
            for Thing { id, body, .. } in things.iter().filter(|thing| relevant.contains(&thing.actor)) {
                let shown = client.actor(*id).and_then(|replica| replica.read::<Body>());
                ensure!(shown.as_ref() == Some(body), "convergence", "{connection} shows {shown:?} for {body:?}");
            }
        }
        Ok(())
    }
}

impl std::fmt::Debug for Soak {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Soak(seed {}, {:?})", self.seed, self.counts)
    }
}

fn walk(server: &mut Server, rng: &mut Rng, thing: &mut Thing) -> Checked {
    let step = pick(rng, &[Vec3::X, Vec3::Y, Vec3::NEG_X, Vec3::NEG_Y]) * 8.0;
    thing.body.position = (thing.body.position + step).clamp(Vec3::ZERO, Vec3::splat(SIDE as f32));
    Ok(server.set_position(thing.actor, thing.body.position)?)
}
