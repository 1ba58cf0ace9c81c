//! The game on the server, which has the last word on everything.

mod combat;

use std::collections::HashMap;

use anyhow::{Context, Result};
use hecs::{Component, Entity, World};
use repgraph::{Actor, ConnectionId, Replicate, Server, ServerEvent, Tick};
use repgraph_predict::Rewind;

use crate::protocol::{Grenade, Item, MAX_ITEMS, MAX_NAME, Pawn, Pickup, Player, Said, Say};
use crate::rules::anywhere;

const FULL_HEALTH: u8 = 100;
const PAWN_RADIUS: f32 = 1.0;
/// A quarter of a second.
const REWIND_TICKS: u32 = 15;
const RESTOCK_TICKS: u64 = 60;
const STOCK: usize = 8;

/// What has happened in the match.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ServerTally {
    /// Shots fired.
    pub shots: u32,
    /// Grenades that went off.
    pub blasts: u32,
    /// Hits that their victim survived.
    pub wounds: u32,
    /// Hits that their victim did not.
    pub kills: u32,
    /// Items picked up.
    pub pickups: u32,
    /// Lines of chat.
    pub lines: u32,
}

/// On a player's entity, while it has no pawn.
struct Respawn(Tick);

/// On a player's entity: its late inputs and its pickups, which its client cannot foresee.
#[derive(Debug)]
pub struct Surprises(pub u32);

/// On a pawn or a grenade: its player's entity.
struct OwnedBy(Entity);

/// The game on the server.
///
/// Each entity has its `Actor`, and the [`Player`], [`Pawn`], [`Grenade`] or [`Pickup`] that the game changes and then
/// publishes.
pub struct GameServer {
    /// The game's own entities.
    pub world: World,
    /// What has happened so far.
    pub tally: ServerTally,
    players: HashMap<ConnectionId, Entity>,
    rewind: Rewind,
    random: fastrand::Rng,
}

impl GameServer {
    /// An empty arena. The seed picks where things spawn.
    pub fn new(seed: u64) -> Self {
        let (rewind, random) = (Rewind::new(REWIND_TICKS), fastrand::Rng::with_seed(seed));
        Self { world: World::new(), tally: ServerTally::default(), players: HashMap::new(), rewind, random }
    }

    /// Takes in one of the server's events. Handle each before you poll the next.
    pub fn handle(&mut self, server: &mut Server, event: ServerEvent) -> Result<()> {
        match event {
            ServerEvent::Login { connection, payload, .. } => self.log_in(server, connection, payload)?,
            ServerEvent::Message { connection, payload, .. } => {
                if let (Some(Say(line)), Some(&player)) = (payload.get(), self.players.get(&connection)) {
                    server.broadcast(Said { name: self.world.get::<&Player>(player)?.name.clone(), line })?;
                    self.tally.lines += 1;
                }
            }
            ServerEvent::Disconnected { connection, .. } => self.log_out(server, connection)?,
            _ => {}
        }
        Ok(())
    }

    /// Plays one frame, and writes its outcome to the server. Call it after the events, and before `Server::tick`.
    pub fn step(&mut self, server: &mut Server) -> Result<()> {
        self.rewind.record::<Pawn>(server.world());
        while let Some((connection, input)) = server.poll_input()? {
            if let Some(&player) = self.players.get(&connection) {
                self.play(server, player, &input)?;
            }
        }
        self.respawn(server)?;
        self.pick_up(server)?;
        let stock = self.world.query_mut::<&Pickup>().into_iter().count();
        if stock < STOCK && server.world().tick().0.is_multiple_of(RESTOCK_TICKS) {
            let item = if self.random.u32(..3) == 0 { Item::Medkit } else { Item::Gem };
            let position = anywhere(&mut self.random);
            self.spawn(server, Pickup { position, item })?;
        }
        self.publish::<Grenade>(server)?;
        self.publish::<Pawn>(server)?;
        self.publish::<Player>(server)
    }

    /// Only what differs from the last write is sent. The game goes on from the quantized state, as clients do.
    fn publish<C: Replicate + Clone + Send + Sync>(&mut self, server: &mut Server) -> Result<()> {
        for (&actor, state) in self.world.query_mut::<(&Actor, &mut C)>() {
            server.write(actor, state.clone())?;
            *state = server.world().read(actor)?;
        }
        Ok(())
    }

    fn spawn<C: Replicate + Clone + Send + Sync>(&mut self, server: &mut Server, state: C) -> Result<(Entity, Actor)> {
        let actor = server.spawn(state.clone())?;
        let entity = self.world.spawn((actor, state));
        server.set_user_data(actor, entity.to_bits().get())?;
        Ok((entity, actor))
    }

    fn despawn(&mut self, server: &mut Server, entity: Entity) -> Result<()> {
        server.despawn(*self.world.get::<&Actor>(entity)?)?;
        Ok(self.world.despawn(entity)?)
    }

    fn owned_by<C: Component>(&mut self, player: Entity) -> Vec<Entity> {
        let all = self.world.query_mut::<(Entity, &OwnedBy)>().with::<&C>().into_iter();
        all.filter_map(|(entity, owner)| (owner.0 == player).then_some(entity)).collect()
    }

    fn log_in(&mut self, server: &mut Server, connection: ConnectionId, payload: Vec<u8>) -> Result<()> {
        let Some(name) = String::from_utf8(payload).ok().filter(|name| (1..=MAX_NAME).contains(&name.len())) else {
            return Ok(server.refuse(connection, format!("a name is 1 to {MAX_NAME} bytes of UTF-8"))?);
        };
        if self.world.query_mut::<&Player>().into_iter().any(|player| player.name == name) {
            return Ok(server.refuse(connection, format!("the name {name} is taken"))?);
        }
        server.accept(connection)?;
        let (player, actor) = self.spawn(server, Player { name, ..Player::default() })?;
        server.set_owner(actor, connection)?;
        self.world.insert(player, (Respawn(server.world().tick()), Surprises(0)))?;
        self.players.insert(connection, player);
        Ok(())
    }

    fn log_out(&mut self, server: &mut Server, connection: ConnectionId) -> Result<()> {
        let Some(player) = self.players.remove(&connection) else { return Ok(()) };
        for entity in self.owned_by::<Actor>(player) {
            self.despawn(server, entity)?;
        }
        self.despawn(server, player)
    }

    fn respawn(&mut self, server: &mut Server) -> Result<()> {
        let now = server.world().tick();
        let waiting = self.world.query_mut::<(Entity, &Actor, &Respawn)>().into_iter();
        let due: Vec<_> = waiting.filter(|(.., at)| at.0 <= now).map(|(player, &actor, _)| (player, actor)).collect();
        for (player, player_actor) in due {
            let Some(connection) = server.world().owning_connection(player_actor) else { continue };
            let state = Pawn {
                position: anywhere(&mut self.random),
                player: server.id(player_actor)?.into(),
                health: FULL_HEALTH,
                inventory: Vec::new(),
                reload: 0,
            };
            let (pawn, actor) = self.spawn(server, state)?;
            server.possess(connection, actor)?;
            self.world.insert_one(pawn, OwnedBy(player))?;
            self.world.remove_one::<Respawn>(player)?;
        }
        Ok(())
    }

    fn pick_up(&mut self, server: &mut Server) -> Result<()> {
        let mut taken = Vec::new();
        for (entity, pickup) in &mut self.world.query::<(Entity, &Pickup)>() {
            let mut pawns = self.world.query::<(&mut Pawn, &OwnedBy)>();
            let mut near = pawns.iter().filter(|(pawn, _)| pawn.position.distance(pickup.position) < PAWN_RADIUS);
            if let Some((pawn, owner)) = near.find(|(pawn, _)| pawn.inventory.len() < MAX_ITEMS) {
                pawn.inventory.push(pickup.item);
                self.world.get::<&mut Surprises>(owner.0)?.0 += 1;
                taken.push(entity);
            }
        }
        self.tally.pickups += taken.len() as u32;
        taken.into_iter().try_for_each(|entity| self.despawn(server, entity))
    }
}

fn entity_of(user_data: u64) -> Result<Entity> {
    Entity::from_bits(user_data).context("an actor gets its entity when it spawns")
}
